// Package simlimit holds the limits on a scenario that the simulator and the command must agree on.
package simlimit

import (
	"context"
	"time"
)

const (
	// FileSize is the most bytes in a scenario file.
	FileSize = 1 << 20
	// OpenCalls is the most calls that a run may have in progress at once.
	OpenCalls = 5_000_000
	// LiveDuration is the longest scenario that may be played in real time.
	LiveDuration = 15 * time.Minute
)

type divisorKey struct{}

// Divide returns a context whose runs get a fraction of the limits on requests, open
// calls and queues. It is for a caller that tries many scenarios, or serves other people's.
func Divide(ctx context.Context, by int) context.Context {
	return context.WithValue(ctx, divisorKey{}, by)
}

// Divisor is what Divide was given, and at least 1.
func Divisor(ctx context.Context) int {
	by, _ := ctx.Value(divisorKey{}).(int)
	return max(1, by)
}
