//go:build !js

package lab

import (
	"context"
	"fmt"
	"time"
)

// limiter lets a few requests in at a time. The others wait a little,
// since the job that a slider has just replaced takes a moment to stop.
type limiter struct {
	places   chan struct{}
	patience time.Duration
}

func newLimiter(b bounds) *limiter { return &limiter{make(chan struct{}, b.jobs), b.patience} }

func (l *limiter) enter(ctx context.Context) error {
	select {
	case l.places <- struct{}{}:
		return nil
	case <-time.After(l.patience):
		return fmt.Errorf("the lab is busy with %d other runs; try again when one has ended", cap(l.places))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *limiter) leave() { <-l.places }
