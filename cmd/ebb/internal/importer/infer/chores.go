package infer

import (
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// Entry points that have too few requests to give a rate are strays, if together they are under a share of rareEntry.
const rareEntry = 0.01

// setChoresAside moves to the background the traces that no user began: health checks, polling, strays and the
// consumers of messages. They add load, but go on while there is no traffic, and their failure is no outage.
func (s *system) setChoresAside() {
	s.setAside(func(r *request) bool { return r.span.HealthCheck || r.pollsStore() })
	isRare := func(requests []*request) bool { return len(requests) < fewestTimed }
	rare := slices.Concat(filter(groupBy(s.entries, routeOf), isRare)...)
	if float64(len(rare)) < rareEntry*float64(len(s.entries)) {
		s.setEntryPointsAside(isRare)
	}
	s.setAside(func(r *request) bool { return r.span.Kind == traces.Consumer })
	// Among traffic that comes at random, what comes by the clock is polling. A load generator paces all alike.
	if all := groupBy(s.entries, routeOf); len(all) > 1 && !isPaced(gapsOf(all[0])) {
		s.setEntryPointsAside(func(requests []*request) bool { return isPaced(gapsOf(requests)) })
	}
}

func routeOf(r *request) endpoint { return endpoint{r.service, r.operation} }

// pollsStore reports whether the program began the request itself, only to ask a database or a broker.
func (r *request) pollsStore() bool {
	isOwn := r.span.Kind == traces.Client || r.span.Kind == traces.Internal
	callsAnother := slices.ContainsFunc(r.calls, func(c *request) bool { return !c.client.Store })
	return isOwn && len(r.calls) > 0 && !callsAnother
}

func (s *system) setEntryPointsAside(isChore func([]*request) bool) {
	chores := map[endpoint]bool{}
	for _, requests := range groupBy(s.entries, routeOf) {
		chores[routeOf(requests[0])] = isChore(requests)
	}
	s.setAside(func(r *request) bool { return chores[routeOf(r)] })
}

// setAside does nothing if no entry would be left, since such work is then what the system is for.
func (s *system) setAside(isChore func(*request) bool) {
	chores := filter(s.entries, isChore)
	if len(chores) == len(s.entries) {
		return
	}
	for _, r := range chores {
		r.isChore = true
		s.detach(r)
	}
	s.entries = slices.DeleteFunc(s.entries, func(r *request) bool { return r.isChore })
}
