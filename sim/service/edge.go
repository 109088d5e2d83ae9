package service

import (
	"cmp"
	"slices"
)

// edge is one entry in a list of calls, with the state that the caller keeps for it.
type edge struct {
	id        int32
	to        *server
	route     *route
	cache     *cache           // nil if the call has none
	pools     []pool           // one for each instance, if the call has a pool
	balancers []callerBalancer // one for each instance, if the caller picks the replica
	// These are the first of the caller's edges to have the same guards, and the same pools. Each may be this edge.
	guardsOwner, poolsOwner *edge
	// awaitingPool counts the edge's attempts that have no connection yet, over all instances.
	awaitingPool int
	sent         sentInStep
	failures     int // attempts that failed, and calls that did
	caller
	Call
}

// caller describes the client or service that an edge starts from.
type caller struct {
	name        string
	instances   int
	hasDeadline bool
	standsFor   float64 // see [Scenario.Slice]
	// owners has, for each service, the caller's edges to it that were the first to have some shared state.
	owners map[*server][]*edge
}

// stage is what a job does next: one edge as many times as it says, or a group of edges in parallel.
type stage struct {
	edges    []*edge
	parallel bool
	next     *stage
}

// addStages adds an edge for each call in the list, and returns the first of their stages, or nil if there is no call.
func (m *model) addStages(from caller, list callList, d directory) (first *stage) {
	tail := &first
	for group := range inStages(list.calls) {
		st := &stage{parallel: group[0].Parallel != 0}
		for _, c := range group {
			target := d.target(c)
			to := m.servers[target.service]
			e := &edge{id: int32(len(m.edges)), to: to, route: to.routes[target.route], caller: from, Call: c}
			// With no route at either end, each entry in a list of calls stands for a client of its own.
			e.addState(list.route != "" || e.route.Name != "")
			m.edges = append(m.edges, e)
			st.edges = append(st.edges, e)
		}
		*tail = st
		tail = &st.next
	}
	return first
}

// addState gives the edge its cache, pools and balancers. A real process keeps its guards, its pool and its
// balancer for each host, whichever routes the calls come from or go to. So an edge that may share takes each
// of these from the caller's first edge to the service whose settings for it agree.
func (e *edge) addState(mayShare bool) {
	owner := func(agrees func(other *edge) bool) *edge {
		if !mayShare {
			return e
		}
		earlier := e.owners[e.to]
		if i := slices.IndexFunc(earlier, agrees); i >= 0 {
			return earlier[i]
		}
		if !slices.Contains(earlier, e) {
			e.owners[e.to] = append(earlier, e)
		}
		return e
	}
	policy := e.policy()
	e.guardsOwner = owner(func(other *edge) bool { return other.policy() == policy && other.Shared == e.Shared })
	if e.Cache != nil {
		e.cache = newCache(*e.Cache)
		e.route.caches = append(e.route.caches, e.cache)
	}
	if e.Pool > 0 {
		e.poolsOwner = owner(func(other *edge) bool { return other.Pool == e.Pool })
		e.pools = orNew(e.poolsOwner.pools, e.instances)
	}
	if e.picksReplica() {
		e.balancers = orNew(owner(e.balancesLike).balancers, e.instances)
	}
}

// balancesLike reports whether two edges have the same settings for picking a replica.
func (e *edge) balancesLike(other *edge) bool {
	return e.Balance == other.Balance && *cmp.Or(e.Eject, new(Eject)) == *cmp.Or(other.Eject, new(Eject))
}

// orNew returns the slice if it has been made, and otherwise a new one of that length.
func orNew[T any](existing []T, length int) []T {
	if existing != nil {
		return existing
	}
	return make([]T, length)
}
