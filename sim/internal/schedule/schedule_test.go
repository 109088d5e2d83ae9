package schedule

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb/sim"
)

func TestAgendaGivesTheEarliest(t *testing.T) {
	random := sim.Seed{}.Stream(0)
	var a Agenda
	due := map[int32]int64{}
	for id := range int32(3000) {
		due[id] = min(random.Int64N(50)<<random.IntN(58), Never)
		a.Add(due[id], id)
		for !a.Empty() && (random.IntN(5) < 2 || id == 2999) {
			next := a.Next()
			at, taken := a.Take()
			if want, ok := due[taken]; !ok || at != want || at != next {
				t.Fatalf("took %d at %d after Next said %d; it was due at %d (%v)", taken, at, next, want, ok)
			}
			delete(due, taken)
			for _, other := range due {
				if other < at {
					t.Fatalf("took %d with %d still due", at, other)
				}
			}
		}
	}
	if len(due) != 0 || a.Next() != Never {
		t.Errorf("%d entries were lost, and Next is %d", len(due), a.Next())
	}
}

func TestArrivalsAreBernoulliTrials(t *testing.T) {
	const stations, ticks = 3, 20_000
	for _, p := range []float64{0, 1e-300, 0.02, 0.6, 1} {
		a := NewArrivals(stations, p, sim.Seed{}.Stream(0))
		counts, last := make([]float64, stations), slices.Repeat([]int64{-1}, stations)
		for a.At < ticks {
			at := a.At
			id := a.Take()
			if at <= last[id] {
				t.Fatalf("p=%v: station %d has a frame at %d after one at %d", p, id, at, last[id])
			}
			counts[id], last[id] = counts[id]+1, at
		}
		for id, count := range counts {
			if math.Abs(count-p*ticks) > 4*math.Sqrt(ticks*p*(1-p)) {
				t.Errorf("p=%v: station %d had %v frames in %d ticks", p, id, count, ticks)
			}
		}
	}
}

func TestSteps(t *testing.T) {
	if _, err := Allow(11, 10, 100); !errors.Is(err, sim.ErrLimit) {
		t.Errorf("11 steps under a limit of 10: %v", err)
	}
	steps, err := Allow(5, 1000, 100)
	for err == nil {
		err = steps.Take(t.Context())
	}
	if !errors.Is(err, sim.ErrLimit) || steps.Taken <= 100 || steps.Taken > 5000 {
		t.Errorf("stopped after %d steps: %v", steps.Taken, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (&Steps{Limit: 100}).Take(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("the first step under a cancelled context: %v", err)
	}
}

func TestSlots(t *testing.T) {
	for wait, want := range map[time.Duration]int64{0: 1, 1: 1, 100: 1, 101: 2, 200: 2, 201: 3, math.MaxInt64: math.MaxInt64/100 + 1} {
		if got := Slots(wait, 100); got != want {
			t.Errorf("%d is %d slots, want %d", wait, got, want)
		}
	}
}
