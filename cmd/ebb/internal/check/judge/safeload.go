// Package judge says how safe a policy is, wherever the policy came from.
//
// The measure is the safe load: the highest share of a service's capacity at which callers with the policy recover
// from a fault. Capacity is divided into LoadSteps steps, and a search simulates the scenario at a few of them. The
// same search settles whether a policy's limit changes anything, by trying the policy without it, and picks a remedy,
// by trying those that the policy's reader offered. Observed applies the rules of ebb check to a client that was
// watched, where there is no file to read.
package judge

import (
	"context"
	_ "embed" // the standard scenario
	"errors"
	"math"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// StandardScenario is the file of the pause that a safe load is measured on, unless the user gives another.
//
//go:embed standard.yaml
var StandardScenario []byte

// StandardAssumptions describes StandardScenario.
const StandardAssumptions = "3 replicas, each with its own unbounded queue and 10ms of work a request, " +
	"pause for 10s and have 3.5 minutes to recover. 10 clients each keep their own guards. " +
	"An attempt times out after 1s, unless the policy says otherwise, and a call after 1m."

const (
	// LoadSteps is the number of steps into which capacity is divided.
	LoadSteps = 20
	// LoadRuns is the number of runs at one load that must all recover.
	LoadRuns = 3
)

// References are the safe loads to compare a policy's with: those of no retries, and of ebb's default policy.
type References struct {
	None    *float64 `json:"none"`
	Default *float64 `json:"default"`
}

// Simulate sets the SafeLoad of each of the result's policies that can be simulated. It then settles the no-limit
// findings, with remedies that aim for the required safe load, if that is not 0. It calls progress after each search.
func Simulate(
	ctx context.Context, r *audit.Result, scenario *service.Scenario, required float64, progress func(done, total int),
) (References, error) {
	if err := checkScenario(scenario); err != nil {
		return References{}, err
	}
	s := &searcher{scenario: scenario, utilization: scenario.Utilization(), progress: progress}
	noRetries, ebbDefault := audit.NoRetries(), ebb.Policy{}
	policies := []ebb.Policy{noRetries, ebbDefault}
	for _, p := range r.Policies {
		if p.Fit != audit.Unfitted {
			policies = append(policies, p.Policy)
		}
	}
	itself := func(p ebb.Policy) ebb.Policy { return p }
	loads, err := runDistinct(ctx, s, policies, itself, s.safeLoad)
	if err != nil {
		return References{}, err
	}
	for _, p := range r.Policies {
		if p.Fit == audit.Unfitted {
			continue
		}
		p.SafeLoad = loads[p.Policy]
		if p.SafeLoad == nil {
			p.Notes = append(p.Notes, "It makes too many attempts to simulate, so it has no safe load.")
		} else {
			noteTimeScale(p, timeScaleFor(scenario, p.Policy))
		}
	}
	references := References{None: loads[noRetries], Default: loads[ebbDefault]}
	return references, s.reviseLimits(ctx, r, goal{required: required, ceiling: toStep(*references.None)})
}

// checkScenario returns an error if a safe load cannot be measured on the scenario.
func checkScenario(s *service.Scenario) error {
	touchesAnEnd := func(f service.Fault) bool { return f.At == 0 || f.At+f.For >= s.Duration }
	switch {
	case len(s.Faults) == 0:
		return errors.New("the scenario has no fault to recover from")
	case slices.ContainsFunc(s.Faults, touchesAnEnd):
		return errors.New("recovery needs some time before the scenario's first fault and after its last")
	case len(s.Policies()) == 0:
		return errors.New("every call of the scenario is pinned, so there is none to give a policy to")
	case s.Utilization() == 0:
		return errors.New("the scenario has no load to vary; " +
			"it needs a client with a rate or users, and a service that takes time")
	}
	return nil
}

// safeLoad returns a policy's safe load, or nil if the policy makes too many attempts to simulate. When even one
// attempt for each call is too many, the scenario is at fault, and that is an error.
func (s *searcher) safeLoad(ctx context.Context, policy ebb.Policy) (*float64, error) {
	step, err := s.safeStep(ctx, policy)
	if errors.Is(err, sim.ErrLimit) && policy != audit.NoRetries() {
		return nil, nil
	}
	share := toShare(step)
	return &share, err
}

// toStep rounds a share of capacity up to a step.
func toStep(share float64) int { return int(math.Ceil(share*LoadSteps - 1e-9)) }

func toShare(step int) float64 { return float64(step) / LoadSteps }
