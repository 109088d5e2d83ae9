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
)

// ErrBusy is a [Gate]'s refusal. None of the request's work was done.
var ErrBusy = errors.New("ebb: the gate is busy")

// Gate stands before a handler, and keeps overload from costing it throughput. It holds nothing back
// until a queue forms inside the handler. Then it finds how many requests can usefully run at once,
// lets the rest wait briefly, newest first, and refuses those that find no place.
//
// Packages ebbhttp and ebbgrpc have gates for servers. This one is for any function.
//
// The zero value is ready to use. A Gate is safe for concurrent use, and must not be
// changed or copied after its first. It has no goroutine, and needs no closing.
type Gate struct {
	// Name labels the events.
	Name     string
	Settings GateSettings
	// Observer, if set, is told of refusals and of changes in position.
	Observer Observer

	setup sync.Once
	err   error // why Settings are invalid
	epoch time.Time
	procs int // GOMAXPROCS

	mu        sync.Mutex // for all that follows
	decisions *gate.Gate[*waiter]
	alarm     *time.Timer // for when the queue needs attention though no request arrives or ends
	alarmAt   time.Duration
	announced announcedPosition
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
func (g *Gate) Do(ctx context.Context, f func(context.Context) error) error {
	admission, err := g.Enter(ctx, PriorityNormal, func() bool { return Attempt(ctx) > 1 })
	if err != nil {
		return err
	}
	failed := true // This stands if f panics.
	defer func() { admission.Done(failed) }()
	err = f(admission.Context())
	failed = err != nil
	return err
}

// Enter is the first half of [Gate.Do], for an adapter or a request with a priority. After a nil
// error, call [Admission.Done]. isRetry may be nil, and is asked only of a request that must wait.
func (g *Gate) Enter(ctx context.Context, priority Priority, isRetry func() bool) (Admission, error) {
	g.setup.Do(g.start)
	if priority >= PriorityExempt {
		return Admission{ctx: ctx}, nil
	}
	if g.err != nil {
		return Admission{}, g.err
	}
	if err := ctx.Err(); err != nil {
		return Admission{}, fmt.Errorf("%w: %w", ErrBusy, err)
	}

	now := g.now()
	g.mu.Lock()
	pass, admitted := g.decisions.Enter(now)
	yield := g.mayHideAQueue()
	if news := g.unlockQuietly(now); news != nil {
		g.observeOrUndo(ctx, news, func() {
			if admitted {
				g.detach(ctx, pass)
			}
		})
	}
	if !admitted {
		var err error
		pass, err = g.wait(ctx, gate.RankOf(int(priority), isRetry != nil && isRetry()))
		if err != nil {
			return Admission{}, err
		}
	}
	if yield {
		runtime.Gosched()
		// That can take long, as when a process that was stopped finds all its backlog at once.
		if err := ctx.Err(); err != nil {
			g.detach(ctx, pass)
			return Admission{}, fmt.Errorf("%w: %w", ErrBusy, err)
		}
	}
	return Admission{ctx: ctx, gate: g, pass: pass}, nil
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
	g.decisions = gate.New[*waiter](gate.Settings(settings))
}

// now is the time as the gate's decisions count it.
func (g *Gate) now() time.Duration { return time.Since(g.epoch) }

// yieldLatency is the least work beside which a pass through Go's scheduler costs nothing.
const yieldLatency = 100 * time.Microsecond

// mayHideAQueue reports whether requests could be waiting for a processor. A handler that is bound
// by CPU runs to its end, so its queue forms in Go's scheduler, before the gate and out of its sight.
// If each request yields once it is admitted, those behind it get to the gate and are counted.
func (g *Gate) mayHideAQueue() bool {
	return 2*g.decisions.Running() > g.procs && g.decisions.Latency() >= yieldLatency
}

// detach frees a request's place, and learns nothing from how long it was kept.
func (g *Gate) detach(ctx context.Context, pass gate.Pass) {
	now := g.now()
	g.mu.Lock()
	g.decisions.Detach(pass, now)
	g.unlock(ctx, now)
}

// unlock acts on whatever has changed, releases the lock, and then tells the Observer.
func (g *Gate) unlock(ctx context.Context, now time.Duration) {
	if news := g.unlockQuietly(now); news != nil {
		g.observe(ctx, *news)
	}
}

// unlockQuietly is unlock for a caller that tells the Observer itself. It returns the event, or nil if there is none.
func (g *Gate) unlockQuietly(now time.Duration) *Event {
	g.wakeWaiters(now)
	var news *Event
	if g.Observer != nil {
		news = g.announced.update(g.decisions.Position(), now)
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

func (g *Gate) observe(ctx context.Context, e Event) {
	if g.Observer != nil {
		e.Gate, e.Name = g, g.Name
		g.Observer(ctx, e)
	}
}

// observeOrUndo is observe for a request that has a place, which undo frees if the Observer panics.
func (g *Gate) observeOrUndo(ctx context.Context, news *Event, undo func()) {
	returned := false
	defer func() {
		if !returned {
			undo()
		}
	}()
	g.observe(ctx, *news)
	returned = true
}

// GateState is a snapshot of a [Gate].
type GateState struct {
	// Position is "open" while nothing is held back, "limiting" while requests may have to
	// wait, and "shedding" once the load is known to be too much, and waits are brief.
	Position string
	// Limit is the concurrency that it allows, or 0 for any.
	Limit            int
	Running, Waiting int
	// Latency is how long the handler takes when it is not overloaded, or 0 if that is not yet known.
	Latency time.Duration
	// Admitted and Refused count requests since the first. One whose caller left while it waited is neither.
	Admitted, Refused uint64
}

// State returns a snapshot.
func (g *Gate) State() GateState {
	g.setup.Do(g.start)
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.decisions.State()
	return GateState{
		Position: s.Position.String(),
		Limit:    s.Limit,
		Running:  s.Running,
		Waiting:  s.Waiting,
		Latency:  s.Latency,
		Admitted: s.Admitted,
		Refused:  s.Refused,
	}
}
