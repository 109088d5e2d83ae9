//go:build validate

// Package theory_test holds the service simulator to queueing theory, and to published examples.
package theory_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

func queueing(t *testing.T, rate int, settings string) []service.Result {
	t.Helper()
	return sweep.Play(t, sweep.Parse(t, fmt.Sprintf(`
duration: %ds
clients: {web: {rate: %d/s, calls: [{service: db, policy: none}]}}
services: {db: {%s}}`, 30_000/rate, rate, settings)), 12)
}

// erlangB is the share of arrivals that find all c servers busy, with no queue.
func erlangB(c int, load float64) float64 {
	b := 1.0
	for n := 1; n <= c; n++ {
		b = load * b / (float64(n) + load*b)
	}
	return b
}

// within95 reports whether want lies in the figure's 95% interval. A model that is right misses in one draw of 20.
func within95(runs []service.Result, figure sweep.Figure, want float64) (bool, sim.Estimate) {
	got := sim.Summarize(runs, figure)
	return math.Abs(got.Mean-want) <= got.CI95+1e-9, got
}

// mostMissed is three standard errors above one in 20, for a hundred draws.
const mostMissed = 0.115

func TestSweepErlangC(t *testing.T) {
	var misses sweep.Misses
	for _, d := range sweep.Draws(100) {
		workers, load, work := int(d.Spread(1, 20)), d.Between(0.3, 0.8), sweep.Seconds(d.Spread(0.001, 1))
		capacity := float64(workers) / work.Seconds()
		text := fmt.Sprintf(`
duration: %v
clients: {web: {rate: %f/s, calls: [db]}}
services: {db: {workers: %d, work: exponential %v, order: %s}}`,
			sweep.Seconds(20_000/load/capacity), load*capacity, workers, work, sweep.OneOf(d, "fifo", "lifo"))
		b := erlangB(workers, load*float64(workers))
		want := work.Seconds() + b/(1-load*(1-b))/(capacity*(1-load))
		kept, got := within95(d.Play(t, sweep.Parse(t, text), 10), meanLatency, want)
		misses.Count(t, kept, "the mean time is %v, want %.6g, in: %s", got, want, text)
	}
	misses.AtMost(t, mostMissed)
}

func TestSweepMM1(t *testing.T) {
	runs := queueing(t, 70, "workers: 1, work: exponential 10ms")
	sweep.Near(t, "mean time in the system", runs, meanLatency, 1.0/(100-70))
	sweep.Near(t, "its 99th percentile", runs, func(r service.Result) float64 { return r.Latency.P99 }, math.Log(100)/(100-70))
	sweep.Near(t, "mean queue", runs, func(r service.Result) float64 { return average(r.Services[0].Queue) }, 0.7*0.7/0.3)
	sweep.Near(t, "mean time under LIFO", queueing(t, 70, "workers: 1, work: exponential 10ms, order: lifo"), meanLatency, 1.0/(100-70))
	sweep.Near(t, "mean time at one of two random replicas", queueing(t, 140, "workers: 1, work: exponential 10ms, replicas: 2"), meanLatency, 1.0/(100-70))
}

func TestSweepMMc(t *testing.T) {
	b := erlangB(3, 2.4)
	waits := b / (1 - 0.8*(1-b))
	sweep.Near(t, "mean time in the system", queueing(t, 240, "workers: 3, work: exponential 10ms"), meanLatency, 0.01+waits/(300-240))
	sweep.Near(t, "success with no queue", queueing(t, 240, "workers: 3, work: exponential 10ms, queue: 0"), service.Result.Success, 1-b)
}

func TestSweepMD1(t *testing.T) {
	sweep.Near(t, "mean time in the system", queueing(t, 70, "workers: 1, work: constant 10ms"), meanLatency, 0.01+0.01*0.7/(2*0.3))
}

func TestSweepLognormalHasItsMeanAndTail(t *testing.T) {
	runs := queueing(t, 100, "workers: 1000, work: lognormal 10ms p99=80ms")
	sweep.Near(t, "mean", runs, meanLatency, 0.010)
	sweep.Near(t, "p99", runs, func(r service.Result) float64 { return r.Latency.P99 }, 0.080)
}

func TestSweepBalancersRankAsTheyShould(t *testing.T) {
	previous := sim.Estimate{Mean: math.Inf(1)}
	for _, balance := range []string{"random", "round-robin", "least-busy"} {
		got := sim.Summarize(queueing(t, 280, "workers: 1, work: exponential 10ms, replicas: 4, balance: "+balance), meanLatency)
		if got.Mean+got.CI95 >= previous.Mean-previous.CI95 {
			t.Errorf("%s has latency %v, no better than %v before it", balance, got, previous)
		}
		previous = got
	}
}

func TestSweepClosedLoopObeysLittlesLaw(t *testing.T) {
	runs := sweep.Play(t, sweep.Parse(t, `
duration: 10m
clients: {people: {users: 20, think: exponential 900ms, calls: [db]}}
services: {db: {workers: 20, work: exponential 100ms}}`), 12)
	sweep.Near(t, "calls a second", runs, func(r service.Result) float64 { return average(r.Goodput[5:]) }, 20/(0.9+0.1))
}

// The worked example of Bronson et al., "Metastable Failures in Distributed Systems".
func TestSweepMetastableFailure(t *testing.T) {
	s := sweep.Example(t, "metastable")
	stuck := sweep.Play(t, s, 6)
	sweep.Near(t, "final attempts a second", stuck, func(r service.Result) float64 { return average(r.Services[0].Offered[200:]) }, 560)
	sweep.Near(t, "final goodput", stuck, func(r service.Result) float64 { return average(r.Goodput[200:]) }, 0)
	sweep.Near(t, "recovered", stuck, sweep.Recovered, 0)

	s.Clients[0].Rate = 140
	healed := sweep.Play(t, s, 24)
	sweep.Near(t, "recovered at 140/s", healed, sweep.Recovered, 1)
	sweep.Near(t, "recovery at 140/s", healed, sweep.Recovery, 119)
}

func meanLatency(r service.Result) float64 { return r.Latency.Mean }

func average(values []float64) float64 {
	return sim.Summarize(values, func(v float64) float64 { return v }).Mean
}
