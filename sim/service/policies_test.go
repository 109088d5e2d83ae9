package service_test

import (
	"testing"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// These show that the model drives the budget and the hedge. dev/sweeps tries them on systems drawn at random.

const promisedRuns = 12

func TestDefaultRecoversWhereTextbookCannot(t *testing.T) {
	s := example(t, "quick-pause")
	near(t, "recovered under textbook", play(t, under(t, s, "textbook"), 4), recovered, 0)
	near(t, "recovered under default", play(t, under(t, s, "default"), 4), recovered, 1)
}

func TestDefaultStillRetriesWhatIsWorthIt(t *testing.T) {
	for name, least := range map[string]float64{"rate-limited": 0.99, "flaky": 0.999, "lossy": 0.999, "blip": 0.997} {
		if success := sim.Summarize(play(t, example(t, name), promisedRuns), service.Result.Success).Mean; !(success >= least) {
			t.Errorf("%s: success is %v, want at least %v", name, success, least)
		}
	}
}

func TestDefaultDoesNotMultiplyThroughLayers(t *testing.T) {
	s := example(t, "chain")
	near(t, "textbook's amplification", play(t, under(t, s, "textbook"), 2), service.Result.Amplification, 27)
	if got := sim.Summarize(play(t, s, promisedRuns), service.Result.Amplification).Mean; !(got <= 1.1) {
		t.Errorf("amplification is %v, want at most 1.1", got)
	}
}

func TestHedgingCutsTheTailForLittleLoad(t *testing.T) {
	s := parse(t, `
duration: 2m
clients:
  web: {rate: 500/s, instances: 5, calls: [{service: api, timeout: 2s}]}
services:
  api: {replicas: 4, workers: 16, work: p1=8ms p98=12ms p98.01=160ms max=240ms}`)
	measure := func(policy string) (p99, load float64) {
		runs := play(t, under(t, s, policy), 2)
		return sim.Summarize(runs, func(r service.Result) float64 { return r.Latency.P99 }).Mean,
			sim.Summarize(runs, func(r service.Result) float64 { return float64(r.Services[0].Attempts) / float64(r.Calls) }).Mean
	}
	without, _ := measure("default")
	for _, policy := range []string{"hedge=p95", "hedge=20ms"} {
		p99, load := measure(policy)
		if t.Logf("%s: p99 is %.4f s against %.4f, for a load of %.3f", policy, p99, without, load); !(p99 <= without/5 && load <= 1.06) {
			t.Error("want a fifth of the p99, for at most 6% more load")
		}
	}
}
