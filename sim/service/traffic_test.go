package service_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

func TestTrafficTellsRetriesFromFirstAttempts(t *testing.T) {
	s := parse(t, `
duration: 3s
clients:
  web: {batch: 10, calls: [{service: api, policy: none}]}
services:
  api: {workers: 10, work: constant 1ms, calls: [{service: db, pool: 2, policy: "attempts=3 base=1ms budget=off"}]}
  db: {workers: 10, work: constant 20ms}
faults:
  - {service: db, kind: errors, share: 100%, at: 0s, for: 3s}`)
	r, err := service.RunTraced(t.Context(), s, sim.Seed{Base: 1})
	if err != nil {
		t.Fatal(err)
	}
	total := func(rates []float64) (sum float64) {
		for _, rate := range rates {
			sum += rate * r.Step.Seconds()
		}
		return sum
	}
	for i, want := range [][3]float64{{10, 0, 0}, {30, 20, 8}} {
		traffic := r.Traffic[i]
		if got := [3]float64{total(traffic.Attempts), total(traffic.Retries), slices.Max(traffic.Waiting)}; got != want {
			t.Errorf("%s: attempts, retries and most waiting are %v, want %v", s.Calls()[i].Name, got, want)
		}
	}
}

func TestStoppedRunKeepsItsTimeline(t *testing.T) {
	s := parse(t, `{duration: 100s, clients: {web: {rate: 1000/s, calls: [{service: db, timeout: 1ms, policy: none}]}}, services: {db: {workers: 1, work: constant 1s}}}`)
	r, err := service.Run(simlimit.Divide(t.Context(), 2000), s, sim.Seed{Base: 1})
	if !errors.Is(err, sim.ErrLimit) {
		t.Fatalf("the run ended with %v", err)
	}
	if queue := r.Services[0].Queue; len(queue) != len(r.Goodput) || queue[len(queue)-1] < 20_000 || r.Clients != nil {
		t.Errorf("the result has the queue %v, and the clients %v", queue, r.Clients)
	}
}

func TestSheddingAddsUpToWhatTheGateRefused(t *testing.T) {
	s := parse(t, `{duration: 30s, clients: {web: {rate: 200/s, calls: [{service: db, timeout: 1s, policy: none}]}}, services: {db: {workers: 1, work: 10ms, gate: on}}}`)
	r, err := service.RunTraced(t.Context(), s, sim.Seed{Base: 1})
	if err != nil {
		t.Fatal(err)
	}
	var total float64
	for _, rate := range r.Services[0].Shedding {
		total += rate * r.Step.Seconds()
	}
	// Those still waiting at the end are refused after the last step.
	if shed := float64(r.Services[0].Shed); shed < 2000 || total > shed+1e-6 || total < 0.95*shed {
		t.Errorf("the series adds up to %v, of %v", total, shed)
	}
}

func TestEachRouteHasItsOwnShedding(t *testing.T) {
	s := parse(t, `
duration: 30s
clients:
  busy: {rate: 200/s, calls: [{service: db, route: slow, timeout: 1s, policy: none}]}
  quiet: {rate: 20/s, calls: [{service: db, route: quick, timeout: 1s, policy: none}]}
services:
  db: {workers: 1, gate: on, routes: {slow: {work: 10ms}, quick: {work: 1ms, bypass_workers: true}}}`)
	r, err := service.RunTraced(t.Context(), s, sim.Seed{Base: 1})
	if err != nil {
		t.Fatal(err)
	}
	db := r.Services[0]
	if db.Shed == 0 || !slices.Equal(db.Routes[0].Shedding, db.Shedding) || slices.Max(db.Routes[1].Shedding) != 0 {
		t.Errorf("the gate sheds %v, of which %v and %v", db.Shedding, db.Routes[0].Shedding, db.Routes[1].Shedding)
	}
}
