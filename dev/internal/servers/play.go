package servers

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Play sends the server's requests through the middleware, on a fake clock.
func (s *Server) Play(t *testing.T, middleware func(http.Handler) http.Handler) Outcomes {
	outcomes := make(Outcomes, len(s.Requests))
	synctest.Test(t, func(*testing.T) {
		p := &player{Server: s, began: time.Now(), workers: map[*Pool]*workers{}}
		for _, pool := range s.Pools {
			p.workers[pool] = &workers{Pool: pool, free: pool.Workers, random: rand.New(rand.NewPCG(1, 1))}
		}
		p.handler = middleware(http.HandlerFunc(p.serve))
		for i := range s.Requests {
			time.Sleep(duration(s.Requests[i].At - p.now()))
			p.goroutines.Go(func() { outcomes[i] = p.call(i) })
		}
		p.goroutines.Wait()
	})
	return outcomes
}

type player struct {
	*Server
	began      time.Time
	workers    map[*Pool]*workers
	handler    http.Handler
	goroutines sync.WaitGroup
}

func (p *player) now() float64 { return time.Since(p.began).Seconds() }

// pathOf is the path of a request. It has an id, or words, that are new for each index.
func pathOf(request *Request, index int) string {
	random := rand.New(rand.NewPCG(uint64(index), 1))
	path := strings.Replace(request.Route.Path, "%d", fmt.Sprint(random.IntN(100_000)), 1)
	for strings.Contains(path, "%s") {
		word := make([]byte, 8)
		for i := range word {
			word[i] = byte('a' + random.IntN(26))
		}
		path = strings.Replace(path, "%s", string(word), 1)
	}
	return path
}

// backoff is a textbook client's wait after so many attempts of the request with that index.
func backoff(index, attempts int) float64 {
	return 0.05 * float64(int(1)<<attempts) * rand.New(rand.NewPCG(uint64(index), uint64(attempts))).Float64()
}

func (p *player) call(index int) Outcome {
	for attempts := 1; ; attempts++ {
		if served := p.attempt(context.Background(), index, &p.Requests[index]); served || attempts == p.Attempts {
			return Outcome{Served: served, Ended: p.now()}
		}
		time.Sleep(duration(backoff(index, attempts)))
	}
}

// played is a request with its index, as its context carries it to the handler.
type played struct {
	*Request
	index int
}

type requestKey struct{}

// patience is when the caller leaves, or 0 if they never do.
func (r *Request) patience() float64 { return cmp.Or(r.CancelledAfter, r.Route.Timeout) }

// attempt cancels the request's context when its caller leaves, as a server does. The context has no deadline.
func (p *player) attempt(caller context.Context, index int, request *Request) (served bool) {
	// No value of the caller's context crosses a network.
	ctx, leave := context.WithCancel(context.WithValue(context.Background(), requestKey{}, played{request, index}))
	defer leave()
	defer context.AfterFunc(caller, leave)()
	if timeout := request.patience(); timeout > 0 {
		defer time.AfterFunc(duration(timeout), leave).Stop()
	}
	req := (&http.Request{Method: http.MethodGet, URL: &url.URL{Path: pathOf(request, index)}}).WithContext(ctx)
	answered := make(chan bool, 1)
	p.goroutines.Go(func() {
		var w answer
		p.handler.ServeHTTP(&w, req)
		answered <- w.status == 0 && ctx.Err() == nil
	})
	select {
	case served = <-answered:
	case <-ctx.Done():
	}
	return served
}

func (p *player) serve(w http.ResponseWriter, req *http.Request) {
	request := req.Context().Value(requestKey{}).(played)
	ctx := context.Background()
	if request.Route.HeedsContext {
		ctx = req.Context()
	}
	if request.Route.Stream {
		w.(http.Flusher).Flush()
	}
	p.work(request.Request, ctx.Done())
	if request.Inner != nil && !p.attempt(ctx, request.index, request.Inner) {
		w.WriteHeader(http.StatusBadGateway)
	}
}

// work returns when the request's own work is done, or left is closed.
func (p *player) work(request *Request, left <-chan struct{}) {
	work := request.Work
	if pool := p.workers[request.Route.Pool]; pool != nil && !request.Hit {
		if !pool.acquire(left) {
			return
		}
		defer pool.release()
		work = pool.finish(p.now(), work) - p.now()
	}
	select {
	case <-time.After(duration(work)):
	case <-left:
	}
}

// finish is when work ends that a worker begins now.
func (p *Pool) finish(now, work float64) float64 {
	if now < p.ResumedAt && now+work > p.PausedAt {
		return p.ResumedAt + work - max(0, p.PausedAt-now)
	}
	return now + work
}

// workers is a Pool while it is played.
type workers struct {
	*Pool
	mu      sync.Mutex
	free    int
	waiting []chan struct{}
	random  *rand.Rand
}

// acquire waits for a worker, and reports false if left is closed first.
func (w *workers) acquire(left <-chan struct{}) bool {
	turn := make(chan struct{})
	w.mu.Lock()
	if w.free > 0 {
		w.free--
		close(turn)
	} else {
		w.waiting = append(w.waiting, turn)
	}
	w.mu.Unlock()
	select {
	case <-turn:
		return true
	case <-left:
	}
	w.mu.Lock()
	i := slices.Index(w.waiting, turn)
	if i >= 0 {
		w.waiting = slices.Delete(w.waiting, i, i+1)
	}
	w.mu.Unlock()
	if i < 0 {
		w.release() // Its turn came at the same moment.
	}
	return false
}

func (w *workers) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		w.free++
		return
	}
	if w.AnyOrder {
		i := w.random.IntN(len(w.waiting))
		w.waiting[0], w.waiting[i] = w.waiting[i], w.waiting[0]
	}
	close(w.waiting[0])
	w.waiting = w.waiting[1:]
}

// answer is a ResponseWriter that keeps only a status that the handler has set.
type answer struct{ status int }

func (a *answer) Header() http.Header         { return http.Header{} }
func (a *answer) Write(p []byte) (int, error) { return len(p), nil }
func (a *answer) WriteHeader(status int)      { a.status = status }
func (a *answer) Flush()                      {}
