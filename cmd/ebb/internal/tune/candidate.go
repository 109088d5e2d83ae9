package tune

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim/platform"
	"github.com/ebbretry/ebb/sim/service"
)

// call is one that is not pinned.
type call struct {
	service.NamedCall
	platform platform.Platform
	// id is shared by calls that change together: those of one name and policy, in several scenarios.
	id string
}

// A candidate has a policy for each of the search's calls.
type candidate struct {
	policies  []ebb.Policy
	scenarios []*service.Scenario
	changes   int      // settings that differ from the current ones
	scores    sync.Map // by *trial
}

// Check reports a call whose policy its platform could not run, as Search would.
func Check(scenarios []*service.Scenario, tunable string) error {
	_, err := tunableCalls(scenarios, tunable)
	return err
}

// tunableCalls lists the calls in the order in which WithPolicies visits them.
func tunableCalls(scenarios []*service.Scenario, tunable string) ([]call, error) {
	var calls []call
	for _, s := range scenarios {
		for _, named := range s.Calls() {
			if named.Pinned {
				continue
			}
			c, err := call{named, platform.Any, fmt.Sprint(named.Name, wordsFor(named.Policy, slices.Concat(settings...)))}, error(nil)
			if text := cmp.Or(named.Tunable, tunable); text != "" {
				c.platform, err = platform.Parse(text)
			}
			if err := cmp.Or(err, checkPlatform(c.Policy, c.platform)); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", s.Name, c.Name, err)
			}
			calls = append(calls, c)
		}
	}
	return calls, nil
}

// vary changes the policies of some calls. The same policies always give the same candidate.
func (s *search) vary(from *candidate, ids []string, change func(i int) ebb.Policy) *candidate {
	policies := slices.Clone(from.policies)
	for i, c := range s.calls {
		if slices.Contains(ids, c.id) {
			if p := change(i); !unlimitedGrowth(c.Policy, p, c.platform) {
				policies[i] = p
			}
		}
	}
	key := fmt.Sprintf("%q", policies)
	if known, ok := s.seen[key]; ok {
		return known
	}
	c, next := &candidate{policies: policies}, 0
	for _, scenario := range s.Scenarios {
		c.scenarios = append(c.scenarios, scenario.WithPolicies(func(own ebb.Policy) ebb.Policy {
			for _, keys := range settings {
				if differ(own, policies[next], keys...) {
					c.changes++
				}
			}
			next++
			return policies[next-1]
		}))
	}
	s.seen[key] = c
	return c
}

// moved is the best candidate after a move on some calls.
func (s *search) moved(m move, ids ...string) *candidate {
	return s.vary(s.best, ids, func(i int) ebb.Policy { return m.apply(s.best.policies[i], s.calls[i].platform) })
}

// ids lists the calls that meet a condition, each id once.
func (s *search) ids(meets func(call) bool) (ids []string) {
	for _, c := range s.calls {
		if meets(c) && !slices.Contains(ids, c.id) {
			ids = append(ids, c.id)
		}
	}
	return ids
}

func everyCall(call) bool { return true }

// exposed lists the calls that meet a trial's faults first: those to the service, or from the client.
func (s *search) exposed(t *trial) []string {
	faults := s.Scenarios[t.scenario].Faults
	if t.standard != nil {
		faults = []service.Fault{t.standard.Fault}
	}
	return s.ids(func(c call) bool {
		return slices.ContainsFunc(faults, func(f service.Fault) bool { return f.Service == c.Service || f.Client == c.Caller })
	})
}

// scoreOn is for a trial that the candidate has played.
func (c *candidate) scoreOn(t *trial) score {
	known, _ := c.scores.Load(t)
	return known.(score)
}
