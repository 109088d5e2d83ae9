package core

import (
	"cmp"
	"math"
	"time"
)

const (
	// A search for the pace starts at no less than firstPace a second, and doubles that in searchTime.
	firstPace   = 10
	searchTime  = 400 * time.Millisecond
	searchPower = 3
	// A pace that has been found stays flat, and then climbs steeply in case the quota has grown. It is 2% up after
	// 25 holds' time, so trying for more costs a few percent of the quota. It has doubled after holdsToDouble.
	holdsToDouble = 35
	foundPower    = 12
	// Where holds are so short that a refusal costs little, it climbs as a search does, and doubles in leastDoubling.
	leastDoubling = 5 * time.Second
	// A hold that is outageRatio times as long as its round is more like an outage.
	// It shows no pace that is worth staying near.
	outageRatio = 10
	// A new pace is paceMargin of the estimate. It is at least deepestCut of the last one,
	// since a short round shows little.
	paceMargin = 0.985
	deepestCut = 0.85
	// A quota lets as much through at a lower pace as at a higher one. So if a pace is refused although it is under
	// vainPace of what once got through, it has been cut in vain, and the search starts again. Otherwise refusals
	// that come by chance, or from others' use of the quota, would slow calls to a crawl.
	vainPace = 0.85
	// roundMemory is about how many rounds the measure of what gets through looks back.
	roundMemory = 8
)

// pace finds how many attempts a second a server accepts, much as TCP's CUBIC finds a window.
//
// It works in rounds. A round starts when a hold ends, and speeds up along a ramp until an attempt is refused.
// What got through in the round gives an estimate of the quota, and the next round starts just under that.
type pace struct {
	ramp // of the present round
	// burst is what got through before the first refusal, and so is the most that the server saves up.
	burst     float64
	burstTime time.Duration // how long that took

	// These describe the last round. Before the first has ended, tried is zero.
	since time.Duration // when it began
	tried ramp
	used  time.Duration // how far along tried the refused attempt was
	named bool          // whether the server named the hold that followed; a guess shows nothing of the server

	throughput throughput // in this search
	searchFrom float64    // the best throughput of the last search
}

// countAccepted notes an attempt of the present round that the server took.
func (p *pace) countAccepted() { p.throughput.thisRound++ }

// endRound takes the refusal that ends a round. The round began at since, and the refused attempt came used later.
func (p *pace) endRound(since, used time.Duration, named bool) {
	p.throughput.endRound(since-p.since, p.tried.base > 0)
	meanPace := p.turnsIn(used) / used.Seconds()
	if named && meanPace < vainPace*p.throughput.best {
		*p = pace{ramp: p.ramp, burst: p.burst, burstTime: p.burstTime, searchFrom: p.throughput.best}
		return
	}
	p.since, p.tried, p.used, p.named = since, p.ramp, used, named
}

// plan sets the ramp that follows a hold of some length, which ends at until.
func (p *pace) plan(until, hold time.Duration) {
	span := max(1, until-p.since)
	if p.tried.base == 0 {
		// The burst came out of one window of the server's, which is no shorter than the hold or the time before it.
		window := max(span-hold, hold, time.Second)
		guess := cmp.Or(p.searchFrom, p.burst/window.Seconds())
		p.ramp = ramp{base: max(firstPace, guess), doubling: searchTime, power: searchPower}
		return
	}
	p.base = max(paceMargin*p.estimate(span), deepestCut*p.tried.base)
	p.doubling, p.power = atMost(holdsToDouble*float64(hold), Never), foundPower
	wasOutage := p.named && p.used < hold/outageRatio
	if wasOutage || p.doubling < leastDoubling {
		p.doubling, p.power = leastDoubling, searchPower
	}
}

// estimate is the quota as the last round showed it. The round took span, with the hold that followed it.
func (p *pace) estimate(span time.Duration) float64 {
	accepted := p.tried.turnsIn(p.used)
	// The quota is no less than what got through, and no more than the pace that was refused.
	least, most := accepted/span.Seconds(), p.tried.after(p.used)
	between := math.Sqrt(least * max(least, most))
	if accepted <= 2*p.burst+1 {
		// Two windows side by side would allow that much at any pace, so it is no reason to go faster.
		return min(between, p.tried.base)
	}
	refill := p.leastRefill(p.burst)
	if refill <= least {
		return between
	}
	// The first burst was itself part refill, so the server saves up less than that, which raises the bound.
	if saved := p.burst - refill*p.burstTime.Seconds(); saved > 0 {
		return p.leastRefill(saved)
	}
	return refill
}

// leastRefill is the least rate at which a server that saves up so much can have allowed the last round.
// Whatever got through from some moment on, beyond what was saved, was refilled after that moment.
func (p *pace) leastRefill(saved float64) (refill float64) {
	const moments = 32
	accepted := p.tried.turnsIn(p.used)
	for i := range time.Duration(moments) {
		from := p.used / moments * i
		refilled := accepted - p.tried.turnsIn(from) - saved
		refill = max(refill, refilled/(p.used-from).Seconds())
	}
	return refill
}

// throughput follows the attempts that are accepted in a second, with the time of the holds included.
type throughput struct {
	thisRound, lastRound float64 // attempts accepted
	accepted, seconds    float64 // fading sums over recent rounds
	best                 float64 // the most that their ratio has been
}

// endRound counts the round before the one that has just ended, if there was one.
// Only now is it known how long that took with its holds.
func (t *throughput) endRound(lastSpan time.Duration, hadLast bool) {
	if hadLast {
		t.accepted += t.lastRound - t.accepted/roundMemory
		t.seconds += max(1, lastSpan).Seconds() - t.seconds/roundMemory
		t.best = max(t.best, t.accepted/t.seconds)
	}
	t.lastRound, t.thisRound = t.thisRound, 0
}

// A ramp is a pace that stays near its base and then climbs ever faster, as base × (1 + (t/doubling)^power).
// The time t counts only while calls use their turns.
type ramp struct {
	base     float64 // attempts a second
	doubling time.Duration
	power    float64
}

// after is the pace once turns have been used for so long.
func (r ramp) after(used time.Duration) float64 {
	x := float64(used) / float64(r.doubling)
	return r.base * (1 + math.Pow(x, r.power))
}

// turnsIn is how many turns come in a span from the start. It is the integral of after.
func (r ramp) turnsIn(span time.Duration) float64 {
	x := float64(span) / float64(r.doubling)
	return r.base * r.doubling.Seconds() * (x + math.Pow(x, r.power+1)/(r.power+1))
}

// timeFor is the inverse of turnsIn. It uses Newton's method, starting from above.
func (r ramp) timeFor(turns float64) time.Duration {
	goal := turns / (r.base * r.doubling.Seconds())
	x := min(goal, math.Pow((r.power+1)*goal, 1/(r.power+1)))
	for range 8 {
		rise := math.Pow(x, r.power)
		x -= (x + x*rise/(r.power+1) - goal) / (1 + rise)
	}
	return atMost(x*float64(r.doubling), Never)
}
