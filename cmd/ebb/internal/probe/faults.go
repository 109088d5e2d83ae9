package probe

import (
	"slices"
	"time"
)

// Faults lists those that are tried on an HTTP call, or a gRPC one.
func Faults(grpc bool) (faults []Fault) {
	for _, code := range grpcCodes {
		if grpc {
			faults = append(faults, code.fault)
		}
	}
	return append(faults, "408", "429", "500", "502", "503", "504", Reset, Refused, Timeout, Cut)
}

// tryFaults fails the first attempt in each way that takes no time, and picks a fault that is retried for the other steps.
func (p *prober) tryFaults() {
	r := &p.result
	r.Faults = Faults(p.healthy.attempts[0].grpc)
	grpc := r.Faults[:len(r.Faults)-len(Faults(false))]
	for _, fault := range r.Faults {
		r.RetriesOn[fault] = nil
	}
	// The most ordinary come first. Clients often treat 429 apart.
	faults := slices.Concat(grpc, []Fault{"503", "500", "502", "504", Reset, "408", Cut, "429"})
	for i, t := range p.failOnce(p.call, faults) {
		if p.settle(faults[i], p.retried(p.call, t), t) && r.Fault == "" {
			r.Fault = faults[i]
		}
		p.seePost(p.call, faults[i], t)
	}
}

func (p *prober) failOnce(c call, faults []Fault) []trace {
	var scripts []script
	for _, fault := range faults {
		scripts = append(scripts, script{call: c, fault: fault, failures: 1, stop: true, deadline: p.at(0.6)})
	}
	traces := p.runAll(scripts...)
	var steps []func()
	for i := range traces {
		steps = append(steps, func() {
			traces[i] = p.confirm(scripts[i], traces[i], func(t trace) bool { return len(t.attempts) > 1 })
		})
	}
	p.together(steps...)
	return traces
}

// retried says whether a run's one failure brought one more attempt, or is nil if the run does not show.
func (p *prober) retried(c call, t trace) *bool {
	switch {
	case len(t.attempts) > c.alike:
		return known(true)
	case !t.ended || len(t.attempts) == 0 || t.requests > p.healthy.requests:
		return nil
	}
	return known(false)
}

// settle records whether a fault is retried, and reports that it is.
func (p *prober) settle(fault Fault, retried *bool, t trace) bool {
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

func (p *prober) retriesOn(fault Fault) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	retried := p.result.RetriesOn[fault]
	return retried != nil && *retried
}

// judgeNoRetries settles the attempts of a client that gave no waits to measure.
func (p *prober) judgeNoRetries() {
	r := &p.result
	switch {
	case r.Fault != "":
	case p.overlaps:
		p.unmeasured("attempts", "only a hang brings a second attempt, and the first is then left open")
	case p.retriesOn(Refused):
		p.unmeasured("attempts", "only a refused connection is retried, and the server cannot count those")
	case p.call.alike > 1:
		p.unmeasured("attempts", "no failure added a request, so either nothing is retried, or the %d requests of a healthy run are retries of an answer that the command cannot use", p.call.alike)
	case slices.ContainsFunc(r.Faults, func(f Fault) bool { return r.RetriesOn[f] == nil && f != Refused && f != Timeout }):
		p.unmeasured("attempts", "no retry was seen, but some faults were not measured")
	default:
		r.Attempts, r.MostAttempts = known(1), 1
	}
}

// tryRetryAfter asks for a wait that is clearly longer than the client's own.
func (p *prober) tryRetryAfter() {
	const name = "retry_after"
	r := &p.result
	var own time.Duration
	for _, gaps := range r.Gaps {
		own = max(own, gaps[0])
	}
	if r.Fault != "" && own == 0 {
		p.unmeasured(name, "the client's own first wait is not known")
		return
	}
	asked := (own*3/2 + 2*time.Second).Truncate(time.Second)
	faults := []Fault{"429", "503"}
	if p.healthy.attempts[0].grpc {
		faults = []Fault{r.Faults[0], r.Faults[1]}
	}
	var scripts []script
	for _, fault := range faults {
		scripts = append(scripts, script{call: p.call, fault: fault, failures: 1, stop: true, retryAfter: asked})
	}
	var heeded, ignored []Fault
	why := "neither " + string(faults[0]) + " nor " + string(faults[1]) + " is retried"
	for i, t := range p.runAll(scripts...) {
		t = p.confirm(scripts[i], t, func(t trace) bool { return len(t.attempts) > 1 && t.gaps()[0] < asked*19/20 })
		switch retried := p.retried(p.call, t); {
		case retried == nil:
			why = t.whyCutShort()
		case *retried && t.gaps()[0] < asked*19/20:
			ignored = append(ignored, faults[i])
		case *retried:
			heeded = append(heeded, faults[i])
			if !p.retriesOn(faults[i]) {
				p.note("It retries %s when the answer has Retry-After.", faults[i])
			}
		case p.retriesOn(faults[i]):
			heeded = append(heeded, faults[i])
			p.note("On %s it gives up rather than wait the %v that was asked.", faults[i], asked)
		}
	}
	switch {
	case len(heeded)+len(ignored) == 0:
		p.unmeasured(name, "%s", why)
	case len(heeded) > 0 && len(ignored) > 0:
		p.note("It heeds Retry-After on %s, but not on %s.", heeded[0], ignored[0])
		fallthrough
	default:
		r.HeedsRetryAfter = known(len(heeded) > 0)
	}
}
