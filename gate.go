package ebb

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/gate"
	"github.com/ebbretry/ebb/internal/route"
)

// ErrBusy is a [Gate]'s refusal. None of the request's work was done.
var ErrBusy = errors.New("ebb: the gate is busy")

// Gate stands before a handler, and keeps overload from costing it throughput. It judges each route, or kind of
// request, by itself, and holds nothing back until that route's requests queue inside the handler. Then it limits how
// many of them run at once. The rest wait, and once their callers begin to leave, those with no place soon are refused.
//
// Packages ebbhttp and ebbgrpc have gates for servers. This one is for any function.
//
// The zero value is ready to use. A Gate is safe for concurrent use, and must not be
// changed or copied after its first. It has no goroutine, and needs no closing.
type Gate struct {
	// Name labels the events.
	Name     string
	Settings GateSettings
	// Observer, if set, is told of refusals, and of changes in the position of the gate and of each route.
	Observer Observer

	setup sync.Once
	err   error // why Settings are invalid
	epoch time.Time
	procs int // GOMAXPROCS

	mu        sync.Mutex // for all that follows
	decisions *gate.Gate
	spare     *place // a list of those that are not in use
	spares    int
	alarm     *time.Timer // for when the queue needs attention though no request arrives or ends
	alarmAt   time.Duration
	announced announcedPosition
	news      []Event // that the Observer has yet to hear
}

// Priority ranks the requests that wait at a [Gate]. Within each, a first attempt comes before a retry.
type Priority int8

// The priorities.
const (
	PriorityLow    Priority = iota - 1 // refused first
	PriorityNormal                     // the zero value
	PriorityHigh                       // served first
	PriorityExempt                     // never held, and not measured: for a health check or a long poll
)

// Do runs f when the gate has room, and returns its error. If f is not run, the error is [ErrBusy],
// with the context's own if that ended first. Inside [Retrier.Do], a retry ranks below a first attempt.
//
// The error of f is returned as it is, so an f that has had effects should not return another gate's ErrBusy.
//
// All calls of Do are one route. For work of several kinds, use [Gate.DoRoute].
func (g *Gate) Do(ctx context.Context, f func(context.Context) error) error {
	return g.DoRoute(ctx, "", f)
}

// DoRoute is [Gate.Do] for the named route, which is measured and limited apart from the others.
// The name appears in logs and metrics.
func (g *Gate) DoRoute(ctx context.Context, route string, f func(context.Context) error) error {
	admission, err := g.Admit(ctx, GateRequest{Route: route}, func() bool { return Attempt(ctx) > 1 })
	if err != nil {
		return err
	}
	failed := true // This stands if f panics.
	defer func() { admission.Done(failed) }()
	err = f(admission.Context())
	failed = err != nil
	return err
}

// GateRequest describes a request to [Gate.Admit]. Every field is optional.
type GateRequest struct {
	// Route names the request's route. If it is empty, the route is the Method with the router's Pattern,
	// or if there is none, with the Path without its ids. Only the Path may come from a stranger.
	Route                 string
	Method, Pattern, Path string
	Priority              Priority
}

func (r *GateRequest) route() route.Route {
	if r.Route != "" || r.Method == "" && r.Pattern == "" && r.Path == "" {
		return route.Named(r.Route)
	}
	return route.Matched(r.Pattern, r.Method, r.Path)
}

// Enter is [Gate.Admit] for a request that names no route.
func (g *Gate) Enter(ctx context.Context, priority Priority, isRetry func() bool) (Admission, error) {
	return g.Admit(ctx, GateRequest{Priority: priority}, isRetry)
}

// Admit is the first half of [Gate.Do], for an adapter or a request with a priority. After a nil error, call
// [Admission.Done]. After a refusal, the Admission has only its [Admission.RetryAfter].
// isRetry may be nil, and is asked only of a request that must wait.
func (g *Gate) Admit(ctx context.Context, request GateRequest, isRetry func() bool) (Admission, error) {
	g.setup.Do(g.start)
	if request.Priority >= PriorityExempt {
		return Admission{ctx: ctx}, nil
	}
	if g.err != nil {
		return Admission{}, g.err
	}
	if err := ctx.Err(); err != nil && !g.Settings.Observe {
		return Admission{}, fmt.Errorf("%w: %w", ErrBusy, err)
	}

	of, now := request.route(), g.now()
	g.mu.Lock()
	p := g.takePlace(ctx, request.Priority)
	admitted := g.decisions.Enter(&p.request, of, now)
	yield := g.mayHideAQueue(p)
	if news := g.unlockQuietly(now); news != nil {
		g.observeOrUndo(ctx, news, func() {
			if admitted {
				g.release(ctx, p, gate.Detached)
			}
		})
	}
	if !admitted {
		retryAfter, err := g.wait(ctx, p, isRetry != nil && isRetry())
		if err != nil {
			return Admission{retryAfter: retryAfter}, err
		}
	}
	if yield {
		runtime.Gosched()
		// That can take long, as when a process that was stopped finds all its backlog at once.
		if err := ctx.Err(); err != nil && !g.Settings.Observe {
			g.release(ctx, p, gate.Failed)
			return Admission{}, fmt.Errorf("%w: %w", ErrBusy, err)
		}
	}
	return Admission{ctx: ctx, gate: g, place: p}, nil
}

// start sets the gate up on first use. With invalid settings it still has a State.
func (g *Gate) start() {
	settings := g.Settings
	g.err = settings.Validate()
	if g.err != nil {
		settings = GateSettings{}
	}
	g.epoch = time.Now()
	g.procs = runtime.GOMAXPROCS(0)
	g.alarmAt = core.Never
	var onChange func(gate.RouteState)
	if g.Observer != nil {
		onChange = func(s gate.RouteState) {
			g.news = append(g.news, Event{Kind: EventRoute, Route: s.Name, Position: s.Position, Why: s.Why})
		}
	}
	g.decisions = gate.New(gate.Settings(settings), onChange)
}

// now is the time as the gate's decisions count it.
func (g *Gate) now() time.Duration { return time.Since(g.epoch) }

// yieldLatency is the least work beside which a pass through Go's scheduler costs nothing.
const yieldLatency = 100 * time.Microsecond

// mayHideAQueue reports whether requests could be waiting for a processor. A handler that is bound
// by CPU runs to its end, so its queue forms in Go's scheduler, before the gate and out of its sight.
// If each request yields once it is admitted, those behind it get to the gate and are counted.
func (g *Gate) mayHideAQueue(p *place) bool {
	return 2*g.decisions.Running() > g.procs && p.request.Work() >= yieldLatency
}

// release frees the place of a request that was admitted. The place must not be used afterwards.
func (g *Gate) release(ctx context.Context, p *place, ending gate.Ending) {
	now := g.now()
	g.mu.Lock()
	g.decisions.Done(&p.request, ending, now)
	g.keepPlace(p)
	g.unlock(ctx, now)
}

// unlock acts on whatever has changed, releases the lock, and then tells the Observer.
func (g *Gate) unlock(ctx context.Context, now time.Duration) {
	if news := g.unlockQuietly(now); news != nil {
		g.observe(ctx, news...)
	}
}

// unlockQuietly is unlock for a caller that tells the Observer itself. It returns the events, or nil if there are none.
func (g *Gate) unlockQuietly(now time.Duration) (news []Event) {
	g.wakeWaiters(now)
	if g.Observer != nil {
		if changed := g.announced.update(g.decisions.Position(), now); changed != nil {
			g.news = append(g.news, *changed)
		}
		news, g.news = g.news, nil
	}
	g.mu.Unlock()
	return news
}

// announcedPosition is the position that the Observer heard of last.
type announcedPosition struct {
	any      bool // whether it has heard of one
	position gate.Position
	at       time.Duration
}

// update returns the event for a position, or nil if that is no news.
func (a *announcedPosition) update(position gate.Position, now time.Duration) *Event {
	if a.any && a.position == position {
		return nil
	}
	news := &Event{Kind: EventGate, Position: position.String()}
	if a.any {
		news.Duration = max(1, now-a.at) // Zero is kept for the first.
	}
	*a = announcedPosition{any: true, position: position, at: now}
	return news
}

func (g *Gate) observe(ctx context.Context, news ...Event) {
	for _, e := range news {
		e.Gate, e.Name = g, g.Name
		g.Observer(ctx, e)
	}
}

// observeOrUndo is observe for a request that has a place, which undo frees if the Observer panics.
func (g *Gate) observeOrUndo(ctx context.Context, news []Event, undo func()) {
	returned := false
	defer func() {
		if !returned {
			undo()
		}
	}()
	g.observe(ctx, news...)
	returned = true
}
