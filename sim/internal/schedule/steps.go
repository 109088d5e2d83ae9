package schedule

import (
	"context"
	"fmt"

	"github.com/ebbretry/ebb/sim"
)

// Steps counts a run's work, and says when the run must stop.
type Steps struct {
	Limit int64
	Taken int64
}

// Take counts one step. Every so often it checks the context and the limit.
func (s *Steps) Take(ctx context.Context) error {
	s.Taken++
	if s.Taken%4096 != 1 {
		return nil
	}
	return s.check(ctx)
}

func (s *Steps) check(ctx context.Context) error {
	if s.Taken > s.Limit {
		return fmt.Errorf("%w: stopped at %d events in one run; make the run smaller, or the waits longer",
			sim.ErrLimit, s.Limit)
	}
	return ctx.Err()
}

// Allow returns the Steps of a run that is expected to take so many, or refuses
// the run. The limit is most, or lower if that is set and is less.
func Allow(expected float64, lower, most int64) (Steps, error) {
	if lower > 0 {
		most = min(most, lower)
	}
	if expected > float64(most) {
		return Steps{}, fmt.Errorf("%w: one run would take about %.2g events, and the most is %d; make it smaller",
			sim.ErrLimit, expected, most)
	}
	return Steps{Limit: most}, nil
}
