package ebbhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

var quick = ebb.Policy{Base: time.Millisecond}

type protocol struct {
	name       string
	tls, http2 bool
}

var (
	http1      = protocol{"http1", false, false}
	http2TLS   = protocol{"http2-tls", true, true}
	http2Clear = protocol{"http2-clear", false, true}
	protocols  = []protocol{http1, {"http1-tls", true, false}, http2TLS, http2Clear}
)

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Helper()
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// handler is told which request this is, from 1.
type handler func(n int, w http.ResponseWriter, r *http.Request)

// site is a server on loopback, and a Transport that can reach it.
type site struct {
	*httptest.Server
	base                  *http.Transport
	transport             *ebbhttp.Transport
	requests, connections atomic.Int64
	events                recorder
}

func (p protocol) serve(t *testing.T, policy ebb.Policy, handle handler) *site {
	s := new(site)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (r.ProtoMajor == 2) != p.http2 {
			t.Errorf("the request came over %s", r.Proto)
		}
		handle(int(s.requests.Add(1)), w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	var cleartext *http.Protocols
	if p.http2 && !p.tls {
		cleartext = new(http.Protocols)
		cleartext.SetUnencryptedHTTP2(true)
	}
	s.Config.Protocols, s.EnableHTTP2 = cleartext, p.http2
	if p.tls {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	s.base = s.Client().Transport.(*http.Transport)
	s.base.Protocols = cleartext
	s.transport = &ebbhttp.Transport{Policy: policy, Base: s.base, Observer: s.events.observe}
	t.Cleanup(s.transport.CloseIdleConnections)
	return s
}

// statuses answers with each code in turn, over and over, and numbers its bodies.
func statuses(codes ...int) handler {
	return func(n int, w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(codes[(n-1)%len(codes)])
		fmt.Fprint(w, "answer ", n)
	}
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func newRequest(t *testing.T, method, url string, body io.Reader) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	return req
}

// reply is a response that has been read and closed, or an error from any step of that.
type reply struct {
	status int
	body   string
	err    error
	resp   *http.Response
}

func fetch(transport http.RoundTripper, req *http.Request) reply {
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(body), err, resp}
}

func (s *site) get(t *testing.T) reply {
	return fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil))
}

func (r reply) want(t *testing.T, status int, body string) {
	t.Helper()
	if r.err != nil || r.status != status || r.body != body {
		t.Fatalf("got %d %.40q, error %v; want %d %q", r.status, r.body, r.err, status, body)
	}
}

func (r reply) wantEnding(t *testing.T, reason ebb.Reason, attempts int) {
	t.Helper()
	var ending *ebb.Error
	if !errors.As(r.err, &ending) || ending.Reason != reason || ending.Attempts != attempts {
		t.Fatalf("got %d, error %v; want the ending %q after %d attempts", r.status, r.err, reason, attempts)
	}
}

// wantGaveUp is wantEnding for a call that returned a response.
func (r reply) wantGaveUp(t *testing.T, reason ebb.Reason, attempts int) {
	t.Helper()
	reply{status: r.status, err: ebbhttp.Err(r.resp)}.wantEnding(t, reason, attempts)
}

func (s *site) wantRequests(t *testing.T, want int) {
	t.Helper()
	if got := s.requests.Load(); got != int64(want) {
		t.Fatalf("the server saw %d requests; want %d", got, want)
	}
}

type recorder struct {
	mu     sync.Mutex
	events []ebb.Event
	onWait func()
}

func (r *recorder) observe(_ context.Context, e ebb.Event) {
	r.mu.Lock()
	r.events = append(r.events, e)
	r.mu.Unlock()
	if e.Kind == ebb.EventWait && r.onWait != nil {
		r.onWait()
	}
}

func (r *recorder) of(kind ebb.EventKind) []ebb.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e ebb.Event) bool { return e.Kind != kind })
}

// refusingAddress is the client's end of a connection that the test holds open:
// nothing listens there, and no other program can be given the port.
func refusingAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// baseFunc is a Base with no network, for fake time and for what no server can do.
type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func always(status int) baseFunc {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: http.NoBody}, nil
	}
}

// trackedBody has no type that http.NewRequest knows how to rewind.
type trackedBody struct {
	io.Reader
	closed chan struct{}
	once   sync.Once
}

func track(r io.Reader) *trackedBody { return &trackedBody{Reader: r, closed: make(chan struct{})} }

func (b *trackedBody) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}

// wantClosed waits, since net/http may close a body after RoundTrip has returned.
func (b *trackedBody) wantClosed(t *testing.T) {
	t.Helper()
	select {
	case <-b.closed:
	case <-time.After(time.Minute):
		t.Fatal("the body was not closed")
	}
}
