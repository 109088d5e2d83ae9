package probe

import (
	"time"
)

// tryRetryAfter finds whether the client heeds Retry-After, by asking for a wait that is clearly longer than its own.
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
		faults = []Fault{"unavailable", "resource_exhausted"}
	}
	var scripts []script
	for _, fault := range faults {
		scripts = append(scripts, script{call: p.call, fault: fault, failures: 1, stop: true, retryAfter: asked})
	}
	var heeded, ignored []Fault
	why := "neither " + string(faults[0]) + " nor " + string(faults[1]) + " is retried"
	tooSoon := func(t transcript) bool { return len(t.attempts) > 1 && t.gaps()[0] < asked*19/20 }
	for i, t := range p.runAll(scripts...) {
		t = p.repeatIfHedged(scripts[i], t, tooSoon)
		switch retried := p.retried(p.call, t); {
		case retried == nil:
			why = t.whyCutShort()
		case *retried && tooSoon(t):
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
		return
	case len(heeded) > 0 && len(ignored) > 0:
		p.note("It heeds Retry-After on %s, but not on %s.", heeded[0], ignored[0])
	}
	r.HeedsRetryAfter = known(len(heeded) > 0)
}
