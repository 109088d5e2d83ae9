// Package storm_test compares sim/storm with a plain baseline, for its results and its speed.
package storm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/storm"
)

// baseline is the storm as one would first write it: every client is visited on
// every tick, and full jitter is written inline.
func baseline(c storm.Config, random *rand.Rand) storm.Result {
	type client struct{ next, attempts int }
	const done = -1
	clients := make([]client, c.Clients)
	var r storm.Result
	var senders []int
	for tick := 0; r.Served+r.GaveUp < c.Clients; tick++ {
		senders = senders[:0]
		for i := range clients {
			if clients[i].next == tick {
				senders = append(senders, i)
			}
		}
		r.Requests += len(senders)
		r.Ticks = int64(tick + 1)
		served := 0
		if tick >= c.Down {
			served = min(c.Capacity, len(senders))
			random.Shuffle(len(senders), func(i, j int) { senders[i], senders[j] = senders[j], senders[i] })
		}
		for k, i := range senders {
			one := &clients[i]
			one.attempts++
			switch {
			case k < served:
				one.next = done
				r.Served++
			case one.attempts == c.Policy.Attempts:
				one.next = done
				r.GaveUp++
			default:
				ceiling := math.Min(float64(c.Policy.Cap), float64(c.Policy.Base)*math.Pow(2, float64(one.attempts-1)))
				one.next = tick + max(1, int(math.Ceil(random.Float64()*ceiling/float64(c.Tick))))
			}
		}
	}
	return r
}

func crowd(clients, attempts int) storm.Config {
	return storm.Config{
		Clients: clients, Capacity: clients / 10, Down: 6, Tick: 100 * time.Millisecond,
		Policy: ebb.Policy{Base: 200 * time.Millisecond, Cap: 6400 * time.Millisecond, Attempts: attempts},
	}
}

func TestAgreesWithBaseline(t *testing.T) {
	figures := map[string]func(storm.Result) float64{
		"requests": func(r storm.Result) float64 { return float64(r.Requests) },
		"gave up":  func(r storm.Result) float64 { return float64(r.GaveUp) },
		"ticks":    func(r storm.Result) float64 { return float64(r.Ticks) },
	}
	for _, c := range []storm.Config{crowd(200, 10), crowd(500, 4)} {
		var ours, plain []storm.Result
		for run := range 400 {
			r, err := storm.Run(t.Context(), c, sim.Seed{Run: run})
			if err != nil {
				t.Fatal(err)
			}
			ours, plain = append(ours, r), append(plain, baseline(c, rand.New(rand.NewPCG(1, uint64(run)))))
		}
		for name, figure := range figures {
			a, b := sim.Summarize(ours, figure), sim.Summarize(plain, figure)
			// Twice the 95% interval of the difference is four standard errors.
			if math.Abs(a.Mean-b.Mean) > 2*math.Hypot(a.CI95, b.CI95) {
				t.Errorf("%d clients, %s: %v, and the baseline has %v", c.Clients, name, a, b)
			}
		}
	}
}

func BenchmarkStorm(b *testing.B) {
	for _, clients := range []int{100_000, 1_000_000} {
		c := crowd(clients, 10)
		b.Run(fmt.Sprintf("clients=%d/impl=baseline", clients), func(b *testing.B) {
			for b.Loop() {
				baseline(c, rand.New(rand.NewPCG(1, 2)))
			}
		})
		b.Run(fmt.Sprintf("clients=%d/impl=ebb", clients), func(b *testing.B) { benchmarkRun(b, c) })
		// Under within, decorrelated jitter or a guard beyond the budget, clients cannot be played in groups.
		alone := c
		alone.Policy.Within = 1000 * time.Hour
		b.Run(fmt.Sprintf("clients=%d/impl=ebb-ungrouped", clients), func(b *testing.B) { benchmarkRun(b, alone) })
	}
}

func benchmarkRun(b *testing.B, c storm.Config) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := storm.Run(b.Context(), c, sim.Seed{}); err != nil {
			b.Fatal(err)
		}
	}
}
