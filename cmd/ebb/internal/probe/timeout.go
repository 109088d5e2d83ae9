package probe

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
	"github.com/ebbretry/ebb/internal/units"
)

// This file finds the timeout of an attempt, by not answering.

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
	if p.hedgeHidesTimeout() {
		return nil
	}
	fault := cmp.Or(r.Fault, "503")
	scripts := []script{p.hang(p.call, fault, p.watch())}
	for hold := p.watch() / 2; len(scripts) < 4 && !p.takesTurns(); hold /= 2 {
		scripts = append(scripts, p.hang(p.call, fault, hold))
	}
	hangs := p.runAll(scripts...)
	longest := hangs[0]
	if len(longest.attempts) > 1 && longest.attempts[1].start < longest.attempts[0].end {
		if p.tryHedge(p.watch()); p.hedgeHidesTimeout() {
			return nil
		}
	}
	overtaken := len(longest.attempts) > 1 && longest.attempts[1].start < longest.attempts[0].end-overlapWatch*3/4
	switch {
	case len(longest.attempts) == 0 || !hungUp(longest) && longest.attempts[0].end-longest.attempts[0].start < p.watch():
		p.unmeasured(string(Timeout), "%s", longest.whyCutShort())
		return hangs
	case !hungUp(longest) || p.call.alike > 1 && !longest.attempts[0].abandoned:
		p.unmeasured(string(Timeout), "it was still waiting after %s", units.FormatDuration(p.watch()))
		return hangs
	case overtaken || !longest.attempts[0].abandoned:
		p.unmeasured(string(Timeout), "a second attempt began after %s with the first still open, so that is a hedge, or a timeout and a wait",
			units.FormatDuration(fit.Round(longest.attempts[1].start-longest.attempts[0].start, 0.05)))
		p.overlaps = true
		p.seePost(p.call, Timeout, longest)
		return hangs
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

func (p *prober) hedgeHidesTimeout() bool {
	if p.result.Hedge != nil {
		p.overlaps = true
		p.unmeasured(string(Timeout), hedged)
	}
	return p.result.Hedge != nil
}

// discountWait corrects the timeout of a client that hangs up only after it has waited, as urllib3 does.
func (p *prober) discountWait(hangs []trace) {
	r, atOnce := &p.result, 20*time.Millisecond+p.lateness.noise()
	if r.Timeout == nil || len(r.Layers) == 0 {
		return
	}
	var waited []time.Duration
	for _, t := range hangs {
		if gaps := t.gaps(); hungUp(t) && len(gaps) > 0 && gaps[0] > atOnce {
			return
		} else if hungUp(t) && len(gaps) > 0 {
			waited = append(waited, t.attempts[0].end-t.attempts[0].start)
		}
	}
	shortest, longest := r.Layers[len(r.Layers)-1].Range(1)
	if len(waited) == 0 || longest < 2*atOnce || len(waited) == 1 && shortest < atOnce {
		return
	}
	// That is the mean of the least of so many waits.
	if timeout := slices.Min(waited) - shortest - (longest-shortest)/time.Duration(len(waited)+1); timeout > atOnce {
		r.Timeout = known(fit.Round(timeout, 0.05))
		p.note("After a timeout it retries as soon as it hangs up. Its first wait is taken to come before that, and is left out of the timeout.")
	}
}
