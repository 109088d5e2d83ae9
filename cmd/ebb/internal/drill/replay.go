package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// ReplayCell plays again the run behind one cell of a job of [Study], under its first policy: the first
// run that did not recover, or else the first. It returns that run's scenario, and its charts and flow.
func ReplayCell(ctx context.Context, j *study.Job, target, fault string) (*service.Scenario, *report.Report, error) {
	settings := j.Simulation.(*simulation)
	asWritten, variants, err := settings.read(j)
	if err != nil {
		return nil, nil, err
	}
	v := variants[0]
	plan, err := settings.plan(asWritten, v.Scenario)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(plan.Cases, func(c Case) bool { return c.Target == target && c.Name == fault })
	if i < 0 {
		return nil, nil, errors.New("the drill of this scenario has no such cell")
	}
	seeds := j.Seeds(j.ChooseRuns(plan.UsualRuns()))
	cell, err := plan.playUntilFailure(ctx, v.Scenario, plan.Cases[i], seeds)
	if err != nil {
		return nil, nil, err
	}

	shown := cell.shownRun()
	run := cell.Runs[shown]
	s := cell.in(v.Scenario, plan.Length)
	if run.hasFigures() {
		s = run.watchedScenario(v.Scenario, cell.Case)
	}
	played, _ := plan.Size.ForVerdicts(s)
	result, err := service.RunTraced(ctx, played, seeds[shown])
	// A run that outgrew a limit in the drill does so again, and its timeline so far is worth seeing.
	stoppedAgain := run.Stopped != nil && result.Services != nil && ctx.Err() == nil
	if err != nil && !stoppedAgain {
		return nil, nil, err
	}
	traced := []service.Result{result}
	r := &report.Report{
		Title:  fmt.Sprintf("%v, under %s: run %d of %d", cell.Case, v.Name, shown+1, len(seeds)),
		Charts: scenario.Charts(s, []string{cell.String()}, [][]service.Result{traced}),
		Flows:  []report.Flow{scenario.Flow(s, v.Name, traced)},
	}
	r.Charts[0].Title, r.Charts[0].Group = "Goodput and offered load", ""
	return s, r, nil
}

// playUntilFailure returns a cell that ends at its first failed run, if it has one.
func (p *Plan) playUntilFailure(ctx context.Context, s *service.Scenario, c Case, seeds []sim.Seed) (Cell, error) {
	cell := Cell{Case: c}
	for _, seed := range seeds {
		run, err := p.Play(ctx, s, c, seed)
		if err != nil {
			return Cell{}, err
		}
		cell.Runs = append(cell.Runs, run)
		if !run.Passed {
			break
		}
	}
	return cell, nil
}
