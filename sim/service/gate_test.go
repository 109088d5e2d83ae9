package service_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim/service"
)

var gateDraws = flag.Int("gate.draws", 6, "how many random services each test of the gate draws")

// drawn is a service of 2 to 2,000 workers, whose work takes 1ms to 3s.
type drawn struct {
	*rand.Rand
	workers int
	mean    time.Duration
}

func (d drawn) between(least, most float64) float64 { return least * math.Pow(most/least, d.Float64()) }

func (d drawn) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d drawn) capacity() float64 { return float64(d.workers) / d.mean.Seconds() }

func (d drawn) times(factor float64) time.Duration {
	return time.Duration(factor * float64(d.mean)).Round(time.Microsecond)
}

// duration is ten minutes, or as much less as holds so many requests at that load.
func (d drawn) duration(load, requests float64) time.Duration {
	return min(10*time.Minute, max(d.times(200), time.Duration(requests/load/d.capacity()*float64(time.Second)))).Round(time.Millisecond)
}

func (d drawn) evenWork() string {
	return d.oneOf(fmt.Sprint("constant ", d.mean), fmt.Sprint("exponential ", d.mean), d.lognormal(0.5), d.lognormal(1))
}

func (d drawn) lognormal(sigma float64) string {
	median := math.Exp(-sigma * sigma / 2)
	return fmt.Sprintf("p50=%v p99=%v", d.times(median), d.times(median*math.Exp(2.326*sigma)))
}

// forDrawnServices leaves out those of more than mostRate requests a second.
func forDrawnServices(t *testing.T, mostRate float64, test func(*testing.T, drawn)) {
	for seed := range uint64(*gateDraws) {
		d := drawn{Rand: rand.New(rand.NewPCG(seed, uint64(len(t.Name()))))}
		for d.workers == 0 || d.capacity() > mostRate {
			d.workers, d.mean = int(d.between(2, 2001)), time.Duration(d.between(1e6, 3e9)).Round(time.Microsecond)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, d) })
	}
}

func TestGateKeepsGoodputUnderOverload(t *testing.T) {
	forDrawnServices(t, 20_000, func(t *testing.T, d drawn) {
		load := d.between(2, 10)
		duration := max(d.duration(load, 200_000), 5*time.Second)
		text := fmt.Sprintf(`{duration: %v, clients: {web: {rate: %f/s, calls: [{service: db, timeout: %v, policy: %s}]}}, services: {db: {workers: %d, work: %s, gate: on}}}`,
			duration, load*d.capacity(), max(d.times(d.between(15, 100)), 100*time.Millisecond), d.oneOf("none", "textbook"), d.workers, d.evenWork())
		r := once(t, text)
		// The work that is drawn has a mean of its own, so the measure is the workers' time that was well spent.
		db := r.Services[0]
		useful := (db.Work - db.Wasted) / float64(d.workers) / duration.Seconds()
		var late float64
		for _, goodput := range r.Goodput[len(r.Goodput)/2:] {
			late += goodput / float64(len(r.Goodput)-len(r.Goodput)/2) / d.capacity()
		}
		chance := 4 / math.Sqrt(d.capacity()*duration.Seconds()/2)
		t.Logf("goodput %.3f late %.3f useful %.3f p99 %.1f %s", r.MeanGoodput/d.capacity(), late, useful, r.Latency.P99/d.mean.Seconds(), text)
		if r.MeanGoodput/d.capacity() < 0.9-chance || late < 0.9-chance {
			t.Errorf("goodput is %.3f of capacity, and %.3f in the second half: %s", r.MeanGoodput/d.capacity(), late, text)
		}
	})
}

func TestGateEndsAStormAfterAPause(t *testing.T) {
	forDrawnServices(t, 3000, func(t *testing.T, d drawn) {
		at, pause := max(10*time.Second, d.times(40)), time.Duration(d.between(2, 30))*time.Second
		text := fmt.Sprintf(`{duration: %v, clients: {web: {rate: %f/s, instances: 50000, calls: [{service: db, timeout: %v, policy: %s}]}},
services: {db: {workers: %d, work: %s, gate: on}}, faults: [{service: db, kind: pause, at: %v, for: %v}]}`,
			at+pause+max(30*time.Second, d.times(100)), d.between(0.5, 0.9)*d.capacity(), max(d.times(d.between(15, 100)), 200*time.Millisecond),
			d.oneOf("textbook", "textbook attempts=5 curve=none", "default"), d.workers, d.evenWork(), at, pause)
		r := once(t, text)
		t.Logf("recovery %.1f %s", r.Recovery, text)
		if r.Recovered == 0 || r.Recovery > max(10, 10*d.mean.Seconds()) {
			t.Errorf("recovered is %v, after %.1fs: %s", r.Recovered, r.Recovery, text)
		}
	})
}

func TestGateRefusesNothingWithRoomToSpare(t *testing.T) {
	for name, draw := range map[string]func(d drawn, at time.Duration) (services, faults string){
		"heavy tail": func(d drawn, _ time.Duration) (string, string) {
			return fmt.Sprintf("db: {workers: %d, work: %s, gate: on}", d.workers, d.lognormal(d.between(1.2, 1.8))), ""
		},
		"mix of routes": func(d drawn, _ time.Duration) (string, string) {
			share := d.between(0.02, 0.5)
			return fmt.Sprintf("db: {workers: %d, work: exponential %v, gate: on, calls: [{service: slow, share: %f, policy: none}]}, slow: {workers: 1000000, work: %s %v}",
				d.workers, d.times(0.05), share, d.oneOf("constant", "exponential"), d.times(0.95/share)), ""
		},
		"latency triples": func(d drawn, at time.Duration) (string, string) {
			return fmt.Sprintf("db: {workers: %d, work: %s, gate: on}", 3*d.workers, d.evenWork()), fmt.Sprintf("{service: db, kind: slow, factor: 3, at: %v, for: 1h}", at)
		},
		"load rises tenfold": func(d drawn, at time.Duration) (string, string) {
			return fmt.Sprintf("db: {workers: %d, work: %s, gate: on}", 10*d.workers, d.evenWork()), fmt.Sprintf("{client: web, kind: surge, factor: 10, at: %v, for: 1h}", 5*at/2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			forDrawnServices(t, 20_000, func(t *testing.T, d drawn) {
				duration := d.duration(0.7, 50_000)
				services, faults := draw(d, duration/3)
				text := fmt.Sprintf(`{duration: %v, clients: {web: {rate: %f/s, calls: [{service: db, policy: none}]}}, services: {%s}, faults: [%s]}`, duration, 0.7*d.capacity(), services, faults)
				r := once(t, text)
				t.Logf("refused %.5f %s", r.PerCall(r.Services[0].Shed), text)
				if refused := r.PerCall(r.Services[0].Shed); refused >= 0.001 {
					t.Errorf("%.2f%% were refused: %s", 100*refused, text)
				}
			})
		})
	}
}

func gated(s *service.Scenario) *service.Scenario {
	for _, each := range s.Services {
		s = s.WithGate(each.Name, ebb.GateSettings{})
	}
	return s
}

func TestGateEndsEveryBuiltInPause(t *testing.T) {
	for _, name := range []string{"pause", "pause-many-clients", "pause-replicas", "quick-pause", "metastable", "gateway", "gateway-replicas"} {
		for _, policy := range []string{"textbook", "textbook attempts=5 curve=none"} {
			s := gated(under(t, example(t, name), policy))
			s.Clients[0].Instances, s.Duration = 50_000, min(s.Duration, 3*time.Minute)
			for _, r := range play(t, s, 2) {
				if r.Recovered != 1 || r.Recovery > 10 {
					t.Errorf("%s under %s: recovered is %v, after %.1fs", name, policy, r.Recovered, r.Recovery)
				}
			}
		}
	}
}

func TestGatesStopRetriesFromMultiplying(t *testing.T) {
	s := under(t, example(t, "chain"), "textbook attempts=3")
	if without, with := play(t, s, 1)[0].Amplification(), play(t, gated(s), 1)[0].Amplification(); without != 27 || with != 3 {
		t.Errorf("the database gets %v attempts for each call without gates, and %v with them", without, with)
	}
}
