//go:build validate

package theory_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

func p50(r service.Result) float64 { return r.Latency.P50 }
func p90(r service.Result) float64 { return r.Latency.P90 }
func p99(r service.Result) float64 { return r.Latency.P99 }

// calling makes about 10,000 client calls in each run.
func calling(t *testing.T, rate int, call, db string) []service.Result {
	t.Helper()
	return sweep.Play(t, sweep.Parse(t, fmt.Sprintf("duration: %ds\nclients: {web: {rate: %d/s, calls: [%s]}}\nservices: {db: {workers: 1000, %s}}", 10_000/rate, rate, call, db)), 12)
}

func TestSweepSlowestOfNExponentialCalls(t *testing.T) {
	for _, n := range []int{2, 10} {
		var harmonic float64
		for k := range n {
			harmonic += 1 / float64(k+1)
		}
		runs := calling(t, 100, fmt.Sprintf("{parallel: {service: db, times: %d}}", n), "work: exponential 10ms")
		sweep.Near(t, "mean", runs, meanLatency, 0.01*harmonic)
		sweep.Near(t, "p99", runs, p99, -0.01*math.Log(1-math.Pow(0.99, 1/float64(n))))
	}
}

// Dean and Barroso, "The Tail at Scale": if 1% of answers are slow, so are 63% of fan-outs to 100.
func TestSweepTailAtScale(t *testing.T) {
	runs := sweep.Play(t, sweep.Parse(t, `
duration: 100s
clients: {web: {rate: 10/s, calls: {parallel: {service: db, times: 100, timeout: 100ms, policy: none}}}}
services: {db: {workers: 1000, work: histogram 10ms=99 1s=0 2s=1}}`), 12)
	sweep.Near(t, "the share that are quick", runs, service.Result.Success, math.Pow(0.99, 100))
}

func TestSweepAPoolIsMMc(t *testing.T) {
	b := erlangB(3, 2.4)
	waits := b / (1 - 0.8*(1-b))
	sweep.Near(t, "mean time", calling(t, 240, "{service: db, pool: 3}", "work: exponential 10ms"), meanLatency, 0.01+waits/(300-240))
}

func TestSweepMeasuredWorkHasItsPercentiles(t *testing.T) {
	runs := calling(t, 100, "db", "work: p50=3ms p90=5ms p99=400ms")
	sweep.Near(t, "p50", runs, p50, 0.003)
	sweep.Near(t, "p99", runs, p99, 0.4)
	sweep.Near(t, "p90 between two", calling(t, 100, "db", "work: p50=3ms p99=400ms"), p90, 0.003*math.Pow(400.0/3, 1.2815516/2.3263479))
	runs = calling(t, 100, "db", "work: histogram 10ms=80 110ms=20")
	sweep.Near(t, "a histogram's p50", runs, p50, 0.010*50/80)
	sweep.Near(t, "its p90", runs, p90, 0.060)
}

func TestSweepShareAndCacheSpareTheirPart(t *testing.T) {
	sweep.Near(t, "attempts with a share", calling(t, 100, "{service: db, share: 10%, times: 3}", "work: 1ms"), service.Result.Amplification, 0.3)
	for _, c := range []struct {
		hit float64
		ttl string
	}{{0.8, "2s"}, {0.8, "30s"}, {0.8, "1h"}, {0.99, "1m"}, {0.99, "24h"}, {0.1, "10s"}} {
		call := fmt.Sprintf("{service: db, cache: {hit: %v, ttl: %s}}", c.hit, c.ttl)
		sweep.Near(t, "attempts with "+call, calling(t, 100, call, "work: 1ms"), service.Result.Amplification, 1-c.hit)
	}
}

// Bronson et al.: behind 90% hits, a database of 300/s serves nearly 3,000/s, but recovers from a flush only near 300/s.
func TestSweepBronsonsCache(t *testing.T) {
	const text = `
duration: %s
clients: {web: {rate: %d/s, calls: [{service: db, timeout: 1s, policy: none, cache: {hit: 90%%, ttl: 10m}}]}}
services: {db: {workers: 1, work: 3.333ms}}
faults: [%s]`
	const flush = "{service: db, kind: flush, at: 20s}"
	sweep.Near(t, "success at 2,800/s", sweep.Play(t, sweep.Parse(t, fmt.Sprintf(text, "30s", 2800, "")), 4), service.Result.Success, 1)
	for rate, want := range map[int]float64{300: 1, 330: 1, 400: 0, 2800: 0} {
		sweep.Near(t, fmt.Sprint("recovered at ", rate), sweep.Play(t, sweep.Parse(t, fmt.Sprintf(text, "1m", rate, flush)), 4), sweep.Recovered, want)
	}
}

// Brooker, "Open and Closed, Omission and Collapse": work averages 0.1ms, but 10ms for one request in a thousand.
// The percentiles are those of that mix of two exponentials.
func TestSweepBrookersOpenAndClosedLoops(t *testing.T) {
	const text = `
duration: 20s
clients: {web: {%s, calls: [{service: db, policy: %s}]}}
services: {db: {workers: 1, work: p10=10.5us p50=69.4us p90=231us p99=470us p99.9=935us p99.92=2.23ms p99.95=6.93ms p99.99=23ms p99.999=46ms}}`
	loop := func(load, policy string) []service.Result {
		return sweep.Play(t, sweep.Parse(t, fmt.Sprintf(text, load, policy)), 6)
	}
	const open = "rate: 7280/s" // 80% of capacity
	if got := sim.Summarize(loop("users: 1, think: exponential 27.5us", "none"), p99).Mean; !(got < 0.001) {
		t.Errorf("p99 is %v for one closed client", got)
	}
	if got := sim.Summarize(loop(open, "none"), p99).Mean; !(got > 0.025) {
		t.Errorf("p99 is %v for open arrivals", got)
	}
	for _, r := range loop(open, "textbook curve=none timeout=15ms") {
		if queue := r.Services[0].Queue; !(queue[199] > queue[99]+50_000) {
			t.Errorf("with retries, the queue is %v after 10s and %v after 20s", queue[99], queue[199])
		}
	}
}
