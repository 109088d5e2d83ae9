// Package tune searches for the retry policy that does best on some scenarios.
//
// It is successive halving with hill climbing. Every candidate gets one run of
// each scenario, and only the leaders get more. All see the same arrivals.
package tune

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

const (
	scattered = 48 // random candidates, beside the default and its neighbours
	climbs    = 4
	// Leaders, and the runs that they are brought up to, after each climb and at the end.
	climbLeaders, climbRuns = 8, 3
	finalLeaders, finalRuns = 10, 8

	// Runs is about the most runs of each scenario that a search makes.
	Runs = scattered + (climbs+1)*(30+climbLeaders*climbRuns) + finalLeaders*finalRuns

	// Among policies that succeed alike, these prefer less load and fewer settings.
	loadPenalty, settingPenalty = 1e-3, 2e-4

	// firstSearchRun keeps the search's seeds apart from those that a report uses.
	firstSearchRun = 1 << 30
)

// Problem is what to search for.
type Problem struct {
	Scenarios []*service.Scenario
	Seed      uint64
	// Shortfall is 0 if the runs of one scenario meet the requirements, and more the further they miss.
	Shortfall func(scenario int, runs []service.Result) float64
	Progress  func(done, total int) // optional
}

// Outcome is what a search found.
type Outcome struct {
	// Best has a few policies: the leaders, then any that gives up some success for less load or latency.
	Best        []ebb.Policy
	Tried, Runs int
}

// Apply gives policy to the calls that are not pinned, but leaves their time limits as they are.
func Apply(s *service.Scenario, policy ebb.Policy) *service.Scenario {
	return s.WithPolicies(func(own ebb.Policy) ebb.Policy { return WithLimitsOf(own, policy) })
}

// WithLimitsOf is policy with the timeout and within of own.
func WithLimitsOf(own, policy ebb.Policy) ebb.Policy {
	policy.Within, policy.Timeout, policy.TimeoutMin, policy.TimeoutMax = own.Within, own.Timeout, own.TimeoutMin, own.TimeoutMax
	return policy
}

type candidate struct {
	at       point
	policy   ebb.Policy
	runs     [][]service.Result // by scenario
	hopeless bool               // it outgrew the limits

	shortfall, success, load, latency float64
}

func (c *candidate) merit() float64 {
	return c.success - loadPenalty*math.Log(max(1, c.load)) - settingPenalty*float64(c.at.changes())
}

type search struct {
	Problem
	ranked []*candidate
	seen   map[ebb.Policy]bool
	done   atomic.Int64
}

// Search is deterministic: the same problem gives the same outcome on any number of cores.
func Search(ctx context.Context, p Problem) (Outcome, error) {
	s := &search{Problem: p, seen: map[ebb.Policy]bool{}}
	fresh := append([]point{{}}, point{}.neighbours()...)
	random := sim.Seed{Base: p.Seed, Run: firstSearchRun - 1}.Stream(0)
	for range scattered {
		fresh = append(fresh, randomPoint(random))
	}
	for range climbs + 1 {
		s.add(fresh)
		if err := cmp.Or(s.evaluate(ctx, len(s.ranked), 1), s.evaluate(ctx, climbLeaders, climbRuns)); err != nil {
			return Outcome{}, err
		}
		fresh = s.ranked[0].at.neighbours()
	}
	if err := s.evaluate(ctx, finalLeaders, finalRuns); err != nil {
		return Outcome{}, err
	}
	return Outcome{s.finalists(), len(s.seen), int(s.done.Load())}, nil
}

func (s *search) add(points []point) {
	for _, at := range points {
		if policy := at.policy(); !s.seen[policy] {
			s.seen[policy] = true
			s.ranked = append(s.ranked, &candidate{at: at, policy: policy, runs: make([][]service.Result, len(s.Scenarios))})
		}
	}
}

// evaluate brings the leaders up to a number of runs, and ranks everyone again.
func (s *search) evaluate(ctx context.Context, leaders, runs int) error {
	type trial struct {
		*candidate
		scenario, run int
	}
	var trials []trial
	for _, c := range s.ranked[:min(leaders, len(s.ranked))] {
		for scenario, have := range c.runs {
			for run := len(have); run < runs; run++ {
				trials = append(trials, trial{c, scenario, run})
			}
		}
	}
	results, err := parallel.Map(ctx, len(trials), func(ctx context.Context, i int) (*service.Result, error) {
		return s.play(ctx, s.Scenarios[trials[i].scenario], trials[i].policy, trials[i].run)
	})
	if err != nil {
		return err
	}
	for i, t := range trials {
		if t.hopeless = t.hopeless || results[i] == nil; !t.hopeless {
			t.runs[t.scenario] = append(t.runs[t.scenario], *results[i])
		}
	}
	s.ranked = slices.DeleteFunc(s.ranked, func(c *candidate) bool { return c.hopeless })
	if len(s.ranked) == 0 {
		return errors.New("every policy tried outgrew the limits on a run; shrink the scenario")
	}
	for _, c := range s.ranked {
		s.score(c)
	}
	slices.SortStableFunc(s.ranked, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.shortfall, b.shortfall), cmp.Compare(b.merit(), a.merit()))
	})
	return nil
}

// play returns nil for a run that outgrew limits cut to the scenario's size.
func (s *search) play(ctx context.Context, scenario *service.Scenario, policy ebb.Policy, run int) (*service.Result, error) {
	divisor := int(min(simlimit.OpenCalls/(4*scenario.Requests()+1), 100))
	result, err := service.Run(simlimit.Divide(ctx, divisor), Apply(scenario, policy), sim.Seed{Base: s.Seed, Run: firstSearchRun + run})
	if done, total := int(s.done.Add(1)), Runs*len(s.Scenarios); s.Progress != nil {
		s.Progress(min(done, total-1), total)
	}
	if errors.Is(err, sim.ErrLimit) {
		return nil, nil
	}
	return &result, err
}

func (s *search) score(c *candidate) {
	c.shortfall = 0
	for scenario, runs := range c.runs {
		c.shortfall += s.Shortfall(scenario, runs)
	}
	mean := func(figure func(service.Result) float64) float64 {
		return sim.Summarize(c.runs, func(runs []service.Result) float64 { return sim.Summarize(runs, figure).Mean }).Mean
	}
	c.success, c.load = mean(service.Result.Success), mean(service.Result.Amplification)
	c.latency = mean(func(r service.Result) float64 { return r.Latency.P99 })
}

// finalists are the leader, the best that behaves otherwise, the best with much less latency, and the best with much less load.
func (s *search) finalists() []ebb.Policy {
	leader := s.ranked[0]
	picks := []*candidate{leader}
	for _, differs := range []func(*candidate) bool{
		func(c *candidate) bool {
			return c.success != leader.success || c.latency != leader.latency && c.latency > 0
		},
		func(c *candidate) bool { return c.latency < leader.latency/4 },
		func(c *candidate) bool { return c.load < leader.load*0.9 },
	} {
		if i := slices.IndexFunc(s.ranked, differs); i >= 0 && s.ranked[i].shortfall <= leader.shortfall && !slices.Contains(picks, s.ranked[i]) {
			picks = append(picks, s.ranked[i])
		}
	}
	policies := make([]ebb.Policy, len(picks))
	for i, c := range picks {
		policies[i] = c.policy
	}
	return policies
}
