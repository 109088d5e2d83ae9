package service

import (
	"strings"
	"unicode"
)

// Route is one kind of request to a service, such as an HTTP method and a path's pattern.
// A service's routes share its replicas, its workers and its queue.
type Route struct {
	Name  string
	Work  Distribution
	Calls []Call
	// Write says whether its requests are unsafe to repeat. If it is nil, the name decides: see [Route.IsWrite].
	Write *bool
	// BypassWorkers has its requests served at once, with no worker and no place in the queue, as a cached answer is.
	BypassWorkers bool
}

// IsWrite reports whether the route's requests are unsafe to repeat.
// Unless Write is set, they are if the first word of its name is POST or PATCH.
func (r Route) IsWrite() bool {
	if r.Write != nil {
		return *r.Write
	}
	method := r.Name
	if end := strings.IndexFunc(method, func(c rune) bool { return !unicode.IsLetter(c) }); end >= 0 {
		method = method[:end]
	}
	return strings.EqualFold(method, "POST") || strings.EqualFold(method, "PATCH")
}

// AllRoutes returns the service's Routes. A service without them has one, with no name, made of its own Work and Calls.
func (s *Service) AllRoutes() []Route {
	if len(s.Routes) > 0 {
		return s.Routes
	}
	write := s.Write
	return []Route{{Work: s.Work, Calls: s.Calls, Write: &write}}
}

// RouteIndex returns the place in [Service.AllRoutes] of the route that a call
// names, or -1 if there is none. The empty name stands for a service's only route.
func (s *Service) RouteIndex(name string) int {
	if name == "" && len(s.Routes) <= 1 {
		return 0
	}
	for i := range s.Routes {
		if s.Routes[i].Name == name {
			return i
		}
	}
	return -1
}

func (s *Service) routeNames() []string {
	names := make([]string, len(s.Routes))
	for i, r := range s.Routes {
		names[i] = r.Name
	}
	return names
}

// countRoutes counts the routes that the services name.
func (s *Scenario) countRoutes() (routes int) {
	for _, service := range s.Services {
		routes += len(service.Routes)
	}
	return routes
}

// RouteName is how figures, calls and messages name a route: SERVICE[ROUTE], or SERVICE if the route is empty.
func RouteName(service, route string) string {
	if route == "" {
		return service
	}
	return service + "[" + route + "]"
}

// routeID names a route by its service's place in the scenario, and its own place in that service.
type routeID struct{ service, route int }

// directory finds what the calls of a scenario refer to.
type directory struct {
	*Scenario
	index map[string]int // of each service, by name
}

func (s *Scenario) directory() directory { return directory{s, s.serviceIndex()} }

// target is the route that a valid call goes to.
func (d directory) target(c Call) routeID {
	service := d.index[c.Service]
	return routeID{service, d.Services[service].RouteIndex(c.Route)}
}

func (d directory) route(id routeID) Route { return d.Services[id.service].AllRoutes()[id.route] }
