package gate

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
	overloaded  bool // more arrives than the handler serves

	usual
	evidence evidence
	growth   growth
	round    round
	clock    time.Duration

	knee        float64
	priorRate   float64 // the throughput before the limit last changed
	heldLatency float64 // at the end of the check
	leastRate   float64 // that the first round after a cut should have
	held        int     // the limit of the check
	calmRounds  int     // of the check
	untilDip    int     // rounds
}

type phase uint8

const (
	open     phase = iota // no limit
	checking              // concurrency is held where it was, to see whether the handler keeps up
	trimming              // and then lowered, to see whether it is slower or has a queue
	cruising
	dipping
)

// onTrial reports whether the gate has yet to find out that there is a queue.
func (p phase) onTrial() bool { return p == checking || p == trimming }

const (
	headroom   = 1.5
	spareSlots = 2 // which keep a few workers busy through chance
	dipDepth   = 0.75
	// dipEvery rounds keeps the throughput lost to dips near 2%.
	dipEvery = 20
	// Two estimates of the knee agree if they are within this factor.
	settled = 1.25
	// Concurrency is steady if it is within this factor of what the throughput and the latency explain.
	steady = 1.2
	// Chance can occupy up to so many workers with slow requests.
	fewWorkers = 16

	// A round of this many requests measures to within about 10%.
	roundSize     = 128
	mostSpread    = 16 // by which uneven work lengthens it
	longestDip    = 20 * time.Second
	shortestRound = 50 * time.Millisecond
)

// advance comes before each change in the number running.
func (c *control) advance(running int, now time.Duration) {
	if passed := now - c.clock; passed > 0 {
		c.round.occupancy += float64(running) * float64(passed)
		if c.phase != open && running < (c.limit+3)/4 {
			c.round.idle += passed
		} else {
			c.round.busy += passed
		}
		c.evidence.age(passed, c.latency)
		c.clock = now
	}
}

func (c *control) arrive(running int, now time.Duration) {
	if c.evidence.admitted == 0 {
		c.round.began = now
	}
	c.round.arrived++
	if c.phase == open && running > unansweredSlack && c.seen > 0 && c.evidence.queueStands(running, &c.usual, now) {
		c.check(running, now)
	}
}

func (c *control) finish(p Pass, e Ending, lapsed bool, running int, now time.Duration) {
	if stall := c.noteEnd(p, e, now); stall > patientWait && c.phase == checking {
		// To work off so long a backlog would keep every new request late.
		c.overloaded = true
		c.cut(c.usualRate(), running, now)
	}
	c.evidence.finish(p, c.keptUp, now)
	r, latency := &c.round, float64(now-p.Started)
	c.learnTypical(latency)
	if lapsed {
		latency = min(latency, 1.5*float64(c.lapseTime())) // about as long as it counted
	}
	if c.phase != open && r.skip == 0 && c.stallEnded == now {
		r.skip = running + 1 // a stall says nothing about the knee
	}
	if r.skip > 0 {
		*r = round{began: now, skip: r.skip - 1}
		return
	}
	r.record(latency)
	c.learnTurnover(latency)
	// A slow failure is most likely a timeout further down.
	if e == Abandoned || e == Failed && latency > usualFactor*c.latency && c.seen > 0 {
		r.wasted++
	}
	switch {
	case c.phase == open && c.growth.showsQueue(latency, running, !c.keptUp, now):
		c.checkRoute(running, now)
	case c.phase == open:
		if r.ended >= min(max(2, c.seen/2), max(roundSize/2, running)) {
			c.endOpenRound(running, now)
		}
	case c.phase == checking && c.fallsBehind(now):
		c.cut(float64(r.ended)/float64(now-r.began), running, now)
	case c.phase == cruising && c.cutTooDeep(now):
		c.endCruise(c.priorRate, running, now) // a whole round would take very long at this limit
	case c.phase == dipping && r.ended >= established && now-r.began > max(longestDip, 2*c.turnover()):
		c.endDip(running, now) // a rough knee costs less than a long dip
	case r.ended < c.roundSize() || now-r.began < shortestRound || !c.phase.onTrial() && now-r.began < 2*c.turnover():
	case c.phase == checking:
		c.endCheck(running, now)
	case c.phase == trimming:
		c.endTrim(running, now)
	case c.phase == dipping:
		c.endDip(running, now)
	default:
		c.endCruise(c.leastRate, running, now)
	}
}

// holdUp is for how long slow requests can by chance occupy the handler. With many workers they cannot.
func (c *control) holdUp() float64 {
	if c.phase == trimming {
		return max(c.longest, c.heldLatency)
	}
	return c.longest * min(1, fewWorkers/max(1, c.knee))
}

func (c *control) roundSize() int {
	if c.phase.onTrial() {
		return max(c.limit, roundSize/2)
	}
	return max(2*c.limit, int(roundSize*min(max(1, c.spread, c.round.spread()), mostSpread)))
}

func (c *control) endOpenRound(running int, now time.Duration) {
	r := &c.round
	if r.mostlyWasted() && float64(running) > 2*c.usualRate()*c.growth.latencyBefore+unansweredSlack && c.seen > 0 {
		c.checkRoute(running, now)
		return
	}
	// A cold handler ends its quickest requests first, so its latency rises for as long as its throughput does.
	filling := c.seen == 0 || c.seen < usualSize && float64(r.ended) > 2*c.usualRate()*float64(now-r.began)
	c.learn(r, now)
	switch quick := c.recentLatency / 4; {
	case filling, r.least < quick && (!c.keptUp || float64(c.evidence.frontLatency) < quick):
		// A queue would hold up most requests, so the work itself has grown.
		c.prove(c.recentLatency)
	case r.least < quick, c.recentLatency < c.latency:
		// With only a few that are quick, they may be overtaking a queue that creeps up.
		c.latency, c.provenLatency = min(c.recentLatency, 2*c.provenLatency), min(c.provenLatency, c.recentLatency)
	}
	c.overloaded = c.overloaded && r.saturated() // at the user's max
	c.knee = c.usualConcurrency()
	isSteady := float64(running) < steady*c.knee+unansweredSlack && r.arrived <= r.ended
	c.keptUp = c.keptUp || isSteady && c.seen >= established
	if isSteady || c.growth.latencyBefore == 0 {
		c.growth.restart(running, c.latency, now)
	}
	c.round = round{began: now}
}

// endCruise takes the throughput below which the limit was cut too deep.
func (c *control) endCruise(leastRate float64, running int, now time.Duration) {
	r := &c.round
	rate, latency := r.measure(now)
	c.latency = min(c.latency, settled*latency) // with no queue it cannot be slower
	knee, tooDeep := rate*c.latency, r.saturated() && rate < leastRate
	c.leastRate = 0
	c.overloaded = c.overloaded && r.saturated()
	switch {
	case r.mostlyWasted():
		// Throughput that nobody wanted is no reason to grow. The floor is a concurrency that was once steady.
		c.knee = max(c.knee/2, min(c.knee, c.usualRate()*min(c.latency, c.growth.latencyBefore)))
	case tooDeep:
		// The cut went below the knee, and so has served as a dip.
		c.knee = min(c.priorRate*latency, float64(c.held))
		c.prove(latency)
	case !c.overloaded && c.mayRelax(rate, latency):
		if r.waited == 0 || c.limit >= c.held && !r.saturated() {
			c.reopen(running, now)
			return
		}
		c.knee = max(knee, min(c.knee*settled, max(c.knee, float64(c.held)/headroom)))
	case knee > settled*c.knee && latency < 1.1*c.latency:
		c.knee = max(knee, 2*c.knee) // there is no sign of a queue inside
	case knee > settled*c.knee:
		c.knee = knee
	case c.untilDip <= 0 || knee < c.knee/2:
		c.priorRate = rate
		c.begin(dipping, max(spareSlots, dipDepth*c.knee), running, now)
		return
	}
	c.untilDip--
	c.cruise(running, now)
}

// mayRelax reports whether the queue at the gate may be chance, or the limit's own doing.
// One that stands is let in only so far past a knee that a dip has found, since just past capacity it would all move
// inside.
func (c *control) mayRelax(rate, latency float64) bool {
	if c.round.saturated() {
		return !c.round.harmful() && c.untilDip > 0 && latency < 3*c.latency
	}
	return !c.round.harmful() || !c.crowded(rate*latency)
}

func (c *control) endDip(running int, now time.Duration) {
	r := &c.round
	rate, latency := r.measure(now)
	if !r.mostlyWasted() {
		switch kept := rate / c.priorRate; {
		case kept < 0.85 || c.limit <= spareSlots:
			c.untilDip = dipEvery
		case kept < 0.95:
			c.untilDip = dipEvery / 5
		default: // the dip was still above the knee, so its latency has a queue in it
			latency, c.untilDip = latency/settled, 0
			if c.keptUp {
				latency = min(latency, c.latency)
			}
		}
		c.knee = max(rate, c.priorRate) * latency
		c.prove(latency)
		c.spread = (c.spread + r.spread()) / 2
	}
	c.cruise(running, now)
}

func (c *control) reopen(running int, now time.Duration) {
	c.overloaded = false
	c.growth.restart(running, c.latency, now)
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
