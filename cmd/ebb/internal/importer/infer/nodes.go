package infer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

const (
	mostNodes = 1000 // as in a scenario
	// Calls are followed back into a route up to mostRounds times.
	mostRounds = 8
)

// node is a route of a service in the scenario. That cannot call itself, so a traced route has one more node for each
// call back into it.
type node struct {
	route    string // no other of its service has this name
	of       *tracedService
	requests []*request
	steps    [][]call
	isWrite  bool

	original *node // of which this is the round given, or nil
	round    int
}

// isAlone reports whether it is its service's only route, which the scenario then does not name.
func (n *node) isAlone() bool { return len(n.of.routes) == 1 }

// String is the node's name in messages.
func (n *node) String() string {
	if n.isAlone() {
		return n.of.name
	}
	return service.RouteName(n.of.name, n.route)
}

// makeNodes gives every request a node, and fails if that takes more nodes than a scenario may have.
func (s *system) makeNodes() error {
	for _, t := range s.services {
		s.taken[t.name] = true
		for _, requests := range groupBy(t.requests, operationOf) {
			n := &node{route: cmp.Or(s.set.Text(requests[0].operation), "requests"), of: t}
			s.nodes = append(s.nodes, n)
			for _, r := range requests {
				r.node = n
			}
		}
	}
	if len(s.nodes) <= mostNodes {
		s.unrollCycles()
	}
	if len(s.nodes) > mostNodes {
		return fmt.Errorf("%w: the traces make %d services and routes, and a scenario may have %d; "+
			"import those of fewer entry points", sim.ErrLimit, len(s.nodes), mostNodes)
	}
	for _, n := range s.nodes {
		n.isWrite = 2*count(n.requests, (*request).writes) > len(n.requests)
		n.of.addRoute(n)
	}
	return nil
}

// addRoute adds a node under its own name, or one like it that is free.
func (t *tracedService) addRoute(n *node) {
	base := n.route
	for i := 2; slices.ContainsFunc(t.routes, func(other *node) bool { return other.route == n.route }); i++ {
		n.route = fmt.Sprintf("%s %d", base, i)
	}
	t.routes = append(t.routes, n)
}

// unrollCycles puts the nodes in order of their usual depth. A call within a cycle that goes
// against that order reaches the next round of its node, so no chain of calls can return.
func (s *system) unrollCycles() {
	depths, callees := map[*node]*moments{}, map[*node]map[*node]bool{}
	for _, n := range s.nodes {
		depths[n], callees[n] = new(moments), map[*node]bool{}
	}
	for _, r := range s.requests {
		depth := 0
		for above := r.caller; above != nil; above = above.caller {
			depth++
		}
		depths[r.node].add(float64(depth))
		if r.caller != nil {
			callees[r.caller.node][r.node] = true
		}
	}
	slices.SortFunc(s.nodes, func(a, b *node) int {
		byName := cmp.Or(cmp.Compare(a.of.name, b.of.name), cmp.Compare(a.route, b.route))
		return cmp.Or(cmp.Compare(depths[a].mean, depths[b].mean), byName)
	})
	rank, reaches := map[*node]int{}, map[*node]map[*node]bool{}
	for i, n := range s.nodes {
		rank[n], reaches[n] = i, map[*node]bool{}
		markReachable(n, callees, reaches[n])
	}

	rounds := map[*node][]*node{}
	for _, r := range s.requests {
		if r.caller != nil && r.caller.node == nil {
			r.node = nil
			continue
		}
		round := 0
		if r.caller != nil {
			if from := cmp.Or(r.caller.node.original, r.caller.node); reaches[r.node][from] {
				round = r.caller.node.round
				if rank[r.node] <= rank[from] {
					round++
				}
			}
		}
		if round > mostRounds { // its time then counts as its caller's work
			s.tooDeep++
			r.node = nil
			continue
		}
		if first := r.node; round > 0 {
			if rounds[first] == nil {
				rounds[first] = make([]*node, mostRounds+1)
			}
			if rounds[first][round] == nil {
				rounds[first][round] = &node{of: first.of, original: first, round: round}
				s.nodes = append(s.nodes, rounds[first][round])
			}
			r.node = rounds[first][round]
		}
		r.node.requests = append(r.node.requests, r)
	}
	s.nodes = filter(s.nodes, func(n *node) bool { return len(n.requests) > 0 })
	// A node that is only ever reached in a later round keeps its name there.
	named := map[*node]bool{}
	for _, n := range s.nodes {
		if first := n.original; first != nil && len(first.requests) == 0 && !named[first] {
			n.route = first.route
			n.original = nil
			named[first] = true
		} else if first != nil {
			n.route = first.route + " again"
		}
	}
}

func markReachable(from *node, callees map[*node]map[*node]bool, reached map[*node]bool) {
	for to := range callees[from] {
		if !reached[to] {
			reached[to] = true
			markReachable(to, callees, reached)
		}
	}
}
