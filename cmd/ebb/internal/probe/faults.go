package probe

import (
	"slices"
)

// httpFaults are tried on every call.
var httpFaults = []Fault{"408", "429", "500", "502", "503", "504", Reset, Refused, Timeout, Cut}

// Faults lists the faults that are tried on an HTTP call, or on a gRPC one.
func Faults(grpc bool) (faults []Fault) {
	if grpc {
		for _, code := range grpcCodes {
			faults = append(faults, code.fault)
		}
	}
	return append(faults, httpFaults...)
}

// tryFaults fails the first attempt in each way that takes no time, and picks a fault that is retried for the other
// steps to use.
func (p *prober) tryFaults() {
	r := &p.result
	r.Faults = Faults(p.healthy.attempts[0].grpc)
	grpc := r.Faults[:len(r.Faults)-len(httpFaults)]
	for _, fault := range r.Faults {
		r.RetriesOn[fault] = nil
	}
	// The most ordinary come first. Clients often treat 429 apart.
	faults := slices.Concat(grpc, []Fault{"503", "500", "502", "504", Reset, "408", Cut, "429"})
	for i, t := range p.failOnce(p.call, faults) {
		retried := p.setRetried(faults[i], p.retried(p.call, t), t)
		if retried && r.Fault == "" {
			r.Fault = faults[i]
		}
		p.notePost(p.call, faults[i], t)
	}
}

// failOnce plays a run for each fault, in which only the call's first attempt fails.
func (p *prober) failOnce(c call, faults []Fault) []transcript {
	var scripts []script
	for _, fault := range faults {
		scripts = append(scripts, script{call: c, fault: fault, failures: 1, stop: true, deadline: p.timeAt(0.6)})
	}
	runs := p.runAll(scripts...)
	var steps []func()
	for i := range runs {
		steps = append(steps, func() {
			runs[i] = p.repeatIfHedged(scripts[i], runs[i], func(t transcript) bool { return len(t.attempts) > 1 })
		})
	}
	p.together(steps...)
	return runs
}

// retried says whether a run's one failure brought one more attempt, or is nil if the run does not show.
func (p *prober) retried(c call, t transcript) *bool {
	switch {
	case len(t.attempts) > c.alike:
		return known(true)
	case !t.ended || len(t.attempts) == 0 || t.requests > p.healthy.requests:
		return nil
	}
	return known(false)
}

// setRetried records whether a fault is retried or, given nil, why the run did not show that. It reports whether the
// fault is known to be retried.
func (p *prober) setRetried(fault Fault, retried *bool, t transcript) bool {
	switch {
	case retried != nil:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.result.RetriesOn[fault] = retried
		return *retried
	case !t.ended:
		p.unmeasured(string(fault), "%s", t.whyCutShort())
	case len(t.attempts) == 0:
		p.unmeasured(string(fault), "the command did not make its call in that run")
	default:
		p.unmeasured(string(fault), "a different request followed, which may or may not be a retry")
	}
	return false
}

// retriesOn reports whether a fault has been seen to be retried.
func (p *prober) retriesOn(fault Fault) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	retried := p.result.RetriesOn[fault]
	return retried != nil && *retried
}

// judgeNoRetries concludes that a client which gave no gaps to measure makes one attempt, unless something else could
// explain it.
func (p *prober) judgeNoRetries() {
	r := &p.result
	// Refusals and timeouts often cannot be measured, so they do not stand in the way.
	unknown := func(f Fault) bool { return r.RetriesOn[f] == nil && f != Refused && f != Timeout }
	switch {
	case r.Fault != "":
	case p.overlaps:
		p.unmeasured("attempts", "only a hang brings a second attempt, and the first is then left open")
	case p.retriesOn(Refused):
		p.unmeasured("attempts", "only a refused connection is retried, and the server cannot count those")
	case p.call.alike > 1:
		p.unmeasured("attempts", "no failure added a request, so either nothing is retried, or the %d requests "+
			"of a healthy run are retries of an answer that the command cannot use", p.call.alike)
	case slices.ContainsFunc(r.Faults, unknown):
		p.unmeasured("attempts", "no retry was seen, but some faults were not measured")
	default:
		r.Attempts, r.MostAttempts = known(1), 1
	}
}
