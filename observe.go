package ebb

import (
	"cmp"
	"context"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// Observer is told what a [Retrier] does. It runs on the call's goroutine, with
// the call's context and no lock held, and must be safe for concurrent use.
type Observer func(context.Context, Event)

// EventKind says which fields of an [Event] are set.
type EventKind uint8

// The kinds of event.
const (
	EventAttempt EventKind = iota + 1 // an attempt has finished: Class, Err, Duration
	EventWait                         // a wait is starting: Duration, and Class and Err of the last attempt
	EventEnd                          // the call has ended: Reason, Err, Duration, and Class of the last attempt
	EventGuard                        // a guard has changed its position: Reason, Position, State
	EventGate                         // a Gate has had its first request, or changed its position: Position, and Duration of the last one
	EventRefusal                      // a Gate has refused a request: Err, and Duration of its wait
	EventHedge                        // a hedge is starting: Duration of the first attempt so far
	EventStore                        // the Store has been lost, or is back: Position "lost" with Err, or "shared"
)

// String is one lower-case word, such as "attempt".
func (k EventKind) String() string {
	if k < EventAttempt || k > EventStore {
		return "unknown"
	}
	return [...]string{EventAttempt: "attempt", EventWait: "wait", EventEnd: "end", EventGuard: "guard", EventGate: "gate", EventRefusal: "refusal", EventHedge: "hedge", EventStore: "store"}[k]
}

// Event is one thing that happened in a call.
type Event struct {
	Kind    EventKind
	Name    string // the Retrier's
	Attempt int    // the attempts started so far
	Class   Class
	// Reason is why the call ended. For EventGuard it names the guard, by the
	// reason with which that guard stops calls. The budget, the inflight limit and
	// the throttle are reported clear only once they have been so for ten seconds.
	Reason Reason
	// Position is where the guard of an EventGuard now stands: "limiting" or
	// "clear", or for the breaker "closed", "open" or "half-open".
	Position string
	Err      error
	// Duration is that of the attempt, the wait, or the whole call.
	Duration time.Duration
	State    State
	// Retrier is the one that made the call, for an observer that reads its State later, as a gauge does.
	Retrier *Retrier
	// Gate is set in its place for EventGate and EventRefusal, and Name and Position are then the Gate's.
	Gate *Gate
}

// State is a snapshot of a [Retrier]'s guards. The fields of a guard that is off are zero.
type State struct {
	// Tokens is how many retries the budget holds.
	Tokens float64
	// TimeoutDebt is how many successes it would take to end a hold on retries
	// that timeouts, or other signs of overload, have caused.
	TimeoutDebt float64
	// BudgetSpent means that the budget has refused a retry, and successes have not refilled it since.
	BudgetSpent bool
	// Retrying is how many calls are past their first attempt.
	Retrying int
	// Breaker is the circuit breaker's position. It leaves BreakerOpen only when a call arrives.
	Breaker BreakerState
	// Throttled is the share of attempts that the throttle refuses.
	Throttled float64
	// Timeout is the limit that the next attempt would get.
	Timeout time.Duration
	// Hedge is how long a first attempt may run before it is hedged.
	Hedge time.Duration
	// HeldFor is how much longer a server's rate limit holds every call back.
	HeldFor time.Duration
	// Pace is the attempts a second at which calls take turns after such a hold, or 0 if they do not.
	Pace float64
}

// BreakerState is the position of the circuit breaker.
type BreakerState uint8

// String is "closed", "open" or "half-open".
func (b BreakerState) String() string { return core.BreakerState(b).String() }

// The breaker's positions.
const (
	BreakerClosed   = BreakerState(core.BreakerClosed)   // attempts pass
	BreakerOpen     = BreakerState(core.BreakerOpen)     // attempts are refused
	BreakerHalfOpen = BreakerState(core.BreakerHalfOpen) // only probes pass
)

// State returns a snapshot of the guards.
func (r *Retrier) State() State {
	s := r.load()
	if s.err != nil {
		return State{}
	}
	s.lock()
	defer s.unlock()
	return s.state(s.now())
}

func (s *shared) state(now time.Duration) State {
	g := s.guards.State(s.latest, now)
	return State{g.Tokens, g.TimeoutDebt, g.BudgetSpent, g.Retrying, BreakerState(g.Breaker), g.Throttled, g.Timeout, g.Hedge, g.HeldFor, g.Pace}
}

// guardChange is taken under the lock, and announced after it is released.
type guardChange struct {
	guards []core.Change
	state  State
	store  *Event
}

// unlock releases the guards, and returns what the Observer has yet to hear of them.
func (c *Call) unlock() *guardChange {
	s := c.shared
	if c.decision.Reason == core.StopBudget {
		c.refusal = s.guards.Refusal(c.rules)
	}
	var change *guardChange
	if c.retrier.Observer != nil && !s.announced.Quiet(s.latest, &s.guards) {
		now := s.now()
		if guards := s.announced.Update(s.latest, &s.guards, now); guards != nil {
			change = &guardChange{guards: guards, state: s.state(now)}
		}
	}
	if s.member != nil {
		c.trackStore()
		if event := s.storeEvent(); event != nil {
			change = cmp.Or(change, new(guardChange))
			change.store = event
		}
	}
	s.unlock()
	return change
}

func (c *Call) observeChange(change *guardChange) {
	if change == nil {
		return
	}
	if change.store != nil {
		c.observe(*change.store)
	}
	for _, guard := range change.guards {
		c.observe(Event{Kind: EventGuard, Reason: Reason(guard.Guard), Position: guard.Position, State: change.state})
	}
}

func (c *Call) observeWait() {
	c.observe(Event{Kind: EventWait, Class: c.class, Err: c.err, Duration: c.decision.Wait})
}

func (c *Call) observe(e Event) {
	if c.retrier.Observer != nil {
		e.Retrier, e.Name, e.Attempt = c.retrier, c.retrier.Name, c.Attempt()
		c.retrier.Observer(c.ctx, e)
	}
}
