package audit

import (
	"context"
	_ "embed" // the standard scenario
	"errors"
	"slices"
	"sync/atomic"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// StandardScenario is the file of the pause that a safe load is measured on, unless the user gives another.
//
//go:embed standard.yaml
var StandardScenario []byte

// StandardAssumptions describes StandardScenario.
const StandardAssumptions = "3 replicas, each with its own unbounded queue and 10ms of work a request, pause for 10s and have 3.5 minutes " +
	"to recover. 10 clients each keep their own guards. An attempt times out after 1s, unless the policy says otherwise, and a call after 1m."

const (
	// LoadSteps is the number of loads into which capacity is divided.
	LoadSteps = 20
	// LoadRuns is the number of runs at one load that must all recover.
	LoadRuns = 3
	// limitDivisor keeps one run to seconds, whatever the policy.
	limitDivisor = 10
)

// Baselines are the safe loads to compare a policy's with.
type Baselines struct {
	None    *float64 `json:"none"`
	Default *float64 `json:"default"`
}

var noRetries = ebb.Policy{Attempts: 1, Budget: ebb.NoBudget}

// SafeLoads sets the SafeLoad of each policy that can be simulated: the highest
// share of capacity at which the scenario recovers. Equal policies share one search.
func SafeLoads(ctx context.Context, policies []*Policy, s *service.Scenario, progress func(done, total int)) (Baselines, error) {
	own := s.Utilization()
	switch {
	case len(s.Faults) == 0:
		return Baselines{}, errors.New("the scenario has no fault to recover from")
	case slices.ContainsFunc(s.Faults, func(f service.Fault) bool { return f.At == 0 || f.At+f.For >= s.Duration }):
		return Baselines{}, errors.New("recovery needs some time before the scenario's first fault and after its last")
	case len(s.Policies()) == 0:
		return Baselines{}, errors.New("every call of the scenario is pinned, so there is none to give a policy to")
	case own == 0:
		return Baselines{}, errors.New("the scenario has no load to vary; it needs a client with a rate or users, and a service that takes time")
	}
	distinct := []ebb.Policy{noRetries, {}}
	position := map[ebb.Policy]int{noRetries: 0, {}: 1}
	for _, p := range policies {
		if _, seen := position[p.Policy]; !seen && p.Fit != Unfitted {
			position[p.Policy] = len(distinct)
			distinct = append(distinct, p.Policy)
		}
	}
	var done atomic.Int64
	loads, err := parallel.Map(ctx, len(distinct), func(ctx context.Context, i int) (*float64, error) {
		defer func() { progress(int(done.Add(1)), len(distinct)) }()
		share, err := safeLoad(ctx, s.WithPolicy(distinct[i]), own)
		if errors.Is(err, sim.ErrLimit) && distinct[i] != noRetries {
			return nil, nil // the policy's fault, not the scenario's
		}
		return &share, err
	})
	if err != nil {
		return Baselines{}, err
	}
	for _, p := range policies {
		if p.Fit == Unfitted {
			continue
		}
		if p.SafeLoad = loads[position[p.Policy]]; p.SafeLoad == nil {
			p.Notes = append(p.Notes, "It makes too many attempts to simulate, so it has no safe load.")
		}
	}
	return Baselines{loads[0], loads[1]}, nil
}

// safeLoad bisects, taking it that a load which is safe makes every lower one so.
func safeLoad(ctx context.Context, s *service.Scenario, own float64) (float64, error) {
	safe, unsafe := 0, LoadSteps
	for unsafe-safe > 1 {
		step := (safe + unsafe) / 2
		ok, err := recovers(ctx, s.WithLoad(float64(step)/LoadSteps/own))
		if err != nil {
			return 0, err
		}
		if ok {
			safe = step
		} else {
			unsafe = step
		}
	}
	return float64(safe) / LoadSteps, nil
}

func recovers(ctx context.Context, s *service.Scenario) (bool, error) {
	for run := range LoadRuns {
		r, err := service.Run(simlimit.Divide(ctx, limitDivisor), s, sim.Seed{Base: 1, Run: run})
		if err != nil || r.Recovered != 1 || !endsWell(r, s) {
			return false, err
		}
	}
	return true, nil
}

// endsWell requires that most calls succeed at the end. Recovery alone is measured
// against the time before the fault, and a short timeout can ruin that too.
func endsWell(r service.Result, s *service.Scenario) bool {
	last := r.Goodput[len(r.Goodput)*9/10:]
	goodput := sim.Summarize(last, func(rate float64) float64 { return rate }).Mean
	return goodput >= float64(r.Calls)/s.Duration.Seconds()/2
}
