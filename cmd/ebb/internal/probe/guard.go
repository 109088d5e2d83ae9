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

// likeCalls counts the command's calls that have the method of the first.
func (p *prober) likeCalls() (count int) {
	for _, a := range p.healthy.attempts {
		if a.method == p.call.method {
			count++
		}
	}
	return count
}

func (p *prober) failEveryCall() trace {
	if p.likeCalls() < leastCalls || p.result.Fault == "" {
		return trace{}
	}
	return p.run(script{call: call{method: p.call.method, same: anyRequest}, fault: p.result.Fault, failures: mostRequests, deadline: p.at(0.6)})
}

// judgeGuard compares the requests of that run with what its calls would each have made alone.
func (p *prober) judgeGuard(t trace) {
	const name = "budget"
	r, calls, requests := &p.result, p.likeCalls(), len(t.attempts)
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
	switch {
	case !t.ended:
		if g = p.finishedCalls(t); g.Calls < leastCalls || g.Requests < g.RequestsWithout {
			p.unmeasured(name, noTime)
			return
		}
		g.Kind = NoGuard
	case requests >= g.RequestsWithout:
		g.Kind = NoGuard
	case requests == *r.Attempts || t.status != 0 && (requests < calls || p.call.alike == 1 && len(p.attemptsByCall(t)) < calls):
		p.unmeasured(name, "the command stops when a call fails; have it go on, and exit with 0")
		return
	case requests < calls || p.call.alike == 1 && len(p.attemptsByCall(t)) < calls:
		g.Kind = Breaker
	default:
		g.Kind = Budget
	}
	r.Guard = &g
	if g.Kind == Budget && requests-calls == *r.Attempts-1 {
		p.unmeasured("attempts", "the first call spent the whole budget on %d, and might have made more. The policy has that number", *r.Attempts)
		r.Attempts = nil
	}
}

// attemptsByCall counts the attempts of each call, in the order that the calls began.
func (p *prober) attemptsByCall(t trace) (counts []int) {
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

// finishedCalls covers a run that was cut short, less the call that was under way.
func (p *prober) finishedCalls(t trace) (g Guard) {
	counts := p.attemptsByCall(t)
	for i := 0; i < len(counts)-1 && p.call.alike == 1; i++ {
		g.Calls, g.Requests, g.RequestsWithout = g.Calls+1, g.Requests+counts[i], g.RequestsWithout+*p.result.Attempts
	}
	return g
}
