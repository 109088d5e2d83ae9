package service

// edge is one entry in a client's or a service's list of calls, with the state that the caller keeps for it.
type edge struct {
	id        int32
	to        *server
	cache     *cache           // nil if the call has none
	pools     []pool           // one for each instance, if the call has a pool
	balancers []callerBalancer // one for each instance, if the caller picks the replica
	// awaitingPool counts the edge's attempts that have no connection yet, over all instances.
	awaitingPool int
	sent         sentInStep
	caller
	Call
}

// caller describes the client or service that an edge starts from.
type caller struct {
	name        string
	instances   int
	hasDeadline bool
}

// stage is what a job does next: one edge as many times as it says, or a group of edges in parallel.
type stage struct {
	edges    []*edge
	parallel bool
	next     *stage
}

// addStages adds an edge for each of the calls, and returns the first of their stages, or nil if there is no call.
func (m *model) addStages(from caller, calls []Call, index map[string]int) (first *stage) {
	tail := &first
	for group := range inStages(calls) {
		st := &stage{parallel: group[0].Parallel != 0}
		for _, c := range group {
			st.edges = append(st.edges, m.addEdge(from, c, m.servers[index[c.Service]]))
		}
		*tail = st
		tail = &st.next
	}
	return first
}

func (m *model) addEdge(from caller, c Call, to *server) *edge {
	e := &edge{id: int32(len(m.edges)), to: to, caller: from, Call: c}
	if c.Cache != nil {
		e.cache = newCache(*c.Cache)
		to.caches = append(to.caches, e.cache)
	}
	if c.Pool > 0 {
		e.pools = make([]pool, from.instances)
	}
	if c.picksReplica() {
		e.balancers = make([]callerBalancer, from.instances)
	}
	m.edges = append(m.edges, e)
	return e
}
