// Package storm is ebb storm, which compares policies on a crowd that fails together. Every client needs one success
// and sends at tick 0. The server fails everything while it is down, and then serves up to its capacity in each tick.
// The model is in sim/storm; this package has the settings, the runs and the report.
//
// One run may have 3·10⁸ requests and 2 million active ticks, and all of a command's runs 4·10⁹ requests.
package storm

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/storm"
)

// Study describes the command.
var Study = study.Study{
	Name:    "storm",
	Summary: "Simulate a crowd that fails together",
	Help: `Every client needs one success, and sends at tick 0. The server fails everything
while it is down, and then serves up to its capacity in each tick.

With no --policy, five well-known policies are compared.`,
	Examples: `  ebb storm
  ebb storm --clients 1000 --capacity 50 --down 20
  ebb storm --policy 'mine: base=300ms attempts=8' --policy textbook --json`,
	New: func() study.Simulation {
		return &simulation{model.Config{Clients: 200, Capacity: 20, Down: 6, Tick: 100 * time.Millisecond}}
	},
}

// UsualPolicies are compared when the user gives none.
var UsualPolicies = []string{
	"next tick: curve=none attempts=10 cap=6.4s",
	"no jitter: base=200ms jitter=none attempts=10 cap=6.4s",
	"full jitter: base=200ms jitter=full attempts=10 cap=6.4s",
	"equal jitter: base=200ms jitter=equal attempts=10 cap=6.4s",
	"decorrelated: base=100ms jitter=decorrelated attempts=10 cap=6.4s",
}

const (
	// mostRequests bounds one command, over all its runs.
	mostRequests int64 = 4_000_000_000
	// Hardly a policy gets by on fewer than leastRequests for each client.
	leastRequests = 4
)

type simulation struct{ model.Config }

func (s *simulation) Options() []*study.Option {
	return []*study.Option{
		study.CountOption(&s.Clients, "clients", 1, model.MaxClients, "clients in the crowd"),
		study.CountOption(&s.Capacity, "capacity", 1, 1_000_000_000, "requests that the server can serve in a tick"),
		study.CountOption(&s.Down, "down", 0, 1_000_000_000, "ticks for which the server is down"),
		study.TimeOption(&s.Tick, "tick", time.Microsecond, 24*time.Hour, "the length of a tick"),
	}
}

func (s *simulation) Run(ctx context.Context, j *study.Job) (*report.Report, error) {
	if err := j.CheckRequirements(report.Columns(measures)); err != nil {
		return nil, err
	}
	policies := j.PoliciesOr(UsualPolicies...)
	runs := len(policies) * j.ChooseRuns(min(max(1_000_000/s.Clients, 3), 200))
	s.RequestLimit = int(min(mostRequests/int64(runs), model.MaxRequests))
	if s.Clients > s.RequestLimit/leastRequests {
		return nil, fmt.Errorf("%w: %d clients in each of %d runs would pass %d requests; lower %s",
			sim.ErrLimit, s.Clients, runs, mostRequests, j.AnyOfFlags("runs", "clients"))
	}
	// Runs take turns once their crowds add up to the largest, or memory would grow with the cores.
	room := semaphore.NewWeighted(model.MaxClients)
	run := func(ctx context.Context, i int, seed sim.Seed) (model.Result, error) {
		if err := room.Acquire(ctx, int64(s.Clients)); err != nil {
			return model.Result{}, err
		}
		defer room.Release(int64(s.Clients))
		config := s.Config
		config.Policy = policies[i].Parsed
		config.Trace = seed.Run == 0
		result, err := model.Run(ctx, config, seed)
		if err != nil {
			return result, fmt.Errorf("%s: %w", policies[i].Name, err)
		}
		return result, nil
	}
	results, err := study.Replicate(ctx, j, len(policies), run)
	if err != nil {
		return nil, err
	}
	return s.report(j, policies, results), nil
}
