package service_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Small cases with no chance in them, worked out by hand.
func TestExactCases(t *testing.T) {
	const (
		ok      = ebb.ReasonSuccess
		spent   = ebb.ReasonAttempts
		overdue = ebb.ReasonDeadline
	)
	type endings = map[ebb.Reason]int
	for _, c := range []struct {
		name, client, db, fault string
		endings                 endings
		attempts                int
		latency, work, wasted   float64
	}{
		{"workers share a queue", "batch: 4, calls: [db]", "workers: 2", "", endings{ok: 4}, 4, 1.5, 4, 0},
		{"latency is paid both ways", "batch: 1, calls: [{service: db, latency: 250ms}]", "workers: 1", "", endings{ok: 1}, 1, 1.5, 1, 0},
		{"calls are made in order", "batch: 1, calls: [db, db, db]", "workers: 3", "", endings{ok: 1}, 3, 3, 3, 0},
		{"a full queue refuses", "batch: 5, calls: [{service: db, policy: none}]", "workers: 1, queue: 2", "", endings{ok: 3, spent: 2}, 5, 2, 3, 0},
		{"a refusal costs work", "batch: 4, calls: [{service: db, policy: none}]", "workers: 1, queue: 1, reject_cost: 1s", "", endings{ok: 2, spent: 2}, 4, 2.5, 2, 0},
		{"abandoned work still runs", "batch: 4, calls: [{service: db, policy: none, timeout: 1500ms}]", "workers: 1", "", endings{ok: 1, spent: 3}, 4, 1, 4, 3},
		{"unless it is dropped", "batch: 4, calls: [{service: db, policy: none, timeout: 1500ms}]", "workers: 1, drop_expired: true", "", endings{ok: 1, spent: 3}, 4, 1, 2, 1},
		{"the policy's timeout comes first", "batch: 1, calls: [{service: db, policy: timeout=2s, timeout: 1ms}]", "workers: 1", "", endings{ok: 1}, 1, 1, 1, 0},
		{"a deadline ends the call", "batch: 2, deadline: 1500ms, calls: [db]", "workers: 1", "", endings{ok: 1, overdue: 1}, 2, 1, 2, 1},
		{"a limit asks for a second", "batch: 4, calls: [{service: db, policy: jitter=none}]", "workers: 4, limit: 2/s", "", endings{ok: 4}, 6, 1.5, 4, 0},
		// The third's refusal holds the fourth, and they go a tenth of a second apart.
		{"which under a rate holds the next call", "batch: 4, calls: [{service: db, policy: jitter=none rate=adaptive}]", "workers: 4, limit: 2/s", "", endings{ok: 4}, 5, 1.525, 4, 0},
		{"a pause starts nothing", "batch: 1, calls: [db]", "workers: 1", "kind: pause, at: 0s, for: 3s", endings{ok: 1}, 1, 4, 1, 0},
		{"a pause lets work finish", "batch: 2, calls: [db]", "workers: 1", "kind: pause, at: 500ms, for: 2500ms", endings{ok: 2}, 2, 2.5, 2, 0},
		{"slow stretches work", "batch: 1, calls: [db]", "workers: 1", "kind: slow, factor: 3, at: 0s, for: 1s", endings{ok: 1}, 1, 3, 3, 0},
		{"refuse ends on time", "batch: 1, calls: [{service: db, policy: base=2s jitter=none}]", "workers: 1", "kind: refuse, at: 0s, for: 2s", endings{ok: 1}, 2, 3, 1, 0},
		{"a fault can hit one replica", "batch: 4, calls: [{service: db, policy: none}]", "workers: 2, replicas: 2, balance: round-robin", "kind: refuse, replica: 1, at: 0s, for: 2s", endings{ok: 2, spent: 2}, 4, 1, 2, 0},
		{"a lost call with no timeout hangs", "batch: 3, calls: [db]", "workers: 1", "kind: lose, share: 100%, at: 0s, for: 2s", endings{}, 3, math.NaN(), 0, 0},
		{"calls outlive the duration", "batch: 30, calls: [db]", "workers: 1", "", endings{ok: 30}, 30, 15.5, 30, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := fmt.Sprintf("duration: 10s\nclients: {job: {%s}}\nservices: {db: {work: 1s, %s}}\n", c.client, c.db)
			if c.fault != "" {
				text += fmt.Sprintf("faults: [{service: db, %s}]", c.fault)
			}
			r := once(t, text)
			db := r.Services[0]
			got := fmt.Sprintf("%d attempts, latency %.3f, work %.3f, wasted %.3f", db.Attempts, r.Latency.Mean, db.Work, db.Wasted)
			want := fmt.Sprintf("%d attempts, latency %.3f, work %.3f, wasted %.3f", c.attempts, c.latency, c.work, c.wasted)
			if got != want || !maps.Equal(r.Endings, c.endings) {
				t.Errorf("got  %s, %v\nwant %s, %v", got, r.Endings, want, c.endings)
			}
		})
	}
}

func TestAWorkerIsBusyUntilItsCallsEnd(t *testing.T) {
	r := once(t, `
duration: 10s
clients: {job: {batch: 2, calls: [{service: api, policy: none, timeout: 3500ms}]}}
services:
  api: {workers: 1, work: 1s, calls: [db]}
  db: {workers: 9, work: 1s}`)
	// The second job starts at 2s and calls db at 3s; its client has left when db finishes.
	if r.Success() != 0.5 || r.Services[0].Wasted != 0 || math.Abs(r.Services[1].Wasted-1) > 1e-9 {
		t.Errorf("success %v, wasted %v and %v; want 0.5, 0 and 1", r.Success(), r.Services[0].Wasted, r.Services[1].Wasted)
	}
}

func TestLIFOServesFreshRequestsThroughAnOverload(t *testing.T) {
	const overload = "duration: 1m\nclients: {web: {rate: 200/s, calls: [{service: db, policy: none, timeout: 1s}]}}\nservices: {db: {workers: 1, work: 10ms, order: %s}}"
	fifo, lifo := once(t, fmt.Sprintf(overload, "fifo")).Success(), once(t, fmt.Sprintf(overload, "lifo")).Success()
	if fifo > 0.05 || lifo < 0.45 {
		t.Errorf("success is %v under FIFO and %v under LIFO; want near 0 and near a half", fifo, lifo)
	}
}

func TestSurgeMultipliesArrivals(t *testing.T) {
	runs := play(t, parse(t, `
duration: 100s
clients: {web: {rate: 10/s, calls: [db]}}
services: {db: {workers: 100, work: 1ms}}
faults: [{client: web, kind: surge, factor: 5, at: 10s, for: 20s}, {client: web, kind: surge, factor: 2, at: 20s, for: 20s}]`), 24)
	near(t, "calls", runs, func(r service.Result) float64 { return float64(r.Calls) }, 10*(70+10*5+10*10+10*2))
}

func TestPinnedCallsKeepTheirPolicy(t *testing.T) {
	original := example(t, "gateway")
	changed := under(t, original, "attempts=7")
	if changed.Clients[0].Calls[0].Policy.Attempts != 7 || changed.Services[0].Calls[0].Policy.Attempts != 1 {
		t.Errorf("got %+v", changed)
	}
	if !reflect.DeepEqual(original, example(t, "gateway")) {
		t.Error("WithPolicy changed the original")
	}
}

func TestPoliciesSeeTheSameArrivals(t *testing.T) {
	s := example(t, "quick-pause")
	if a, b := play(t, under(t, s, "none"), 1)[0], play(t, under(t, s, "textbook"), 1)[0]; a.Calls != b.Calls {
		t.Errorf("%d calls under one policy, and %d under another", a.Calls, b.Calls)
	}
}

func TestEndlessRetriesGetAVerdict(t *testing.T) {
	r := play(t, under(t, example(t, "quick-pause"), "textbook attempts=unlimited cap=1s"), 1)[0]
	if r.Recovered != 0 || r.Unfinished == 0 {
		t.Errorf("recovered is %v with %d unfinished; want 0 and many", r.Recovered, r.Unfinished)
	}
}

func TestRunsThatOutgrowTheLimitsStopAndSayWhy(t *testing.T) {
	for want, text := range map[string]string{
		"most of them at db":   "clients: {web: {rate: 1000/s, calls: [{service: db, timeout: 1ms}]}}\nservices: {db: {workers: 1, work: 1s}}",
		"in progress at once":  "clients: {web: {rate: 1000/s, calls: [db]}}\nservices: {db: {workers: 1, work: 1s}}",
		"has done the work of": "clients: {web: {rate: 1000/s, calls: [db]}}\nservices: {db: {workers: 9, work: 1ms}}",
	} {
		_, err := service.Run(simlimit.Divide(t.Context(), 2000), parse(t, "duration: 1h\n"+text), sim.Seed{})
		if !errors.Is(err, sim.ErrLimit) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a limit with %q", err, want)
		}
	}
	_, err := service.Run(t.Context(), under(t, example(t, "blip"), "curve=none attempts=unlimited"), sim.Seed{})
	if !errors.Is(err, sim.ErrLimit) || !strings.Contains(err.Error(), "in no time at all") {
		t.Errorf("a loop that takes no time gave %v", err)
	}
}

func TestRunHeedsItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := service.Run(ctx, example(t, "pause"), sim.Seed{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestEventsDoNotAllocate(t *testing.T) {
	s := example(t, "lossy")
	allocations := func(duration time.Duration) float64 {
		s.Duration = duration
		return testing.AllocsPerRun(1, func() {
			if _, err := service.Run(t.Context(), s, sim.Seed{}); err != nil {
				t.Fatal(err)
			}
		})
	}
	// 40,000 more calls may double a buffer or two.
	if short, long := allocations(30*time.Second), allocations(300*time.Second); long > short+10 {
		t.Errorf("%v allocations in a short run, and %v in one ten times as long", short, long)
	}
}
