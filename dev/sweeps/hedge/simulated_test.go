//go:build validate

// Package hedge_test holds hedging to what docs/hedging.md promises, in simulation.
package hedge_test

import (
	"fmt"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// This guards the rule that hedges which win are paid for: it must halve the p99, for at most 10% more load.
func TestSweepHedgingCutsTheTail(t *testing.T) {
	p99 := func(r service.Result) float64 { return r.Latency.P99 }
	var misses sweep.Misses
	for _, d := range sweep.Draws(100) {
		// From 1.5 to 3% of the answers take 10 to 50 times as long as the rest, and the workers are mostly idle.
		usual, rate := d.Spread(0.001, 0.5), d.Spread(20, 2000)
		quick, slow := 100-d.Between(1.5, 3), usual*d.Spread(10, 50)
		work := fmt.Sprintf("p1=%v p%.2f=%v p%.2f=%v max=%v", sweep.Seconds(0.8*usual),
			quick, sweep.Seconds(1.2*usual), quick+0.02, sweep.Seconds(slow), sweep.Seconds(1.5*slow))
		text := fmt.Sprintf(`
duration: %v
clients: {web: {rate: %f/s, instances: %d, calls: [{service: api, timeout: %v}]}}
services: {api: {replicas: %d, workers: %d, work: %s}}`,
			sweep.Seconds(max(20_000/rate, 20*slow)), rate, sweep.OneOf(d, 1, 2, 5), sweep.Seconds(10*slow),
			sweep.OneOf(d, 1, 3, 5), int(10*rate*usual)+8, work)
		policy := sweep.OneOf(d, "hedge=p95", fmt.Sprint("hedge=", sweep.Seconds(2*usual)))
		s := sweep.Parse(t, text)
		without, with := d.Play(t, s, 1)[0], d.Play(t, sweep.Under(t, s, policy), 1)[0]
		misses.Count(t, p99(with) <= p99(without)/2 && with.Amplification() <= 1.1,
			"under %s the p99 is %.4f s against %.4f, for a load of %.3f, in: %s",
			policy, p99(with), p99(without), with.Amplification(), text)
	}
	misses.AtMost(t, 0.05)
}

// This guards the rule that hedges which lose are paid for less and less. When all
// the answers are slow no hedge can help, and they must add under 3% to the load.
func TestSweepHedgingAddsLittleWhenAllIsSlow(t *testing.T) {
	var misses sweep.Misses
	for _, d := range sweep.Draws(100) {
		usual, rate, slowdown := d.Spread(0.001, 0.1), d.Spread(20, 2000), d.Between(3, 6)
		text := fmt.Sprintf(`
duration: %v
clients: {web: {rate: %f/s, instances: %d, calls: [{service: api, timeout: %v, policy: hedge=%v}]}}
services: {api: {replicas: %d, workers: %d, work: p1=%v p99=%v}}
faults: [{service: api, kind: slow, factor: %f, at: 0s, for: 24h}]`,
			sweep.Seconds(20_000/rate), rate, sweep.OneOf(d, 1, 2, 5), sweep.Seconds(50*usual), sweep.Seconds(2*usual),
			sweep.OneOf(d, 1, 3, 5), int(20*rate*usual)+8, sweep.Seconds(0.8*usual), sweep.Seconds(1.2*usual), slowdown)
		load := d.Play(t, sweep.Parse(t, text), 1)[0].Amplification()
		misses.Count(t, load < 1.03, "the load is %.3f in: %s", load, text)
	}
	misses.AtMost(t, 0.05)
}

func TestSweepPausesRecoverWithHedgingOn(t *testing.T) {
	const runs = 6
	for _, name := range []string{"quick-pause", "pause", "pause-many-clients", "pause-replicas", "gateway"} {
		s := sweep.Example(t, name)
		without := sim.Summarize(sweep.Play(t, sweep.Under(t, s, "default"), runs), sweep.Recovery).Mean
		for _, policy := range []string{"hedge=p95", "hedge=100ms"} {
			results := sweep.Play(t, sweep.Under(t, s, policy), runs)
			share, took := sweep.Mean(results, sweep.Recovered), sweep.Mean(results, sweep.Recovery)
			if share != 1 || !(took <= 1.25*without) {
				t.Errorf("%s under %s: %v of runs recover, in %.1f s against %.1f",
					name, policy, share, took, without)
			}
		}
	}
}

// Between replicas that are nearly full, hedges win by jumping queues, which they lengthen.
func TestSweepHedgesDoNotTipBusyReplicasOver(t *testing.T) {
	s := sweep.Example(t, "pause-replicas")
	s.Faults = nil
	measure := func(policy string) sim.Estimate {
		return sim.Summarize(sweep.Play(t, sweep.Under(t, s, policy), 8), service.Result.Success)
	}
	without, with := measure("default"), measure("hedge=p95")
	if with.Mean < without.Mean-0.02-with.CI95-without.CI95 {
		t.Errorf("success is %.3f with hedges, and %.3f without", with.Mean, without.Mean)
	}
}
