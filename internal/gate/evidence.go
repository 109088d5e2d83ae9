package gate

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// growth in the number running ends a stretch. Throughput that changes by less is flat.
	growth = 1.5
	// A stretch adds at most mostPerStretch standard errors to the evidence of a climb, and provenClimb are needed.
	// So it takes two stretches at least, whereas work that has become slower shows in one.
	mostPerStretch = 3
	provenClimb    = 2 * mostPerStretch
	// A request that is served outweighs so many that are lost, so a collapse is when over four in five are lost.
	servedWeight = 4
)

// evidence looks for the two signs of a queue, in one route or in all that are suspect.
type evidence struct {
	climb    climb
	collapse collapse
}

// climb compares each stretch of requests with the one before. With room for all, quick answers keep coming however
// many requests run. Behind a queue they get rarer, in whatever order it is served, and throughput is flat.
type climb struct {
	score float64 // in standard errors

	// Of the stretch before. An answer is quick if it is within its middle latency, and is no cache hit.
	middle                time.Duration
	throughput, quickRate float64
	running               int

	began        time.Duration
	count, quick int
	last         [enough]time.Duration
}

// add takes the latency of a request that was served, and reports whether the climb is proven.
func (c *climb) add(latency, now time.Duration, running int) bool {
	c.last[c.count%enough] = latency
	c.count++
	if c.isQuick(latency) {
		c.quick++
	}
	hasGrown := float64(running) >= growth*float64(max(c.running, few/2))
	hasFallen := growth*float64(running) < float64(c.running)
	// Work of one length ends in batches, so a stretch must also last for a good part of a latency.
	if c.count < enough || now-c.began < latency/4 || !hasGrown && !hasFallen {
		return c.score >= provenClimb
	}

	length := float64(max(1, now-c.began))
	throughput := float64(c.count) / length
	isFlat := isWithin(growth*(1+0.5/math.Sqrt(float64(c.count))), throughput, c.throughput) // but for chance
	if hasGrown && isFlat {
		c.score = max(0, c.score+min(shortfall(c.quickRate*length, float64(c.quick)), mostPerStretch))
	} else {
		c.score = 0
	}
	c.beginStretch(throughput, now, running)
	return c.score >= provenClimb
}

// shortfall is how far a count is below what was expected, in standard errors.
// Both vary by chance, and the expected one comes from a small sample besides.
func shortfall(expected, found float64) float64 {
	return (expected - found) / math.Sqrt(expected+found+1+expected*expected/(2*enough))
}

func (c *climb) isQuick(latency time.Duration) bool {
	return latency <= c.middle && latency > c.middle/hitFactor
}

// beginStretch sums up the stretch that has ended. Its middle latency is weighted by length, which leaves out hits.
func (c *climb) beginStretch(throughput float64, now time.Duration, running int) {
	slices.Sort(c.last[:])
	var total, below time.Duration
	for _, latency := range c.last {
		total += latency
	}
	for i := 0; 2*below < total; i++ {
		c.middle = c.last[i]
		below += c.middle
	}
	c.throughput, c.quickRate, c.running = throughput, 0, running
	for _, latency := range c.last {
		if c.isQuick(latency) {
			c.quickRate += throughput / enough
		}
	}
	c.began, c.count, c.quick = now, 0, 0
}

// collapse weighs the requests that were lost against those that were served.
type collapse struct {
	balance float64
	review  uint64
}

// add reports whether enough more were lost. A review finds many losses at once, so the credit for what was served
// lasts until the next review is over.
func (c *collapse) add(isLost bool, reviews uint64) bool {
	if reviews != c.review {
		c.balance, c.review = max(0, c.balance), reviews
	}
	if isLost {
		c.balance++
	} else {
		c.balance -= servedWeight
	}
	return c.balance >= enough
}

func isWithin(factor, a, b float64) bool { return a < factor*b && b < factor*a }

func isAlike(a, b time.Duration) bool { return isWithin(lateFactor, float64(a), float64(b)) }

// isSuspect reports whether a route with no limit may be behind a queue.
// One that began in an overload is never late by its own measure, but its latency is near its callers' patience.
// That is excused for a while after a limit has failed to help.
func (g *Gate) isSuspect(s *routeState) bool {
	if s.line != g.free {
		return false
	}
	isExcused := s.isProven && g.now-s.movedAt < enough*s.recent
	return s.isYoung() || s.isLate(s.latency(g.now)) || s.patience > 0 && s.recent > s.patience/2 && !isExcused
}

// weighServed takes a request that was served on a route with no limit.
func (g *Gate) weighServed(s *routeState, latency time.Duration) {
	isSuspect := g.isSuspect(s)
	switch {
	case s.evidence.climb.add(latency, g.now, s.running) && isSuspect:
		g.act(&s.evidence, max(latency, s.evidence.climb.middle), s)
	case isSuspect && g.pooled.climb.add(latency, g.now, g.suspectsRunning):
		g.act(&g.pooled, max(latency, g.pooled.climb.middle), nil)
	default:
		g.weighFate(s, isSuspect, false)
	}
}

// weighLost takes a request that was lost on a route with no limit. Callers also leave as they type, or to renew a long
// poll. So it counts only once it has run unusually long: with no later one served, as in a queue, or in vain.
func (g *Gate) weighLost(r *Request) {
	s, age := r.route, g.now-r.started
	usual := cmp.Or(s.usual, lateFactor*r.lostAfter)
	isQueued := r.started >= s.lastServed && age > targetFactor*usual
	isWasted := age > max(r.lostAfter, usual)*5/4
	if !r.isWeighed && s.line == g.free && (isQueued || isWasted) {
		r.isWeighed = true
		g.weighFate(s, g.isSuspect(s), true)
	}
}

func (g *Gate) weighFate(s *routeState, isSuspect, isLost bool) {
	delay := max(s.patience, s.recent)
	if s.evidence.collapse.add(isLost && isSuspect, g.reviews) {
		g.act(&s.evidence, delay, s)
	} else if isSuspect && g.pooled.collapse.add(isLost, g.reviews) {
		g.act(&g.pooled, delay, nil)
	}
}

// act holds the route that the evidence is of, if it is of one, and each that is implicated.
func (g *Gate) act(e *evidence, latency time.Duration, of *routeState) {
	*e = evidence{climb: climb{began: g.now}}
	g.raiseAlarm(latency)
	for entry := range g.routes.All() {
		if s := &entry.State; s == of || g.isImplicated(s) {
			g.hold(s, s == of)
		}
	}
}

// alarm is the latency of a queue that was seen lately.
type alarm struct{ latency, until time.Duration }

func (g *Gate) raiseAlarm(latency time.Duration) { g.alarm = alarm{latency, g.now + 2*latency} }

// isImplicated reports whether a route with no limit seems to be in that queue too: it is delayed alike,
// and has lost a caller or is very late.
func (g *Gate) isImplicated(s *routeState) bool {
	if g.now >= g.alarm.until || !g.isSuspect(s) {
		return false
	}
	latency := s.latency(g.now)
	return isAlike(latency, g.alarm.latency) && (s.lastWasLost || s.isVeryLate(latency, g.now))
}
