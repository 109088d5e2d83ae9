package parallel

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb/sim"
)

func TestMapKeepsTheOrder(t *testing.T) {
	squares, err := Map(t.Context(), 100, func(_ context.Context, i int) (int, error) { return i * i, nil })
	if err != nil || len(squares) != 100 {
		t.Fatal(len(squares), err)
	}
	for i, square := range squares {
		if square != i*i {
			t.Fatalf("result %d is %d", i, square)
		}
	}
}

func TestMapStopsEarly(t *testing.T) {
	for _, want := range []error{sim.ErrLimit, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		var started atomic.Int64
		results, err := Map(ctx, 10_000, func(ctx context.Context, i int) (int, error) {
			started.Add(1)
			if i == 0 && errors.Is(want, sim.ErrLimit) {
				return 0, want
			} else if i == 0 {
				cancel()
			}
			<-ctx.Done()
			return 0, nil
		})
		cancel()
		if !errors.Is(err, want) || results != nil || int(started.Load()) > runtime.GOMAXPROCS(0)+1 {
			t.Errorf("%v after %d jobs, want %v", err, started.Load(), want)
		}
	}
}

func TestFirstIsTheLowest(t *testing.T) {
	for from, want := range map[int]int{0: 0, 37: 37, 999: 999, 1000: -1} {
		got, err := First(t.Context(), 1000, func(_ context.Context, i int) (bool, error) { return i >= from, nil })
		if got != want || err != nil {
			t.Errorf("got %d and %v, want %d", got, err, want)
		}
	}
}

func TestSerialJobsNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		_, err := Map(Serial(t.Context()), 8, func(context.Context, int) (int, error) {
			if running.Add(1) > 1 {
				t.Error("two jobs ran at once")
			}
			time.Sleep(time.Second)
			return int(running.Add(-1)), nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
