package gate

import (
	"math"
	"time"
)

// calmRounds of a check show that a higher latency has come to stay.
const calmRounds = 8

// mostCut bounds the harm of a wrong guess at the knee, as a divisor of the concurrency.
const mostCut = 64

// check holds concurrency about where it is. That costs nothing if the handler has only become slower.
func (c *control) check(running int, now time.Duration) {
	c.knee, c.calmRounds, c.priorRate = c.usualConcurrency(), 0, 0
	c.begin(checking, float64(running)+min(float64(running)/4, c.knee)+spareSlots, 0, now)
	c.round.skip, c.held = 0, c.limit
}

// checkRoute is for a queue that others overtake, and that has therefore crept into the usual latency.
func (c *control) checkRoute(running int, now time.Duration) {
	c.latency = min(c.latency, c.growth.latencyBefore)
	c.check(running, now)
}

// fallsBehind ends a check early, since each request that it admits joins the queue inside.
func (c *control) fallsBehind(now time.Duration) bool {
	r, passed := &c.round, now-c.round.began
	return r.ended >= 4 && float64(passed) >= 2*c.latency && passed >= shortestQueue && r.saturated() &&
		clearlyAbove(float64(r.arrived), surgeFactor*max(float64(r.ended), c.usualRate()*float64(passed)))
}

func (c *control) endCheck(running int, now time.Duration) {
	r := &c.round
	rate, latency := r.measure(now)
	usualLoad := c.keptUp && !clearlyAbove(float64(r.arrived), surgeFactor*c.usualRate()*float64(now-r.began))
	crowded, behind := c.crowded(rate*latency), r.saturated() && r.behind()
	switch {
	case behind && crowded && usualLoad && !r.harmful() && rate > surgeFactor*c.priorRate:
		// The load has not risen, so the handler is slower. It gets more for as long as that buys throughput.
		c.priorRate = rate
		c.begin(checking, 2*float64(c.limit), running, now)
		c.held = c.limit
	case behind, r.saturated() && c.overloaded, r.harmful() && (crowded || r.saturated()):
		c.cut(rate, running, now)
	case !crowded:
		c.reopen(running, now)
	case c.calmRounds >= calmRounds:
		// It about keeps up. So does a handler that has become slower, and so does a queue at just its capacity.
		c.priorRate, c.heldLatency = rate, latency
		c.begin(trimming, rate*latency*(1-c.trim()), running, now)
	default:
		c.calmRounds++
		c.overloaded = c.overloaded && r.saturated()
		c.round = round{began: now}
	}
}

// trim is the share of the concurrency to take away. With more requests to measure, less will show.
func (c *control) trim() float64 { return min(max(8/math.Sqrt(float64(c.held)), 0.125), 0.5) }

// endTrim tells the two apart: only a queue's latency falls with the concurrency.
func (c *control) endTrim(running int, now time.Duration) {
	rate, latency := c.round.measure(now)
	if latency < (1-c.trim()/2)*c.heldLatency {
		c.cut(rate, running, now)
		return
	}
	c.prove(latency)
	c.usualEnded = c.priorRate * c.usualTime
	c.reopen(running, now)
}

// cut makes the first guess at the knee.
// A cold handler's latency is known only from its quickest requests, and so is too low.
func (c *control) cut(rate float64, running int, now time.Duration) {
	unanswered, overtaken := c.evidence.split(running)
	c.knee = max(rate*c.latency, c.usualConcurrency(), float64(running)/mostCut)
	if c.seen < usualSize && overtaken > c.knee && overtaken < unanswered {
		c.knee, c.latency = overtaken, overtaken/rate
	}
	// The fewer requests the rate rests on, the further throughput must fall to show that the cut went too deep.
	c.priorRate, c.leastRate, c.untilDip = rate, dipDepth*rate/(1+3/math.Sqrt(float64(c.round.ended+1))), 0
	if c.keptUp {
		// A handler that no longer manages its usual rate at its usual concurrency has become slower.
		c.priorRate, c.leastRate = max(c.priorRate, c.usualRate()), max(c.leastRate, dipDepth*c.usualRate())
	}
	c.cruise(running, now)
}

// cutTooDeep reports, before the round after a cut is over, that throughput has clearly fallen.
func (c *control) cutTooDeep(now time.Duration) bool {
	r, passed := &c.round, float64(now-c.round.began)
	// In less time than their latency, those that ended may be the last of the queue that stood before the cut.
	return c.leastRate > 0 && r.ended >= 4 && passed >= r.meanLatency() && r.saturated() &&
		clearlyAbove(dipDepth*c.priorRate*passed, float64(r.ended))
}
