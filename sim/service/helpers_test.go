package service_test

import (
	"cmp"
	"math"
	"sync"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

func parse(t testing.TB, text string) *service.Scenario {
	t.Helper()
	s, err := service.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func example(t testing.TB, name string) *service.Scenario {
	t.Helper()
	data, _ := examples.Read(name)
	return parse(t, string(data))
}

func under(t testing.TB, s *service.Scenario, text string) *service.Scenario {
	t.Helper()
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return s.WithPolicy(policy)
}

func play(t testing.TB, s *service.Scenario, runs int) []service.Result {
	t.Helper()
	results, errs := make([]service.Result, runs), make([]error, runs)
	var group sync.WaitGroup
	for run := range runs {
		group.Go(func() { results[run], errs[run] = service.Run(t.Context(), s, sim.Seed{Base: 1, Run: run}) })
	}
	group.Wait()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
	return results
}

func once(t testing.TB, text string) service.Result {
	t.Helper()
	return play(t, parse(t, text), 1)[0]
}

// near allows twice the 95% interval, which is over four standard errors.
func near(t testing.TB, what string, runs []service.Result, figure func(service.Result) float64, want float64) {
	t.Helper()
	if got := sim.Summarize(runs, figure); !(math.Abs(got.Mean-want) <= 2*got.CI95+1e-9) {
		t.Errorf("%s is %.6g ±%.2g, want %.6g", what, got.Mean, got.CI95, want)
	}
}

func recovered(r service.Result) float64   { return r.Recovered }
func meanLatency(r service.Result) float64 { return r.Latency.Mean }
