package ebbhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// pipes joins net/http's client to its server in memory, so that both run on
// fake time, and a goroutine that is left behind fails the test.
type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}
	open     atomic.Int64 // at the client's end
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error { close(p.closed); return nil }

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.accepted <- server
	p.open.Add(1)
	return pipeEnd{client, sync.OnceFunc(func() { p.open.Add(-1) })}, nil
}

type pipeEnd struct {
	net.Conn
	closed func()
}

func (e pipeEnd) Close() error { e.closed(); return e.Conn.Close() }

// sendInterruptibly returns a response whose Close first ends any Read that is under way.
// Since Go 1.27, net/http's own Close drains the body for 50 ms. It waits for that Read on a mutex,
// and fake time stands still while a goroutine waits on a mutex.
func sendInterruptibly(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	resp, err := base.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	resp.Body = &interruptibleBody{source: resp.Body, cancel: cancel, reading: make(chan struct{}, 1)}
	return resp, nil
}

type interruptibleBody struct {
	source  io.ReadCloser
	cancel  context.CancelFunc
	reading chan struct{} // a lock, for which fake time does not stand still
}

func (b *interruptibleBody) Read(p []byte) (int, error) {
	b.reading <- struct{}{}
	defer func() { <-b.reading }()
	return b.source.Read(p)
}

func (b *interruptibleBody) Close() error {
	b.cancel()
	b.reading <- struct{}{}
	defer func() { <-b.reading }()
	return b.source.Close()
}

// overPipes returns a Transport that reaches the handler in memory.
func overPipes(t *testing.T, policy string, handle http.HandlerFunc) *ebbhttp.Transport {
	network := &pipes{accepted: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: handle, ReadHeaderTimeout: time.Hour}
	go func() { _ = server.Serve(network) }()
	t.Cleanup(func() { server.Close() })
	transport := &ebbhttp.Transport{Base: &http.Transport{DialContext: network.dial}}
	if err := transport.Policy.Set(policy); err != nil {
		t.Fatal(err)
	}
	return transport
}

// sleep reports whether the context outlasted the wait.
func sleep(ctx context.Context, wait time.Duration) bool {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// unruly answers as the attempt's header asks.
func unruly(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	switch r.Header.Get("Answer") {
	case "0":
		http.Error(w, "sorry", http.StatusServiceUnavailable)
	case "1":
		http.Error(w, strings.Repeat("too long to drain", 5000), http.StatusBadGateway)
	case "2":
		w.WriteHeader(http.StatusServiceUnavailable)
		flush(w)
		time.Sleep(time.Second) // too slow to drain
	case "3":
		time.Sleep(time.Second) // past the timeout
	case "4":
		panic(http.ErrAbortHandler)
	default:
		fmt.Fprint(w, r.URL.Path)
	}
}

func TestOneTransportServesACrowdAndLeaksNothing(t *testing.T) {
	for _, text := range []string{"budget=off", "timeout=500ms inflight=50 breaker=70% breaker.open=200ms throttle=3 rate=2000/s"} {
		t.Run(text, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := &pipes{accepted: make(chan net.Conn), closed: make(chan struct{})}
				server := &http.Server{Handler: http.HandlerFunc(unruly), ReadHeaderTimeout: time.Hour}
				go func() { _ = server.Serve(network) }()
				defer server.Close()

				base := &http.Transport{DialContext: network.dial}
				transport := &ebbhttp.Transport{Observer: ebb.LogTo(slog.New(slog.NewTextHandler(io.Discard, nil)))}
				var retries atomic.Int64
				transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
					attempt := ebb.Attempt(req.Context())
					retries.Add(int64(min(1, attempt-1)))
					req = req.Clone(req.Context())
					req.Header.Set("Answer", req.Header.Get("Answers")[attempt-1:attempt])
					return sendInterruptibly(base, req)
				})
				if err := transport.Policy.UnmarshalText([]byte(text)); err != nil {
					t.Fatal(err)
				}

				// A throttle whose first result is a failure may, by chance, refuse nearly everyone.
				for range 20 {
					req := newRequest(t, http.MethodGet, "http://shop.test/warm", nil)
					req.Header.Set("Answers", "9")
					fetch(transport, req).want(t, http.StatusOK, "/warm")
				}

				var group sync.WaitGroup
				for id := range 1000 {
					group.Go(func() { unrulyRequest(t, transport, id) })
				}
				group.Wait()
				time.Sleep(time.Minute)
				base.CloseIdleConnections()
				synctest.Wait()
				state := transport.State(newRequest(t, http.MethodGet, "http://shop.test", nil).URL)
				if open := network.open.Load(); open != 0 || state.Retrying != 0 || retries.Load() < 50 {
					t.Errorf("after %d retries, %d connections are open, and the state is %+v", retries.Load(), open, state)
				}
			})
		})
	}
}

// unrulyRequest may be canceled at any point. Otherwise its context never ends, which would hide a leak.
func unrulyRequest(t *testing.T, transport *ebbhttp.Transport, id int) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
	ctx := context.WithoutCancel(t.Context())
	if random.IntN(3) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		time.AfterFunc(time.Duration(random.IntN(700))*time.Millisecond, cancel)
	}
	path := fmt.Sprint("/", id)
	method := []string{http.MethodPut, http.MethodPut, http.MethodPost}[random.IntN(3)]
	req := newRequest(t, method, "http://shop.test"+path, strings.NewReader(path)).WithContext(ctx)
	req.Header.Set("Answers", fmt.Sprintf("%03d", random.IntN(1000)))
	got := fetch(transport, req)
	var ending *ebb.Error
	if got.status == 0 && !errors.As(got.err, &ending) || got.body != "" && got.status == http.StatusOK && got.body != path {
		t.Errorf("%s %s got %d %.40q, error %v", method, path, got.status, got.body, got.err)
	}
}
