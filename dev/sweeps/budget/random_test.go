//go:build validate

// Package budget_test holds the default retry budget to what docs/budget.md promises, in simulation.
package budget_test

import (
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim/service"
)

// withoutBudget keeps each call's attempts, up to most.
func withoutBudget(s *service.Scenario, most int) *service.Scenario {
	return s.WithPolicies(func(p ebb.Policy) ebb.Policy {
		p.Attempts, p.Budget = min(p.Attempts, most), ebb.NoBudget
		return p
	})
}

// This guards the rule that a retry which succeeds earns tokens.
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

// This guards the rule that retries are held back once they stop succeeding. A draw must recover within 1.5 times
// the time that it takes with no retries, plus 10 s. docs/budget.md says which overloads no client can tell apart
// from harmless failures.
func TestSweepBudgetRecoversFromOverload(t *testing.T) {
	draws, byKind := sweep.Draws(120), map[string]*sweep.Misses{}
	for _, d := range draws {
		drawn := drawOverload(d)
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
	all.AtMost(t, 1.0/8)
}

// This guards the detection of a slowdown. These retries succeed until the queue is as long as the timeout,
// so no other rule sees the trouble before then. The queue must stay under half of that length.
func TestSweepBudgetStopsRetriesThatBuildAQueue(t *testing.T) {
	peakQueue := func(r service.Result) float64 { return float64(r.Services[0].PeakQueue) }
	var misses sweep.Misses
	for _, d := range sweep.Draws(100) {
		drawn := drawCostlyRetries(d)
		queued := sweep.Mean(d.Play(t, sweep.Parse(t, drawn.String()), 2), peakQueue)
		wait := sweep.Seconds(queued * drawn.work.Seconds() / float64(drawn.workers))
		misses.Count(t, wait < drawn.timeout/2, "the queue grows to %v in:\n%s", wait, drawn)
	}
	misses.AtMost(t, 1.0/8)
}
