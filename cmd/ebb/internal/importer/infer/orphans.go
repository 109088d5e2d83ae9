package infer

import (
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	// Traces with no root are taken to have lost it, if they are under a share of rareRootless.
	rareRootless = 0.1
	// Past a share of mostLost, spans are missing by design, which says nothing of other calls.
	mostLost = 0.05
)

// brokenTrace is one with spans whose parent is missing.
type brokenTrace struct {
	requests   []*request
	orphans    []int // among the requests, the longest first
	isRootless bool
}

// endpoint is an operation of a service.
type endpoint struct{ service, operation traces.Name }

func endpointOf(r *request) endpoint { return endpoint{r.service, r.span.Operation} }

// mender knows how the requests that have their parents are joined.
type mender struct {
	*system
	// surplus is how far a service's other requests outnumber its orphans.
	surplus  map[traces.Name]int
	isEntry  map[endpoint]bool
	isCalled map[endpoint]bool
	callers  map[[2]traces.Name]bool // from, to
	answered int                     // calls with a span on each side
	adopted  int
}

// placeOrphans gives each orphan back to the request that it was part of. Failing that, it is load of its own.
func (s *system) placeOrphans() {
	if len(s.broken) == 0 {
		return
	}
	m := s.newMender()
	rootless := count(s.broken, m.lostItsRoot)
	dropped := map[uint64]bool{}
	for _, t := range s.broken {
		drop := m.lostItsRoot(t) && float64(rootless) < rareRootless*float64(s.traceCount)
		if first := t.requests[t.orphans[0]]; drop {
			dropped[first.span.Trace], s.rootless = true, append(s.rootless, first)
		}
		for k, i := range t.orphans {
			r := t.requests[i]
			isEntry := !drop && k == 0 && t.isRootless // the trace began somewhere that is not recorded
			r.isMended = !isEntry && m.isFragment(r)
			switch {
			case drop:
			case isEntry:
				s.entries = append(s.entries, r)
			case !m.mend(r, t.requests[max(0, i-5*nearestSpans):i]):
				s.detach(r)
			}
		}
	}
	s.background = filter(s.background, func(r *request) bool { return !dropped[r.span.Trace] })
	s.lostSpans = min(mostLost, float64(m.adopted)/float64(max(1, m.adopted+m.answered)))
}

func (s *system) newMender() *mender {
	m := &mender{
		system:   s,
		surplus:  map[traces.Name]int{},
		isEntry:  map[endpoint]bool{},
		isCalled: map[endpoint]bool{},
		callers:  map[[2]traces.Name]bool{},
	}
	for _, r := range s.requests {
		if r.unseen {
			continue
		}
		m.surplus[r.service]++
		if r.caller != nil {
			m.answered++
			m.isCalled[endpointOf(r)], m.callers[[2]traces.Name{r.caller.service, r.service}] = true, true
		}
	}
	for _, r := range s.entries {
		m.isEntry[endpointOf(r)] = true
	}
	for _, t := range s.broken {
		for _, i := range t.orphans {
			m.surplus[t.requests[i].service] -= 2
		}
	}
	return m
}

// isFragment reports whether the orphan is only a part of a request, whose first span is lost.
func (m *mender) isFragment(r *request) bool {
	receives := r.span.Kind == traces.Server || r.span.Kind == traces.Consumer
	begins := receives || m.isEntry[endpointOf(r)] || m.isCalled[endpointOf(r)]
	return !begins && m.surplus[r.service] > 0
}

// lostItsRoot tells a trace whose root span was lost from one that was begun by a caller outside, such as a browser.
func (m *mender) lostItsRoot(t brokenTrace) bool {
	r := t.requests[t.orphans[0]]
	usuallyCalled := m.isCalled[endpointOf(r)] && m.surplus[r.service] > 0
	return t.isRootless && !m.isEntry[endpointOf(r)] && (m.isFragment(r) || usuallyCalled)
}

// mend reports whether one of the earlier requests of the orphan's trace now accounts for its load.
func (m *mender) mend(r *request, earlier []*request) bool {
	// A request that is not whole is played with all its service's usual calls, and so stands for the orphan.
	if r.isFragment() {
		return slices.ContainsFunc(earlier, func(other *request) bool {
			return !other.isWhole() && other.service == r.service
		})
	}
	callers := filter(earlier, func(other *request) bool {
		return m.isCalled[endpointOf(r)] && m.callers[[2]traces.Name{other.service, r.service}]
	})
	var caller *request
	for _, other := range callers {
		longEnough := other.end-other.start >= r.end-r.start
		encloses := other.start <= r.start && r.end <= other.end
		if other.isWhole() && longEnough && (caller == nil || encloses) {
			caller = other
		}
	}
	if caller == nil {
		return slices.ContainsFunc(callers, func(other *request) bool { return !other.isWhole() })
	}
	m.adopted++
	r.isMended = true
	r.moveWithin(caller)
	at, _ := slices.BinarySearchFunc(caller.calls, r, inOrderSent)
	r.caller, caller.calls = caller, slices.Insert(caller.calls, at, r)
	return true
}
