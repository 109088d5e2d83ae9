package core

import (
	"math"
	"time"
)

// control finds the knee: the concurrency past which more buys no throughput. By Little's law that is the
// throughput above the knee times the latency below it. So the limit cruises above, and now and then dips below.
//
// Neither figure is taken on trust. If the knee is really higher, the dip is no quicker than the cruise,
// and the estimate grows by the headroom. If it is really lower, the dip loses no throughput, and the estimate halves.
type control struct {
	least, most int // the user's bounds
	limit       int
	phase       phase
	overloaded  bool // waits are brief, and so requests are refused

	evidence             evidence
	round                round
	clock                time.Duration
	lastDone, stallEnded time.Duration

	// What is usual for the handler when it is not overloaded, in nanoseconds.
	latency               float64
	recentLatency         float64
	usualEnded, usualTime float64
	spread                float64
	typical               float64 // of the requests that do not lapse
	longest               float64 // of late
	seen                  int

	knee       float64
	higherRate float64 // the throughput before the limit was last lowered
	held       int     // the limit of the check
	calmRounds int     // of the check, in a row
	untilDip   int     // rounds
}

type phase uint8

const (
	open     phase = iota // no limit
	checking              // concurrency is held where it was, to see whether the handler keeps up
	cruising
	dipping
)

const (
	headroom   = 1.5
	spareSlots = 2 // which keep a few workers busy through chance
	dipDepth   = 0.75
	// dipEvery rounds keeps the throughput lost to dips near 3%.
	dipEvery = 12
	// Two estimates of the knee agree if they are within this factor.
	settled = 1.25
	// calmRounds of a check show that a higher latency has come to stay, and is no queue.
	calmRounds = 8

	// A round of this many requests measures to within about 10%.
	roundSize     = 128
	mostSpread    = 16 // by which uneven work lengthens it
	shortestRound = 50 * time.Millisecond
	// The usual latency is the mean of about this many.
	usualSize = 512
	// A long request is forgotten over about this many.
	longestMemory = 8192
	fewWorkers    = 16
	// A stall is a silence in which this many requests would usually end.
	stallRequests = 32

	shortestLapse  = 2 * time.Second
	lapseLatencies = 20
)

func (c *control) usualRate() float64 { return c.usualEnded / max(1, c.usualTime) }

func (c *control) usualConcurrency() float64 { return c.usualRate() * c.latency }

func (c *control) lapseTime() time.Duration {
	if c.seen == 0 {
		return Never / 4
	}
	return max(shortestLapse, time.Duration(lapseLatencies*c.typical))
}

// advance comes before each change in the number running.
func (c *control) advance(running int, now time.Duration) {
	if passed := now - c.clock; passed > 0 {
		c.round.occupancy += float64(running) * float64(passed)
		c.evidence.age(passed, c.latency)
		c.clock = now
	}
}

func (c *control) arrive(running int, now time.Duration) {
	if c.evidence.admitted == 0 {
		c.round.began = now
	}
	c.round.arrived++
	if c.phase == open && running > unansweredSlack && c.seen > 0 &&
		c.evidence.queueStands(running, c.latency, c.usualRate(), c.seen >= roundSize/4, now) {
		c.check(running, now)
	}
}

func (c *control) finish(p Pass, e Ending, lapsed bool, running int, now time.Duration) {
	if stall := c.noteEnd(p, e, now); stall > patientWait && c.phase == checking {
		// To work off so long a backlog would keep every new request late.
		c.overloaded = true
		c.cut(c.usualRate(), running, now)
	}
	c.evidence.finish(p, now)
	r, latency := &c.round, float64(now-p.Started)
	if lapsed {
		latency = min(latency, 1.5*float64(c.lapseTime())) // about as long as it counted
	} else {
		c.typical += (latency - c.typical) / float64(min(c.seen+1, roundSize))
	}
	if c.phase != open && r.skip == 0 && c.stallEnded == now {
		r.skip = running + 1 // a stall says nothing about the knee
	}
	if r.skip > 0 {
		*r = round{began: now, skip: r.skip - 1}
		return
	}
	r.record(latency)
	// A slow failure is most likely a timeout further down.
	if e == Abandoned || e == Failed && latency > usualFactor*c.latency && c.seen > 0 {
		r.wasted++
	}
	switch {
	case c.phase == open:
		if r.ended >= min(max(2, c.seen/2), max(roundSize/2, running)) {
			c.endOpenRound(running, now)
		}
	case c.phase == checking && c.fallsBehind(now):
		c.cut(float64(r.ended)/float64(now-r.began), running, now)
	case r.ended < c.roundSize() || now-r.began < shortestRound:
	case c.phase == checking:
		c.endCheck(running, now)
	case c.phase == dipping:
		c.endDip(running, now)
	default:
		c.endCruise(running, now)
	}
}

// noteEnd returns the length of the stall that the request has ended, if any.
func (c *control) noteEnd(p Pass, e Ending, now time.Duration) (stall time.Duration) {
	silence := now - max(c.lastDone, p.Started)
	if c.lastDone = now; silence > shortestStall && float64(silence) > max(usualFactor*c.latency, 2*c.longest) && float64(silence)*c.usualRate() > stallRequests {
		c.stallEnded, stall = now, silence
	}
	if e == Served && p.Started >= c.stallEnded {
		c.longest = max(c.longest*(1-1.0/longestMemory), float64(now-p.Started))
	}
	return stall
}

// holdUp is for how long slow requests can by chance occupy the handler. With many workers they cannot.
func (c *control) holdUp() float64 { return c.longest * min(1, fewWorkers/max(1, c.knee)) }

func (c *control) roundSize() int {
	if c.phase == checking {
		return max(c.limit, roundSize/2)
	}
	return max(2*c.limit, int(roundSize*min(max(1, c.spread, c.round.spread()), mostSpread)))
}

func (c *control) endOpenRound(running int, now time.Duration) {
	r := &c.round
	if r.harmful() && float64(running) > 2*c.usualConcurrency()+unansweredSlack && c.seen > 0 {
		// Callers are giving up, though others get through: one route may have a queue of its own.
		c.check(running, now)
		return
	}
	c.learnUsual(now)
	// A queue raises the least latency with the mean. If it has not risen, the work itself has grown.
	if c.recentLatency < c.latency || r.least < c.recentLatency/4 || c.latency == 0 {
		c.latency = c.recentLatency
	}
	c.overloaded = c.overloaded && r.saturated() // at the user's max
	c.knee = c.usualConcurrency()
	c.round = round{began: now}
}

func (c *control) learnUsual(now time.Duration) {
	r := &c.round
	c.seen = min(c.seen+r.ended, usualSize)
	weight := min(1, float64(r.ended)/float64(c.seen))
	c.recentLatency += weight * (max(1, r.meanLatency()) - c.recentLatency)
	c.spread += weight * (r.spread() - c.spread)
	keep := 1 - min(1, float64(r.ended)/usualSize)
	c.usualEnded, c.usualTime = keep*c.usualEnded+float64(r.ended), keep*c.usualTime+float64(now-r.began)
}

// check holds concurrency about where it is. That costs nothing if the handler has only become slower.
func (c *control) check(running int, now time.Duration) {
	c.knee, c.calmRounds = c.usualConcurrency(), 0
	c.begin(checking, float64(running)+min(float64(running)/4, c.knee)+spareSlots, 0, now)
	c.round.skip, c.held = 0, c.limit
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
	switch busy := rate*latency > 2*c.usualConcurrency()+unansweredSlack/2; {
	case r.saturated() && (c.overloaded || r.harmful() || clearlyAbove(float64(r.arrived), float64(r.ended))), r.harmful() && busy:
		c.cut(rate, running, now)
	case !busy:
		c.reopen(now)
	case c.calmRounds >= calmRounds:
		// It keeps up at this latency, so that is how long the work now takes.
		c.latency, c.recentLatency = latency, latency
		c.usualEnded, c.usualTime = float64(r.ended), float64(now-r.began)
		c.reopen(now)
	default:
		if c.calmRounds++; r.waited > 0 {
			c.calmRounds = 0
		}
		c.overloaded = c.overloaded && r.saturated()
		c.round = round{began: now}
	}
}

// cut makes the first guess at the knee. A cold handler's latency is known only from its quickest requests, and so is too low.
func (c *control) cut(rate float64, running int, now time.Duration) {
	_, overtaken := c.evidence.split(running)
	c.knee = max(rate*c.latency, c.usualConcurrency())
	if c.seen < usualSize && overtaken > c.knee {
		c.knee, c.latency = overtaken, overtaken/rate
	}
	c.higherRate, c.untilDip = rate, 0
	c.cruise(running, now)
}

func (c *control) endCruise(running int, now time.Duration) {
	r := &c.round
	rate, latency := r.measure(now)
	knee, rateBeforeCut := rate*c.latency, c.higherRate
	c.higherRate = 0
	c.overloaded = c.overloaded && r.saturated()
	switch {
	case r.mostlyWasted():
		// Throughput that nobody wanted is no reason to grow.
		c.knee = max(c.knee/2, min(c.knee, c.usualConcurrency()))
	case r.saturated() && rate < dipDepth*rateBeforeCut:
		// The cut went below the knee, and so has served as a dip.
		c.knee, c.latency = min(rateBeforeCut*latency, float64(c.held)), latency
	case !c.overloaded && !r.harmful():
		// The queue may be chance, or the limit's own doing.
		if r.waited == 0 || c.limit >= c.held && !r.saturated() {
			c.reopen(now)
			return
		}
		c.knee = max(knee, min(c.knee*settled, max(c.knee, float64(c.held)/headroom)))
	case knee > settled*c.knee:
		c.knee = knee
	case c.untilDip <= 0 || knee < c.knee/2:
		c.higherRate = rate
		c.begin(dipping, max(spareSlots, dipDepth*c.knee), running, now)
		return
	}
	c.untilDip--
	c.cruise(running, now)
}

func (c *control) endDip(running int, now time.Duration) {
	r := &c.round
	rate, latency := r.measure(now)
	if !r.mostlyWasted() {
		if rate > 0.95*c.higherRate && c.limit > spareSlots {
			latency /= settled // the dip was still above the knee
		}
		knee := max(rate, c.higherRate) * latency
		c.untilDip = 0
		if knee < settled*c.knee && knee > c.knee/settled || c.limit == spareSlots && knee < 2*spareSlots {
			c.untilDip = dipEvery
		}
		c.knee, c.latency, c.recentLatency = knee, latency, latency
		c.spread = (c.spread + r.spread()) / 2
	}
	c.higherRate = 0
	c.cruise(running, now)
}

func (c *control) reopen(now time.Duration) {
	c.overloaded = false
	c.phase, c.limit, c.round = open, c.most, round{began: now}
}

func (c *control) cruise(running int, now time.Duration) {
	c.begin(cruising, headroom*c.knee+spareSlots, running, now)
}

func (c *control) begin(p phase, limit float64, running int, now time.Duration) {
	before := c.limit
	c.phase, c.limit, c.round = p, min(max(int(min(limit+0.5, math.MaxInt32)), c.least), c.most), round{began: now}
	if c.limit != before {
		c.round.skip = max(running, min(c.limit, 2*running))
	}
}
