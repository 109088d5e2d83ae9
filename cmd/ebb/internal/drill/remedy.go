package drill

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/cmd/ebb/internal/remedy"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// trial is how a remedy fares over the whole drill.
type trial struct {
	remedy.Change
	down      []Case     // the cases that it does not recover from
	harms     []caseHarm // where it is much worse than the system as it is
	successes []float64  // of each case that it has played
}

// success is the mean over the cases.
func (t trial) success() float64 {
	return sim.Summarize(t.successes, func(success float64) float64 { return success }).Mean
}

// add records a cell of the changed system, and any harm that it shows.
func (t *trial) add(c Cell, harm *Harm) {
	t.successes = append(t.successes, c.success())
	if !c.Passed() {
		t.down = append(t.down, c.Case)
	}
	if harm != nil {
		t.harms = append(t.harms, caseHarm{*harm, c.Case})
	}
}

type caseHarm struct {
	Harm
	under Case
}

// compareFlaws is below zero if t does less harm, or else recovers from more.
func (t trial) compareFlaws(other trial) int {
	return cmp.Or(cmp.Compare(len(t.harms), len(other.harms)), cmp.Compare(len(t.down), len(other.down)))
}

// compare is below zero if t is the better remedy: it has fewer flaws, or else lets a point more of the calls succeed.
func (t trial) compare(other trial) int {
	return cmp.Or(t.compareFlaws(other), int(100*(other.success()-t.success())))
}

// ServiceChoices lists the ways to try a gate or a bounded queue, smallest first: at the services where
// the failed cells left their longest queues, and then at all those where it could act.
func ServiceChoices(kind remedy.Kind, s *service.Scenario, cells []Cell) (choices []remedy.Change) {
	var leftQueued, all []string
	for _, c := range cells {
		if !c.Passed() {
			leftQueued = append(leftQueued, c.Runs[c.shownRun()].mostQueued())
		}
	}
	for i, each := range s.Services {
		if kind == remedy.Gate || everQueued(cells, i) {
			all = append(all, each.Name)
		}
	}
	changed := 0
	for _, names := range [][]string{leftQueued, all} {
		change := remedy.At(kind, s, names)
		if targets := len(change.Targets()); targets > changed {
			choices, changed = append(choices, change), targets
		}
	}
	return choices
}

// everQueued reports whether a request waited for the workers of the service that has the given index.
func everQueued(cells []Cell, index int) bool {
	queued := func(r Run) bool { return index < len(r.Watched.Services) && r.Watched.Services[index].PeakQueue > 0 }
	return slices.ContainsFunc(cells, func(c Cell) bool { return slices.ContainsFunc(c.Runs, queued) })
}

// policyChoices lists the ways to hold back the blamed calls, mildest first: with
// ebb's budget where a call has none and can have one, and then with no retries.
func policyChoices(s *service.Scenario, cells []Cell) (choices []remedy.Change) {
	var blamed []service.NamedCall
	for _, c := range cells {
		blamed = append(blamed, c.blamed...)
	}
	if blamed == nil {
		return nil
	}
	noRetries := withoutRetries(s, blamed)
	budgets := map[string]ebb.Policy{}
	for _, call := range blamed {
		if policy := call.Policy; policy.Budget == ebb.NoBudget && call.Tunable == "" {
			policy.Budget = 0
			budgets[call.Name] = policy
		}
	}
	budgeted := noRetries
	if len(budgets) > 0 {
		budgeted = noRetries.WithCallPolicies(budgets)
	}
	for _, after := range slices.Compact([]*service.Scenario{budgeted, noRetries}) {
		choices = append(choices, remedy.Change{Kind: remedy.Policy, Before: s, After: after})
	}
	return choices
}

// tryRemedies takes the cells of the system as it is, and returns the best
// trial of each kind of remedy that it can have. It tries nothing if they all passed.
func (p *Plan) tryRemedies(ctx context.Context, s *service.Scenario, cells []Cell, seeds []sim.Seed) ([]trial, error) {
	if !slices.ContainsFunc(cells, func(c Cell) bool { return !c.Passed() }) {
		return nil, nil
	}
	var found []trial
	for _, choices := range [][]remedy.Change{
		ServiceChoices(remedy.Gate, s, cells), ServiceChoices(remedy.Queue, s, cells), policyChoices(s, cells),
	} {
		var worthTrying []remedy.Change
		for i, change := range choices {
			if i < len(choices)-1 {
				mends, err := p.mendsAny(ctx, change, cells, seeds)
				if err != nil {
					return nil, err
				}
				if !mends {
					continue // it might win by doing no harm, though it does no good
				}
			}
			worthTrying = append(worthTrying, change)
		}
		if worthTrying == nil {
			continue
		}
		best, err := p.bestOf(ctx, worthTrying, cells, seeds)
		if err != nil {
			return nil, err
		}
		found = append(found, best)
	}
	return found, nil
}

// mendsAny reports whether a change lets any of the worst few failures recover. The cells are in order, worst first.
func (p *Plan) mendsAny(ctx context.Context, change remedy.Change, cells []Cell, seeds []sim.Seed) (bool, error) {
	worst := slices.DeleteFunc(slices.Clone(cells[:min(len(cells), leastTraced)]), Cell.Passed)
	first, err := parallel.First(ctx, len(worst), func(ctx context.Context, i int) (bool, error) {
		return p.recovers(ctx, change.After, worst[i].Case, seeds[worst[i].shownRun()])
	})
	return first >= 0, err
}

// runsPerTurn is about how many runs a change plays before the changes are compared again.
// It keeps the cores busy, and has no bearing on which change wins.
func runsPerTurn() int { return 2 * runtime.GOMAXPROCS(0) }

// bestOf returns the trial of the change that has the fewest flaws, and of the earliest if several tie. Flaws only add
// up, so it always plays on with the change that has the fewest so far. The first to finish so is the best, and the
// others are spared the rest of their grids. The cells are those of the system as it is, worst first.
func (p *Plan) bestOf(ctx context.Context, changes []remedy.Change, cells []Cell, seeds []sim.Seed) (trial, error) {
	// Harm weighs most, and is most often done where the system did well.
	cells = slices.Clone(cells)
	slices.Reverse(cells)
	trials := make([]*trial, len(changes))
	for i, change := range changes {
		trials[i] = &trial{Change: change}
	}
	for {
		leader := slices.MinFunc(trials, func(a, b *trial) int { return a.compareFlaws(*b) })
		left := cells[len(leader.successes):]
		if len(left) == 0 {
			leader.sortFlaws(p.Cases)
			return *leader, nil
		}
		if len(trials) > 1 {
			left = left[:min(len(left), 1+runsPerTurn()/len(seeds))]
		}
		after, err := p.BriefGrid(ctx, leader.After, casesOf(left), seeds)
		if err != nil {
			return trial{}, err
		}
		for i, c := range after {
			leader.add(c, p.FindHarm(c.Case, left[i].Runs, c.Runs, MuchWorse))
		}
	}
}

// sortFlaws puts first what a report should name, since it has room for only a few.
// Of the harms that is a lost recovery, whose figures count whole runs.
func (t *trial) sortFlaws(order []Case) {
	byCase := func(a, b Case) int { return cmp.Compare(slices.Index(order, a), slices.Index(order, b)) }
	slices.SortFunc(t.down, byCase)
	slices.SortFunc(t.harms, func(a, b caseHarm) int {
		return cmp.Or(cmp.Compare(b.Before-b.After, a.Before-a.After), byCase(a.under, b.under))
	})
}
