//go:build !race

package service_test

import (
	"flag"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

var (
	situations    = flag.Uint64("situations", 40, "how many situations of each kind the default budget is tried on")
	situationSeed = flag.Uint64("situations.seed", 2026, "which ones")
)

// withoutBudget keeps each call's attempts, up to most.
func withoutBudget(s *service.Scenario, most int) *service.Scenario {
	return s.WithPolicies(func(p ebb.Policy) ebb.Policy {
		p.Attempts, p.Budget = min(p.Attempts, most), ebb.NoBudget
		return p
	})
}

func TestDefaultKeepsTheRetriesThatHelp(t *testing.T) {
	success := func(s *service.Scenario) float64 { return sim.Summarize(play(t, s, 2), service.Result.Success).Mean }
	mean, least := 0.0, 1.0
	for n := range *situations {
		text := drawHarmless(*situationSeed, n).String()
		s := parse(t, text)
		none := success(withoutBudget(s, 1))
		kept := (success(s) - none) / (success(withoutBudget(s, ebb.Unlimited)) - none)
		if !(kept >= 0.85) {
			t.Errorf("it keeps %.3f of what retries gain in:\n%s", kept, text)
		}
		mean, least = mean+kept/float64(*situations), min(least, kept)
	}
	if t.Logf("it keeps %.3f on average, and at least %.3f", mean, least); !(mean >= 0.95) {
		t.Error("want at least 0.95 on average")
	}
}

// The aim is every overload. docs/budget.md says which ones no client can tell from harmless failures.
func TestDefaultRecoversFromOverloadNearlyAsSoonAsNoRetries(t *testing.T) {
	tried, missed := map[string]int{}, map[string]int{}
	for n := range *situations {
		drawn := drawOverload(*situationSeed, n)
		s := parse(t, drawn.String())
		none, ours := play(t, withoutBudget(s, 1), 2), play(t, s, 2)
		if sim.Summarize(none, recovered).Mean != 1 {
			continue
		}
		tried[drawn.kind]++
		tried["all"]++
		bound := 1.5*sim.Summarize(none, recovery).Mean + 10
		if share, took := sim.Summarize(ours, recovered).Mean, sim.Summarize(ours, recovery).Mean; share != 1 || !(took <= bound) {
			missed[drawn.kind]++
			missed["all"]++
			t.Logf("%v of runs recover, in %.0f s against a bound of %.0f s, in:\n%s", share, took, bound, drawn)
		}
	}
	if t.Logf("missed %v of %v", missed, tried); tried["all"] < int(*situations)*3/4 || missed["all"] > tried["all"]/8 {
		t.Error("want at least seven in eight within the bound")
	}
}
