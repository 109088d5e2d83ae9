package service

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
)

// NamedCall is one of a scenario's calls.
type NamedCall struct {
	// Name is CALLER.SERVICE. Calls that would share a name have the routes that tell them apart,
	// as in web[POST /checkout].orders. Those that still would end in #1, #2 and so on.
	Name string
	// Path is its place in the file, such as services.api.calls[1].parallel[0].
	Path string
	// Caller is the client or the service that makes it, and CallerRoute the route that does, if it has a name.
	Caller, CallerRoute string
	// Its Route is filled in if the call leaves out the name of a service's only route.
	Call
}

// Calls lists the clients' calls, then the services', route by route.
func (s *Scenario) Calls() []NamedCall {
	var all []NamedCall
	index := s.serviceIndex()
	for list := range s.callLists() {
		for i, path := range list.callPaths() {
			c := NamedCall{Path: path, Caller: list.caller, CallerRoute: list.route, Call: list.calls[i]}
			if to, known := index[c.Service]; known && len(s.Services[to].Routes) == 1 {
				c.Route = cmp.Or(c.Route, s.Services[to].Routes[0].Name)
			}
			c.Name = c.nameWith("", "")
			all = append(all, c)
		}
	}
	tellApart(all, func(c NamedCall, _ int) string { return c.nameWith(c.CallerRoute, "") })
	tellApart(all, func(c NamedCall, _ int) string { return RouteName(c.Name, c.Route) })
	tellApart(all, func(c NamedCall, nth int) string { return fmt.Sprintf("%s#%d", c.Name, nth) })
	return all
}

// nameWith names the call with these routes at its two ends, either of which may be empty.
func (c NamedCall) nameWith(callerRoute, route string) string {
	return RouteName(c.Caller, callerRoute) + "." + RouteName(c.Service, route)
}

// tellApart renames each group of calls that share a name, unless they would all share the new name too.
// It gives rename each call's place in its group, counted from 1.
func tellApart(calls []NamedCall, rename func(c NamedCall, nth int) string) {
	groups := map[string][]int{}
	for i, c := range calls {
		groups[c.Name] = append(groups[c.Name], i)
	}
	for _, group := range groups {
		names := make([]string, len(group))
		for k, i := range group {
			names[k] = rename(calls[i], k+1)
		}
		if slices.ContainsFunc(names, func(name string) bool { return name != names[0] }) {
			for k, i := range group {
				calls[i].Name = names[k]
			}
		}
	}
}

// callList is the calls of one client, or of one route of a service. A change to one of them changes the scenario.
type callList struct {
	callerIsClient bool
	caller         string
	route          string // empty for a client, and for a service that names no routes
	calls          []Call
}

// callLists yields the calls of each client, then of each route of each service.
func (s *Scenario) callLists() iter.Seq[callList] {
	return func(yield func(callList) bool) {
		for _, c := range s.Clients {
			if !yield(c.callList()) {
				return
			}
		}
		for _, service := range s.Services {
			for _, list := range service.callLists() {
				if !yield(list) {
					return
				}
			}
		}
	}
}

func (c *Client) callList() callList {
	return callList{callerIsClient: true, caller: c.Name, calls: c.Calls}
}

// callLists has one list for each of [Service.AllRoutes].
func (s *Service) callLists() []callList {
	routes := s.AllRoutes()
	lists := make([]callList, len(routes))
	for i, r := range routes {
		lists[i] = callList{caller: s.Name, route: r.Name, calls: r.Calls}
	}
	return lists
}

// path is the place in the file of the mapping that has the key "calls".
func (l callList) path() string {
	switch {
	case l.callerIsClient:
		return "clients." + l.caller
	case l.route == "":
		return "services." + l.caller
	}
	return "services." + l.caller + ".routes." + l.route
}

// callPaths returns each call's place in the file.
func (l callList) callPaths() []string {
	var paths []string
	for i, stage := range slices.Collect(inStages(l.calls)) {
		for k, c := range stage {
			path := fmt.Sprintf("%s.calls[%d]", l.path(), i)
			if c.Parallel != 0 {
				path += fmt.Sprintf(".parallel[%d]", k)
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// inStages splits a list into what is made together: a parallel group, or one call.
func inStages(calls []Call) iter.Seq[[]Call] {
	return func(yield func([]Call) bool) {
		for rest := calls; len(rest) > 0; {
			length := 1
			for length < len(rest) && rest[0].Parallel != 0 && rest[length].Parallel == rest[0].Parallel {
				length++
			}
			if !yield(rest[:length]) {
				return
			}
			rest = rest[length:]
		}
	}
}
