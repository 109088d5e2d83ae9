package gate

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// usual is what a gate has learned of its handler when that is not overloaded. Times are in nanoseconds.
type usual struct {
	latency       float64 // the mean, with no queue
	provenLatency float64 // the last such that no queue could explain
	recentLatency float64 // the mean, whatever its cause
	spread        float64
	typical       float64 // the 80th percentile, which a few long polls do not move
	longest       float64 // of late
	seen          int     // requests, up to usualSize

	usualEnded, usualTime float64
	sum, squares          float64 // of the latest latencies
	keptUp                bool    // the usual rate is one at which concurrency has been steady

	lastDone, stallEnded, lastStall time.Duration
}

const (
	// The usual latency is the mean of about this many.
	usualSize = 512
	// It means little until it rests on this many.
	established = 32
	// The usual rate is that of as many, and of at least so many rounds.
	usualRounds = 8
	// A long request is forgotten over about this many.
	longestMemory = 8192
	// A stall is a silence in which this many requests would usually end.
	stallRequests = 32

	shortestLapse = 2 * time.Second
	// Up to this, a length that has been seen is taken for a slow route's, and not a long poll's.
	shortestPoll   = 20 * time.Second
	lapseLatencies = 10
	typicalStep    = 0.02
)

func (u *usual) usualRate() float64 { return u.usualEnded / max(1, u.usualTime) }

func (u *usual) usualConcurrency() float64 { return u.usualRate() * u.latency }

// prove takes a latency that is known to have no queue in it.
func (u *usual) prove(latency float64) {
	u.latency, u.provenLatency, u.recentLatency = latency, latency, latency
}

func (u *usual) crowded(concurrency float64) bool {
	return concurrency > 2*u.usualConcurrency()+unansweredSlack/2
}

func (u *usual) lapseTime() time.Duration {
	if u.seen == 0 {
		return core.Never / 4
	}
	return max(shortestLapse, time.Duration(lapseLatencies*u.typical), min(time.Duration(1.5*u.longest), shortestPoll))
}

// noteEnd returns the length of the stall that the request has ended, if any.
func (u *usual) noteEnd(p Pass, e Ending, now time.Duration) (stall time.Duration) {
	silence := now - max(u.lastDone, p.Started)
	u.lastDone = now
	// Silences that follow each other are no stall, but work that has become slow.
	isNew := silence > 2*u.lastStall || p.Started-u.stallEnded > u.lastStall
	isLong := silence > shortestStall && float64(silence) > max(usualFactor*u.latency, 2*u.longest)
	if isNew && isLong && float64(silence)*u.usualRate() > stallRequests {
		u.stallEnded, u.lastStall, stall = now, silence, silence
	}
	if e == Served && p.Started >= u.stallEnded {
		u.longest = max(u.longest*(1-1.0/longestMemory), float64(now-p.Started))
	}
	return stall
}

// turnover is the latency of the request that a place holds at a random moment.
// With a mix of routes, it is that of the slow ones.
func (u *usual) turnover() time.Duration { return time.Duration(u.squares / max(1, u.sum)) }

func (u *usual) learnTurnover(latency float64) {
	const keep = 1 - 1.0/usualSize
	u.sum, u.squares = keep*u.sum+latency, keep*u.squares+latency*latency
}

// learnTypical steps up four times as far as down, and so comes to rest where a fifth of the latencies are above.
func (u *usual) learnTypical(latency float64) {
	switch {
	case u.typical == 0:
		u.typical = max(1, latency)
	case latency > u.typical:
		u.typical *= 1 + 4*typicalStep
	default:
		u.typical = max(1, u.typical*(1-typicalStep))
	}
}

func (u *usual) learn(r *round, now time.Duration) {
	u.seen = min(u.seen+r.ended, usualSize)
	weight := min(1, float64(r.ended)/float64(u.seen))
	// If the handler falters, the load has not fallen, and those that get past the hold-up are quicker than the rest.
	passed := float64(now - r.began)
	expected := u.usualRate() * passed
	if faltered := r.behind() && float64(r.ended) < expected; !faltered || r.meanLatency() > u.recentLatency {
		u.recentLatency += weight * (max(1, r.meanLatency()) - u.recentLatency)
	}
	u.spread += weight * (r.spread() - u.spread)
	keep := 1 - min(1, float64(r.ended)/float64(max(usualSize, usualRounds*r.ended)))
	u.usualEnded = keep*u.usualEnded + min(float64(r.arrived), max(float64(r.ended), expected))
	u.usualTime = keep*u.usualTime + passed
}
