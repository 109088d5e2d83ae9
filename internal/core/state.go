package core

import "time"

// State has the fields of ebb.State, which documents them.
type State struct {
	Tokens      float64
	TimeoutDebt float64
	BudgetSpent bool
	Retrying    int
	Breaker     BreakerState
	Throttled   float64
	Timeout     time.Duration
	Hedge       time.Duration
	HeldFor     time.Duration
	Pace        float64
}

// State is the guards as a call would find them now. It changes nothing.
func (g *Guards) State(r *Rules, now time.Duration) State {
	s := State{Timeout: r.Timeout, Retrying: g.inflight.retrying}
	if r.Budget != NoBudget {
		s.Tokens, s.TimeoutDebt = g.local.budget.balance(r, now)
		s.BudgetSpent = g.local.budget.isLimiting()
	}
	if r.HasRate() {
		s.HeldFor, s.Pace = g.quota.heldFor(now), g.quota.paceAt(now)
	}
	if r.Breaker > 0 {
		s.Breaker = g.breaker.state
	}
	if r.Throttle > 0 {
		s.Throttled = g.throttle.shareAt(r, now)
	}
	if r.Timeout == AdaptiveTimeout {
		s.Timeout = g.timeout.current(r)
	}
	if r.Hedges() {
		s.Hedge = g.hedging.delay(r)
	}
	return s
}
