package lab

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

// checkEvery is how often a job's progress is sent, and its bounds are checked.
const checkEvery = 100 * time.Millisecond

// bounds is what requests may take from the machine.
type bounds struct {
	jobs     int           // at once
	patience time.Duration // how long a request waits for its turn
	time     time.Duration // for one job
	memory   uint64        // for all of them
}

// The time is enough for a drill of a large scenario.
var usualBounds = bounds{jobs: 4, patience: 2 * time.Second, time: 10 * time.Minute, memory: 512 << 20}

// enforce does the work, and cancels it if it passes the bounds. It calls tick now and then while the work lasts.
func (b bounds) enforce(ctx context.Context, tick func(), work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()

	began, ticker := time.Now(), time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			if err != nil && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		case <-ticker.C:
			if err := b.exceeded(began); err != nil {
				stop(err)
			}
			tick()
		}
	}
}

// errMemory is wrapped by the error of a job that was stopped for its memory.
var errMemory = errors.New("the lab stops a run that needs")

// exceeded says why a job that began then must stop, if it must.
func (b bounds) exceeded(began time.Time) error {
	const advice = "make it smaller, or use the command, which has no such limit"
	if time.Since(began) >= b.time {
		return fmt.Errorf("the lab stops a run after %.0f minutes; %s", b.time.Minutes(), advice)
	}
	if liveMemory() > b.memory {
		runtime.GC() // the reading may be left from a job that has ended
		if liveMemory() > b.memory {
			return fmt.Errorf("%w over %d MiB of memory; %s", errMemory, b.memory>>20, advice)
		}
	}
	return nil
}

// liveMemory returns the bytes that the last garbage collection found in use.
func liveMemory() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
