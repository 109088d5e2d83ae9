package service_test

import (
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim/service"
)

// Each real outcome here was seen once, on the programs that testdata/polyglot.yaml describes.

const (
	polyglotRuns = 24
	faultAt      = 10 * time.Second
	never        = math.MaxFloat64 // as a time to recover
)

var inventoryPaused = service.Fault{Service: "inventory", Kind: service.Pause, At: faultAt, For: 10 * time.Second}

func polyglot(t *testing.T, fault service.Fault) *service.Scenario {
	t.Helper()
	data, err := os.ReadFile("testdata/polyglot.yaml")
	if err != nil {
		t.Fatal(err)
	}
	s := sweep.Parse(t, string(data))
	s.Faults = []service.Fault{fault}
	return s
}

// wantRecovery fails the test unless three runs in four have the real verdict, and the mean time is within 10 s of it.
func wantRecovery(t *testing.T, runs []service.Result, seconds float64) {
	t.Helper()
	share, took := sweep.Mean(runs, sweep.Recovered), sweep.Mean(runs, sweep.Recovery)
	t.Logf("%.2f of the runs recover, in %.1f s", share, took)
	if seconds == never && !(share <= 0.25) || seconds != never && !(share >= 0.75 && math.Abs(took-seconds) <= 10) {
		t.Errorf("the real system took %.3g s", seconds)
	}
}

// userSuccess is the share of the calls from outside that succeed, which leaves out the worker that fulfils orders.
func userSuccess(r service.Result) float64 {
	var succeeded, calls float64
	for _, c := range r.Clients[:4] {
		succeeded += c.Success * float64(c.Calls)
		calls += float64(c.Calls)
	}
	return succeeded / calls
}

// The shop was written for the purpose: HAProxy before Express with axios-retry, which calls Flask under gunicorn and a
// Node service. Its scenario has the times of 90 s of calm traces, and the programs' own workers and policies. Nothing
// in it was fitted to the outcomes.
func TestPolyglotFaults(t *testing.T) {
	const lasts = 30 * time.Second
	play := func(t *testing.T, f service.Fault) []service.Result {
		f.At = faultAt
		return sweep.Play(t, polyglot(t, f), polyglotRuns)
	}
	t.Run("inventory paused", func(t *testing.T) {
		runs := play(t, inventoryPaused)
		wantRecovery(t, runs, never)
		starved := sweep.Mean(runs, func(r service.Result) float64 { return r.Clients[1].AtEnd.Success })
		t.Logf("GET /orders/:id ends at a success of %.3f", starved)
		if !(starved < 0.01) {
			t.Error("on the real system it fell to 0")
		}
	})
	t.Run("inventory fails half", func(t *testing.T) {
		wantRecovery(t, play(t, service.Fault{Service: "inventory", Kind: service.Errors, Share: 0.5, For: lasts}),
			never)
	})
	t.Run("pricing dead", func(t *testing.T) {
		success := sweep.Mean(play(t, service.Fault{Service: "pricing", Kind: service.Refuse, For: lasts}), userSuccess)
		t.Logf("success is %.4f", success)
		if !(success > 0.99) {
			t.Error("on the real system no call failed")
		}
	})
	t.Run("orders hung", func(t *testing.T) {
		wantRecovery(t, play(t, service.Fault{Service: "orders", Kind: service.Pause, For: lasts}), 7)
	})
}

// behindProxy puts the proxy in inventory's place. It passes each request on once, to the same route of the real one.
func behindProxy(s *service.Scenario, proxy service.Service) *service.Scenario {
	i := slices.IndexFunc(s.Services, func(each service.Service) bool { return each.Name == "inventory" })
	const behind = "behind the proxy"
	proxy.Name, s.Services[i].Name, s.Faults[0].Service = "inventory", behind, behind
	for _, route := range s.Services[i].Routes {
		onward := service.Call{Service: behind, Route: route.Name, Policy: ebb.Policy{Attempts: 1}}
		proxy.Routes = append(proxy.Routes, service.Route{Name: route.Name, Calls: []service.Call{onward}})
	}
	s.Services = append(s.Services, proxy)
	return s
}

// Two values of the real runs were not recorded, so this assumes ebb's default numbers for the token bucket, and a
// pause that begins 10 s into the run.
func TestPolyglotRemedies(t *testing.T) {
	paused := func() *service.Scenario { return polyglot(t, inventoryPaused) }
	plainBucket := paused().WithPolicies(func(p ebb.Policy) ebb.Policy {
		p.Budget, p.BudgetKind = 0.2, ebb.PlainBudget
		return p
	})
	gate := new(ebb.GateSettings)
	for _, c := range []struct {
		name             string
		scenario         *service.Scenario
		seconds, success float64
	}{
		{"the default policy with no budget", sweep.Under(t, paused(), "default budget=off"), never, 0.12},
		{"a plain token bucket", plainBucket, 14, 0.75},
		{"no retries", sweep.Under(t, paused(), "none"), 10, 0.80},
		{
			"a gate in a proxy", behindProxy(paused(), service.Service{
				Workers: 1e4, Gate: gate, InheritDeadline: true,
			}), 4, 0.87,
		},
		{
			"which keeps the place of a caller who left",
			behindProxy(paused(), service.Service{Workers: 1e4, Gate: gate}), 0, 0.88,
		},
		{
			"HAProxy's queue", behindProxy(paused(), service.Service{Workers: 3, QueueTimeout: 500 * time.Millisecond}),
			0, 0.93,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantRecovery(t, sweep.Play(t, c.scenario, polyglotRuns), c.seconds)
			c.scenario.Duration = 80 * time.Second
			success := sweep.Mean(sweep.Play(t, c.scenario, polyglotRuns), userSuccess)
			t.Logf("success in 80 s is %.3f", success)
			if !(math.Abs(success-c.success) <= 0.1) {
				t.Errorf("on the real system it was %v", c.success)
			}
		})
	}
}
