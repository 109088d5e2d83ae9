package core

import "time"

// Guards is what one client remembers about one dependency, across its calls.
//
// An optional guard is nil until some rules turn it on, and is kept from then on. A call asks only the guards that
// its own rules turn on, so calls under an old policy and a new one can share one Guards.
//
// A guard knows nothing of the others. This file tells each of them what happens, and decide.go asks them in order.
type Guards struct {
	local    localLimits // the retry budget and the send rate; see limits
	inflight inflight

	quota    *quota
	breaker  *breaker
	throttle *throttle
	timeout  *adaptiveTimeout
	hedging  *hedging

	member *member // nil unless the client is part of a fleet
	used   bool    // whether any attempt has had an outcome
}

// NewGuards returns the guards of a client that starts now.
func (r *Rules) NewGuards(now time.Duration) Guards {
	g := Guards{local: localLimits{budget: budget{tokens: r.reserve()}}}
	g.build(r, now)
	return g
}

// build makes the optional guards that the rules turn on, unless they exist already.
func (g *Guards) build(r *Rules, now time.Duration) {
	if r.FixedRate() && g.local.rate == nil {
		g.local.rate = newSendRate(r)
	}
	if r.InflightShare > 0 && g.inflight.traffic == nil {
		g.inflight.traffic = new(traffic)
	}
	if r.HasRate() && g.quota == nil {
		g.quota = newQuota(now)
	}
	if r.Breaker > 0 && g.breaker == nil {
		g.breaker = newBreaker(r)
	}
	if r.Throttle > 0 && g.throttle == nil {
		g.throttle = new(throttle)
	}
	if r.Timeout == AdaptiveTimeout && g.timeout == nil {
		g.timeout = new(adaptiveTimeout)
	}
	if r.Hedges() && g.hedging == nil {
		g.hedging = newHedging()
	}
}

// Retune fits guards that have served one set of rules to another, and keeps what they have learnt.
// Calls that began under the old rules may go on using them.
func (g *Guards) Retune(old, r *Rules, now time.Duration) {
	g.build(r, now)
	g.local.retune(old, r, now)
	if r.Breaker > 0 {
		g.breaker.retune(old, r)
	}
}

// start tells the guards of an attempt that all of them have admitted. It returns the attempt and its time limit.
func (g *Guards) start(r *Rules, c *Call, now time.Duration) (a Attempt, timeout time.Duration) {
	c.countAttempt()
	c.wasQueued = false
	a = Attempt{Started: now, number: c.attempts}
	a.budget.account = c.account
	a.budget.isTimed = c.attempts > 1 || g.closesShortcut(r)
	a.budget.fromFleet, c.retry.hasFleets = c.retry.hasFleets, false
	if !r.optional {
		return a, r.Timeout
	}
	g.inflight.start(r, now)
	if r.Breaker > 0 {
		a.breaker = g.breaker.start(r, now)
	}
	if r.Timeout == AdaptiveTimeout {
		return a, g.timeout.current(r)
	}
	return a, r.Timeout
}

// record tells the guards how an attempt ended. They hear this once for each attempt that started.
func (g *Guards) record(r *Rules, a *Attempt, o Outcome, now time.Duration, random uint64) {
	if g.member != nil {
		g.member.record(r, *a, o, now)
	}
	if !r.optional {
		return
	}
	g.inflight.finish(r)
	if r.HasRate() {
		g.quota.record(r, *a, o, now)
	}
	if r.Breaker > 0 {
		g.breaker.record(r, *a, o.Health, now, remix(random))
	}
	if r.Throttle > 0 {
		g.throttle.record(r, o.Health, now)
	}
	if r.Timeout == AdaptiveTimeout {
		g.timeout.record(r, *a, o.Health, now)
	}
	if r.Hedges() {
		g.hedging.record(r, *a, o.Health, now)
	}
}

// Drop takes back an attempt whose outcome will never be known. It counts against nobody.
func (g *Guards) Drop(r *Rules, a Attempt) {
	g.record(r, &a, Outcome{Health: Unknown}, a.Started, 0)
}

// Abandon releases what the call has taken from the guards, apart from its attempts in flight.
// It does nothing for a call that has ended.
func (g *Guards) Abandon(c *Call) {
	g.inflight.leave(c)
	if c.retry.hasFleets || c.atStore {
		g.member.release(c)
	}
	if c.inQueue {
		g.quota.leave(c)
	}
	c.retry.needsOwn, c.retry.needsFleet, c.retry.hasFleets = false, false, false
	c.first, c.wasQueued, c.awaitsTurn, c.atStore = false, false, false, false
}
