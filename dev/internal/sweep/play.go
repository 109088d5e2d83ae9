package sweep

import (
	"math"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

// Parse reads a scenario that must be valid.
func Parse(t testing.TB, text string) *service.Scenario {
	t.Helper()
	s, err := service.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return s
}

// Example reads a built-in scenario.
func Example(t testing.TB, name string) *service.Scenario {
	t.Helper()
	data, _ := examples.Read(name)
	return Parse(t, string(data))
}

// Under returns the scenario with the policy on every call that is not pinned.
func Under(t testing.TB, s *service.Scenario, policy string) *service.Scenario {
	t.Helper()
	parsed, err := ebb.ParsePolicy(policy)
	if err != nil {
		t.Fatal(err)
	}
	return s.WithPolicy(parsed)
}

// Play makes so many runs of the scenario at once, which are the same every time.
func Play(t testing.TB, s *service.Scenario, runs int) []service.Result {
	t.Helper()
	return playFrom(t, s, runs, 1)
}

// Play is like the function [Play], but each draw has runs of its own, so that draws are independent.
func (d Draw) Play(t testing.TB, s *service.Scenario, runs int) []service.Result {
	t.Helper()
	return playFrom(t, s, runs, d.runSeed)
}

func playFrom(t testing.TB, s *service.Scenario, runs int, base uint64) []service.Result {
	t.Helper()
	results := make([]service.Result, runs)
	var group errgroup.Group
	for run := range results {
		group.Go(func() (err error) {
			results[run], err = service.Run(t.Context(), s, sim.Seed{Base: base, Run: run})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return results
}

// Figure is something that can be read from a run.
type Figure = func(service.Result) float64

// Recovered is 1 for a run that recovered, 0 for one that did not, and NaN for one with no verdict.
func Recovered(r service.Result) float64 { return r.Recovered }

// Recovery is the seconds that a run took to recover.
func Recovery(r service.Result) float64 { return r.Recovery }

// Mean is the figure's mean over the runs that have it.
func Mean(runs []service.Result, figure Figure) float64 { return sim.Summarize(runs, figure).Mean }

// Near fails the test unless the figure is within twice its 95% interval of want, which is over four standard errors.
func Near(t testing.TB, what string, runs []service.Result, figure Figure, want float64) {
	t.Helper()
	got := sim.Summarize(runs, figure)
	if !(math.Abs(got.Mean-want) <= 2*got.CI95+1e-9) {
		t.Errorf("%s is %.6g ±%.2g, want %.6g", what, got.Mean, got.CI95, want)
	}
}
