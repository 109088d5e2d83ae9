package core

import "time"

// HedgeDelay is how long the attempt may run before Hedge is asked, or 0 if it is not to be hedged.
func (g *Guards) HedgeDelay(r *Rules, a Attempt) time.Duration {
	if !r.Hedges() || a.number != 1 || r.Attempts == 1 {
		return 0
	}
	return g.hedging.delay(r)
}

// Hedge decides whether a second attempt may start beside a first that is still in flight.
// A hedge is a luxury: it never waits, and any sign of trouble refuses it. That does not end the call.
func (g *Guards) Hedge(
	r *Rules, c *Call, now, deadline time.Duration, random uint64,
) (hedge Attempt, timeout time.Duration, admitted bool) {
	room, _ := r.room(c, now, deadline)
	refused := room <= 0 ||
		!g.hedging.hasToken() ||
		r.HasRate() && g.quota.isPacing() ||
		r.Breaker > 0 && !g.breaker.admitHedge(r, now, remix(random)) ||
		r.Throttle > 0 && g.throttle.shareAt(r, now) > 0 ||
		!g.limits().admitHedge(r, now)
	if refused {
		return Attempt{}, 0, false
	}
	g.hedging.spend()
	hedge, timeout = g.start(r, c, now)
	hedge.budget.isHedge = true
	return hedge, timeout, true
}

// Race takes the outcome of a, which is one of a call's two attempts in flight, and reports whether that decides the
// race. A success does. So does a final answer to the first attempt, which the call would have had with no hedge.
//
// If it does, the rival has been dropped, and the driver takes a on to Next. If it does not, a has been recorded.
// The rival then goes to Next in its own time, with its outcome joined to this one.
func (g *Guards) Race(r *Rules, c *Call, a, rival Attempt, o Outcome, now time.Duration, random uint64) (decides bool) {
	if o.Repeat == Allowed || o.Repeat == Forbidden && a.budget.isHedge {
		g.finish(r, c, &a, o, now, random)
		return false
	}
	switch {
	case rival.budget.isHedge:
		g.hedging.score(false)
	case o.Repeat == Needless:
		// The hedge has won. The first attempt would have taken at least as long as it has.
		g.hedging.measure(r, now-rival.Started)
		g.local.budget.payForHedge(r, -1)
	}
	g.Drop(r, rival)
	return true
}

// Join combines o with the outcome of the call's other attempt, which failed earlier.
// Either can forbid a retry, and the longer wait holds.
func (o Outcome) Join(earlier Outcome) Outcome {
	if o.Repeat == Allowed {
		o.Repeat = earlier.Repeat
	}
	o.After = max(o.After, earlier.After)
	return o
}
