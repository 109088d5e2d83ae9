package study

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/tune"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/platform"
	"github.com/ebbretry/ebb/sim/service"
)

// Tune searches for a better policy.
var Tune = Study{
	Name:     "tune",
	Args:     "[SCENARIO...]",
	MaxFiles: 32,
	Summary:  "Search for the policy that suits each call of your scenarios",
	Help: `It changes curves, attempts and guards on the calls that are not pinned, to recover from
the standard faults of ebb drill, and for the highest success under the scenarios' own.
Timeouts and deadlines stay as they are. The best is then run and drilled on seeds
that the search did not use, beside the current policies and any --policy. It never
advises one that is much worse than the current policies under any of those faults,
even one that lasts for minutes. It also tries gates on the services, and says when
they are the better remedy.

It exits with 1 if what it advises misses a --require. With no scenario, it tunes the
example "pause".`,
	Examples: `  ebb tune
  ebb tune shop --print > tuned.yaml
  ebb tune quick-pause quick-flaky --require 'p99_ms<=2000'
  ebb tune mine.yaml --tunable istio --require 'recovered=1' --json`,
	options: func(s *Settings) []*Option {
		parse := func(text string) (string, error) {
			_, err := platform.Parse(text)
			return text, err
		}
		return []*Option{{
			Name: "tunable", Usage: "change only these keys, or those of istio, envoy, gateway-api, grpc or resilience4j; a call's own tunable comes first",
			field: &single[string]{&s.Tunable, "KEYS", parse, func(text string) string { return text }},
		}}
	},
	run: runTune,
}

// tuning is what a job of Tune works on.
type tuning struct {
	*Job
	files     []File
	scenarios []*service.Scenario
	plans     []*drill.Plan // nil for a scenario that cannot be drilled
	undrilled []string      // their names
	played    func()
}

func runTune(ctx context.Context, j *Job) (*report.Report, error) {
	t, err := newTuning(j)
	if err != nil {
		return nil, err
	}
	entrants, err := t.givenEntrants()
	if err != nil {
		return nil, err
	}
	for _, e := range entrants {
		if err := t.examine(ctx, e, entrants[0]); err != nil {
			return nil, err
		}
	}
	if err := t.checkRecoveryIsJudged(entrants[0]); err != nil {
		return nil, err
	}
	found, err := tune.Search(ctx, tune.Problem{
		Scenarios: t.scenarios, Plans: t.plans, Tunable: j.Tunable, Seed: j.Seed, Played: t.played,
		OwnShortfall:      func(i int, run service.Result) float64 { return shortfall(t.ownMisses(i, []service.Result{run})) },
		StandardShortfall: func(i int, run drill.Run) float64 { return shortfall(t.standardMisses(i, []drill.Run{run})) },
	})
	if err != nil {
		return nil, err
	}
	for _, scenarios := range found.Best {
		e := &entrant{namedPolicy: namedPolicy{Name: "what the search found", Text: t.changesText(scenarios)}, scenarios: scenarios, found: true}
		if err := t.examine(ctx, e, entrants[0]); err != nil {
			return nil, err
		}
		entrants = append(entrants, e)
		if len(e.dangers)+len(e.unmet)+len(e.down) == 0 {
			break // the others are there in case it fails on these seeds
		}
	}
	advised := advise(entrants)
	gated, err := t.tryGates(ctx, entrants[0])
	if err != nil {
		return nil, err
	} else if gated != nil {
		entrants = append(entrants, gated)
	}
	j.unmet = func() []string { return advised.unmet }
	return t.report(entrants, advised, found.Tried)
}

// newTuning reads the job's files, and refuses a search that cannot work.
func newTuning(j *Job) (*tuning, error) {
	t := &tuning{Job: j, files: j.Files}
	if len(t.files) == 0 {
		data, _ := examples.Read(firstExample)
		t.files = []File{{firstExample, data}}
	}
	var (
		columns  []report.Column
		work     float64
		estimate int
	)
	entrants := 1 + tune.Finalists + mostGated + len(j.Policies)
	runs := tune.OwnRuns + j.runsOr(usualRuns)*entrants
	for _, file := range t.files {
		s, err := parseScenario(file)
		if err != nil {
			return nil, err
		}
		if len(s.Policies()) == 0 {
			return nil, fmt.Errorf("%s: every call is pinned, so there is nothing to tune", file.Name)
		}
		if work += runCost(s) * float64(runs); work > simWork {
			return nil, fmt.Errorf("%w: tuning takes about %d runs, which is too many at this size; shorten the scenarios, or scale down their load and workers together",
				sim.ErrLimit, runs)
		}
		plan, err := drill.NewPlan(s, 0)
		if err == nil {
			final := t.runsOf(plan) * entrants
			err = checkDrillSize(plan, s, final, final*len(t.files), tune.DrillRuns*len(t.files))
			estimate += (tune.DrillRuns + final) * len(plan.Cases)
		}
		if errors.Is(err, drill.ErrNoSteadyTraffic) {
			t.undrilled = append(t.undrilled, s.Name)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		t.scenarios, t.plans, columns = append(t.scenarios, s), append(t.plans, plan), append(columns, report.Columns(simMeasures(s))...)
	}
	if err := tune.Check(t.scenarios, j.Tunable); err != nil {
		return nil, err
	}
	t.played = j.countUpTo(estimate + runs*len(t.files))
	return t, j.checkRequirements(columns)
}

// checkRecoveryIsJudged refuses a requirement that would be met for want of anything to check it on.
func (t *tuning) checkRecoveryIsJudged(current *entrant) error {
	for _, q := range t.Required {
		judged := !isRecovery(q.Key)
		for i, s := range t.scenarios {
			figures := report.Result{Figures: report.Figures(simMeasures(s), current.runs[i])}
			_, hasKey := figures.Figures[q.Key]
			judged = judged || hasKey && (t.plans[i] != nil || figures.Figure("recovered").Exists())
		}
		if !judged {
			return fmt.Errorf("--require %v: there is no recovery to judge, since batches cannot be drilled and their own faults give no verdict", q)
		}
	}
	return nil
}

// runsOf is as many as ebb drill would make, so that it gives the same verdicts.
func (t *tuning) runsOf(plan *drill.Plan) int {
	if t.given("runs") {
		return t.Runs
	}
	return plan.UsualRuns()
}

// miss is a requirement that is not met, and by how much, from 0 to 1.
type miss struct {
	report.Requirement
	distance float64
}

// shortfall is 0 with no misses, and more the further they are.
func shortfall(misses []miss) (sum float64) {
	for _, m := range misses {
		sum += 1 + m.distance
	}
	return sum
}

// ownMisses checks runs of a scenario's own faults.
func (t *tuning) ownMisses(scenario int, runs []service.Result) []miss {
	if len(t.Required) == 0 {
		return nil
	}
	settleDoubts(runs)
	row := report.Result{Figures: report.Figures(simMeasures(t.scenarios[scenario]), runs)}
	// A scenario with nothing to recover from cannot fail to recover.
	return t.misses(row, func(key string) bool { return !isRecovery(key) || row.Figure("recovered").Exists() })
}

// standardMisses checks runs of a standard fault, to which only the requirements on recovery apply.
func (t *tuning) standardMisses(scenario int, runs []drill.Run) []miss {
	if len(t.Required) == 0 {
		return nil
	}
	return t.misses(report.Result{Figures: report.Figures(drillMeasures(t.scenarios[scenario]), runs)}, isRecovery)
}

func (t *tuning) misses(row report.Result, applies func(key string) bool) (misses []miss) {
	for _, q := range t.Required {
		if figure, has := row.Figures[q.Key]; has && applies(q.Key) && !q.MetBy(row) {
			distance := math.Abs(figure.Mean-q.Value) / (math.Abs(figure.Mean) + math.Abs(q.Value) + 1e-9)
			if !figure.Exists() {
				distance = 1
			}
			misses = append(misses, miss{q, distance})
		}
	}
	return misses
}
