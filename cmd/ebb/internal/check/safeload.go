package check

import (
	"context"
	_ "embed" // the standard scenario
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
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

// Simulate sets the SafeLoad of each policy that can be simulated: the highest share of
// capacity at which the scenario recovers. Equal policies share one search. It then settles
// the no-limit findings, with fixes that aim for the required safe load, if that is not 0.
func (r *Result) Simulate(ctx context.Context, s *service.Scenario, required float64, progress func(done, total int)) (Baselines, error) {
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
	search := &searcher{scenario: s, own: own, progress: progress}
	distinct := []ebb.Policy{noRetries, {}}
	position := map[ebb.Policy]int{noRetries: 0, {}: 1}
	for _, p := range r.Policies {
		if _, seen := position[p.Policy]; !seen && p.Fit != Unfitted {
			position[p.Policy] = len(distinct)
			distinct = append(distinct, p.Policy)
		}
	}
	loads, err := runAll(ctx, search, distinct, func(ctx context.Context, policy ebb.Policy) (*float64, error) {
		step, err := search.safeStep(ctx, policy)
		if errors.Is(err, sim.ErrLimit) && policy != noRetries {
			return nil, nil // the policy's fault, not the scenario's
		}
		share := float64(step) / LoadSteps
		return &share, err
	})
	if err != nil {
		return Baselines{}, err
	}
	for _, p := range r.Policies {
		if p.Fit == Unfitted {
			continue
		}
		if p.SafeLoad = loads[position[p.Policy]]; p.SafeLoad == nil {
			p.Notes = append(p.Notes, "It makes too many attempts to simulate, so it has no safe load.")
		} else {
			p.noteStretch(stretchFor(s, p.Policy))
		}
	}
	return Baselines{loads[0], loads[1]}, search.reviseLimits(ctx, r, required, toStep(*loads[0]))
}

// A searcher tries policies on one scenario, each once at each load.
type searcher struct {
	scenario *service.Scenario
	own      float64  // the share of capacity that the scenario asks for as written
	tried    sync.Map // trial → func() (bool, error)

	progress func(done, total int)
	done     atomic.Int64
	total    int
}

type trial struct {
	policy ebb.Policy
	step   int
}

// runAll does a job for each item, on every core.
func runAll[In, Out any](ctx context.Context, s *searcher, items []In, job func(context.Context, In) (Out, error)) ([]Out, error) {
	s.total += len(items)
	return parallel.Map(ctx, len(items), func(ctx context.Context, i int) (Out, error) {
		defer func() { s.progress(int(s.done.Add(1)), s.total) }()
		return job(ctx, items[i])
	})
}

// safeStep finds the highest safe step, taking it that a load which is safe makes every lower one so.
// It starts where the answer usually is, and strides away from there until it can bisect.
func (s *searcher) safeStep(ctx context.Context, policy ebb.Policy) (int, error) {
	safe, unsafe := 0, LoadSteps
	for step, stride := likelyStep(policy), 1; unsafe-safe > 1; stride *= 2 {
		if step <= safe || step >= unsafe {
			step = (safe + unsafe) / 2
		}
		ok, err := s.recovers(ctx, policy, step)
		if err != nil {
			return 0, err
		}
		if ok {
			safe, step = step, step+stride
		} else {
			unsafe, step = step, step-stride
		}
	}
	return safe, nil
}

// likelyStep only saves trials. With no limit, the safe load is a little under 1/attempts.
func likelyStep(p ebb.Policy) int {
	const nearCapacity = LoadSteps * 9 / 10
	switch {
	case p == withoutLimit(p):
		return nearCapacity/p.Attempts + 1
	case p.Breaker > 0:
		return nearCapacity + 1
	}
	return nearCapacity - nearCapacity*p.Inflight/looseLimit
}

// reaches reports whether a policy is safe at the goal. If it is likely to be, that takes no trial beyond those of safeStep.
func (s *searcher) reaches(ctx context.Context, policy ebb.Policy, goal int) (bool, error) {
	if likelyStep(policy) <= goal {
		return s.recovers(ctx, policy, goal)
	}
	step, err := s.safeStep(ctx, policy)
	return step >= goal, err
}

func (s *searcher) recovers(ctx context.Context, policy ebb.Policy, step int) (bool, error) {
	once, _ := s.tried.LoadOrStore(trial{policy, step}, sync.OnceValues(func() (bool, error) {
		loaded := s.scenario.WithPolicy(policy).WithLoad(float64(step) / LoadSteps / s.own)
		stretch(loaded, min(stretchFor(loaded, policy), mostStretch))
		for run := range LoadRuns {
			r, err := service.Run(simlimit.Divide(ctx, limitDivisor), loaded, sim.Seed{Base: 1, Run: run})
			if err != nil || r.Recovered != 1 || !endsWell(r, loaded) {
				return false, err
			}
		}
		return true, nil
	}))
	return once.(func() (bool, error))()
}

// endsWell requires that most calls succeed at the end. Recovery alone is measured
// against the time before the fault, and a short timeout can ruin that too.
func endsWell(r service.Result, s *service.Scenario) bool {
	last := r.Goodput[len(r.Goodput)*9/10:]
	goodput := sim.Summarize(last, func(rate float64) float64 { return rate }).Mean
	return goodput >= float64(r.Calls)/s.Duration.Seconds()/2
}
