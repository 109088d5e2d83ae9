package study

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/tune"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

// Tune searches for a better policy.
var Tune = Study{
	Name:     "tune",
	Args:     "[SCENARIO...]",
	MaxFiles: 32,
	Summary:  "Search for the policy that does best on your scenarios",
	Help: `It tries curves, attempts and guards on every call that is not pinned, for the
highest mean success that meets each --require in each scenario. Timeouts and
deadlines stay as they are. The best few are then run on seeds that the search did
not use, beside the scenarios' own policy and any --policy.

It exits with 1 if none of them meets the requirements. With no scenario, it tunes
the example "pause".`,
	Examples: `  ebb tune
  ebb tune quick-pause quick-flaky --require 'p99_ms<=2000'
  ebb tune mine.yaml --require 'recovered=1' --json`,
	run: runTune,
}

// entrant is a policy in the final comparison.
type entrant struct {
	namedPolicy
	scenarios []*service.Scenario
	runs      [][]service.Result // by scenario
	row       report.Result
	unmet     []string
}

func runTune(ctx context.Context, j *Job) (*report.Report, error) {
	scenarios, err := j.tuneScenarios()
	if err != nil {
		return nil, err
	}
	found, err := tune.Search(ctx, tune.Problem{
		Scenarios: scenarios, Seed: j.Seed, Progress: j.Progress,
		Shortfall: func(i int, runs []service.Result) float64 {
			shortfall, _ := j.shortfall(scenarios[i], runs)
			return shortfall
		},
	})
	if err != nil {
		return nil, err
	}
	entrants := j.entrants(scenarios, found.Best)
	results, err := replicate(ctx, j, len(entrants)*len(scenarios), func(ctx context.Context, i int, seed sim.Seed) (service.Result, error) {
		return service.Run(ctx, entrants[i/len(scenarios)].scenarios[i%len(scenarios)], seed)
	})
	if err != nil {
		return nil, err
	}
	for i, e := range entrants {
		e.runs = results[i*len(scenarios):][:len(scenarios)]
		for k, s := range scenarios {
			_, unmet := j.shortfall(s, e.runs[k])
			e.unmet = append(e.unmet, unmet...)
		}
	}
	r := tuneReport(scenarios, entrants)
	r.Notes = append(r.Notes, fmt.Sprintf("The search tried %d policies in %d runs, on other seeds. %s", found.Tried, found.Runs, j.averaged()))
	j.unmet = func() []string { return entrants[0].unmet }
	return r, nil
}

// tuneScenarios reads the job's files, and refuses a search that cannot work.
func (j *Job) tuneScenarios() ([]*service.Scenario, error) {
	files := j.Files
	if len(files) == 0 {
		data, _ := examples.Read(firstExample)
		files = []File{{firstExample, data}}
	}
	var (
		scenarios []*service.Scenario
		columns   []report.Column
		work      float64
	)
	for _, file := range files {
		s, err := parseScenario(file)
		if err != nil {
			return nil, err
		}
		if len(s.Policies()) == 0 {
			return nil, fmt.Errorf("%s: every call is pinned, so there is nothing to tune", file.Name)
		}
		scenarios, columns, work = append(scenarios, s), append(columns, report.Columns(simMeasures(s))...), work+runCost(s)
	}
	if runs := tune.Runs + j.runsOr(usualRuns)*(5+len(j.Policies)); work*float64(runs) > simWork {
		return nil, fmt.Errorf("%w: tuning takes about %d runs, which is too many at this size; shorten the scenarios, or scale down their load and workers together",
			sim.ErrLimit, runs)
	}
	return scenarios, j.checkRequirements(columns)
}

// shortfall is how far a scenario's runs miss the requirements, and in words which.
func (j *Job) shortfall(s *service.Scenario, runs []service.Result) (shortfall float64, unmet []string) {
	if len(j.Required) == 0 {
		return 0, nil
	}
	row := report.Result{Figures: report.Figures(simMeasures(s), runs)}
	for _, q := range j.Required {
		figure, applies := row.Figures[q.Key]
		// A scenario with nothing to recover from cannot fail to recover.
		if (q.Key == "recovered" || q.Key == "recovery_s") && !row.Figure("recovered").Exists() {
			applies = false
		}
		if !applies || q.MetBy(row) {
			continue
		}
		miss := 1.0
		if figure.Exists() {
			miss = math.Abs(figure.Mean-q.Value) / (math.Abs(figure.Mean) + math.Abs(q.Value) + 1e-9)
		}
		shortfall += 1 + miss
		unmet = append(unmet, fmt.Sprintf("%v is not met in %q", q, s.Name))
	}
	return shortfall, unmet
}

// entrants are the scenarios' own policy, the user's, and those found.
func (j *Job) entrants(scenarios []*service.Scenario, found []ebb.Policy) []*entrant {
	current := &entrant{namedPolicy: ownPolicy(scenarios...), scenarios: scenarios}
	current.Name = currentName
	entrants := []*entrant{current}
	enter := func(p namedPolicy, apply func(*service.Scenario, ebb.Policy) *service.Scenario) {
		e := &entrant{namedPolicy: p}
		for _, s := range scenarios {
			e.scenarios = append(e.scenarios, apply(s, p.Policy))
		}
		entrants = append(entrants, e)
	}
	for _, p := range j.Policies {
		enter(p, (*service.Scenario).WithPolicy)
	}
	var own []ebb.Policy
	for _, s := range scenarios {
		own = append(own, s.Policies()...)
	}
	for _, policy := range found {
		// If the calls agree on their time limits, the text can carry them, ready to paste.
		whole := tune.WithLimitsOf(own[0], policy)
		if slices.ContainsFunc(own, func(p ebb.Policy) bool { return tune.WithLimitsOf(p, policy) != whole }) {
			whole = policy
		}
		if slices.ContainsFunc(own, func(p ebb.Policy) bool { return tune.WithLimitsOf(p, policy) != p }) {
			enter(namedPolicy{Text: whole.String(), Policy: policy}, tune.Apply)
		}
	}
	return entrants
}

// rank puts those that meet the requirements first, then orders by success. A tie keeps the current policy ahead.
func rank(entrants []*entrant) {
	slices.SortStableFunc(entrants, func(a, b *entrant) int {
		return cmp.Or(cmp.Compare(len(a.unmet), len(b.unmet)), cmp.Compare(b.row.Figure("success").Mean, a.row.Figure("success").Mean))
	})
	found := 0
	for _, e := range entrants {
		if e.Name == "" {
			found++
			e.Name = fmt.Sprintf("found %d", found)
			e.row.Name = e.Name
		}
	}
}
