package probe

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
	"github.com/ebbretry/ebb/internal/units"
)

// This file finds the two time limits, by answering slowly.

// watch is the longest that an answer is held back.
func (p *prober) watch() time.Duration { return p.Limit / 4 }

// hang holds the first attempt, and then fails it.
func (p *prober) hang(c call, fault Fault, hold time.Duration) script {
	return script{call: c, fault: fault, failures: 1, stop: true, hold: hold}
}

// hungUp reports whether the client stopped waiting for its first attempt. Some go on without closing the connection.
func hungUp(t trace) bool {
	return len(t.attempts) > 0 && t.attempts[0].abandoned || len(t.attempts) > 1 && t.attempts[1].start < t.attempts[0].end
}

// tryHang finds the timeout of an attempt, and whether that is retried. The shorter holds are for findWithin.
func (p *prober) tryHang() []trace {
	r := &p.result
	fault := cmp.Or(r.Fault, "503")
	scripts := []script{p.hang(p.call, fault, p.watch())}
	for hold := p.watch() / 2; len(scripts) < 4 && !p.takesTurns(); hold /= 2 {
		scripts = append(scripts, p.hang(p.call, fault, hold))
	}
	hangs := p.runAll(scripts...)
	longest := hangs[0]
	overtaken := len(longest.attempts) > 1 && longest.attempts[1].start < longest.attempts[0].end-overlapWatch*3/4
	switch {
	case len(longest.attempts) == 0 || !hungUp(longest) && longest.attempts[0].end-longest.attempts[0].start < p.watch():
		p.unmeasured(string(Timeout), noTime)
		return hangs
	case !hungUp(longest) || p.call.alike > 1 && !longest.attempts[0].abandoned:
		p.unmeasured(string(Timeout), "it was still waiting after %s", units.FormatDuration(p.watch()))
		return hangs
	case overtaken || !longest.attempts[0].abandoned:
		p.unmeasured(string(Timeout), "a second attempt began after %s with the first still open, so that is a hedge, or a timeout and a wait",
			units.FormatDuration(fit.Round(longest.attempts[1].start-longest.attempts[0].start, 0.05)))
	default:
		// The client's clock starts before its request arrives, and a stall can lengthen a wait, so the middle one is taken.
		var waited []time.Duration
		for _, t := range hangs {
			if hungUp(t) {
				waited = append(waited, t.attempts[0].end-t.attempts[0].start)
			}
		}
		slices.Sort(waited)
		r.Timeout = known(fit.Round(waited[len(waited)/2], 0.05))
	}
	if p.settle(Timeout, p.retried(p.call, longest), longest) && r.Fault == "" && r.Timeout != nil {
		r.Fault = Timeout
	}
	p.seePost(p.call, Timeout, longest)
	return hangs
}

// slowUntil fails each attempt as slowly as its timeout allows, until d has passed.
func (p *prober) slowUntil(d time.Duration) script {
	s := script{call: p.call, fault: p.result.Fault, failures: mostAttempts, stop: true, hold: d, holdUntil: d}
	if timeout := p.result.Timeout; timeout != nil {
		s.hold = *timeout * 2 / 3
	}
	return s
}

// trySlow makes a call last, where its timeout kept a hang from doing so.
func (p *prober) trySlow() []trace {
	if r := &p.result; r.Timeout == nil || r.Fault == "" || r.Fault == Timeout || p.call.alike > 1 {
		return nil
	}
	return p.runAll(p.slowUntil(p.watch()))
}

// A bracket holds what some runs say of the limit on a whole call.
type bracket struct {
	latest time.Duration // the latest that a retry began
	// A run that gave up early would have retried by refused, at the latest.
	refused time.Duration
	// Those that made every attempt would have made one more by exhausted.
	exhausted time.Duration
	// deadline is when the client hung up on an attempt that had not met its own timeout.
	deadline time.Duration
}

const never = time.Duration(math.MaxInt64)

func (b *bracket) add(r *Result, traces []trace, timeouts bool) {
	for _, t := range traces {
		toStart, toEnd := t.span()
		b.latest = max(b.latest, toStart)
		if !t.gaveUp() {
			continue
		}
		last := t.attempts[len(t.attempts)-1]
		_, nextWait := r.Layers[0].Range(len(t.attempts))
		switch {
		case last.abandoned && timeouts:
		case last.abandoned:
			b.deadline, b.refused = max(b.deadline, toEnd), min(b.refused, toEnd)
		case len(t.attempts) < r.MostAttempts:
			b.refused = min(b.refused, toEnd+nextWait)
		default:
			b.exhausted = min(b.exhausted, toEnd+nextWait)
		}
	}
}

// findWithin looks for a call that gives up sooner when its attempts are slow, and then for the time at which it does.
func (p *prober) findWithin(runs, hangs []trace) {
	const name, rounds, perRound = "within", 3, 8
	r := &p.result
	if why := p.hidesWithin(); why != "" {
		p.unmeasured(name, "%s", why)
		return
	}
	b := bracket{refused: never, exhausted: never}
	b.add(r, runs, false)
	b.add(r, hangs, true)
	if b.refused == never {
		p.unmeasured(name, "none acted in %s", units.FormatDuration(fit.Round(b.latest, 0.05)))
		return
	}
	_, firstWait := r.Layers[0].Range(1)
	for round := 0; round < rounds && b.deadline == 0 && b.refused > b.latest*21/20 && time.Now().Add(min(b.refused, p.watch())).Before(p.at(0.7)); round++ {
		from, scripts := max(0, b.latest-firstWait), []script{}
		for i := range time.Duration(perRound) {
			scripts = append(scripts, p.slowUntil(from+(min(b.refused, b.latest+p.watch())-from)*(i+1)/(perRound+1)))
		}
		b.add(r, p.runAll(scripts...), false)
	}
	p.judgeWithin(b, firstWait)
}

func (p *prober) hidesWithin() string {
	switch r := &p.result; {
	case len(r.Layers) == 0:
		return noRetries
	case len(r.Layers) > 1:
		return "each of the nested loops may have its own"
	case p.call.alike > 1:
		return lookAlike
	case r.Fault == Timeout:
		return "only a timeout is retried, so its attempts cannot be made slower"
	}
	return ""
}

func (p *prober) judgeWithin(b bracket, firstWait time.Duration) {
	r, slack := &p.result, 100*time.Millisecond+p.lateness.noise()
	if b.refused+slack < b.latest*17/20 {
		p.unmeasured("within", "some calls gave up sooner than others, and no one time explains it")
		p.note("Not every call made %d attempts. Something that the runs share, or chance, stops some sooner.", r.MostAttempts)
		return
	}
	limit := b.latest + min(max(0, b.refused-b.latest)/2, b.latest/25)
	// What looked like an attempt's timeout is the whole call's, if it is never retried and falls where that does.
	if r.Timeout != nil && !p.retriesOn(Timeout) && *r.Timeout >= b.latest*19/20 && *r.Timeout <= b.refused*21/20 {
		limit, r.Timeout = *r.Timeout, nil
		p.unmeasured(string(Timeout), "the limit on the whole call ends a hang first")
	} else if b.deadline > 0 {
		limit = b.deadline
	} else if b.refused > b.latest*5/4+firstWait {
		p.note("The limit on the whole call may be as long as %s.", units.FormatDuration(fit.Round(b.refused, 0.05)))
	}
	r.Within, r.Endless = known(fit.Round(limit, 0.05)), false
	if b.exhausted > limit {
		r.Attempts = nil
		p.unmeasured("attempts", "the limit on the whole call came first, after at most %d", r.MostAttempts)
	}
}
