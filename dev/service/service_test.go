// Package service_test compares sim/service with a plain baseline, and with real sockets.
package service_test

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

type event struct {
	at float64
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

type counts struct{ calls, succeeded, attempts int }

// baseline is a scenario of one client and one service as one would first write
// it: container/heap and closures, the textbook policy inline, and no statistics.
func baseline(s *service.Scenario, random *rand.Rand) counts {
	client, db := s.Clients[0], s.Services[0]
	var (
		agenda events
		now    float64
		total  counts
		open   int
		paused bool
		losing float64
		busy   = make([]int, max(1, db.Replicas))
		queues = make([][]func(), len(busy))
	)
	after := func(seconds float64, do func()) { heap.Push(&agenda, event{now + seconds, do}) }
	var dispatch func(replica int)
	dispatch = func(replica int) {
		for !paused && busy[replica] < db.Workers && len(queues[replica]) > 0 {
			answer := queues[replica][0]
			queues[replica] = queues[replica][1:]
			busy[replica]++
			after(random.ExpFloat64()*db.Work.Mean.Seconds(), func() {
				busy[replica]--
				answer()
				dispatch(replica)
			})
		}
	}
	var attempt func(n int)
	attempt = func(n int) {
		total.attempts++
		concluded := false
		after(client.Calls[0].Timeout.Seconds(), func() {
			switch {
			case concluded:
			case n == 3:
				open--
			default:
				after(random.Float64()*math.Min(20, 0.1*math.Pow(2, float64(n-1))), func() { attempt(n + 1) })
			}
			concluded = true
		})
		if random.Float64() < losing {
			return
		}
		replica := random.IntN(len(busy))
		queues[replica] = append(queues[replica], func() {
			if !concluded {
				concluded = true
				total.succeeded++
				open--
			}
		})
		dispatch(replica)
	}
	var arrive func()
	arrive = func() {
		if now < s.Duration.Seconds() {
			total.calls++
			open++
			attempt(1)
			after(random.ExpFloat64()/client.Rate, arrive)
		}
	}
	for _, f := range s.Faults {
		after(f.At.Seconds(), func() { paused, losing = f.Kind == service.Pause, f.Share })
		after((f.At + f.For).Seconds(), func() {
			paused, losing = false, 0
			for replica := range busy {
				dispatch(replica)
			}
		})
	}
	after(random.ExpFloat64()/client.Rate, arrive)
	for len(agenda) > 0 && (now < s.Duration.Seconds() || open > 0) {
		next := heap.Pop(&agenda).(event)
		now = next.at
		next.do()
	}
	return total
}

func example(t testing.TB, name, policy string) *service.Scenario {
	t.Helper()
	return sweep.Under(t, sweep.Example(t, name), policy)
}

func run(t testing.TB, s *service.Scenario, n int) service.Result {
	t.Helper()
	r, err := service.Run(t.Context(), s, sim.Seed{Base: 1, Run: n})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// manyQueues is 200 M/M/1 queues at 45% load, with about a thousand events pending.
func manyQueues(t testing.TB, duration time.Duration) *service.Scenario {
	s := example(t, "pause", "textbook")
	s.Duration, s.Faults = duration, nil
	s.Clients[0].Rate, s.Clients[0].Calls[0].Timeout = 9000, 120*time.Millisecond
	s.Services[0].Replicas, s.Services[0].Workers = 200, 1
	return s
}

func TestAgreesWithBaseline(t *testing.T) {
	lossy := example(t, "lossy", "textbook")
	lossy.Duration, lossy.Faults[0].Share = 30*time.Second, 0.4
	for name, s := range map[string]*service.Scenario{
		"lossy": lossy, "pause": example(t, "quick-pause", "textbook"), "queues": manyQueues(t, time.Second),
	} {
		var ours, plain []counts
		for n := range 16 {
			r := run(t, s, n)
			ours = append(ours, counts{r.Calls, r.Endings[ebb.ReasonSuccess], r.Services[0].Attempts})
			plain = append(plain, baseline(s, rand.New(rand.NewPCG(2, uint64(n)))))
		}
		for figure, of := range map[string]func(counts) float64{
			"success":       func(c counts) float64 { return float64(c.succeeded) / float64(c.calls) },
			"amplification": func(c counts) float64 { return float64(c.attempts) / float64(c.calls) },
		} {
			a, b := sim.Summarize(ours, of), sim.Summarize(plain, of)
			if math.Abs(a.Mean-b.Mean) > 2*math.Hypot(a.CI95, b.CI95) {
				t.Errorf("%s, %s: %v, and the baseline has %v", name, figure, a, b)
			}
		}
	}
}

// A guard that is off by default is made at an instance's first call, so these make five each.
func TestMemoryForEachInstance(t *testing.T) {
	const instances = 200_000
	for policy, most := range map[string]uint64{
		"default": 200, "breaker=50% throttle=2 rate=10/s timeout=adaptive": 900,
	} {
		s := example(t, "flaky", policy)
		s.Clients[0].Instances = instances
		s.Duration = time.Duration(5*instances/s.Clients[0].Rate) * time.Second
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run(t, s, 0)
		runtime.ReadMemStats(&after)
		each := (after.TotalAlloc - before.TotalAlloc) / instances
		t.Logf("%s: %d bytes", policy, each)
		if each > most {
			t.Errorf("want at most %d", most)
		}
	}
}

// With one processor the collector's work is in the time too, so time is CPU time.
func BenchmarkService(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, c := range []struct {
		name     string
		scenario *service.Scenario
	}{
		{"lossy", example(b, "lossy", "textbook")}, {"pause", example(b, "pause", "textbook")},
		{"queues", manyQueues(b, 30*time.Second)},
	} {
		measure := func(impl string, calls func() int) {
			b.Run("model="+c.name+"/impl="+impl, func(b *testing.B) {
				runtime.GOMAXPROCS(1)
				total := 0
				for b.Loop() {
					total += calls()
				}
				b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "calls/s")
			})
		}
		measure("baseline", func() int { return baseline(c.scenario, rand.New(rand.NewPCG(1, 2))).calls })
		measure("ebb", func() int { return run(b, c.scenario, 0).Calls })
	}
}
