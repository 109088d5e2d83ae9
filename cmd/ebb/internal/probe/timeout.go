package probe

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
	"github.com/ebbretry/ebb/internal/units"
)

// This file finds the timeout of an attempt, by not answering.

// longestDelay is the longest that an attempt goes unanswered.
func (p *prober) longestDelay() time.Duration { return p.Limit / 4 }

// hang returns a script that leaves the first attempt unanswered for delay, and then fails it.
func (p *prober) hang(c call, fault Fault, delay time.Duration) script {
	return script{call: c, fault: fault, failures: 1, stop: true, delay: delay}
}

// hungUp reports whether the client stopped waiting for its first attempt. Some go on without closing the connection.
func hungUp(t transcript) bool {
	return len(t.attempts) > 0 && t.attempts[0].abandoned || t.overlapped()
}

// tryHang finds the timeout of an attempt, and whether that is retried. It also plays shorter hangs, and returns them
// all for findWithin.
func (p *prober) tryHang() []transcript {
	r := &p.result
	if p.hedgeHidesTimeout() {
		return nil
	}
	fault := cmp.Or(r.Fault, "503")
	scripts := []script{p.hang(p.call, fault, p.longestDelay())}
	for delay := p.longestDelay() / 2; len(scripts) < 4 && !p.takesTurns(); delay /= 2 {
		scripts = append(scripts, p.hang(p.call, fault, delay))
	}
	hangs := p.runAll(scripts...)
	longest := hangs[0]
	if longest.overlapped() {
		p.tryHedge(p.longestDelay())
		if p.hedgeHidesTimeout() {
			return nil
		}
	}
	// A client may hang up just after it has begun its second attempt. This one kept the first open for longer.
	overtaken := len(longest.attempts) > 1 && longest.attempts[1].start < longest.attempts[0].end-overlapDelay*3/4
	switch {
	case len(longest.attempts) == 0 || !hungUp(longest) && longest.attempts[0].duration() < p.longestDelay():
		p.unmeasured(string(Timeout), "%s", longest.whyCutShort())
		return hangs
	case !hungUp(longest) || p.call.alike > 1 && !longest.attempts[0].abandoned:
		p.unmeasured(string(Timeout), "it was still waiting after %s", units.FormatDuration(p.longestDelay()))
		return hangs
	case overtaken || !longest.attempts[0].abandoned:
		second := fit.Round(longest.attempts[1].start-longest.attempts[0].start, 0.05)
		p.unmeasured(string(Timeout), "a second attempt began after %s with the first still open, "+
			"so that is a hedge, or a timeout and a wait", units.FormatDuration(second))
		p.overlaps = true
		p.notePost(p.call, Timeout, longest)
		return hangs
	}
	r.Timeout = known(fit.Round(medianHang(hangs), 0.05))
	retried := p.setRetried(Timeout, p.retried(p.call, longest), longest)
	if retried && r.Fault == "" {
		r.Fault = Timeout
	}
	p.notePost(p.call, Timeout, longest)
	return hangs
}

// medianHang is how long the client waited before it hung up. The client's clock starts before its request arrives,
// and a stall can lengthen a wait, so neither the shortest nor the longest would do.
func medianHang(hangs []transcript) time.Duration {
	var waited []time.Duration
	for _, t := range hangs {
		if hungUp(t) {
			waited = append(waited, t.attempts[0].duration())
		}
	}
	slices.Sort(waited)
	return waited[len(waited)/2]
}

// hedgeHidesTimeout reports whether the client hedges, and if so records that its timeout cannot be measured.
func (p *prober) hedgeHidesTimeout() bool {
	if p.result.Hedge != nil {
		p.overlaps = true
		p.unmeasured(string(Timeout), hedged)
	}
	return p.result.Hedge != nil
}

// discountWait corrects the timeout of a client that hangs up only after it has waited, as urllib3 does.
func (p *prober) discountWait(hangs []transcript) {
	r := &p.result
	if r.Timeout == nil || len(r.Layers) == 0 {
		return
	}
	// Such a client shows itself by retrying as soon as it hangs up, though it waits after other faults.
	atOnce := 20*time.Millisecond + p.noiseMeter.noise()
	var waited []time.Duration
	for _, t := range hangs {
		gaps := t.gaps()
		if !hungUp(t) || len(gaps) == 0 {
			continue
		}
		if gaps[0] > atOnce {
			return
		}
		waited = append(waited, t.attempts[0].duration())
	}
	shortest, longest := r.Layers[len(r.Layers)-1].Range(1)
	if len(waited) == 0 || longest < 2*atOnce || len(waited) == 1 && shortest < atOnce {
		return
	}
	// On average, the least of n uniform draws lies 1/(n+1) of the way up their range.
	leastWait := shortest + (longest-shortest)/time.Duration(len(waited)+1)
	if timeout := slices.Min(waited) - leastWait; timeout > atOnce {
		r.Timeout = known(fit.Round(timeout, 0.05))
		p.note("After a timeout it retries as soon as it hangs up. " +
			"Its first wait is taken to come before that, and is left out of the timeout.")
	}
}
