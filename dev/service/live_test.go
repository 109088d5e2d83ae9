package service_test

import (
	"math"
	"testing"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/service/live"
)

// BenchmarkLive plays short scenarios on real sockets and in the simulator, with
// the same arrivals. Its figures are the ones to read, not its times.
func BenchmarkLive(b *testing.B) {
	for _, c := range [][2]string{{"quick-flaky", "default"}, {"quick-pause", "textbook"}, {"quick-pause", "default"}} {
		s := example(b, c[0], c[1])
		measure := func(impl string, play func() service.Result) {
			b.Run("scenario="+c[0]+"/policy="+c[1]+"/impl="+impl, func(b *testing.B) {
				var r service.Result
				for b.Loop() {
					r = play()
				}
				b.ReportMetric(r.Success(), "success")
				b.ReportMetric(r.Amplification(), "amplification")
				if !math.IsNaN(r.Recovered) {
					b.ReportMetric(r.Recovered, "recovered")
				}
			})
		}
		measure("simulated", func() service.Result { return run(b, s, 0) })
		measure("live", func() service.Result {
			r, err := live.Run(b.Context(), s, sim.Seed{Base: 1})
			if err != nil {
				b.Fatal(err)
			}
			return r.Result
		})
	}
}
