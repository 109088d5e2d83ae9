package core

import "time"

// Admit decides whether another attempt of the call may start now, and returns
// it if so. The deadline is the caller's, or Never.
func (g *Guards) Admit(r *Rules, c *Call, now, deadline time.Duration, random uint64) (Attempt, Decision) {
	if now >= deadline {
		return Attempt{}, g.end(c, StopDeadline)
	}
	if c.attempts > 0 {
		// A driver can come back later than it was told to.
		if r.Within > 0 && now-c.Began > r.Within {
			return Attempt{}, g.end(c, StopWithin)
		}
		if !g.joinRetrying(r, c) {
			return Attempt{}, g.block(r, c, StopInflight, 0, now, deadline, random)
		}
		if c.flags&needsToken != 0 {
			wait, goesOn := g.budget.askAgain(r, c, now, random)
			if room, _ := r.room(c, now, deadline); !goesOn || wait > room {
				return Attempt{}, g.end(c, StopBudget)
			} else if wait > 0 {
				return Attempt{}, Decision{Wait: wait}
			}
		}
	}
	if g.shared {
		if d := g.consultFleet(r, c, now, deadline, random); !d.Admitted() {
			return Attempt{}, d
		}
	}
	if g.pacing {
		if d := g.awaitTurn(r, c, now, deadline, random); !d.Admitted() {
			if g.shared { // a turn at the fleet's rate does not keep
				c.flags &^= hadTurn
			}
			return Attempt{}, d
		}
	}
	if r.optional != 0 {
		return g.screen(r, c, now, deadline, random)
	}
	return g.newAttempt(r, c, now), Decision{Timeout: r.Timeout}
}

// screen is the rest of Admit, under optional guards.
func (g *Guards) screen(r *Rules, c *Call, now, deadline time.Duration, random uint64) (Attempt, Decision) {
	q := request{now: now, random: remix(random), exempt: c.flags&firstCall != 0, hadTurn: c.flags&hadTurn != 0}
	q.room, _ = r.room(c, now, deadline)
	q.hold = r.hold(0, q.room, random)
	c.flags &^= hadTurn
	for set := r.optional; set != 0; set = set.rest() {
		var d Decision
		if g.shared && set.first() == ratePlace && !q.hadTurn {
			d = g.fleet().askTurn(r, c, q)
		} else {
			d = g.guard(r, set.first()).screen(r, q)
		}
		switch {
		case d.Reason != 0:
			return Attempt{}, g.end(c, d.Reason)
		case d.turn != nil:
			c.flags |= hadTurn
			return Attempt{}, d
		case d.Wait > 0:
			return Attempt{}, d
		}
	}
	a, timeout := g.startAttempt(r, c, now)
	return a, Decision{Timeout: timeout}
}

func (g *Guards) startAttempt(r *Rules, c *Call, now time.Duration) (Attempt, time.Duration) {
	a, timeout := g.newAttempt(r, c, now), r.Timeout
	for set := r.optional; set != 0; set = set.rest() {
		a, timeout = g.guard(r, set.first()).start(r, a, timeout)
	}
	return a, timeout
}

func (g *Guards) record(r *Rules, c *Call, a Attempt, o Outcome, now time.Duration, random uint64) {
	if !g.used {
		g.used = true
		c.flags |= firstCall
	}
	if g.pacing || o.Health == Limiting {
		g.learnQuota(r, c, a, o, now)
	}
	if g.shared {
		g.fleet().note(r, a, o, now)
	}
	g.budget.record(r, a, o, now)
	for set := r.optional; set != 0; set = set.rest() {
		g.guard(r, set.first()).record(r, a, o.Health, now, remix(random))
	}
}

// Next records an attempt's outcome, and decides whether and when to try again.
func (g *Guards) Next(r *Rules, c *Call, a Attempt, o Outcome, now, deadline time.Duration, random uint64) Decision {
	g.record(r, c, a, o, now, random)
	switch {
	case o.Repeat == Needless:
		return g.end(c, Succeeded)
	case o.Repeat == Unwanted:
		return g.end(c, StopCanceled)
	case now >= deadline:
		return g.end(c, StopDeadline)
	case o.Repeat == Forbidden:
		return g.end(c, StopPermanent)
	case c.counted() >= r.Attempts:
		return g.end(c, StopAttempts)
	}

	wait := c.drawWait(r, c.counted(), random)
	room, limit := r.room(c, now, deadline)
	if o.After > 0 {
		wait = max(wait, r.hintedWait(o.After, room, random))
	}
	if wait > room {
		return g.end(c, limit)
	}
	if guard := g.objection(r, c, a, o, now, Later(now, wait)); guard != 0 {
		return g.block(r, c, guard, wait, now, deadline, random)
	}
	return Decision{Wait: wait}
}

// objection names the guard that forbids a retry at the given time. If none
// does, the retry has its token, or waits for one.
func (g *Guards) objection(r *Rules, c *Call, failed Attempt, o Outcome, now, at time.Duration) Reason {
	for set := r.optional; set != 0 && c.flags&firstCall == 0; set = set.rest() {
		if g.guard(r, set.first()).refusesAt(at) {
			return definitions[set.first()].reason
		}
	}
	switch {
	case !g.joinRetrying(r, c):
		return StopInflight
	case r.charges(o) && !g.askBudget(r, c, failed, now):
		return StopBudget
	}
	return 0
}

// block ends a call that a guard stopped, or holds it.
func (g *Guards) block(r *Rules, c *Call, guard Reason, least, now, deadline time.Duration, random uint64) Decision {
	room, _ := r.room(c, now, deadline)
	if wait := r.hold(least, room, random); wait > 0 {
		return Decision{Wait: wait}
	}
	return g.end(c, guard)
}

// hold is how long a call waits when a guard stops it, or 0 if it ends. One with
// unlimited attempts asked never to be given up, so it waits at the cap.
func (r *Rules) hold(least, room time.Duration, random uint64) time.Duration {
	if r.Attempts == Unlimited {
		if wait := max(least, r.holdWait(random)); wait <= room {
			return wait
		}
	}
	return 0
}

// room is the longest wait after which an attempt may still start, and the limit that sets it.
func (r *Rules) room(c *Call, now, deadline time.Duration) (time.Duration, Reason) {
	room, limit := Never, StopDeadline
	if deadline != Never {
		room = deadline - now - 1
	}
	if r.Within > 0 {
		if left := r.Within - max(0, now-c.Began); left < room {
			return left, StopWithin
		}
	}
	return room, limit
}

func (g *Guards) end(c *Call, reason Reason) Decision {
	g.Abandon(c)
	return Decision{Reason: reason}
}

// Drop takes back an attempt whose outcome will never be known. It counts against nobody.
func (g *Guards) Drop(r *Rules, a Attempt) {
	g.budget.record(r, a, Outcome{}, a.Started)
	for set := r.optional; set != 0; set = set.rest() {
		g.guard(r, set.first()).record(r, a, Unknown, a.Started, 0)
	}
}

// Abandon releases what the call holds, apart from its attempts in flight. It
// does nothing for a call that has ended.
func (g *Guards) Abandon(c *Call) {
	g.retrying.leave(c)
	if c.flags&hasToken != 0 {
		g.budget.takeBack()
		if g.shared && c.flags&needsFleet == 0 && !g.Alone() {
			g.fleet().retries.earned++
		}
	}
	if c.flags&inLine != 0 {
		g.quota().leave(c)
	}
	if c.flags&atStore != 0 {
		g.fleet().leave(c)
	}
	c.flags = 0
}
