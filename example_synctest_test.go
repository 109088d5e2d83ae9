package ebb_test

import (
	"context"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// pipes is a listener whose connections are in memory.
type pipes struct {
	conns chan net.Conn
	ctx   context.Context
	stop  context.CancelFunc
}

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { p.stop(); return nil }

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

// serve runs handler until the test ends, and returns a transport that takes every http:// URL to it.
func serve(t *testing.T, handler http.HandlerFunc) *http.Transport {
	ctx, stop := context.WithCancel(context.Background())
	listener, server := pipes{make(chan net.Conn), ctx, stop}, &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener.conns <- far
		return near, nil
	}}
}

func TestRetriesThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if time.Since(began) < 25*time.Second {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		policy := ebb.Policy{Base: 10 * time.Second, Jitter: ebb.NoJitter}
		client := &http.Client{Transport: &ebbhttp.Transport{Policy: policy, Base: base}}

		resp, err := client.Get("http://orders.test/")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if took := time.Since(began); resp.StatusCode != http.StatusOK || took != 30*time.Second {
			t.Errorf("got %s after %v", resp.Status, took)
		}
	})
}

// The recipe keeps connections alive, and a timeout works on it too.
func TestTimeoutOverPipes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		base := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch time.Since(began) {
			case 0:
				w.WriteHeader(http.StatusServiceUnavailable)
			case time.Second:
				<-r.Context().Done()
			}
		})
		dials, dial := 0, base.DialContext
		base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			dials++
			return dial(ctx, network, address)
		}
		client := &http.Client{Transport: &ebbhttp.Transport{Policy: parse(t, "base=1s jitter=none timeout=1m"), Base: base}}
		resp, err := client.Get("http://orders.test/")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if took := time.Since(began); resp.StatusCode != http.StatusOK || took != 63*time.Second || dials != 2 {
			t.Errorf("got %s after %v, over %d connections", resp.Status, took, dials)
		}
	})
}
