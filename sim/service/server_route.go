package service

import "time"

// route is a [Route] in a run.
type route struct {
	RouteUsage
	id         int32 // its place among its server's routes
	isWrite    bool
	bypass     bool // it takes no worker
	work       sampler
	firstStage *stage
	caches     []*cache // that stand in front of it
	faults     []Fault  // those that name it, and are active now
	// latencies is nil for a route that has no figures of its own, such as the one route of a service that names none.
	latencies           *latencies
	successesBeforeStep int
	shedBeforeStep      int
}

// newRoute makes one route of a scenario that has so many named ones.
func newRoute(id int32, spec Route, namedRoutes int) *route {
	rt := &route{id: id, isWrite: spec.IsWrite(), bypass: spec.BypassWorkers, work: spec.Work.sampler()}
	if spec.Name != "" {
		latencies := newLatencies(namedRoutes, 1)
		rt.Name, rt.latencies = spec.Name, &latencies
	}
	return rt
}

// conditionFor is the condition in which a request for the route finds the replica.
func (sv *server) conditionFor(rt *route, replica int32) *condition {
	if len(rt.faults) == 0 {
		return &sv.replicas[replica].condition
	}
	return sv.withRouteFaults(rt, replica)
}

// withRouteFaults adds a route's own faults to a replica's. The next call overwrites the result.
func (sv *server) withRouteFaults(rt *route, replica int32) *condition {
	sv.combined = sv.replicas[replica].condition
	for _, f := range rt.faults {
		if f.Replica == 0 || f.Replica == int(replica)+1 {
			sv.combined = sv.combined.with(f)
		}
	}
	return &sv.combined
}

// applyRouteFaults gives each route the faults that name it at the given time, and empties or frees its caches.
func (m *model) applyRouteFaults(sv *server, at time.Duration) {
	named := map[string][]Fault{} // by route
	flushed := map[string]bool{}  // by route, where the empty name stands for them all
	for _, f := range m.scenario.Faults {
		switch {
		case f.Service != sv.spec.Name:
		// A flush that lasts no time still covers the instant at which it happens.
		case f.Kind == Flush && (f.At == at || f.activeAt(at)):
			flushed[f.Route] = true
		case f.Route != "" && f.activeAt(at):
			named[f.Route] = append(named[f.Route], f)
		}
	}
	for _, rt := range sv.routes {
		rt.faults = named[rt.Name]
		for _, c := range rt.caches {
			c.setFlushed(flushed[""] || flushed[rt.Name])
		}
	}
}

// countWork adds a piece of work that is done, which was wasted unless it is still wanted.
func (rt *route) countWork(work time.Duration, wanted bool) {
	rt.Work += float64(work) * 1e-9
	if !wanted {
		rt.Wasted += float64(work) * 1e-9
	}
}

// usage returns the route's figures so far.
func (rt *route) usage() RouteUsage {
	u := rt.RouteUsage
	u.Success = float64(rt.latencies.count) / float64(u.Calls)
	u.Latency = rt.latencies.summary()
	return u
}
