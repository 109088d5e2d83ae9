package channel

import (
	"context"
	"fmt"
	"math"

	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/channel"
)

// replayEvents keeps a replay quick enough for a page to wait for.
const replayEvents = 50_000_000

// Replay is the start of one policy's first run, slot by slot, as the lab animates it.
type Replay struct {
	Name     string         `json:"name"`
	Policy   string         `json:"policy"` // empty for ALOHA
	Protocol model.Protocol `json:"protocol"`
	Stations int            `json:"stations"`
	// Theory is the throughput that theory gives for these settings, if it gives one.
	Theory *float64 `json:"theory"`
	*model.Trace
	// Result has the figures of just these slots or, for a burst, of all of it.
	Result model.Result `json:"-"`
}

// Replays plays the first slots of a job of [Study], once for each of its policies.
// The job's own slots and runs play no part, and it must not be a sweep.
func Replays(ctx context.Context, j *study.Job, slots int) ([]Replay, error) {
	s := j.Simulation.(*simulation)
	if err := s.resolve(j); err != nil {
		return nil, err
	}
	if s.sweep {
		return nil, fmt.Errorf("a trace follows one run; leave out %s", j.Flag("sweep"))
	}
	if slots < 1 || slots > model.MaxTraceSlots {
		return nil, fmt.Errorf("a trace of %d slots was asked for, and it must be from 1 to %d",
			slots, model.MaxTraceSlots)
	}
	cases, err := s.cases(j)
	if err != nil {
		return nil, err
	}
	return parallel.Map(ctx, len(cases), func(ctx context.Context, i int) (Replay, error) {
		c := cases[i]
		c.Slots, c.Trace = slots, slots
		result, err := c.run(ctx, replayEvents, sim.Seed{Base: j.Seed})
		if err != nil {
			return Replay{}, err
		}
		replay := Replay{
			Name: c.row.Name, Policy: c.row.Policy, Protocol: c.Protocol, Stations: c.Stations,
			Trace: result.Trace, Result: result,
		}
		if theory := c.Theory(); !math.IsNaN(theory) {
			replay.Theory = &theory
		}
		return replay, nil
	})
}
