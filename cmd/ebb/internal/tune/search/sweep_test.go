//go:build validate

package search

import (
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
	"github.com/ebbretry/ebb/sim/service"
)

// A quick breaker suits the slow database, and would be ruin for a service with one of two replicas down.
// No seed may harm that service. The search is greedy, and on about a fifth of them it settles for a budget.
func TestSweepARemedyForOneCallDoesNotHarmAnother(t *testing.T) {
	sweeptest.Sweep(t, 10, 0.3, func(t *testing.T, seed uint64, miss func(string, ...any)) {
		before, after := tuned(t, seed, `
duration: 3m
clients:
  web: {rate: 40/s, calls: [{service: auth, policy: textbook attempts=6}, {service: db, timeout: 1s, policy: textbook}]}
services:
  auth: {replicas: 2, workers: 99, work: 1ms}
  db: {workers: 2, work: exponential 40ms}
faults: [{service: db, kind: slow, factor: 4, at: 20s, for: 20s}]`)
		if was, is := success(t, before), success(t, after); was > 0.3 || is < 0.85 {
			miss("success went from %v to %v under %v", was, is, after.Policies())
		}
		everywhere := before.WithPolicy(ebb.Policy{Breaker: 0.5, BreakerWindow: 2 * time.Second})
		for _, s := range []*service.Scenario{before, after, everywhere} {
			s.Faults = []service.Fault{{Service: "auth", Replica: 1, Kind: service.Refuse, For: time.Hour}}
		}
		was, is, rash := success(t, before), success(t, after), success(t, everywhere)
		if rash > was-drill.MuchWorse {
			t.Errorf("a breaker on every call gives %v against %v, so there is no harm to avoid", rash, was)
		}
		if is < was-drill.MuchWorse {
			t.Errorf("with a replica down, success went from %v to %v under %v", was, is, after.Policies())
		}
	})
}
