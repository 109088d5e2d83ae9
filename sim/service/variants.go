package service

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/suggest"
)

// NamedCall is one of a scenario's calls.
type NamedCall struct {
	// Name is CALLER.SERVICE. Calls that would share a name end in #1, #2 and so on.
	Name string
	// Path is its place in the file, such as services.api.calls[1].parallel[0].
	Path   string
	Caller string
	Call
}

// Calls lists the clients' calls, then the services'.
func (s *Scenario) Calls() []NamedCall {
	var all []NamedCall
	uses := map[string]int{}
	for owner, calls := range s.callers() {
		_, caller, _ := strings.Cut(owner, ".")
		for i, path := range callPaths(owner, calls) {
			name := caller + "." + calls[i].Service
			all = append(all, NamedCall{name, path, caller, calls[i]})
			uses[name]++
		}
	}
	seen := map[string]int{}
	for i, c := range all {
		if seen[c.Name]++; uses[c.Name] > 1 {
			all[i].Name = fmt.Sprintf("%s#%d", c.Name, seen[c.Name])
		}
	}
	return all
}

// WithCallPolicy returns a copy in which the named call has the policy, even if it is
// pinned. A name without its #N stands for all the calls that share it.
func (s *Scenario) WithCallPolicy(name string, policy ebb.Policy) (*Scenario, error) {
	named := s.Calls()
	names := make([]string, len(named))
	for i, c := range named {
		names[i] = c.Name
	}
	same := strings.EqualFold
	if slices.Contains(names, name) {
		same = func(a, b string) bool { return a == b }
	}
	s = s.clone()
	next, found := 0, false
	for owner, calls := range s.callers() {
		_, caller, _ := strings.Cut(owner, ".")
		for i := range calls {
			if same(name, names[next]) || same(name, caller+"."+calls[i].Service) {
				calls[i].Policy, found = policy, true
			}
			next++
		}
	}
	if !found {
		return nil, suggest.Unknown("call", name, names)
	}
	return s, nil
}

// WithPolicy returns a copy in which every call that is not pinned has the policy.
func (s *Scenario) WithPolicy(policy ebb.Policy) *Scenario {
	return s.WithPolicies(func(ebb.Policy) ebb.Policy { return policy })
}

// WithPolicies returns a copy in which change has been applied to the policy of every call that is not pinned.
func (s *Scenario) WithPolicies(change func(ebb.Policy) ebb.Policy) *Scenario {
	s = s.clone()
	for _, calls := range s.callers() {
		for i, call := range calls {
			if !call.Pinned {
				calls[i].Policy = change(call.Policy)
			}
		}
	}
	return s
}

// Policies lists the different policies of the calls that are not pinned.
func (s *Scenario) Policies() []ebb.Policy {
	var policies []ebb.Policy
	for _, calls := range s.callers() {
		for _, call := range calls {
			if !call.Pinned && !slices.Contains(policies, call.Policy) {
				policies = append(policies, call.Policy)
			}
		}
	}
	return policies
}

// WithLoad returns a copy with factor times each client's rate, users or batch. Counts are rounded, to no less than 1.
func (s *Scenario) WithLoad(factor float64) *Scenario {
	scale := func(count int) int {
		return int(min(max(math.Round(float64(count)*factor), float64(min(count, 1))), math.MaxInt32))
	}
	s = s.clone()
	for i := range s.Clients {
		c := &s.Clients[i]
		c.Rate, c.Users, c.Batch = c.Rate*factor, scale(c.Users), scale(c.Batch)
	}
	return s
}

// clone copies the clients, the services and their calls.
func (s *Scenario) clone() *Scenario {
	c := *s
	c.Clients, c.Services = slices.Clone(s.Clients), slices.Clone(s.Services)
	for i := range c.Clients {
		c.Clients[i].Calls = slices.Clone(c.Clients[i].Calls)
	}
	for i := range c.Services {
		c.Services[i].Calls = slices.Clone(c.Services[i].Calls)
	}
	return &c
}

// callers yields the path and the calls of each client, then of each service.
func (s *Scenario) callers() iter.Seq2[string, []Call] {
	return func(yield func(string, []Call) bool) {
		for _, c := range s.Clients {
			if !yield("clients."+c.Name, c.Calls) {
				return
			}
		}
		for _, service := range s.Services {
			if !yield("services."+service.Name, service.Calls) {
				return
			}
		}
	}
}

// inSteps yields what is made together: a parallel group, or one call.
func inSteps(calls []Call) iter.Seq[[]Call] {
	return func(yield func([]Call) bool) {
		for from, to := 0, 1; from < len(calls); to++ {
			if to < len(calls) && calls[to].Parallel != 0 && calls[to].Parallel == calls[from].Parallel {
				continue
			}
			if !yield(calls[from:to]) {
				return
			}
			from = to
		}
	}
}

// callPaths gives each call's place in the file.
func callPaths(owner string, calls []Call) []string {
	var paths []string
	for i, step := range slices.Collect(inSteps(calls)) {
		for k, c := range step {
			path := fmt.Sprintf("%s.calls[%d]", owner, i)
			if c.Parallel != 0 {
				path += fmt.Sprintf(".parallel[%d]", k)
			}
			paths = append(paths, path)
		}
	}
	return paths
}
