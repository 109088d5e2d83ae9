package ebbhttp_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func TestStatuses(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct {
			status, get, post int
			class             ebb.Class
		}{
			{200, 1, 1, ebb.ClassSuccess}, {300, 1, 1, ebb.ClassSuccess},
			{400, 1, 1, ebb.ClassPermanent}, {404, 1, 1, ebb.ClassPermanent}, {409, 1, 1, ebb.ClassPermanent},
			{408, 3, 1, ebb.ClassTransient}, {429, 3, 3, ebb.ClassRateLimited},
			{500, 3, 1, ebb.ClassTransient}, {502, 3, 1, ebb.ClassTransient}, {503, 3, 1, ebb.ClassTransient},
			{504, 3, 1, ebb.ClassTimeout}, {522, 3, 1, ebb.ClassTimeout}, {524, 3, 1, ebb.ClassTimeout},
			{520, 3, 1, ebb.ClassTransient}, {521, 3, 1, ebb.ClassTransient}, {523, 3, 1, ebb.ClassTransient},
			{529, 3, 1, ebb.ClassTransient}, {525, 1, 1, ebb.ClassTransient}, {425, 3, 3, ebb.ClassNotReady},
			{501, 1, 1, ebb.ClassPermanent}, {505, 1, 1, ebb.ClassPermanent}, {507, 1, 1, ebb.ClassTransient},
		} {
			s := p.serve(t, quick, statuses(c.status))
			s.get(t).want(t, c.status, fmt.Sprint("answer ", c.get))
			fetch(s.transport, newRequest(t, http.MethodPost, s.URL, strings.NewReader("order"))).
				want(t, c.status, fmt.Sprint("answer ", c.get+c.post))
			for _, e := range s.events.of(ebb.EventAttempt) {
				if e.Class != c.class {
					t.Errorf("%d is classed %v; want %v", c.status, e.Class, c.class)
				}
			}
		}
	})
}

func TestWhichRequestsAreRepeated(t *testing.T) {
	failures := map[string]func(http.ResponseWriter){
		"answered 500":     func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		"read, then broke": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct {
			method string
			header http.Header
			want   int
		}{
			{"GET", nil, 2}, {"HEAD", nil, 2}, {"OPTIONS", nil, 2}, {"TRACE", nil, 2}, {"PUT", nil, 2}, {"DELETE", nil, 2},
			{"QUERY", nil, 2}, {"POST", nil, 1}, {"PATCH", nil, 1}, {"LOCK", nil, 1},
			{"POST", http.Header{"Idempotency-Key": {"k"}}, 2},
			{"PATCH", http.Header{"X-Idempotency-Key": {"k"}}, 2},
			{"POST", http.Header{"Idempotency-Key": nil}, 2},
			{"POST", http.Header{"Idempotency-Key": {""}}, 1},
		} {
			for name, fail := range failures {
				s := p.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
					if body, _ := io.ReadAll(r.Body); string(body) != "order" {
						t.Errorf("request %d had the body %q", n, body)
					}
					if n == 1 {
						fail(w)
					}
				})
				req := newRequest(t, c.method, s.URL, strings.NewReader("order"))
				req.Header = c.header
				got := fetch(s.transport, req)
				if sent := int(s.requests.Load()); sent != c.want || (got.status == http.StatusOK) != (c.want == 2) {
					t.Errorf("%s %v, %s: sent %d times, giving %v; want %d times", c.method, c.header, name, sent, got, c.want)
				}
			}
		}
	})
}

func TestPostThatNeverLeftIsRepeated(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		refusing := refusingAddress(t)
		for name, firstDial := range map[string]func() (net.Conn, error){
			"refused":                func() (net.Conn, error) { return net.Dial("tcp", refusing) },
			"a dialer's own error":   func() (net.Conn, error) { return nil, errors.New("the tunnel is down") },
			"a lookup that may mend": func() (net.Conn, error) { return nil, &net.DNSError{Err: "server misbehaving", IsTemporary: true} },
		} {
			t.Run(name, func(t *testing.T) {
				s := p.serve(t, quick, statuses(200))
				var dials atomic.Int64
				s.base.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
					if dials.Add(1) == 1 {
						return firstDial()
					}
					return net.Dial(network, address)
				}
				fetch(s.transport, newRequest(t, http.MethodPost, s.URL, strings.NewReader("order"))).want(t, 200, "answer 1")
			})
		}
	})
}

func TestPostIsRepeatedAfterAHandshakeThatHung(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	transport := &ebbhttp.Transport{Policy: quick, Base: &http.Transport{TLSHandshakeTimeout: time.Millisecond}}
	fetch(transport, newRequest(t, http.MethodPost, "https://"+silent.Addr().String(), nil)).wantEnding(t, ebb.ReasonAttempts, 3)
}

func TestPostNeedsProofThatItNeverLeft(t *testing.T) {
	post := func(base http.RoundTripper, url string) reply {
		return fetch(&ebbhttp.Transport{Policy: quick, Base: base}, newRequest(t, http.MethodPost, url, nil))
	}
	refused := func() error {
		_, err := net.Dial("tcp", refusingAddress(t))
		return err
	}
	s := http1.serve(t, quick, statuses(200))

	post(baseFunc(func(*http.Request) (*http.Response, error) { return nil, io.EOF }), s.URL).wantEnding(t, ebb.ReasonPermanent, 1)
	post(baseFunc(func(*http.Request) (*http.Response, error) { return nil, refused() }), s.URL).wantEnding(t, ebb.ReasonAttempts, 3)

	// As a Base that follows a redirect might: the request is served, and a later connection is refused.
	post(baseFunc(func(req *http.Request) (*http.Response, error) {
		fetch(s.base, req)
		return nil, refused()
	}), s.URL).wantEnding(t, ebb.ReasonPermanent, 1)
	s.wantRequests(t, 1)
}

// quietWhenClosed settles a race in net/http. After a failed write it closes the connection,
// and about once in a hundred times it reports the read that this ends, not the write.
type quietWhenClosed struct {
	net.Conn
	testEnded <-chan struct{}
}

func (c quietWhenClosed) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) {
		<-c.testEnded
	}
	return n, err
}

func dialQuietly(t *testing.T) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return quietWhenClosed{conn, t.Context().Done()}, nil
	}
}

func TestHopelessErrorsGetOneAttempt(t *testing.T) {
	secure := protocol{tls: true}
	for name, spoil := range map[string]func(*testing.T, *site, *http.Request){
		"untrusted certificate": func(_ *testing.T, s *site, _ *http.Request) { s.base.TLSClientConfig.RootCAs = x509.NewCertPool() },
		"another's certificate": func(_ *testing.T, s *site, _ *http.Request) { s.base.TLSClientConfig.ServerName = "other.test" },
		"host does not exist": func(_ *testing.T, s *site, _ *http.Request) {
			s.base.DialContext = func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
			}
		},
		"unknown scheme":    func(_ *testing.T, _ *site, r *http.Request) { r.URL.Scheme = "gopher" },
		"no host":           func(_ *testing.T, _ *site, r *http.Request) { r.URL.Host = "" },
		"impossible port":   func(_ *testing.T, _ *site, r *http.Request) { r.URL.Host = "127.0.0.1:99999" },
		"bad header":        func(_ *testing.T, _ *site, r *http.Request) { r.Header.Set("Note", "a\nb") },
		"bad trailer":       func(_ *testing.T, _ *site, r *http.Request) { r.Trailer = http.Header{"a b": nil} },
		"bad method":        func(_ *testing.T, _ *site, r *http.Request) { r.Method = "G T" },
		"control character": func(_ *testing.T, _ *site, r *http.Request) { r.URL.RawQuery = "a\x7f" },
	} {
		t.Run(name, func(t *testing.T) {
			s := secure.serve(t, quick, statuses(200))
			s.base.DialContext = dialQuietly(t)
			req := newRequest(t, http.MethodGet, s.URL, nil)
			spoil(t, s, req)
			fetch(s.transport, req).wantEnding(t, ebb.ReasonPermanent, 1)
			if class := s.events.of(ebb.EventAttempt)[0].Class; class != ebb.ClassPermanent {
				t.Errorf("classed %v", class)
			}
		})
	}
}

func TestRequestThatHTTP2FindsMalformedIsNeverSent(t *testing.T) {
	for name, spoil := range map[string]func(*http.Request){
		"upgrade":           func(r *http.Request) { r.Header.Set("Upgrade", "echo") },
		"connection":        func(r *http.Request) { r.Header.Set("Connection", "note") },
		"transfer encoding": func(r *http.Request) { r.Header.Set("Transfer-Encoding", "gzip") },
		"trailer":           func(r *http.Request) { r.Trailer = http.Header{"Content-Length": nil} },
		"path":              func(r *http.Request) { r.URL.Opaque = "items" },
		"host":              func(r *http.Request) { r.Host = "a b" },
		"foreign host":      func(r *http.Request) { r.Host = "é.xn--0.test" },
		"control character": func(r *http.Request) { r.URL.RawQuery = "a=\x01" },
	} {
		t.Run(name, func(t *testing.T) {
			s := http2TLS.serve(t, quick, statuses(200))
			s.get(t).want(t, 200, "answer 1")
			req := newRequest(t, http.MethodGet, s.URL, nil)
			spoil(req)
			if got := fetch(s.transport, req); got.err == nil || s.connections.Load() != 1 {
				t.Errorf("got %v, after %d connections", got.err, s.connections.Load())
			}
			s.wantRequests(t, 1)
		})
	}
}

// A tunnel that was never opened has carried nothing, so even a write is tried again.
func TestProxysRefusalOfConnectIsRetried(t *testing.T) {
	for _, answer := range []string{"407 Proxy Authentication Required", "502 Bad Gateway", "500 Unable to connect"} {
		t.Run(answer, func(t *testing.T) {
			proxy := http1.serve(t, quick, func(_ int, w http.ResponseWriter, _ *http.Request) {
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					fmt.Fprintf(conn, "HTTP/1.1 %s\r\n\r\n", answer)
					conn.Close()
				}
			})
			s := http2TLS.serve(t, quick, statuses(200))
			s.base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})
			fetch(s.transport, newRequest(t, http.MethodPost, s.URL, nil)).wantEnding(t, ebb.ReasonAttempts, 3)
			proxy.wantRequests(t, 3)
			s.wantRequests(t, 0)
		})
	}
}

func TestConflictAfterTheFirstAttemptMeansNotYet(t *testing.T) {
	pay := func(t *testing.T, s *site, method, key string) reply {
		req := newRequest(t, method, s.URL, strings.NewReader("payment"))
		req.Header.Set("Idempotency-Key", key)
		return fetch(s.transport, req)
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		pay(t, p.serve(t, quick, statuses(504, 409, 201)), http.MethodPost, "k").want(t, 201, "answer 3")
		pay(t, p.serve(t, quick, statuses(409, 201)), http.MethodPost, "k").want(t, 409, "answer 1")
		pay(t, p.serve(t, quick, statuses(504, 409, 201)), http.MethodPut, "").want(t, 409, "answer 2")
		pay(t, p.serve(t, quick, statuses(504, 409, 409)), http.MethodPost, "k").wantGaveUp(t, ebb.ReasonAttempts, 3)

		s := p.serve(t, impatient, func(n int, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				hang(n, w, r)
			} else if n <= 3 {
				w.WriteHeader(http.StatusConflict)
			}
		})
		pay(t, s, http.MethodPost, "k").want(t, 200, "")
	})

	// The repeat is net/http's own, within the first attempt, when a kept connection breaks.
	s := http1.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
		if n == 2 {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}
		statuses(200, 0, 409, 201)(n, w, r)
	})
	s.get(t)
	pay(t, s, http.MethodPost, "k").want(t, 201, "answer 4")
}

func TestHTTPSToAPlainServer(t *testing.T) {
	s := http1.serve(t, quick, statuses(200))
	got := fetch(s.transport, newRequest(t, http.MethodGet, "https://"+s.Listener.Addr().String(), nil))
	got.wantEnding(t, ebb.ReasonPermanent, 1)
	if !errors.Is(got.err, http.ErrSchemeMismatch) {
		t.Errorf("got %v; want the error that net/http gives", got.err)
	}
}

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		class  ebb.Class
		want   int
	}{
		{"GET", 409, ebb.ClassNotReady, 3},
		{"GET", 202, ebb.ClassNotReady, 3},
		{"GET", 507, ebb.ClassTransient, 3},
		{"GET", 503, ebb.ClassPermanent, 1},
		{"GET", 503, ebb.ClassSuccess, 1},
		{"GET", 503, 0, 3},
		{"POST", 409, ebb.ClassTransient, 1},
		{"POST", 403, ebb.ClassRateLimited, 3},
		{"POST", 503, ebb.ClassRefused, 3},
	} {
		t.Run(fmt.Sprint(c.method, c.status, c.class), func(t *testing.T) {
			s := http1.serve(t, quick, statuses(c.status))
			s.transport.Classify = func(*http.Request, *http.Response, error) ebb.Class { return c.class }
			fetch(s.transport, newRequest(t, c.method, s.URL, nil)).want(t, c.status, fmt.Sprint("answer ", c.want))
		})
	}
}
