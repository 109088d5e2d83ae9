package probe

import (
	"math"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
	"github.com/ebbretry/ebb/internal/units"
)

// This file finds the limit on a whole call, by failing its attempts slowly.

// slowUntil fails each attempt as slowly as its timeout allows, until d has passed.
func (p *prober) slowUntil(d time.Duration) script {
	s := script{call: p.call, fault: p.result.Fault, failures: mostAttempts, stop: true, delay: d, failUntil: d}
	if timeout := p.result.Timeout; timeout != nil {
		s.delay = *timeout * 2 / 3
	}
	return s
}

// trySlow makes a call last, where its timeout kept a hang from doing so.
func (p *prober) trySlow() []transcript {
	if r := &p.result; r.Timeout == nil || r.Fault == "" || r.Fault == Timeout || p.call.alike > 1 {
		return nil
	}
	return p.runAll(p.slowUntil(p.longestDelay()))
}

// A bracket is what some runs say of the limit on a whole call: that it lies between low and high.
// Its times count from a call's first attempt.
type bracket struct {
	// low is the latest that a retry began.
	low time.Duration
	// high is the time by which a call that gave up early would otherwise have retried.
	high time.Duration
	// exhausted is the same for the calls that made every attempt, which their number may have stopped instead.
	exhausted time.Duration
	// deadline is when the client hung up on an attempt that had not met its own timeout.
	deadline time.Duration
}

const never = time.Duration(math.MaxInt64)

// add narrows the bracket by some runs. With timeouts set, every attempt that was abandoned had met its own timeout.
func (b *bracket) add(r *Result, runs []transcript, timeouts bool) {
	for _, t := range runs {
		toStart, toEnd := t.span()
		b.low = max(b.low, toStart)
		if !t.gaveUp() {
			continue
		}
		last := t.attempts[len(t.attempts)-1]
		_, nextWait := r.Layers[0].Range(len(t.attempts))
		switch {
		case last.abandoned && (timeouts || r.Timeout != nil && last.duration() > *r.Timeout*4/5):
			// The attempt's own timeout ended it, which says nothing of the whole call.
		case last.abandoned:
			b.deadline = max(b.deadline, toEnd)
			b.high = min(b.high, toEnd)
		case len(t.attempts) < r.MostAttempts:
			b.high = min(b.high, toEnd+nextWait)
		default:
			b.exhausted = min(b.exhausted, toEnd+nextWait)
		}
	}
}

// findWithin looks for a call that gives up sooner when its attempts are slow, and then narrows down the time at which
// it does.
func (p *prober) findWithin(runs, hangs []transcript) {
	const name, rounds, perRound = "within", 3, 8
	r := &p.result
	if why := p.hidesWithin(); why != "" {
		p.unmeasured(name, "%s", why)
		return
	}
	b := bracket{high: never, exhausted: never}
	b.add(r, runs, false)
	b.add(r, hangs, true)
	if b.high == never {
		p.unmeasured(name, "none acted in %s", units.FormatDuration(fit.Round(b.low, 0.05)))
		return
	}
	_, firstWait := r.Layers[0].Range(1)
	for range rounds {
		narrow := b.deadline > 0 || b.high <= b.low*21/20
		roundEnds := time.Now().Add(min(b.high, p.longestDelay()))
		if narrow || !roundEnds.Before(p.timeAt(0.7)) {
			break
		}
		// The runs' failures end at times that are spread evenly over the bracket.
		from := max(0, b.low-firstWait)
		to := min(b.high, b.low+p.longestDelay())
		var scripts []script
		for i := range time.Duration(perRound) {
			scripts = append(scripts, p.slowUntil(from+(to-from)*(i+1)/(perRound+1)))
		}
		b.add(r, p.runAll(scripts...), false)
	}
	p.judgeWithin(b, firstWait)
}

// hidesWithin says why the limit on the whole call cannot be measured for this client, or is "".
func (p *prober) hidesWithin() string {
	switch r := &p.result; {
	case len(r.Layers) == 0:
		return noRetries
	case p.overlaps:
		return "a slow attempt brings a second one"
	case len(r.Layers) > 1:
		return "each of the nested loops may have its own"
	case p.call.alike > 1:
		return lookAlike
	case r.Fault == Timeout:
		return "only a timeout is retried, so its attempts cannot be made slower"
	}
	return ""
}

// judgeWithin turns the bracket into the result's Within, and takes back an attempt count or a timeout that it
// explains.
func (p *prober) judgeWithin(b bracket, firstWait time.Duration) {
	r, slack := &p.result, 100*time.Millisecond+p.noiseMeter.noise()
	if b.high+slack < b.low*17/20 {
		p.unmeasured("within", "some calls gave up sooner than others, and no one time explains it")
		p.note("Not every call made %d attempts. Something that the runs share, or chance, stops some sooner.",
			r.MostAttempts)
		return
	}
	limit := b.low + min(max(0, b.high-b.low)/2, b.low/25)
	switch {
	// What looked like an attempt's timeout is the whole call's, if it is never retried and falls where that does.
	case r.Timeout != nil && !p.retriesOn(Timeout) && *r.Timeout >= b.low*19/20 && *r.Timeout <= b.high*21/20:
		limit, r.Timeout = *r.Timeout, nil
		p.unmeasured(string(Timeout), "the limit on the whole call ends a hang first")
	case b.deadline > 0:
		limit = b.deadline
	case b.high > b.low*5/4+firstWait:
		p.note("The limit on the whole call may be as long as %s.", units.FormatDuration(fit.Round(b.high, 0.05)))
	}
	r.Within, r.Endless = known(fit.Round(limit, 0.05)), false
	if b.exhausted > limit {
		r.Attempts = nil
		p.unmeasured("attempts", "the limit on the whole call came first, after at most %d", r.MostAttempts)
	}
}
