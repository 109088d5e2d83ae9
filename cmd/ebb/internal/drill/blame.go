package drill

import (
	"cmp"
	"context"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/internal/retriers"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// Tracing a failure can take a run for each call. So the failures that
// are traced are blameRuns divided by the calls, and at least leastTraced.
const blameRuns, leastTraced = 1000, 8

// blameWorst traces the failures among the first of the cells to their causes. The cells are in order, worst first.
func (p *Plan) blameWorst(ctx context.Context, s *service.Scenario, cells []Cell, calm Cell, seeds []sim.Seed) error {
	most := max(leastTraced, blameRuns/len(s.Calls()))
	var targets []string
	failuresAt := map[string][]*Cell{}
	for i := range min(most, len(cells)) {
		if cell := &cells[i]; !cell.Passed() {
			if failuresAt[cell.Target] == nil {
				targets = append(targets, cell.Target)
			}
			failuresAt[cell.Target] = append(failuresAt[cell.Target], cell)
		}
	}
	_, err := parallel.Map(ctx, len(targets), func(ctx context.Context, i int) (_ struct{}, err error) {
		// The faults of one service mostly have one cause, so that of the last is tried first.
		var blamed []service.NamedCall
		for _, cell := range failuresAt[targets[i]] {
			run := cell.shownRun()
			blamed, err = p.blame(ctx, s, cell.Case, cell.Runs[run], calm.Runs[run], seeds[run], blamed)
			if err != nil {
				break
			}
			cell.traced, cell.blamed = true, blamed
		}
		return struct{}{}, err
	})
	return err
}

// blame finds a few calls without whose retries a failed run recovers, in order of their names.
// It finds none if the run fails even with no retries at all. If the hinted calls suffice, it looks no further.
func (p *Plan) blame(
	ctx context.Context, s *service.Scenario, c Case, failed, calm Run, seed sim.Seed, hint []service.NamedCall,
) ([]service.NamedCall, error) {
	recovers := func(without []service.NamedCall) (bool, error) {
		return p.recovers(ctx, withoutRetries(s, without), c, seed)
	}
	if len(hint) > 0 {
		if enough, err := recovers(hint); enough || err != nil {
			return hint, err
		}
	}

	suspects := slices.DeleteFunc(s.Calls(), func(call service.NamedCall) bool { return call.Policy.Attempts == 1 })
	// Suspects are cleared in order. So where any one of several calls would do, the one that multiplies most is left.
	multiplies := func(call service.NamedCall) float64 {
		return failed.growth(calm, call.Service) / failed.growth(calm, call.Caller)
	}
	slices.SortStableFunc(suspects, func(a, b service.NamedCall) int {
		return cmp.Compare(multiplies(a), multiplies(b))
	})
	// The retries that keep a queue long are nearly always on the way to it, or to the fault.
	likely := upstream(s, suspects, failed.mostQueued(), c.Target)
	found, err := fewest(recovers, likely, suspects)
	slices.SortFunc(found, func(a, b service.NamedCall) int { return cmp.Compare(a.Name, b.Name) })
	return found, err
}

// callsTest reports whether taking the retries from some calls is enough for the system to recover.
type callsTest func([]service.NamedCall) (bool, error)

// fewest finds calls that suffice, none of which can be spared. It starts
// from the first of some sets that suffices, and gives none if no set does.
func fewest(suffice callsTest, starts ...[]service.NamedCall) ([]service.NamedCall, error) {
	for _, calls := range slices.CompactFunc(starts, slices.Equal) {
		if len(calls) == 0 {
			continue // that is the run that failed
		}
		enough, err := suffice(calls)
		if err != nil {
			return nil, err
		}
		if enough {
			return dropNeedless(slices.Clone(calls), suffice)
		}
	}
	return nil, nil
}

// dropNeedless takes calls, or guesses, that suffice, and drops in turn each one that
// the rest suffice without. While calls prove needless, it drops more at a time.
func dropNeedless[T any](calls []T, suffice func([]T) (bool, error)) ([]T, error) {
	needed := 0  // this many of the first calls cannot be spared
	dropped := 0 // since the last try that failed
	for needed < len(calls) {
		n := min(max(1, dropped-1), len(calls)-needed)
		rest := slices.Delete(slices.Clone(calls), needed, needed+n)
		if len(rest) > 0 {
			enough, err := suffice(rest)
			if err != nil {
				return nil, err
			}
			if enough {
				calls = rest
				dropped += n
				continue
			}
		}
		dropped = 0
		if n == 1 {
			needed++
		}
	}
	return calls, nil
}

// withoutRetries returns the scenario with one attempt on each of the calls.
func withoutRetries(s *service.Scenario, calls []service.NamedCall) *service.Scenario {
	policies := map[string]ebb.Policy{}
	for _, call := range calls {
		policies[call.Name] = retriers.WithOneAttempt(call.Policy)
	}
	return s.WithCallPolicies(policies)
}

// growth returns how many times its calm traffic a service was sent in this run. For a client it is 1.
func (r Run) growth(calm Run, name string) float64 {
	for i, usage := range r.Services {
		if usage.Name == name && i < len(calm.Services) {
			return float64(usage.Attempts+1) / float64(calm.Services[i].Attempts+1)
		}
	}
	return 1
}

// upstream picks, from among some calls, those that lead to any of the services, directly or through others.
func upstream(s *service.Scenario, among []service.NamedCall, services ...string) []service.NamedCall {
	leadsThere := map[string]bool{}
	for _, name := range services {
		leadsThere[name] = true
	}
	all := s.Calls()
	for known := 0; known < len(leadsThere); {
		known = len(leadsThere)
		for _, call := range all {
			if leadsThere[call.Service] {
				leadsThere[call.Caller] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(among), func(c service.NamedCall) bool { return !leadsThere[c.Service] })
}
