package study

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// DrillCell plays again the run behind one cell of a job of [Drill], under its first policy: the first
// run that did not recover, or else the first. It returns that run's scenario, and its charts and flow.
func DrillCell(ctx context.Context, j *Job, target, fault string) (*service.Scenario, *report.Report, error) {
	variants, err := j.variants()
	if err != nil {
		return nil, nil, err
	}
	v := variants[0]
	plan, err := j.drillPlan(v.scenario)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(plan.Cases, func(c drill.Case) bool { return c.Target == target && c.Name == fault })
	if i < 0 {
		return nil, nil, errors.New("the drill of this scenario has no such cell")
	}
	c, seeds := plan.Cases[i], j.seeds(j.runsOr(plan.UsualRuns()))
	var shown drill.Run
	var seed sim.Seed
	for _, each := range seeds {
		run, err := plan.Play(ctx, v.scenario, c, each)
		if err != nil {
			return nil, nil, err
		}
		if each.Run == 0 || !run.Passed {
			shown, seed = run, each
		}
		if !run.Passed {
			break
		}
	}

	s := *v.scenario
	s.Faults, s.Duration = []service.Fault{c.Fault}, max(shown.Duration, plan.Length)
	result, err := service.RunTraced(ctx, &s, seed)
	if err != nil && (shown.Stopped == nil || result.Services == nil || ctx.Err() != nil) {
		return nil, nil, err
	}
	runs := []service.Result{result}
	r := &report.Report{
		Title:  fmt.Sprintf("%v, under %s: run %d of %d", c, v.Name, seed.Run+1, len(seeds)),
		Charts: simCharts(&s, []namedPolicy{{Name: c.String()}}, [][]service.Result{runs}),
		Flows:  []report.Flow{flowOf(&s, v.Name, runs)},
	}
	r.Charts[0].Title, r.Charts[0].Group = "Goodput and offered load", ""
	return &s, r, nil
}
