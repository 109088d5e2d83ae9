package study

import (
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

// flowOf is the mean of one policy's traced runs.
func flowOf(s *service.Scenario, name string, runs []service.Result) report.Flow {
	blank := timeline(s, runs[0])
	mean := func(series func(service.Result) []float64) []float64 { return meanOver(len(blank.X), runs, series) }
	flow := report.Flow{Name: name, Seconds: blank.X, Faults: blank.Bands}
	for i := range s.Services {
		flow.Queues = append(flow.Queues, mean(func(r service.Result) []float64 { return r.Services[i].Queue }))
		flow.Shed = append(flow.Shed, mean(func(r service.Result) []float64 { return r.Services[i].Shedding }))
	}
	for i := range runs[0].Traffic {
		flow.Calls = append(flow.Calls, report.CallFlow{
			Attempts: mean(func(r service.Result) []float64 { return r.Traffic[i].Attempts }),
			Retries:  mean(func(r service.Result) []float64 { return r.Traffic[i].Retries }),
			Waiting:  mean(func(r service.Result) []float64 { return r.Traffic[i].Waiting }),
		})
	}
	return flow
}
