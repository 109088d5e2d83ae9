package ebbhttp_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

var chaosRuns = flag.Int("chaos.runs", 1, "how many runs TestChaos makes with each protocol")

const chaosSecret = "hunter2"

// chaos is a server that misbehaves at random, and what it and its client have counted.
type chaos struct {
	t    *testing.T
	seed uint64

	runs                          sync.Map // a request's id to *atomic.Int64
	bodies, connections, handlers atomic.Int64
}

func (c *chaos) ran(id int) *atomic.Int64 {
	count, _ := c.runs.LoadOrStore(id, new(atomic.Int64))
	return count.(*atomic.Int64)
}

var chaosBytes = func() []byte {
	all := make([]byte, 1<<18)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	return all
}()

func contentOf(id int) []byte { return chaosBytes[id : id+[]int{0, 10, 5000, 70_000}[id%4]] }

func (c *chaos) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.handlers.Add(1)
	defer c.handlers.Add(-1)
	id, _ := strconv.Atoi(r.URL.Query().Get("id"))
	if r.URL.Path == "/moved" {
		http.Redirect(w, r, "/?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if r.Method != http.MethodGet && !bytes.Equal(body, contentOf(id)) {
		c.t.Errorf("%s %d arrived with %d bytes of %d", r.Method, id, len(body), len(contentOf(id)))
	}
	random := rand.New(rand.NewPCG(c.seed, uint64(id)<<8+uint64(c.ran(id).Add(1))))
	switch random.IntN(20) {
	case 0:
		panic(http.ErrAbortHandler)
	case 1:
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = w.Write(contentOf(random.IntN(4)))
		return
	case 2, 3:
		select {
		case <-r.Context().Done():
		case <-time.After(time.Duration(random.IntN(150)) * time.Millisecond):
		}
	case 4:
		if r.Method == http.MethodPost {
			http.Redirect(w, r, fmt.Sprintf("/?id=%d&token=%s", id+40_000, chaosSecret), http.StatusSeeOther)
			return
		}
	}
	content := contentOf(id % 40_000)
	w.Header().Set("Etag", `"1"`)
	if random.IntN(4) == 0 {
		w = &cutShort{w, random.IntN(len(content) + 1)}
	}
	if id%5 == 0 && r.Header.Get("Range") == "" {
		w.Header().Set("Trailer", "Sum")
		_, _ = w.Write(content)
		flush(w)
		w.Header().Set("Sum", "served")
		return
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

type cutShort struct {
	http.ResponseWriter
	left int
}

func (w *cutShort) Write(p []byte) (int, error) {
	if len(p) > w.left {
		_, _ = w.ResponseWriter.Write(p[:w.left])
		flush(w.ResponseWriter)
		panic(http.ErrAbortHandler)
	}
	w.left -= len(p)
	return w.ResponseWriter.Write(p)
}

// restartable is a server whose dials go to a port that refuses them while it is down.
type restartable struct {
	p          protocol
	handler    http.Handler
	closed     string
	current    atomic.Pointer[httptest.Server]
	restarting sync.Mutex
}

func (r *restartable) start() {
	s := httptest.NewUnstartedServer(r.handler)
	s.Config.ErrorLog, s.Config.Protocols, s.EnableHTTP2 = log.New(io.Discard, "", 0), r.p.protocols(), r.p.http2
	s.Config.IdleTimeout = 20 * time.Millisecond
	if r.p.tls {
		s.StartTLS()
	} else {
		s.Start()
	}
	r.current.Store(s)
}

func (p protocol) protocols() *http.Protocols {
	set := new(http.Protocols)
	set.SetHTTP1(!p.http2)
	set.SetHTTP2(p.http2 && p.tls)
	set.SetUnencryptedHTTP2(p.http2 && !p.tls)
	return set
}

func (r *restartable) restart(gently bool) {
	r.restarting.Lock()
	defer r.restarting.Unlock()
	if server := r.current.Swap(nil).Config; gently {
		go func() { _ = server.Shutdown(context.Background()) }()
	} else {
		server.Close()
	}
	time.Sleep(10 * time.Millisecond)
	r.start()
}

func (r *restartable) url() string {
	if r.p.tls {
		return "https://example.com"
	}
	return "http://example.com"
}

func (c *chaos) serve(p protocol, handler http.Handler) (*restartable, *http.Transport) {
	r := &restartable{p: p, handler: handler, closed: refusingAddress(c.t)}
	r.start()
	base := &http.Transport{Protocols: p.protocols(), ExpectContinueTimeout: time.Second, MaxIdleConnsPerHost: 8}
	if p.tls {
		base.TLSClientConfig = &tls.Config{RootCAs: r.current.Load().Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	}
	base.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		address := r.closed
		if s := r.current.Load(); s != nil {
			address = s.Listener.Addr().String()
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c.connections.Add(1)
		return &pipeEnd{conn, sync.OnceFunc(func() { c.connections.Add(-1) })}, nil
	}
	return r, base
}

func (c *chaos) observe(_ context.Context, e ebb.Event) {
	if strings.Contains(fmt.Sprint(e.Name, e.Err), chaosSecret) {
		c.t.Errorf("an event has the secret: %v", e.Err)
	}
}

type countedBody struct {
	io.Reader
	closed func()
}

func (b countedBody) Close() error { b.closed(); return nil }

func (c *chaos) request(transport http.RoundTripper, site string, id int, proxied bool) {
	random := rand.New(rand.NewPCG(c.seed, uint64(id)))
	ctx := context.Background() // one that ends would hide a leak
	if random.IntN(8) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		time.AfterFunc(time.Duration(random.IntN(10_000))*time.Microsecond, cancel)
	}
	method := []string{http.MethodGet, http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPost}[random.IntN(5)]
	path := []string{"/", "/", "/", "/moved"}[random.IntN(4)]
	req := newRequest(c.t, method, fmt.Sprintf("%s%s?id=%d&token=%s", site, path, id, chaosSecret), nil).WithContext(ctx)
	if content := contentOf(id); method != http.MethodGet && len(content) > 0 {
		req.ContentLength = int64(len(content))
		req.GetBody = func() (io.ReadCloser, error) {
			c.bodies.Add(1)
			return countedBody{bytes.NewReader(content), sync.OnceFunc(func() { c.bodies.Add(-1) })}, nil
		}
		req.Body, _ = req.GetBody()
		if random.IntN(4) == 0 {
			req.Header.Set("Expect", "100-continue")
		}
	}
	keyed := random.IntN(6) == 0
	if keyed {
		req.Header.Set("Idempotency-Key", strconv.Itoa(id))
	}
	if method == http.MethodPost && !keyed {
		c.t.Cleanup(func() {
			if runs := c.ran(id).Load(); runs > 1 {
				c.t.Errorf("POST %d ran %d times", id, runs)
			}
		})
	}
	if random.IntN(8) == 0 { // the caller closes the body while it is being read
		if resp, err := transport.RoundTrip(req); err == nil {
			time.AfterFunc(time.Duration(random.IntN(2000))*time.Microsecond, func() { resp.Body.Close() })
			_, _ = io.Copy(io.Discard, resp.Body)
		}
		return
	}
	got := fetch(transport, req)
	if got.err == nil && got.status == http.StatusOK {
		if got.body != string(contentOf(id)) {
			c.t.Errorf("%s %d read %d bytes that are not the %d served", method, id, len(got.body), len(contentOf(id)))
		}
		if id%5 == 0 && !proxied && got.resp.Trailer.Get("Sum") != "served" {
			c.t.Errorf("%s %d ended with the trailer %v", method, id, got.resp.Trailer)
		}
	}
}

// TestChaos runs on real sockets. The low bits of the seed choose a hedge, a timeout and a reverse proxy.
func TestChaos(t *testing.T) {
	for i, p := range protocols {
		for run := range *chaosRuns {
			seed := uint64(1 + 3*i + run)
			t.Run(fmt.Sprint(p.name, "/", seed), func(t *testing.T) { (&chaos{t: t, seed: seed}).run(p) })
		}
	}
}

func (c *chaos) run(p protocol) {
	before := runtime.NumGoroutine()
	random := rand.New(rand.NewPCG(c.seed, 0))
	policy := ebb.Policy{Base: 10 * time.Millisecond, Attempts: 6, Budget: ebb.NoBudget}
	if c.seed&1 != 0 {
		policy.Hedge, policy.HedgeBudget = 10*time.Millisecond, 1
	}
	if c.seed&2 != 0 {
		policy.Timeout = 100 * time.Millisecond
	}
	proxied := c.seed&4 != 0
	gate := &ebbhttp.Gate{Settings: ebb.GateSettings{Max: 6, Queue: 2}}
	server, base := c.serve(p, gate.Wrap(c))
	transport := &ebbhttp.Transport{Policy: policy, Base: base, Observer: c.observe}
	client, site := transport, server.url()
	frontGate := new(ebbhttp.Gate)
	var front *restartable
	if proxied {
		target, _ := url.Parse(site)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
		var frontBase *http.Transport
		front, frontBase = c.serve(protocols[random.IntN(len(protocols))], frontGate.Wrap(proxy))
		client, site = &ebbhttp.Transport{Policy: policy, Base: frontBase}, front.url()
	}

	var next atomic.Int64
	var clients sync.WaitGroup
	const requests = 200
	for range 12 {
		clients.Go(func() {
			for id := next.Add(1); id <= requests; id = next.Add(1) {
				if id%80 == 0 {
					server.restart(id%160 == 0)
				}
				c.request(client, site, int(id), proxied)
			}
		})
	}
	clients.Wait()

	target, _ := url.Parse(server.url())
	c.wantNone("request bodies, connections, handlers, places, waiters and retries", func() string {
		client.CloseIdleConnections()
		transport.CloseIdleConnections()
		places := gate.State().Running + frontGate.State().Running
		return fmt.Sprint(c.bodies.Load(), c.connections.Load(), c.handlers.Load(), places, gate.State().Waiting, transport.State(target).Retrying)
	})
	server.current.Load().Config.Close()
	if front != nil {
		front.current.Load().Config.Close()
	}
	c.wantNone("goroutines", func() string { return fmt.Sprint(max(0, runtime.NumGoroutine()-before)) })
}

func (c *chaos) wantNone(what string, counts func() string) {
	for deadline := time.Now().Add(20 * time.Second); strings.Trim(counts(), "0 ") != ""; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
			c.t.Errorf("%s: %s are left\n%s", what, counts(), &stacks)
			return
		}
	}
}
