package service

import (
	"fmt"
	"strings"
)

// matchNames respells each reference that differs from a name only in letter case.
func (s *Scenario) matchNames() {
	service, client := nameMatcher(s.serviceNames()), nameMatcher(s.clientNames())
	routes := map[string]func(*string){}
	for _, each := range s.Services {
		routes[each.Name] = nameMatcher(each.routeNames())
	}
	serviceAndRoute := func(name, route *string) {
		service(name)
		if match := routes[*name]; match != nil {
			match(route)
		}
	}
	for list := range s.callLists() {
		for i := range list.calls {
			serviceAndRoute(&list.calls[i].Service, &list.calls[i].Route)
		}
	}
	for i := range s.Faults {
		serviceAndRoute(&s.Faults[i].Service, &s.Faults[i].Route)
		client(&s.Faults[i].Client)
	}
}

// nameMatcher returns a function that respells a reference as one of the names.
// It leaves the reference alone if two of the names would fit it.
func nameMatcher(names []string) func(*string) {
	byFold := map[string][]string{}
	for _, name := range names {
		byFold[strings.ToLower(name)] = append(byFold[strings.ToLower(name)], name)
	}
	return func(reference *string) {
		if matches := byFold[strings.ToLower(*reference)]; len(matches) == 1 {
			*reference = matches[0]
		}
	}
}

// numberReplicas lets a file count a service's replicas from 0 or from 1, where [Fault] counts from 1.
// Replicas are alike, so 0 can stand for the last, and the other numbers can stay as they are.
func (p *parser) numberReplicas(s *Scenario) error {
	index := s.serviceIndex()
	lastReplica := func(f Fault) int {
		if i, ok := index[f.Service]; ok {
			return s.Services[i].Replicas
		}
		return 1
	}
	fromZero := map[string]bool{}
	for i := range p.replicaZero {
		fromZero[s.Faults[i].Service] = true
	}
	for i, f := range s.Faults {
		if p.replicaZero[i] {
			s.Faults[i].Replica = lastReplica(f)
		} else if fromZero[f.Service] && f.Replica == lastReplica(f) {
			return invalid(fmt.Sprintf("faults[%d].replica", i),
				"another fault counts the replicas of %s from 0, so the last is %d", f.Service, lastReplica(f)-1)
		}
	}
	return nil
}
