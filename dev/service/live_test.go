package service_test

import (
	"math"
	"sync"
	"testing"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/service/live"
)

// The runs of each seed have the same arrivals on real sockets as in the simulator.
//
// Each figure is a mean of five runs in which the machine kept up. The test allows 3 points in success, overall and on
// each route, and 0.1 in amplification, and needs the same verdict.
func TestRealSocketsAgreeWithTheSimulator(t *testing.T) {
	const repeats, mostRuns = 5, 12
	const mostLate = 0.01    // as for the command's warning; a stall is a fault that the simulator was not told of
	var cases sync.WaitGroup // t.Parallel would run only as many at once as there are cores, and these mostly sleep
	defer cases.Wait()
	for _, c := range [][2]string{
		{"quick-flaky", "default"}, {"quick-pause", "textbook"}, {"quick-pause", "default"},
		{"quick-shop", "textbook"}, {"quick-shop", "none"}, {"quick-routes", "textbook"}, {"quick-routes", "none"},
	} {
		cases.Go(func() {
			t.Run(c[0]+"/"+c[1], func(t *testing.T) {
				s := example(t, c[0], c[1])
				var simulated, played []service.Result
				for n := 0; n < mostRuns && len(played) < repeats; n++ {
					r, err := live.Run(t.Context(), s, sim.Seed{Base: 1, Run: n})
					if err != nil {
						t.Fatal(err)
					}
					if r.Late > mostLate {
						t.Logf("run %d is left out: it was behind for %.1f%% of the time", n, 100*r.Late)
						continue
					}
					simulated, played = append(simulated, run(t, s, n)), append(played, r.Result)
				}
				if len(played) < repeats {
					t.Skipf("this machine kept time in only %d of %d runs", len(played), mostRuns)
				}
				compare := func(name string, figure func(service.Result) float64, tolerance float64) {
					want, got := sim.Summarize(simulated, figure), sim.Summarize(played, figure)
					t.Logf("%s: simulated %.4f ±%.4f, live %.4f ±%.4f", name, want.Mean, want.CI95, got.Mean, got.CI95)
					if want.Exists() != got.Exists() || math.Abs(got.Mean-want.Mean) > tolerance {
						t.Errorf("%s differs by more than %v", name, tolerance)
					}
				}
				compare("success", service.Result.Success, 0.03)
				for i, each := range s.Services {
					for k, route := range each.Routes {
						success := func(r service.Result) float64 { return r.Services[i].Routes[k].Success }
						compare("success of "+route.Name, success, 0.03)
					}
				}
				compare("amplification", service.Result.Amplification, 0.1)
				compare("recovered", func(r service.Result) float64 { return r.Recovered }, 0)
			})
		})
	}
}
