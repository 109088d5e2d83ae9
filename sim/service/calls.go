package service

import (
	"fmt"
	"iter"
	"slices"
)

// NamedCall is one of a scenario's calls.
type NamedCall struct {
	// Name is CALLER.SERVICE. Calls that would share a name end in #1, #2 and so on.
	Name string
	// Path is its place in the file, such as services.api.calls[1].parallel[0].
	Path string
	// Caller is the client or the service that makes it.
	Caller string
	Call
}

// Calls lists the clients' calls, then the services'.
func (s *Scenario) Calls() []NamedCall {
	var all []NamedCall
	uses := map[string]int{}
	for list := range s.callLists() {
		for i, path := range list.callPaths() {
			name := list.caller + "." + list.calls[i].Service
			all = append(all, NamedCall{Name: name, Path: path, Caller: list.caller, Call: list.calls[i]})
			uses[name]++
		}
	}
	seen := map[string]int{}
	for i, c := range all {
		seen[c.Name]++
		if uses[c.Name] > 1 {
			all[i].Name = fmt.Sprintf("%s#%d", c.Name, seen[c.Name])
		}
	}
	return all
}

// callList is the calls of one client or service. A change to one of them changes the scenario.
type callList struct {
	path   string // of the mapping that has the key "calls"
	caller string
	calls  []Call
}

// callLists yields the calls of each client, then of each service.
func (s *Scenario) callLists() iter.Seq[callList] {
	return func(yield func(callList) bool) {
		for _, c := range s.Clients {
			if !yield(c.callList()) {
				return
			}
		}
		for _, service := range s.Services {
			if !yield(service.callList()) {
				return
			}
		}
	}
}

func (c *Client) callList() callList {
	return callList{path: "clients." + c.Name, caller: c.Name, calls: c.Calls}
}

func (s *Service) callList() callList {
	return callList{path: "services." + s.Name, caller: s.Name, calls: s.Calls}
}

// callPaths returns each call's place in the file.
func (l callList) callPaths() []string {
	var paths []string
	for i, stage := range slices.Collect(inStages(l.calls)) {
		for k, c := range stage {
			path := fmt.Sprintf("%s.calls[%d]", l.path, i)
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
