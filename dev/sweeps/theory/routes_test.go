//go:build validate

package theory_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim/service"
)

// class is one route of a single worker.
type class struct {
	rate, mean float64
	work       string
	square     float64 // the mean of the square of its work
	bypass     bool
}

func drawClass(d sweep.Draw) class {
	mean := sweep.Seconds(d.Spread(0.002, 0.05))
	c := class{rate: d.Spread(1, 10), mean: mean.Seconds()}
	switch d.IntN(3) {
	case 0:
		c.work, c.square = fmt.Sprint(mean), c.mean*c.mean
	case 1:
		c.work, c.square = fmt.Sprint("exponential ", mean), 2*c.mean*c.mean
	default: // even from nothing to twice the mean
		c.work, c.square = fmt.Sprintf("histogram %v=1", 2*mean), 4*c.mean*c.mean/3
	}
	return c
}

// Classes that share one worker and a FIFO queue all wait alike, for the time that Pollaczek and Khinchine give:
// the sum of rate × E[work²], over 2 × (1 − load). A route that bypasses the worker neither waits nor adds to the wait.
func TestSweepMG1WithSeveralClasses(t *testing.T) {
	var misses sweep.Misses
	for _, d := range sweep.Draws(100) {
		classes := make([]class, 2+d.IntN(4))
		var drawnLoad float64
		for i := range classes {
			classes[i] = drawClass(d)
			classes[i].bypass = i > 1 && d.IntN(3) == 0
			if !classes[i].bypass {
				drawnLoad += classes[i].rate * classes[i].mean
			}
		}
		load := d.Between(0.3, 0.8)
		var clients, routes strings.Builder
		var rate, wait float64
		for i, c := range classes {
			c.rate *= load / drawnLoad
			rate += c.rate
			if !c.bypass {
				wait += c.rate * c.square / (2 * (1 - load))
			}
			fmt.Fprintf(&clients, "c%d: {rate: %f/s, calls: [{service: db, route: r%[1]d}]}, ", i, c.rate)
			fmt.Fprintf(&routes, "r%d: {work: %s, bypass_workers: %v}, ", i, c.work, c.bypass)
		}
		text := fmt.Sprintf("{duration: %v, clients: {%s}, services: {db: {workers: 1, routes: {%s}}}}",
			sweep.Seconds(20_000/rate), &clients, &routes)

		// The classes of one run wait together, so only one of them is an independent trial.
		i := d.IntN(len(classes))
		want := classes[i].mean
		if !classes[i].bypass {
			want += wait
		}
		latency := func(r service.Result) float64 { return r.Services[0].Routes[i].Latency.Mean }
		kept, got := within95(d.Play(t, sweep.Parse(t, text), 10), latency, want)
		misses.Count(t, kept, "the mean time of r%d is %v, want %.6g, in: %s", i, got, want, text)
	}
	misses.AtMost(t, mostMissed)
}

// Barrer's M/M/1 queue, which a request leaves if its work has not begun within a fixed time τ,
// loses the share (1 − ρ)ρe / (1 − ρ²e) of its arrivals, where e is exp(−μτ(1 − ρ)).
func TestSweepQueueTimeoutLosesWhatBarrerGives(t *testing.T) {
	var misses sweep.Misses
	for _, d := range sweep.Draws(100) {
		const work = 0.01
		load, timeout := d.Spread(0.7, 3), sweep.Seconds(work*d.Spread(0.2, 8))
		text := fmt.Sprintf(`
duration: %v
clients: {web: {rate: %f/s, calls: [{service: db, policy: none}]}}
services: {db: {workers: 1, work: exponential 10ms, queue_timeout: %v}}`,
			sweep.Seconds(20_000*work/load), load/work, timeout)
		e := math.Exp(-timeout.Seconds() / work * (1 - load))
		want := 1 - (1-load)*load*e/(1-load*load*e)
		kept, got := within95(d.Play(t, sweep.Parse(t, text), 10), service.Result.Success, want)
		misses.Count(t, kept, "success is %v, want %.6g, in: %s", got, want, text)
	}
	misses.AtMost(t, mostMissed)
}
