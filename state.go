package ebb

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// State is a snapshot of a [Retrier]'s guards. The fields of a guard that is off are zero.
type State struct {
	// Tokens is what is left of the budget's reserve of retries.
	Tokens float64
	// TimeoutDebt is how many successes it would take to make up for an overload, on the route that needs most.
	TimeoutDebt float64
	// BudgetSpent means that the budget has refused a retry, and its route has not recovered since.
	// [Retrier.Limits] says which routes those are.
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
	// HeldFor is how much longer a server's rate limit holds every call back. It does so only under a rate.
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
	f := r.load()
	if f.err != nil {
		return State{}
	}
	f.client.lock()
	defer f.client.unlock()
	return f.client.state(f.client.now())
}

// state is for a caller that has the lock.
func (c *client) state(now time.Duration) State {
	s := c.guards.State(c.rules, now)
	return State{
		Tokens:      s.Tokens,
		TimeoutDebt: s.TimeoutDebt,
		BudgetSpent: s.BudgetSpent,
		Retrying:    s.Retrying,
		Breaker:     BreakerState(s.Breaker),
		Throttled:   s.Throttled,
		Timeout:     s.Timeout,
		Hedge:       s.Hedge,
		HeldFor:     s.HeldFor,
		Pace:        s.Pace,
	}
}
