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
		case last.abandoned && (timeouts || r.Timeout != nil && last.end-last.start > *r.Timeout*4/5):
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

func (p *prober) judgeWithin(b bracket, firstWait time.Duration) {
	r, slack := &p.result, 100*time.Millisecond+p.lateness.noise()
	if b.refused+slack < b.latest*17/20 {
		p.unmeasured("within", "some calls gave up sooner than others, and no one time explains it")
		p.note("Not every call made %d attempts. Something that the runs share, or chance, stops some sooner.", r.MostAttempts)
		return
	}
	limit := b.latest + min(max(0, b.refused-b.latest)/2, b.latest/25)
	switch {
	// What looked like an attempt's timeout is the whole call's, if it is never retried and falls where that does.
	case r.Timeout != nil && !p.retriesOn(Timeout) && *r.Timeout >= b.latest*19/20 && *r.Timeout <= b.refused*21/20:
		limit, r.Timeout = *r.Timeout, nil
		p.unmeasured(string(Timeout), "the limit on the whole call ends a hang first")
	case b.deadline > 0:
		limit = b.deadline
	case b.refused > b.latest*5/4+firstWait:
		p.note("The limit on the whole call may be as long as %s.", units.FormatDuration(fit.Round(b.refused, 0.05)))
	}
	r.Within, r.Endless = known(fit.Round(limit, 0.05)), false
	if b.exhausted > limit {
		r.Attempts = nil
		p.unmeasured("attempts", "the limit on the whole call came first, after at most %d", r.MostAttempts)
	}
}
