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
	procs int

	mu        sync.Mutex
	decisions *gate.Gate[*waiter]
	alarm     *time.Timer
	alarmAt   time.Duration
	announced gateChange
}

// waiter is a request in the queue. Its pass is set, or not, before decided is closed.
type waiter struct {
	gate.Waiter[*waiter]
	decided  chan struct{}
	pass     gate.Pass
	admitted bool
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
	failed := true // if it panics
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
	if change := g.release(now); change != nil {
		g.announce(ctx, change, func() {
			if admitted {
				g.detach(ctx, pass)
			}
		})
	}
	if !admitted {
		var err error
		if pass, err = g.wait(ctx, gate.RankOf(int(priority), isRetry != nil && isRetry())); err != nil {
			return Admission{}, err
		}
	}
	if yield {
		runtime.Gosched()
		// The turn can be long, as when a process that was stopped finds all its backlog at once.
		if err := ctx.Err(); err != nil {
			g.detach(ctx, pass)
			return Admission{}, fmt.Errorf("%w: %w", ErrBusy, err)
		}
	}
	return Admission{ctx: ctx, gate: g, pass: pass}, nil
}

func (g *Gate) detach(ctx context.Context, pass gate.Pass) {
	now := g.now()
	g.mu.Lock()
	g.decisions.Detach(pass, now)
	g.unlock(ctx, now)
}

// yieldLatency is the least work beside which a turn through the scheduler costs nothing.
const yieldLatency = 100 * time.Microsecond

// mayHideAQueue reports whether requests could be waiting for a processor. A handler that is bound
// by CPU runs to its end, so its queue forms in Go's scheduler, before the gate and out of its sight.
// If each request yields once it is admitted, those behind it get to the gate and are counted.
func (g *Gate) mayHideAQueue() bool {
	return 2*g.decisions.Running() > g.procs && g.decisions.Latency() >= yieldLatency
}

func (g *Gate) start() {
	settings := g.Settings
	if g.err = settings.Validate(); g.err != nil {
		settings = GateSettings{}
	}
	g.epoch, g.procs, g.alarmAt = time.Now(), runtime.GOMAXPROCS(0), core.Never
	g.decisions = gate.New[*waiter](gate.Settings(settings))
}

func (g *Gate) now() time.Duration { return time.Since(g.epoch) }

func (g *Gate) wait(ctx context.Context, rank gate.Rank) (gate.Pass, error) {
	w := &waiter{decided: make(chan struct{})}
	w.Request = w
	now := g.now()
	g.mu.Lock()
	g.decisions.Wait(&w.Waiter, rank, now)
	if change := g.release(now); change != nil {
		g.announce(ctx, change, func() { g.withdraw(ctx, w) })
	}
	select {
	case <-w.decided:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		g.withdraw(ctx, w)
		return gate.Pass{}, fmt.Errorf("%w: %w", ErrBusy, err)
	}
	if w.admitted {
		return w.pass, nil
	}
	g.observe(ctx, Event{Kind: EventRefusal, Err: ErrBusy, Duration: g.now() - now})
	return gate.Pass{}, ErrBusy
}

// withdraw takes w out of the queue, or frees the place that it has just been given.
func (g *Gate) withdraw(ctx context.Context, w *waiter) {
	now := g.now()
	g.mu.Lock()
	if !g.decisions.Leave(&w.Waiter) && w.admitted {
		g.decisions.Detach(w.pass, now)
	}
	g.unlock(ctx, now)
}

// announce is for a request that holds something, which letGo frees if the observer panics.
func (g *Gate) announce(ctx context.Context, change *Event, letGo func()) {
	told := false
	defer func() {
		if !told {
			letGo()
		}
	}()
	g.observe(ctx, *change)
	told = true
}

func (g *Gate) unlock(ctx context.Context, now time.Duration) {
	if change := g.release(now); change != nil {
		g.observe(ctx, *change)
	}
}

// release tells the waiting requests whose turn has come, and unlocks. It returns what the observer has yet to hear.
func (g *Gate) release(now time.Duration) *Event {
	for {
		next, pass, admitted := g.decisions.Next(now)
		if next == nil {
			break
		}
		w := next.Request
		w.pass, w.admitted = pass, admitted
		close(w.decided)
	}
	if due := g.decisions.Due(); due < g.alarmAt {
		g.setAlarm(due, now)
	}
	if g.Observer == nil || g.announced.made && g.announced.position == g.decisions.Position() {
		g.mu.Unlock()
		return nil
	}
	change := &Event{Kind: EventGate, Position: g.decisions.Position().String()}
	if g.announced.made {
		change.Duration = max(1, now-g.announced.at)
	}
	g.announced = gateChange{true, g.decisions.Position(), now}
	g.mu.Unlock()
	return change
}

// gateChange is what the observer heard last.
type gateChange struct {
	made     bool
	position gate.Position
	at       time.Duration
}

func (g *Gate) setAlarm(at, now time.Duration) {
	g.alarmAt = at
	if g.alarm != nil {
		g.alarm.Reset(at - now)
		return
	}
	g.alarm = time.AfterFunc(at-now, func() {
		now := g.now()
		g.mu.Lock()
		g.alarmAt = core.Never
		g.unlock(context.Background(), now)
	})
}

func (g *Gate) observe(ctx context.Context, e Event) {
	if g.Observer != nil {
		e.Gate, e.Name = g, g.Name
		g.Observer(ctx, e)
	}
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
	return GateState{s.Position.String(), s.Limit, s.Running, s.Waiting, s.Latency, s.Admitted, s.Refused}
}
