//go:build !race

// These are long and share no memory, so "make test" runs them without the race detector.

package tune

import (
	"context"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

func TestFindsAPolicyThatRidesOutThePause(t *testing.T) {
	data, _ := examples.Read("pause")
	s, err := service.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	// A third of the example, which only makes the pause a larger share of it.
	s.Duration, s.Faults[0].At = 200*time.Second, 20*time.Second
	found, err := Search(t.Context(), Problem{Scenarios: []*service.Scenario{s}, Seed: 1, Shortfall: func(int, []service.Result) float64 { return 0 }})
	if err != nil {
		t.Fatal(err)
	}
	runs, err := parallel.Map(t.Context(), 6, func(ctx context.Context, run int) (service.Result, error) {
		return service.Run(ctx, Apply(s, found.Best[0]), sim.Seed{Base: 1, Run: run})
	})
	if success := sim.Summarize(runs, service.Result.Success).Mean; err != nil || !(success >= 0.9) {
		t.Errorf("%v has success %v (%v), want at least 0.9", found.Best[0], success, err)
	}
	if found.Runs > 3*found.Tried || found.Runs > Runs {
		t.Errorf("%d runs for %d policies; most should get only one", found.Runs, found.Tried)
	}
}

func TestEveryCandidateIsValid(t *testing.T) {
	random := sim.Seed{}.Stream(0)
	for range 200 {
		for _, at := range randomPoint(random).neighbours() {
			if err := at.policy().Validate(); err != nil {
				t.Fatalf("%v: %v", at, err)
			}
		}
	}
}

func TestApplyLeavesTimeLimits(t *testing.T) {
	own := ebb.Policy{Attempts: 9, Within: time.Minute, Timeout: ebb.AdaptiveTimeout, TimeoutMax: time.Second}
	s := &service.Scenario{Clients: []service.Client{{Calls: []service.Call{{Policy: own}}}}}
	want := own
	want.Attempts = 2
	if got := Apply(s, ebb.Policy{Attempts: 2}).Clients[0].Calls[0].Policy; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
