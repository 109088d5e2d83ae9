package core

import (
	"cmp"
	"math"
	"time"
)

const (
	// A search starts at no less than firstPace a second, and doubles it in searchTime.
	firstPace  = 10
	searchTime = 400 * time.Millisecond
	// A pace that has been found takes holdsToDouble times the last hold to double, and at least leastDoubling.
	// It is 2% up after 27 holds' time, so trying for more costs a few percent of the quota.
	holdsToDouble = 100
	leastDoubling = 5 * time.Second
	// A hold so many times as long as its round is more like an outage, and shows no pace that is worth staying near.
	outageRatio = 10
	// A new pace is paceMargin of the estimate, and at least deepestCut of the last, since a short round shows little.
	paceMargin = 0.985
	deepestCut = 0.85
	// A quota lets through as much at a lower pace as at a higher. So a pace that is refused at vainPace of
	// what once got through, over about roundMemory rounds, has been cut in vain, and the search starts again.
	// Otherwise refusals that come by chance, or from others' use of the quota, would slow it to a crawl.
	vainPace    = 0.85
	roundMemory = 8
)

// pace finds how many attempts a second a server accepts. After a hold it starts at base, stays
// near that, and then climbs ever faster, as base × (1 + (t/doubling)³), until it is refused again.
// Time counts only while calls use their turns.
type pace struct {
	ramp
	// burst is what got through before the first refusal, and so the most that the server saves up.
	burst float64

	// The last round, from the end of a hold to a refusal. In the first, tried is zero.
	since time.Duration
	tried ramp
	used  time.Duration // of tried, before the attempt that was refused
	named bool          // the server named the hold; a guessed one shows neither an outage nor what gets through

	throughput throughput // in this search
	searchFrom float64    // the best of the last search
}

// endRound takes the refusal of an attempt whose turn came so long after a hold that ended at since.
func (p *pace) endRound(since, used time.Duration, named bool) {
	p.throughput.endRound(since-p.since, p.tried.base > 0)
	if named && p.turnsIn(used)/used.Seconds() < vainPace*p.throughput.best {
		*p = pace{ramp: p.ramp, burst: p.burst, searchFrom: p.throughput.best}
		return
	}
	p.since, p.tried, p.used, p.named = since, p.ramp, used, named
}

// throughput follows the attempts that are accepted in a second, holds included.
type throughput struct {
	thisRound, lastRound float64
	accepted, seconds    float64 // of recent rounds
	best                 float64 // the most that their ratio has been
}

// endRound counts the round before, if there was one, since only now is it known how long that took with its holds.
func (t *throughput) endRound(lastSpan time.Duration, hadLast bool) {
	if hadLast {
		t.accepted += t.lastRound - t.accepted/roundMemory
		t.seconds += max(1, lastSpan).Seconds() - t.seconds/roundMemory
		t.best = max(t.best, t.accepted/t.seconds)
	}
	t.lastRound, t.thisRound = t.thisRound, 0
}

// plan sets the pace that follows a hold of some length, which ends at until.
func (p *pace) plan(until, hold time.Duration) {
	span := max(1, until-p.since)
	if p.tried.base == 0 {
		// The server's window is no shorter than the hold, or than the time before it.
		seen := p.burst / max(span-hold, hold, time.Second).Seconds()
		p.ramp = ramp{max(firstPace, cmp.Or(p.searchFrom, seen)), searchTime}
		return
	}
	p.base = max(paceMargin*p.estimate(span), deepestCut*p.tried.base)
	if p.doubling = leastDoubling; !p.named || p.used >= hold/outageRatio {
		p.doubling = max(leastDoubling, atMost(holdsToDouble*float64(hold), Never))
	}
}

// estimate is the quota, as a round that took span has shown it.
func (p *pace) estimate(span time.Duration) float64 {
	accepted, used := p.tried.turnsIn(p.used), p.used
	// It is no less than what got through, hold included, and no more than the pace that was refused.
	least, most := accepted/span.Seconds(), p.tried.after(used)
	between := math.Sqrt(least * max(least, most))
	if accepted <= 2*p.burst+1 { // two windows side by side would allow that much at any pace
		return min(between, p.tried.base)
	}
	// Whatever got through in the last stretch, beyond a burst, was refilled meanwhile.
	const stretches = 32
	refill := least
	for i := range time.Duration(stretches) {
		from := used / stretches * i
		refill = max(refill, (accepted-p.tried.turnsIn(from)-p.burst)/(used-from).Seconds())
	}
	if refill > least {
		return refill
	}
	return between
}

type ramp struct {
	base     float64
	doubling time.Duration
}

// after is the pace once turns have been used for so long.
func (r ramp) after(used time.Duration) float64 {
	x := float64(used) / float64(r.doubling)
	return r.base * (1 + x*x*x)
}

// turnsIn is the integral of after.
func (r ramp) turnsIn(span time.Duration) float64 {
	x := float64(span) / float64(r.doubling)
	return r.base * r.doubling.Seconds() * (x + x*x*x*x/4)
}

// timeFor is the inverse of turnsIn, by Newton's method from above.
func (r ramp) timeFor(turns float64) time.Duration {
	goal := turns / (r.base * r.doubling.Seconds())
	x := min(goal, math.Sqrt(math.Sqrt(4*goal)))
	for range 6 {
		x -= (x + x*x*x*x/4 - goal) / (1 + x*x*x)
	}
	return atMost(x*float64(r.doubling), Never)
}
