package live_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/service/live"
)

func parse(t *testing.T, text string) *service.Scenario {
	t.Helper()
	s, err := service.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func example(t *testing.T, name string) *service.Scenario {
	t.Helper()
	data, _ := examples.Read(name)
	return parse(t, string(data))
}

func simulate(t *testing.T, s *service.Scenario) service.Result {
	t.Helper()
	r, err := service.Run(t.Context(), s, sim.Seed{Base: 1})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// The counts in these cases do not depend on timing, so a loaded machine gives the same.
func TestCountsEqualTheSimulators(t *testing.T) {
	for name, c := range map[string]struct{ client, api, fault string }{
		"healthy":       {"rate: 200/s, instances: 3, calls: [{service: api, latency: 1ms}]", "replicas: 2, balance: least-busy", ""},
		"layers":        {"batch: 5, calls: [{service: api, policy: textbook base=1ms}]", "order: lifo", "db, kind: errors, share: 100%"},
		"refused":       {"batch: 30, calls: [{service: api, policy: base=1ms}]", "order: fifo", "api, kind: refuse"},
		"lost":          {"batch: 3, calls: [{service: api, policy: textbook base=1ms, timeout: 20ms}]", "order: fifo", "api, kind: lose, share: 100%"},
		"deadline":      {"batch: 3, deadline: 500ms, calls: [api]", "order: fifo", "api, kind: pause"},
		"no queue":      {"batch: 4, calls: [{service: api, policy: none}]", "queue: 0, reject_cost: 1ms", "api, kind: pause"},
		"fan-out":       {"batch: 9, calls: [{parallel: [{service: api, times: 3, pool: 2}, db]}]", "order: fifo", ""},
		"rate limit":    {"batch: 4, calls: [{service: api, policy: none}]", "limit: 1/h", ""},
		"users who nap": {"users: 3, think: 1us, calls: [{service: api, policy: none, timeout: 400ms}]", "order: fifo", "api, kind: pause"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := fmt.Sprintf(`
duration: 300ms
clients: {web: {%s}}
services:
  api: {workers: 2, work: 1ms, %s, calls: [{service: db, policy: textbook base=1ms}]}
  db: {workers: 2, work: 1ms}
`, c.client, c.api)
			if c.fault != "" {
				text += fmt.Sprintf("faults: [{service: %s, at: 0s, for: 1h}]", c.fault)
			}
			want := simulate(t, parse(t, text))
			got, err := live.Run(t.Context(), parse(t, text), sim.Seed{Base: 1})
			if err != nil {
				t.Fatal(err)
			}
			if got.Calls != want.Calls || !maps.Equal(got.Endings, want.Endings) || len(got.Goodput) != len(want.Goodput) {
				t.Errorf("live: %d calls, %v; simulated: %d calls, %v", got.Calls, got.Endings, want.Calls, want.Endings)
			}
			for i, s := range got.Services {
				if s.Attempts != want.Services[i].Attempts {
					t.Errorf("%s had %d attempts live, and %d simulated", s.Name, s.Attempts, want.Services[i].Attempts)
				}
			}
		})
	}
}

func TestStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := live.Run(ctx, example(t, "pause"), sim.Seed{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestRefusesWhatItCannotPlay(t *testing.T) {
	long, fast := example(t, "pause"), example(t, "blip")
	long.Duration, fast.Clients[0].Rate = time.Hour, 1e5
	for _, s := range []*service.Scenario{long, fast} {
		if _, err := live.Run(t.Context(), s, sim.Seed{}); !errors.Is(err, sim.ErrLimit) {
			t.Errorf("%s: got %v", s.Name, err)
		}
	}
}
