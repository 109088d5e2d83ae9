package service

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
)

var errOwnRoute = errors.New("a service with routes has no work, calls or write of its own; give them to each route")

// routes checks the work and the calls of each of a service's routes.
func (v validator) routes(s Service) error {
	hasOwnRoute := s.Work.Mean != 0 || len(s.Calls) > 0 || s.Write
	if len(s.Routes) > 0 && hasOwnRoute {
		return at("services."+s.Name, errOwnRoute)
	}
	for i, r := range s.Routes {
		if r.Name == "" {
			return invalid("services."+s.Name+".routes", "a route needs a name")
		}
		if s.RouteIndex(r.Name) != i {
			return invalid(s.callLists()[i].path(), "two routes have this name")
		}
	}
	routes := s.AllRoutes()
	for i, list := range s.callLists() {
		err := cmp.Or(at(".work", routes[i].Work.validate()), listWithin(".calls", len(list.calls), 0))
		if err != nil {
			return under(list.path(), err)
		}
		if err := v.calls(list); err != nil {
			return err
		}
	}
	return nil
}

// knownRoute checks the route that the call or the fault at the path names, of a service that exists.
func (v validator) knownRoute(path, service, route string) error {
	s := &v.Services[v.index[service]]
	switch {
	case s.RouteIndex(route) >= 0:
		return nil
	case len(s.Routes) == 0:
		return invalid(path+".route", "%s has no routes; give it some, or leave this out", service)
	case route == "":
		return invalid(path, "%s has %d routes, so say which is called, as in {service: %s, route: %q}",
			service, len(s.Routes), service, s.Routes[0].Name)
	}
	return at(path+".route", suggest.Unknown("route", route, s.routeNames()))
}

// noCycle looks, depth first, for a route that calls itself, directly or through others.
// A service may be called back on another of its routes.
func (v validator) noCycle() error {
	clean := map[routeID]bool{} // the routes from which no cycle can be reached
	var visit func(trail []routeID) error
	visit = func(trail []routeID) error {
		last := trail[len(trail)-1]
		for i, call := range v.route(last).Calls {
			next := v.target(call)
			if start := slices.Index(trail, next); start >= 0 {
				path := v.Services[last.service].callLists()[last.route].callPaths()[i]
				return invalid(path+".service", "the calls form a cycle: %s", v.describe(append(trail[start:], next)))
			}
			if !clean[next] {
				if err := visit(append(trail, next)); err != nil {
					return err
				}
			}
		}
		clean[last] = true
		return nil
	}
	for service := range v.Services {
		for route := range v.Services[service].AllRoutes() {
			if err := visit([]routeID{{service, route}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// describe writes a chain of calls as "a → b[GET /x] → a".
func (v validator) describe(chain []routeID) string {
	names := make([]string, len(chain))
	for i, id := range chain {
		names[i] = RouteName(v.Services[id.service].Name, v.route(id).Name)
	}
	return strings.Join(names, " → ")
}
