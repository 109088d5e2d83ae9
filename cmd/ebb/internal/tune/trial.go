package tune

import (
	"context"
	"errors"
	"math"

	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// What a trial costs a candidate. Flaws outweigh losses, which are shares of the calls.
const (
	dangerCost      = 1e6 // for being much worse than the current policy
	requirementCost = 10
	downCost        = 1 // for a standard fault that it does not recover from

	// The standard faults together weigh this much beside the scenarios' own.
	standardWeight = 0.25
	// Among policies that succeed alike, these prefer less load and fewer changes.
	loadCost, changeCost = 1e-3, Worthwhile

	// The search keeps this far inside the limit, so that what it finds passes on other seeds too.
	margin = 0.8
)

// A trial is one run of a scenario, with its own faults or with a standard one.
type trial struct {
	scenario int
	standard *drill.Case
	seed     sim.Seed
	current  []drill.Run // under the current policy, once it is known
	// exhausted is set once no move has helped it.
	exhausted bool
}

type score struct{ flaw, loss float64 }

// play scores a candidate on a trial, once. The current policy must be first to play each.
func (s *search) play(ctx context.Context, c *candidate, t *trial) (score, error) {
	if known, ok := c.scores.Load(t); ok {
		return known.(score), nil
	}
	play := s.playOwn
	if t.standard != nil {
		play = s.playStandard
	}
	result, err := play(ctx, c.scenarios[t.scenario], t)
	if err == nil {
		c.scores.Store(t, result)
	}
	if s.Played != nil {
		s.Played()
	}
	return result, err
}

// playOwn cuts the limits to the scenario's size, so that a hopeless policy costs little.
func (s *search) playOwn(ctx context.Context, scenario *service.Scenario, t *trial) (score, error) {
	r, err := service.Run(simlimit.Divide(ctx, int(min(simlimit.OpenCalls/(4*scenario.Requests()+1), 100))), scenario, t.seed)
	if t.current == nil {
		t.current = []drill.Run{{Result: r}}
	}
	switch {
	case errors.Is(err, sim.ErrLimit):
		return score{flaw: dangerCost, loss: 1}, nil
	case err != nil || r.Calls == 0:
		return score{}, err
	}
	setback, _ := drill.Setback([]service.Result{t.current[0].Result}, []service.Result{r})
	danger := dangerOf(setback, t.current[0].Recovered == 1 && r.Recovered == 0)
	return score{danger + requirementCost*s.OwnShortfall(t.scenario, r), 1 - r.Success() + loadCost*math.Log(max(1, r.Amplification()))}, nil
}

func (s *search) playStandard(ctx context.Context, scenario *service.Scenario, t *trial) (score, error) {
	plan := s.Plans[t.scenario].Hasty()
	run, err := plan.Play(ctx, scenario, *t.standard, t.seed)
	if err != nil {
		return score{}, err
	}
	if t.current == nil {
		t.current = []drill.Run{run}
	}
	setback, _ := plan.Setback(*t.standard, t.current, []drill.Run{run})
	result := score{flaw: dangerOf(setback, t.current[0].Passed && !run.Passed), loss: 1}
	if success := run.Success(); !math.IsNaN(success) {
		result.loss -= success
	}
	if t.standard.Lasting {
		return result, nil
	}
	result.flaw += requirementCost * s.StandardShortfall(t.scenario, run)
	if run.Passed {
		result.loss += run.Watched.Recovery / plan.Watch.Seconds()
		return result, nil
	}
	return score{result.flaw + downCost, result.loss + 1}, nil
}

func dangerOf(setback float64, lostRecovery bool) float64 {
	if setback > margin*drill.MuchWorse || lostRecovery {
		return dangerCost
	}
	return 0
}

// cost is a candidate's weighted score over some trials, with its changes.
func (s *search) cost(ctx context.Context, c *candidate, trials []*trial) (score, error) {
	scores, err := parallel.Map(ctx, len(trials), func(ctx context.Context, i int) (score, error) { return s.play(ctx, c, trials[i]) })
	total := score{loss: changeCost * float64(c.changes)}
	for i, each := range scores {
		weight := 1 / float64(len(s.own))
		if trials[i].standard != nil {
			weight = standardWeight / float64(len(s.trials)-len(s.own))
		}
		total = score{total.flaw + each.flaw, total.loss + weight*each.loss}
	}
	return total, err
}

func (s score) sum() float64 { return s.flaw + s.loss }
