package search

import (
	"slices"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/explain/export"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/platform"
)

// walk makes moves at random, and shows each policy on the way.
func walk(t *testing.T, from, tunable string, visit func(start, p ebb.Policy)) {
	t.Helper()
	start, err := ebb.ParsePolicy(from)
	on := platform.Any
	if tunable != "" && err == nil {
		on, err = platform.Parse(tunable)
	}
	if err != nil {
		t.Fatal(err)
	}
	p, random, seen := start, sim.Seed{}.Stream(0), map[ebb.Policy]bool{}
	for range 500 {
		if p = moves[random.IntN(len(moves))].apply(p, on); !seen[p] {
			seen[p] = true
			visit(start, p)
		}
	}
	if len(seen) < 5 {
		t.Errorf("from %s on %q, the moves reach only %v", from, tunable, seen)
	}
}

func TestMovesLeaveTimeLimitsAndTheRate(t *testing.T) {
	walk(t, "istio within=1m timeout=adaptive timeout.max=1s rate=5/s", "", func(start, p ebb.Policy) {
		if p.Validate() != nil || differ(start, p, "within", "timeout", "rate") || p.Jitter == ebb.NoJitter {
			t.Errorf("reached %v", p)
		}
		if back := restored(p, start, slices.Concat(settings...)); back != start {
			t.Errorf("%v is restored to %v", p, back)
		}
	})
}

func TestMovesKeepToTheKeysGiven(t *testing.T) {
	walk(t, "textbook", "attempts, Breaker", func(start, p ebb.Policy) {
		if differ(start, p, "base", "cap", "curve", "factor", "jitter", "budget", "inflight", "throttle") {
			t.Errorf("reached %v", p)
		}
	})
}

func TestAPlatformCanRunEveryMove(t *testing.T) {
	for _, tool := range []string{"envoy", "gateway-api", "grpc", "istio", "resilience4j"} {
		from := map[string]string{"grpc": "base=120ms cap=12s jitter=33.3% budget=off", "resilience4j": "base=100ms cap=10s jitter=none budget=off"}[tool]
		if from == "" {
			from = "istio"
		}
		walk(t, from, tool, func(_, p ebb.Policy) {
			config, err := export.Write(tool, p)
			if err != nil || p.Attempts != 1 && len(config.Changes) > 0 {
				t.Errorf("%s cannot run %v: %+v, %v", tool, p, config.Changes, err)
			}
		})
	}
}

func TestMoreAttemptsComeWithALimit(t *testing.T) {
	none, _ := ebb.ParsePolicy("none")
	istio, _ := platform.Parse("istio")
	if got := move("attempts=6").apply(none, platform.Any); got != (ebb.Policy{Attempts: 6}) {
		t.Errorf("got %v", got)
	}
	if got := move("attempts=6").apply(none, istio); got.Attempts != 6 || got.Inflight == 0 || got.Budget != ebb.NoBudget {
		t.Errorf("for Istio, got %v", got)
	}
}
