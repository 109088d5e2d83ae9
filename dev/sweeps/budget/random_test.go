//go:build validate

// Package budget_test holds the default retry budget to what docs/budget.md promises, in simulation.
package budget_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/internal/core/coretest"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// withoutBudget keeps each call's attempts, up to most.
func withoutBudget(s *service.Scenario, most int) *service.Scenario {
	return s.WithPolicies(func(p ebb.Policy) ebb.Policy {
		p.Attempts, p.Budget = min(p.Attempts, most), ebb.NoBudget
		return p
	})
}

// This guards the first rule, and the judging of routes apart. Healthy work must keep 95% of the calls that retries
// save for it with no budget, and no call may wait over a second longer than its policy's worst case.
//
// The healthy calls have 1 to 40 routes, and 2 to 35% of their attempts fail by chance. Beside them is one of these:
// nothing, with up to 200 clients; routes that always fail; poison in up to 20% of the messages; a tenant that always
// fails, with 20 to 70% of the calls; runs of 5 to 500 bad messages; or routes, poison and runs together. The bad work
// takes 1 ms to 30 s to fail.
func TestSweepHealthyWorkKeepsItsRetries(t *testing.T) {
	var misses, late sweep.Misses
	kept := map[string][]float64{}
	for _, d := range sweep.Draws(200) {
		drawn := drawTraffic(d)
		rules := coretest.Rules(t, drawn.policy)
		ours, off := drawn.play(rules), drawn.play(coretest.Rules(t, drawn.policy+" budget=off"))
		share := float64(ours.saved) / float64(off.saved)
		kept[drawn.beside] = append(kept[drawn.beside], share)
		misses.Count(t, share >= 0.95, "it keeps %.3f of %d calls in %+v", share, off.saved, drawn)
		late.Count(t, ours.overrun <= time.Second, "a call took %v too long in %+v", ours.overrun, drawn)
	}
	for _, beside := range besides {
		if shares := kept[beside]; len(shares) > 0 {
			mean := sim.Summarize(shares, func(share float64) float64 { return share }).Mean
			t.Logf("beside %s it keeps %.3f on average, and at least %.3f", beside, mean, slices.Min(shares))
		}
	}
	misses.AtMost(t, 0.02)
	late.AtMost(t, 0)
}

// This guards the rule that a success gives a route its retries back.
func TestSweepBudgetKeepsTheRetriesThatHelp(t *testing.T) {
	var misses sweep.Misses
	sum, least := 0.0, 1.0
	for _, d := range sweep.Draws(150) {
		success := func(s *service.Scenario) float64 { return sweep.Mean(d.Play(t, s, 2), service.Result.Success) }
		text := drawHarmless(d).String()
		s := sweep.Parse(t, text)
		none := success(withoutBudget(s, 1))
		kept := (success(s) - none) / (success(withoutBudget(s, ebb.Unlimited)) - none)
		misses.Count(t, kept >= 0.85, "it keeps %.3f of what retries gain in:\n%s", kept, text)
		sum, least = sum+kept, min(least, kept)
	}
	misses.AtMost(t, 0)
	mean := sum / float64(misses.Tried())
	t.Logf("it keeps %.3f on average, and at least %.3f", mean, least)
	if !(mean >= 0.95) {
		t.Error("want at least 0.95 on average")
	}
}

// This guards the second and third rules. A draw must recover within 1.5 times
// the time that it takes with no retries, plus 10 s. docs/budget.md says which overloads no client can tell apart
// from harmless failures.
//
// A draw has 1 to 200 clients, one to five replicas, two to eight attempts, and perhaps a gateway. Its overload is from
// a pause, a slowdown, a surge, errors with no room for their retries, or a pause of one replica.
func TestSweepBudgetRecoversFromOverload(t *testing.T) {
	overloadMisses(t, drawOverload).AtMost(t, 1.0/8)
}

// Each route has to find an overload for itself, from fewer calls, so more of these are slow to recover.
func TestSweepBudgetRecoversFromAnOverloadOfManyRoutes(t *testing.T) {
	overloadMisses(t, func(d sweep.Draw) *situation {
		s := drawOverload(d)
		s.gateway, s.routes = false, sweep.OneOf(d, 3, 10)
		return s
	}).AtMost(t, 1.0/4)
}

func overloadMisses(t *testing.T, draw func(sweep.Draw) *situation) *sweep.Misses {
	draws, byKind := sweep.Draws(120), map[string]*sweep.Misses{}
	for _, d := range draws {
		drawn := draw(d)
		s := sweep.Parse(t, drawn.String())
		none := d.Play(t, withoutBudget(s, 1), 2)
		if sweep.Mean(none, sweep.Recovered) != 1 {
			continue
		}
		if byKind[drawn.kind] == nil {
			byKind[drawn.kind] = new(sweep.Misses)
		}
		ours, bound := d.Play(t, s, 2), 1.5*sweep.Mean(none, sweep.Recovery)+10
		share, took := sweep.Mean(ours, sweep.Recovered), sweep.Mean(ours, sweep.Recovery)
		byKind[drawn.kind].Count(t, share == 1 && took <= bound,
			"%v of runs recover, in %.0f s against a bound of %.0f s, in:\n%s", share, took, bound, drawn)
	}
	t.Log(byKind)
	var all sweep.Misses
	for _, misses := range byKind {
		all.Add(misses)
	}
	if all.Tried() < len(draws)*3/4 {
		t.Errorf("only %d of %d draws recover with no retries", all.Tried(), len(draws))
	}
	return &all
}
