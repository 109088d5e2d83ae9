//nolint:staticcheck // x/net's transport is deprecated, but programs still use it
package transport

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// A lossyConn loses all that is written to it once it is silent, as when a NAT has forgotten it.
type lossyConn struct {
	net.Conn
	silent *atomic.Bool
}

func (c lossyConn) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func xnet(dial dialFunc, config *tls.Config) *http2.Transport {
	return &http2.Transport{
		TLSClientConfig: config,
		DialTLSContext: func(ctx context.Context, network, address string, config *tls.Config) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			secure := tls.Client(conn, config)
			return secure, secure.HandshakeContext(ctx)
		},
	}
}

func standard(dial dialFunc, config *tls.Config) *http.Transport {
	return &http.Transport{DialContext: dial, TLSClientConfig: config, ForceAttemptHTTP2: true}
}

func TestCallsOutlastASilentConnection(t *testing.T) {
	const calls, limit = 5, 500 * time.Millisecond
	for name, test := range map[string]struct {
		base         func(dialFunc, *tls.Config) http.RoundTripper
		timeout      time.Duration
		mostFailures int32 // of attempts
	}{
		"net/http": {func(dial dialFunc, config *tls.Config) http.RoundTripper {
			return standard(dial, config)
		}, limit, 2},
		"net/http with pings": {func(dial dialFunc, config *tls.Config) http.RoundTripper {
			base := standard(dial, config)
			base.HTTP2 = &http.HTTP2Config{SendPingTimeout: limit, PingTimeout: limit}
			return base
		}, 0, 1},
		// It gives a request that has Close set a connection of its own, and so keeps the silent one.
		"x/net": {func(dial dialFunc, config *tls.Config) http.RoundTripper {
			return xnet(dial, config)
		}, limit, calls},
		"x/net with pings": {func(dial dialFunc, config *tls.Config) http.RoundTripper {
			base := xnet(dial, config)
			base.ReadIdleTimeout, base.PingTimeout = limit, limit
			return base
		}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			server.EnableHTTP2 = true
			server.StartTLS()
			defer server.Close()
			defer server.CloseClientConnections()

			var dials, failures atomic.Int32
			var firstIsSilent atomic.Bool
			dial := func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				if err == nil && dials.Add(1) == 1 {
					conn = lossyConn{conn, &firstIsSilent}
				}
				return conn, err
			}
			client := &http.Client{Timeout: 20 * limit, Transport: &ebbhttp.Transport{
				Base:   test.base(dial, server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()),
				Policy: ebb.Policy{Base: time.Millisecond, Timeout: test.timeout},
				Observer: func(_ context.Context, e ebb.Event) {
					if e.Kind == ebb.EventAttempt && e.Err != nil {
						failures.Add(1)
					}
				},
			}}
			for call := range 1 + calls {
				resp, err := client.Get(server.URL)
				if err != nil || resp.ProtoMajor != 2 {
					t.Fatalf("call %d got %v, %v", call, resp, err)
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
				firstIsSilent.Store(true)
			}
			if n := failures.Load(); n == 0 || n > test.mostFailures {
				t.Errorf("%d attempts failed, on %d connections", n, dials.Load())
			}
		})
	}
}
