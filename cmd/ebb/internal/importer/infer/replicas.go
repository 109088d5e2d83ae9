package infer

import (
	"cmp"
	"slices"
)

// With wellSeen requests each, instances show when they came and went.
const wellSeen = 20

// countReplicas counts the instances that ran at once, so that a deployment does not double them.
func (t *tracedService) countReplicas() {
	seen := filter(t.requests, func(r *request) bool { return r.instance() != 0 })
	slices.SortStableFunc(seen, func(a, b *request) int { return cmp.Compare(a.start, b.start) })
	instances := groupBy(seen, (*request).instance)
	t.instances, t.replicas = len(instances), max(1, len(instances))
	if len(instances) < 2 || len(seen) < wellSeen*len(instances) {
		return
	}
	t.replicas = peak(mapped(instances, func(own []*request) interval {
		return interval{own[0].start, own[len(own)-1].end}
	}))
	repeats := 0
	for i := 1; i < len(seen); i++ {
		if seen[i].instance() == seen[i-1].instance() {
			repeats++
		}
	}
	// A random choice would pick the same replica twice running once in so many times.
	t.roundRobin = t.replicas > 1 && 3*repeats*t.replicas < len(seen)
}
