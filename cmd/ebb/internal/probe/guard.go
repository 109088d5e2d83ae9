package probe

// Guard is what held back the retries of many calls that all failed.
type Guard struct {
	Kind            GuardKind `json:"kind"`
	Calls           int       `json:"calls"`
	Requests        int       `json:"requests"`
	RequestsWithout int       `json:"requests_with_no_guard"`
}

// GuardKind names a guard by what it does.
type GuardKind string

// The kinds.
const (
	NoGuard GuardKind = "none"
	Budget  GuardKind = "budget"  // there are fewer retries
	Breaker GuardKind = "breaker" // there are fewer requests than calls
)

// leastCalls is the fewest calls that could show a guard.
const leastCalls = 10

// callsWithMethod counts the command's calls that have the method of the first.
func (p *prober) callsWithMethod() (count int) {
	for _, a := range p.healthy.attempts {
		if a.method == p.call.method {
			count++
		}
	}
	return count
}

// failEveryCall plays a run in which every request fails, if the command makes enough calls to show a guard.
func (p *prober) failEveryCall() transcript {
	if p.callsWithMethod() < leastCalls || p.result.Fault == "" {
		return transcript{}
	}
	every := call{method: p.call.method, same: anyRequest}
	return p.run(script{call: every, fault: p.result.Fault, failures: mostRequests, deadline: p.timeAt(0.6)})
}

// judgeGuard compares the requests of failEveryCall's run with what its calls would each have made alone.
func (p *prober) judgeGuard(t transcript) {
	const name = "budget"
	r, calls, requests := &p.result, p.callsWithMethod(), len(t.attempts)
	switch {
	case r.Fault == "":
		p.unmeasured(name, noRetries)
		return
	case calls < leastCalls:
		p.unmeasured(name, "it shows only if the command makes %d calls or more", leastCalls)
		return
	case r.Attempts == nil || r.Within != nil:
		p.unmeasured(name, "the attempts of one call are not a known number")
		return
	}
	g := Guard{Calls: calls, Requests: requests, RequestsWithout: calls * *r.Attempts}
	// A call that sent nothing was either refused by a breaker or never made, since the command had stopped.
	callsMissing := requests < calls || p.call.alike == 1 && len(p.attemptsByCall(t)) < calls
	switch {
	case !t.ended:
		g = p.finishedCalls(t)
		if g.Calls < leastCalls || g.Requests < g.RequestsWithout {
			p.unmeasured(name, noTime)
			return
		}
		g.Kind = NoGuard
	case requests >= g.RequestsWithout:
		g.Kind = NoGuard
	case requests == *r.Attempts || t.status != 0 && callsMissing:
		p.unmeasured(name, "the command stops when a call fails; have it go on, and exit with 0")
		return
	case callsMissing:
		g.Kind = Breaker
	default:
		g.Kind = Budget
	}
	r.Guard = &g
	if g.Kind == Budget && requests-calls == *r.Attempts-1 {
		p.unmeasured("attempts", "the first call spent the whole budget on %d, and might have made more. "+
			"The policy has that number", *r.Attempts)
		r.Attempts = nil
	}
}

// attemptsByCall counts the attempts of each call, in the order that the calls began.
func (p *prober) attemptsByCall(t transcript) (counts []int) {
	position := map[uint64]int{}
	for _, a := range t.attempts {
		if position[a.whole] == 0 {
			counts = append(counts, 0)
			position[a.whole] = len(counts)
		}
		counts[position[a.whole]-1]++
	}
	return counts
}

// finishedCalls counts the calls and requests of a run that was cut short, without the call that was under way.
func (p *prober) finishedCalls(t transcript) (g Guard) {
	counts := p.attemptsByCall(t)
	for i := 0; i < len(counts)-1 && p.call.alike == 1; i++ {
		g.Calls++
		g.Requests += counts[i]
		g.RequestsWithout += *p.result.Attempts
	}
	return g
}
