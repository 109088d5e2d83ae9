package check

import (
	"context"
	"fmt"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/judge"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/sim/service"
)

// A SafeLoadReport has what a user needs to interpret the safe loads of policies.
type SafeLoadReport struct {
	judge.References
	Assumptions string `json:"assumptions"`
}

// SafeLoads simulates the policies of result on the standard scenario, and fills in their safe loads.
func SafeLoads(ctx context.Context, result *audit.Result, required SafeLoadFlag) (*SafeLoadReport, error) {
	return simulate(ctx, result, required, judge.StandardScenario, judge.StandardAssumptions)
}

// safeLoads simulates the policies on the scenario that the flags choose. It returns nil if there is nothing to do.
func (o *options) safeLoads(ctx context.Context, result *audit.Result) (*SafeLoadReport, error) {
	if o.noSim || len(result.Policies) == 0 {
		return nil, nil
	}
	if o.scenario == "" {
		return SafeLoads(ctx, result, o.require)
	}
	data, err := cmdline.ReadScenario(o.scenario)
	if err != nil {
		return nil, fmt.Errorf("--scenario %s: %w", o.scenario, err)
	}
	assumptions := "The scenario is " + o.scenario + ", with its clients' traffic scaled together; " +
		"capacity is that of its busiest service."
	r, err := simulate(ctx, result, o.require, data, assumptions)
	if err != nil {
		return nil, fmt.Errorf("--scenario %s: %w", o.scenario, err)
	}
	return r, nil
}

// simulate runs the search for safe loads under a progress bar. Assumptions describes the scenario.
func simulate(
	ctx context.Context, result *audit.Result, required SafeLoadFlag, scenarioFile []byte, assumptions string,
) (*SafeLoadReport, error) {
	scenario, err := service.Parse(scenarioFile)
	if err != nil {
		return nil, err
	}
	bar := cmdline.NewProgress()
	defer bar.Clear()
	references, err := judge.Simulate(ctx, result, scenario, required.least(), bar.Update)
	if err != nil {
		return nil, err
	}
	assumptions += " Every failure is taken to be one that the policy retries."
	return &SafeLoadReport{References: references, Assumptions: assumptions}, nil
}

// LoadText writes a safe load, which is nil if it was not simulated, as a percentage.
func LoadText(share *float64) string {
	switch {
	case share == nil:
		return "not simulated"
	case *share == 0:
		return fmt.Sprintf("under %d%%", 100/judge.LoadSteps)
	}
	return fmt.Sprintf("%.0f%%", *share*100)
}
