package core

import "time"

const (
	// longestLine is the longest that a call waits for its turn after a hold, unless its
	// policy has a rate. Without a limit, traffic above a quota would pile up for ever.
	longestLine = 2 * time.Minute
	// A line of up to shortLine calls is never too long: a few workers that are turned away would only fail their whole batch at once.
	shortLine = 256
	// A refusal that names no time stops the line for a guess, which doubles until an attempt is accepted.
	leastGuess = 10 * time.Millisecond
	mostGuess  = 30 * time.Second
	// mostExcused is how many of a call's refusals an adaptive rate takes as its own mistakes.
	mostExcused = 8
	// A turn that is this near is taken at once, since no timer is finer.
	turnTolerance = time.Millisecond
)

var quotaDefinition = definition{
	reason:    StopQuota,
	ending:    ending{"quota", "the server's rate limit holds calls back for longer than this one can wait"},
	prepare:   func(*Settings) *InvalidError { return nil },
	needs:     func(s *Settings) (needs, bool) { return 0, s.HeedsQuotas() },
	positions: clearOrLimiting,
	resident:  func(g *Guards) gauge { return (*quotaGauge)(g) },
}

// HeedsQuotas reports whether one call's "come back at" holds the others. It does not where
// calls are meant to be independent, or to act as another client's, unless they share a rate.
func (s *Settings) HeedsQuotas() bool {
	return s.Rate > 0 || s.Budget != NoBudget && s.BudgetKind == StandardBudget
}

// quota lines calls up behind a server's rate limit: it holds them until the time that
// the server named, and then gives them turns. It costs nothing until the first refusal.
type quota struct {
	pace     pace
	began    time.Duration
	cut      time.Duration // when the last refusal that was news came
	hold     time.Duration // how long that held the line
	until    time.Duration // and until when
	busy     time.Duration // the latest turn that a call had to wait for
	stopped  bool          // no call has had a turn since
	granting bool          // some attempt has been accepted

	// Tickets count up and wrap. The turn of ticket n comes at origin + pace.timeFor(n − first).
	first, next uint32
	origin      time.Duration
	waiting     int
	returned    []uint32 // by calls that left the line, for the next to come
}

func (g *Guards) quota() *quota { return g.optional.quota }

// learnQuota is told of each refusal by a rate limit and, while pacing, of every other outcome.
func (g *Guards) learnQuota(r *Rules, c *Call, a Attempt, o Outcome, now time.Duration) {
	switch {
	case o.Health == Limiting && (r.Rate == AdaptiveRate || o.After > 0 && r.HeedsQuotas()):
		if !g.pacing {
			g.startPacing(now)
		}
		q := g.quota()
		q.refuse(a.Started, o.After, now)
		if r.Rate == AdaptiveRate && r.Attempts > 1 && c.excused < mostExcused && (q.granting || a.Started <= q.began) {
			c.excused++
		}
	case g.pacing && o.Health == Healthy:
		g.quota().accept(1, a.Started)
	}
}

func (g *Guards) startPacing(now time.Duration) {
	// The budget has counted the successes since the last failure, which are the first sight of the quota.
	seen := pace{burst: float64(g.budget.successes), since: g.budget.settled}
	g.options().quota, g.pacing = &quota{pace: seen, began: now, origin: now, granting: seen.burst > 0}, true
}

// accept counts, as the first burst, the attempts that were in flight when the line began.
func (q *quota) accept(attempts uint64, started time.Duration) {
	q.granting = true
	if started <= q.began {
		if q.pace.burst += float64(attempts); q.stopped {
			q.pace.plan(q.until, q.hold)
		}
	} else {
		q.pace.throughput.thisRound += float64(attempts)
	}
}

func (q *quota) refuse(started, after, now time.Duration) {
	// Attempts that were in flight together tell of one and the same overrun.
	news := started > q.cut || q.hold == 0
	if !news && after <= 0 {
		return
	}
	// Those before it are taken as accepted, since a refusal comes back sooner than an answer.
	if used := started - q.origin; news && q.hold > 0 && q.pace.turnsIn(used) >= 0.5 {
		q.pace.endRound(q.until, used, after > 0)
		q.hold = 0
	}
	if now > q.origin {
		q.first += uint32(min(q.pace.turnsIn(now-q.origin)+1, float64(q.next-q.first)))
	}
	if after <= 0 {
		after = min(max(2*q.hold, leastGuess), mostGuess)
	}
	if news {
		q.cut = now
	}
	q.hold, q.until = max(q.hold, after), max(q.until, Later(now, after))
	q.origin, q.busy, q.stopped = q.until, q.until, true
	q.pace.plan(q.until, q.hold)
}

// awaitTurn returns the zero Decision once the call may make its attempt.
func (g *Guards) awaitTurn(r *Rules, c *Call, now, deadline time.Duration, random uint64) Decision {
	q := g.quota()
	if c.flags&inLine == 0 {
		if c.flags&hadTurn != 0 && now >= q.until {
			return Decision{}
		}
		if q.waiting == 0 && now-q.busy >= calm && r.Rate != AdaptiveRate {
			g.options().quota, g.pacing = nil, false
			return Decision{}
		}
		q.join(c, now)
	}
	turn := q.turnOf(c.ticket)
	room, _ := r.room(c, now, deadline)
	switch wait := turn - now; {
	case wait <= 0 || wait <= turnTolerance && now >= q.until:
		q.waiting, q.stopped = q.waiting-1, false
		c.flags &^= inLine
		return Decision{}
	case wait > room || r.Rate == 0 && q.isTooFarBack(c.ticket, now):
		q.leave(c)
		return g.block(r, c, StopQuota, q.until-now, now, deadline, random)
	case now < q.until: // the pace may yet be raised, so it looks again then
		return Decision{Wait: q.until - now}
	case wait > time.Second: // or half way
		q.busy = max(q.busy, now)
		return Decision{Wait: wait / 2}
	default:
		q.busy = max(q.busy, turn)
		return Decision{Wait: wait}
	}
}

func (q *quota) turnOf(ticket uint32) time.Duration {
	return Later(q.origin, q.pace.timeFor(float64(max(0, int32(ticket-q.first)))))
}

// isTooFarBack does not count on a pace that has been found to rise.
func (q *quota) isTooFarBack(ticket uint32, now time.Duration) bool {
	used := max(0, now-q.origin)
	ahead := float64(int32(ticket-q.first)) - q.pace.turnsIn(used)
	return q.pace.tried.base > 0 && ahead > max(shortLine, q.pace.after(used)*longestLine.Seconds())
}

func (q *quota) join(c *Call, now time.Duration) {
	q.waiting++
	c.flags |= inLine
	for len(q.returned) > 0 {
		last := len(q.returned) - 1
		c.ticket, q.returned = q.returned[last], q.returned[:last]
		if int32(c.ticket-q.first) >= 0 && q.turnOf(c.ticket) >= now {
			return
		}
	}
	c.ticket = q.next
	q.next++
	// Turns that nobody wanted are not saved up, and show nothing of the quota.
	q.origin += max(0, now-q.turnOf(c.ticket))
}

func (q *quota) leave(c *Call) {
	c.flags &^= inLine
	if q.waiting--; q.waiting > 0 {
		q.returned = append(q.returned, c.ticket)
	} else if q.returned = nil; q.stopped {
		q.next = q.first
	}
}

// quotaGauge is all of the guards, because they hold a quota only while pacing.
type quotaGauge Guards

func (g *quotaGauge) position(*Rules) uint8 { return limitingIf(g.pacing) }

func (g *quotaGauge) describe(_ *Rules, now time.Duration, s State) State {
	if g.pacing {
		q := (*Guards)(g).quota()
		s.HeldFor = max(0, q.until-now)
		s.Pace = q.pace.after(min(max(0, now-q.origin), q.pace.timeFor(float64(q.next-q.first))))
	}
	return s
}
