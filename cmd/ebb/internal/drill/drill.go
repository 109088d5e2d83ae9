// Package drill is ebb drill, which tries a standard set of faults on every service of a scenario.
//
// A [Plan] fits the faults' times to the scenario, and lists the cases: one fault at one service or client, and the
// calm case, which has no fault. Playing a case on a seed gives a [Run]. Its figures come from a simulation of a
// fixed length, so that all cases compare, and its verdict from the watch, which goes on until that is certain.
// A system with much traffic is played as a slice. The runs of one case are a
// [Cell] of the grid. For the cells that did not recover, the drill plays variations of the system to find the calls
// whose retries keep it down (blame.go), a remedy (remedy.go), and the highest load that is safe (load.go).
// It also names the routes that a fault starves (starved.go).
// A verdict stands only if it also holds (doubt.go) with the scenario's guesses at their hardest (guess.go).
package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/service"
)

// Study describes the command.
var Study = study.Study{
	Name:     "drill",
	Args:     "[SCENARIO]",
	MaxFiles: 1,
	Example:  "shop",
	Summary:  "Try standard faults on every service, and see which ones it does not survive",
	Help: `It ignores the scenario's own faults. Each service in turn is paused, slowed and made
to fail, has one replica dead and one hung, and has its caches flushed; each client
surges. For each fault that the system does not recover from, it names the calls whose
retries keep it down. It tries a policy, a gate and a bounded queue as remedies, and
prints what to paste for each that helps. It also finds the highest load at
which everything recovers. If the system is not healthy with no fault, it says so,
and stops. A verdict that changes with values marked as assumed is "not known", and
the report asks for the few that decide it.

Each --require must hold under every fault, so 'recovered=1' makes it a check for CI.
With no scenario, it drills the example "shop".`,
	Examples: `  ebb drill
  ebb drill shop --policy default --html drill.html
  ebb drill shop --policy 'catalog.db: none' --load 0.8
  ebb drill mine.yaml --require 'recovered=1' --require 'max_load>=1.2'`,
	New: func() study.Simulation { return &simulation{load: 1} },
}

// These are the size of a drill, in grids.
const (
	// gridsOfWork is the grid itself, and the search for the highest load.
	gridsOfWork = 2
	// gridsForFailures is blame and the remedies.
	gridsForFailures = 4
	// gridsForGuesses is two hard grids, each with a search for what decides it or for its highest load.
	gridsForGuesses = 4
)

type simulation struct {
	load  float64
	watch time.Duration // 0 leaves it to the plan
	size  scenario.Size
}

// drilled is the drill of one policy.
type drilled struct {
	scenario.Variant
	findings
	measures []report.Measure[Run] // that its results have
}

func (s *simulation) Options() []*study.Option {
	return []*study.Option{
		scenario.LoadOption(&s.load),
		study.TimeOption(&s.watch, "watch", time.Minute, 24*time.Hour,
			"the longest wait for recovery after a fault (default 5m, or more for slow work)",
		).WithVaryingDefault(),
		s.size.Option(),
	}
}

func (s *simulation) Run(ctx context.Context, j *study.Job) (*report.Report, error) {
	j.Files = j.Inputs() // so that the report's command line names the example
	asWritten, variants, err := s.read(j)
	if err != nil {
		return nil, err
	}
	system := variants[0].Scenario
	if err := j.CheckRequirements(columns(Measures(system))); err != nil {
		return nil, err
	}
	plan, err := s.plan(asWritten, system)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", j.Files[0].Name, err)
	}
	work := Work{Runs: j.ChooseRuns(plan.UsualRuns()), Policies: len(variants), Grids: gridsOfWork}
	if hasGuesses(system) {
		work.Grids += gridsForGuesses
	}
	if err := plan.CheckSize(j, system, work); err != nil {
		return nil, err
	}
	plan.Meter = j.NewMeter(work.Runs * work.Policies * work.Grids * len(plan.Cases))
	measures := plan.reportedMeasures(system, j.Required)

	var drills []drilled
	var unmet []string
	for _, v := range variants {
		found, err := plan.investigate(ctx, v.Scenario, asWritten, j.Seeds(j.Runs))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.Name, err)
		}
		// The report gives loads as multiples of the file's.
		found.headroom.safe *= s.load
		found.headroom.unsafe *= s.load
		d := drilled{v, found, measures}
		drills = append(drills, d)
		unmet = append(unmet, d.unmet(j.Required)...)
	}
	j.SetUnmet(unmet)
	return newReport(j, plan, drills), nil
}

// read returns the job's scenario as it is written, and at the job's load under each of its policies.
func (s *simulation) read(j *study.Job) (*service.Scenario, []scenario.Variant, error) {
	asWritten, err := scenario.Parse(j.Inputs()[0])
	if err != nil {
		return nil, nil, err
	}
	variants, err := scenario.VariantsOf(j, asWritten, s.load, j.Policies)
	return asWritten, variants, err
}

// plan makes the job's plan, and settles its watch. For any load that the search for the highest
// load could try, the plan is that of the file's own load, so that --load repeats what the search saw.
func (s *simulation) plan(asWritten, system *service.Scenario) (*Plan, error) {
	if isSearched(s.load) {
		system = asWritten
	}
	plan, err := NewPlan(system, s.watch, s.size)
	if err != nil {
		return nil, err
	}
	s.watch = plan.Watch
	return plan, nil
}
