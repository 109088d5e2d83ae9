package infer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/internal/route"
)

// A service has up to mostRoutes, and fewer in a system so large that they would pass half of mostNodes.
const mostRoutes = 30

func operationOf(r *request) traces.Name { return r.operation }

// settleRoutes leaves each request with the route of its service as its operation.
func (s *system) settleRoutes() {
	for _, t := range s.services {
		if t.seen == 0 {
			s.keepCommands(t)
		}
	}
	most := s.routesAllowed()
	for _, t := range s.services {
		routes := groupBy(t.namingRequests(), operationOf)
		if len(routes) > most {
			other := s.set.Intern(route.Overflow)
			for _, r := range slices.Concat(routes[most-1:]...) {
				r.operation = other
			}
		}
	}
	for _, t := range s.services {
		if t.seen > 0 && t.seen < len(t.requests) {
			t.guessRoutes()
		}
	}
}

// keepCommands cuts each of a peer's operations that is no path to its first word. The rest may be a key.
func (s *system) keepCommands(t *tracedService) {
	for _, requests := range groupBy(t.requests, operationOf) {
		text := s.set.Text(requests[0].operation)
		if strings.Contains(text, "/") {
			continue
		}
		word, _, _ := strings.Cut(strings.TrimPrefix(text, "HTTP "), " ")
		word, _, _ = strings.Cut(word, ":")
		command := s.set.Intern(word)
		for _, r := range requests {
			r.operation = command
		}
	}
}

// namingRequests are those whose spans name the service's routes. A peer's are named by its callers.
func (t *tracedService) namingRequests() []*request {
	if t.seen == 0 || t.seen == len(t.requests) {
		return t.requests
	}
	return t.seenRequests()
}

// routesAllowed is the most routes that each service may have, so that all of them fit in a scenario.
func (s *system) routesAllowed() int {
	counts := mapped(s.services, func(t *tracedService) int { return len(groupBy(t.namingRequests(), operationOf)) })
	for most := mostRoutes; most > 1; most-- {
		total := 0
		for _, n := range counts {
			total += min(n, most)
		}
		if total <= mostNodes/2 {
			return most
		}
	}
	return 1
}

// guessRoutes gives a route to the requests for which the service recorded no first span, such as refused ones.
// It is that of the next attempt, or else where such calls usually go, or else the busiest.
func (t *tracedService) guessRoutes() {
	type origin struct {
		caller endpoint
		call   traces.Name
	}
	originOf := func(r *request) origin {
		if r.caller == nil {
			return origin{}
		}
		return origin{endpointOf(r.caller), r.client.Operation}
	}
	seen := t.seenRequests()
	busiest := groupBy(seen, operationOf)[0][0]
	usual := map[origin]*request{}
	for _, alike := range groupBy(seen, originOf) {
		usual[originOf(alike[0])] = groupBy(alike, operationOf)[0][0]
	}
	for _, r := range t.requests {
		if r.isWhole() {
			continue
		}
		like := cmp.Or(usual[originOf(r)], busiest)
		if last := r.last(); last.isWhole() {
			like = last
		}
		r.operation = like.operation
	}
}
