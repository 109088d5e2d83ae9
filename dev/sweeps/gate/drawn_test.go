//go:build validate

package gate_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/sweep"
)

// drawn is a service of 2 to 2,000 workers, whose work takes 1ms to 3s.
type drawn struct {
	sweep.Draw
	workers int
	mean    time.Duration
}

// drawService leaves out those of more than mostRate requests a second.
func drawService(source sweep.Draw, mostRate float64) drawn {
	d := drawn{Draw: source}
	for d.workers == 0 || d.capacity() > mostRate {
		d.workers, d.mean = int(d.Spread(2, 2001)), sweep.Seconds(d.Spread(0.001, 3))
	}
	return d
}

func (d drawn) capacity() float64 { return float64(d.workers) / d.mean.Seconds() }

// times is a multiple of the mean work.
func (d drawn) times(factor float64) time.Duration { return sweep.Seconds(factor * d.mean.Seconds()) }

// duration is ten minutes, or as much less as holds so many requests at that load.
func (d drawn) duration(load, requests float64) time.Duration {
	needed := max(d.times(200), sweep.Seconds(requests/load/d.capacity()))
	return min(10*time.Minute, needed).Round(time.Millisecond)
}

// evenWork draws a distribution with no heavy tail.
func (d drawn) evenWork() string {
	return sweep.OneOf(d.Draw, d.constant(), fmt.Sprint("exponential ", d.mean), d.lognormal(0.5), d.lognormal(1))
}

func (d drawn) constant() string { return fmt.Sprint("constant ", d.mean) }

func (d drawn) lognormal(sigma float64) string {
	median := math.Exp(-sigma * sigma / 2)
	return fmt.Sprintf("p50=%v p99=%v", d.times(median), d.times(median*math.Exp(2.326*sigma)))
}

// system is the part of a scenario that a kind of draw decides. Clients call the service api, which has a gate.
type system struct {
	services string
	limiting string // the service whose workers are the bottleneck
	fault    string
}

func (s system) with(fault string, values ...any) system {
	s.fault = fmt.Sprintf(fault, values...)
	return s
}

// scenario adds the client web, with the given keys for its call. The client may have more keys than its rate.
func (s system) scenario(duration time.Duration, rate float64, client, call string) string {
	const format = "{duration: %v, clients: {web: {rate: %f/s, %scalls: [{service: api, %s}]}}, " +
		"services: {%s}, faults: [%s]}"
	return fmt.Sprintf(format, duration, rate, client, call, s.services, s.fault)
}

// alone is the drawn service behind a gate.
func (d drawn) alone() system { return d.aloneWith(d.evenWork()) }

func (d drawn) aloneWith(work string) system {
	return system{services: fmt.Sprintf("api: {workers: %d, work: %s, gate: on}", d.workers, work), limiting: "api"}
}

// inFront is a gated service with workers to spare, of whose requests a share call the drawn one.
func (d drawn) inFront(ownWork time.Duration, share float64, work func(drawn) string) system {
	db := d
	db.mean = d.times(1 / share)
	const format = "api: {workers: 1000000, work: exponential %v, gate: on, " +
		"calls: [{service: db, share: %f, policy: none}]}, db: {workers: %d, work: %s}"
	return system{services: fmt.Sprintf(format, ownWork, share, d.workers, work(db)), limiting: "db"}
}

// overtaken has 2 to 20% of the requests do without the drawn service, as cache hits would.
func (d drawn) overtaken() system { return d.overtakenWith(drawn.evenWork) }

func (d drawn) overtakenWith(work func(drawn) string) system {
	return d.inFront(d.times(0.05), d.Spread(0.8, 0.98), work)
}

// mixed has a share of the requests take nearly all of the workers' time.
func (d drawn) mixed(share float64, shape string) system {
	const format = "api: {workers: %d, work: exponential %v, gate: on, " +
		"calls: [{service: slow, share: %f, policy: none}]}, slow: {workers: 1000000, work: %s %v}"
	services := fmt.Sprintf(format, d.workers, d.times(0.05), share, shape, d.times(0.95/share))
	return system{services: services, limiting: "api"}
}

// kind draws one kind of system, under a load that is a multiple of its capacity, with a change at the given time.
type kind func(d drawn, load float64, change time.Duration) system

// trial plays one draw. It returns the figure that is judged, whether that kept the promise, and the scenario.
type trial func(t *testing.T, source sweep.Draw, draw kind) (figure float64, kept bool, scenario string)

// tryKinds makes the same trial of each kind. Each may miss in mostOfKind of its draws, and all together in mostOfAll.
func tryKinds(t *testing.T, kinds map[string]kind, try trial, mostOfKind, mostOfAll float64) {
	var all sweep.Misses
	for name, draw := range kinds {
		t.Run(name, func(t *testing.T) {
			var misses sweep.Misses
			var figures []float64
			for _, source := range sweep.Draws(60) {
				figure, kept, scenario := try(t, source, draw)
				misses.Count(t, kept, "%.4g in %s", figure, scenario)
				figures = append(figures, figure)
			}
			slices.Sort(figures)
			t.Logf("least %.4g, median %.4g, most %.4g", figures[0], figures[len(figures)/2], figures[len(figures)-1])
			misses.AtMost(t, mostOfKind)
			all.Add(&misses)
		})
	}
	all.AtMost(t, mostOfAll)
}
