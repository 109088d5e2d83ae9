package judge

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// workDivisor cuts the work that the simulator allows one run, so that it takes seconds whatever the policy.
const workDivisor = 10

// A searcher tries policies on one scenario. It simulates each policy at most once at each step.
type searcher struct {
	scenario    *service.Scenario
	utilization float64  // the share of capacity that the scenario asks for as written
	outcomes    sync.Map // from a trial to the func() (bool, error) that says whether it recovers

	progress func(done, total int)
	done     atomic.Int64
	total    int
}

// A trial is one policy at one load.
type trial struct {
	policy ebb.Policy
	step   int
}

// runDistinct does a job once for each distinct key among the items, on every core, and returns the answers by key.
// A file often has hundreds of routes with the same policy.
func runDistinct[Item, Answer any, Key comparable](
	ctx context.Context, s *searcher, items []Item, keyOf func(Item) Key,
	job func(context.Context, Item) (Answer, error),
) (map[Key]Answer, error) {
	var distinct []Item
	seen := map[Key]bool{}
	for _, item := range items {
		if key := keyOf(item); !seen[key] {
			seen[key] = true
			distinct = append(distinct, item)
		}
	}
	s.total += len(distinct)
	answers, err := parallel.Map(ctx, len(distinct), func(ctx context.Context, i int) (Answer, error) {
		defer func() { s.progress(int(s.done.Add(1)), s.total) }()
		return job(ctx, distinct[i])
	})
	if err != nil {
		return nil, err
	}
	byKey := map[Key]Answer{}
	for i, item := range distinct {
		byKey[keyOf(item)] = answers[i]
	}
	return byKey, nil
}

// safeStep finds the highest safe step, taking it that a load which is safe makes every lower one so.
// It starts where the answer usually is, and moves away in doubling strides until it can bisect.
func (s *searcher) safeStep(ctx context.Context, policy ebb.Policy) (int, error) {
	highestSafe, lowestUnsafe := 0, LoadSteps
	step := likelyStep(policy)
	for stride := 1; lowestUnsafe-highestSafe > 1; stride *= 2 {
		if step <= highestSafe || step >= lowestUnsafe {
			step = (highestSafe + lowestUnsafe) / 2
		}
		recovered, err := s.recovers(ctx, policy, step)
		if err != nil {
			return 0, err
		}
		if recovered {
			highestSafe = step
			step += stride
		} else {
			lowestUnsafe = step
			step -= stride
		}
	}
	return highestSafe, nil
}

// likelyStep guesses a policy's safe step. The guess only saves trials.
func likelyStep(p ebb.Policy) int {
	const nearCapacity = LoadSteps * 9 / 10
	switch {
	case p == withoutLimit(p):
		// With no limit, the safe load is a little under 1/attempts.
		return nearCapacity/p.Attempts + 1
	case p.Breaker > 0:
		return nearCapacity + 1
	}
	return nearCapacity - nearCapacity*p.Inflight/audit.LooseLimit
}

// reaches reports whether a policy is safe at a step. One that is likely to be gets the whole search, whose trials
// will be needed anyway. Any other gets one trial.
func (s *searcher) reaches(ctx context.Context, policy ebb.Policy, step int) (bool, error) {
	if likelyStep(policy) <= step {
		return s.recovers(ctx, policy, step)
	}
	safe, err := s.safeStep(ctx, policy)
	return safe >= step, err
}

// recovers reports whether a policy is safe at a step. Callers that ask the same question share one simulation.
func (s *searcher) recovers(ctx context.Context, policy ebb.Policy, step int) (bool, error) {
	t := trial{policy, step}
	outcome, _ := s.outcomes.LoadOrStore(t, sync.OnceValues(func() (bool, error) { return s.simulate(ctx, t) }))
	return outcome.(func() (bool, error))()
}

// simulate reports whether every run of a trial recovers.
func (s *searcher) simulate(ctx context.Context, t trial) (bool, error) {
	scenario := s.scenario.WithPolicy(t.policy).WithLoad(toShare(t.step) / s.utilization)
	scaleTime(scenario, min(timeScaleFor(scenario, t.policy), maxTimeScale))
	for run := range LoadRuns {
		r, err := service.Run(simlimit.Divide(ctx, workDivisor), scenario, sim.Seed{Base: 1, Run: run})
		if err != nil || r.Recovered != 1 || !endsWell(r, scenario) {
			return false, err
		}
	}
	return true, nil
}

// endsWell reports whether at least half of the calls succeed in the last tenth of a run. Recovery alone is not
// enough: it is measured against the time before the fault, and a short timeout can ruin that too.
func endsWell(r service.Result, s *service.Scenario) bool {
	lastTenth := r.Goodput[len(r.Goodput)*9/10:]
	goodput := sim.Summarize(lastTenth, func(rate float64) float64 { return rate }).Mean
	return goodput >= float64(r.Calls)/s.Duration.Seconds()/2
}
