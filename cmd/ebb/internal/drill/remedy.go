package drill

import (
	"cmp"
	"context"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// remedy is how a change to the system fares over the whole drill.
type remedy struct {
	down    []Case     // the cases that it does not recover from
	harms   []caseHarm // where it is much worse than the system as it is
	success float64    // the mean over the cases
}

type caseHarm struct {
	Harm
	under Case
}

// compare is below zero if r is the better remedy: it does less harm,
// or else recovers from more, or else lets a point more of the calls succeed.
func (r remedy) compare(other remedy) int {
	return cmp.Or(
		cmp.Compare(len(r.harms), len(other.harms)),
		cmp.Compare(len(r.down), len(other.down)),
		int(100*(other.success-r.success)),
	)
}

// remedies sets gates beside the other remedy that a drill finds: no retries on the blamed calls.
type remedies struct {
	gated     []string // the services that got a gate; none if no gate was tried
	gates     remedy
	noRetries *remedy // nil if no call is to blame
}

// GateChoices lists the sets of services to try gates on, smallest first: those where
// the failed cells left a queue, and then all. A service that has a gate is in neither.
func GateChoices(s *service.Scenario, cells []Cell) [][]string {
	leftQueued := map[string]bool{}
	for _, c := range cells {
		if !c.Passed() {
			leftQueued[c.Runs[c.shownRun()].mostQueued()] = true
		}
	}
	var queued, all []string
	for _, each := range s.Services {
		if each.Gate != nil {
			continue
		}
		all = append(all, each.Name)
		if leftQueued[each.Name] {
			queued = append(queued, each.Name)
		}
	}
	var choices [][]string
	if len(queued) > 0 {
		choices = append(choices, queued)
	}
	if len(all) > len(queued) {
		choices = append(choices, all)
	}
	return choices
}

// WithGates gives each of the named services a gate with no settings.
func WithGates(s *service.Scenario, names []string) *service.Scenario {
	for _, name := range names {
		s = s.WithGate(name, ebb.GateSettings{})
	}
	return s
}

// tryRemedies takes the cells of the system as it is. It tries nothing if they all passed.
func (p *Plan) tryRemedies(
	ctx context.Context, s *service.Scenario, cells []Cell, seeds []sim.Seed,
) (remedies, error) {
	var found remedies
	if !slices.ContainsFunc(cells, func(c Cell) bool { return !c.Passed() }) {
		return found, nil
	}
	for _, names := range GateChoices(s, cells) {
		gates, err := p.tryRemedy(ctx, WithGates(s, names), cells, seeds)
		if err != nil {
			return found, err
		}
		if found.gated == nil || gates.compare(found.gates) < 0 {
			found.gated, found.gates = names, gates
		}
		if len(gates.down)+len(gates.harms) == 0 {
			break
		}
	}
	var blamed []service.NamedCall
	for _, c := range cells {
		blamed = append(blamed, c.blamed...)
	}
	if blamed == nil {
		return found, nil
	}
	noRetries, err := p.tryRemedy(ctx, withoutRetries(s, blamed), cells, seeds)
	found.noRetries = &noRetries
	return found, err
}

// tryRemedy drills a changed system, and judges it against the cells of the system as it is.
func (p *Plan) tryRemedy(
	ctx context.Context, changed *service.Scenario, before []Cell, seeds []sim.Seed,
) (remedy, error) {
	cells, err := p.Grid(ctx, changed, p.Cases, seeds)
	if err != nil {
		return remedy{}, err
	}
	r := remedy{success: sim.Summarize(cells, Cell.success).Mean}
	for _, c := range cells {
		was := before[slices.IndexFunc(before, func(b Cell) bool { return b.Case == c.Case })]
		if !c.Passed() {
			r.down = append(r.down, c.Case)
		}
		if harm := p.FindHarm(c.Case, was.Runs, c.Runs, MuchWorse); harm != nil {
			r.harms = append(r.harms, caseHarm{*harm, c.Case})
		}
	}
	// A report has room for only a few. A lost recovery comes first, since its figures count whole runs.
	slices.SortStableFunc(r.harms, func(a, b caseHarm) int { return cmp.Compare(b.Before-b.After, a.Before-a.After) })
	return r, nil
}
