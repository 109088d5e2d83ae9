// Package presets compares each preset with the Go client that it names.
package presets

import (
	"testing"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/core/coretest"
)

// The clients draw from random sources that cannot be seeded, so the checks are
// wide enough never to fail by chance. Among 2,000 uniform draws, the chance
// that none is within 2% of an end is 3e-18, and a mean 5% of the range from
// the middle is 7.7 standard errors out.
const (
	samples       = 2000
	endTolerance  = 0.02
	meanTolerance = 0.05
)

// compareWaits checks that the client's waits before retries first to last fill
// the preset's range evenly. Each call of waits is one failing call's, from retry 1.
func compareWaits(t *testing.T, preset string, first, last int, waits func() []time.Duration) {
	t.Helper()
	rules := coretest.Rules(t, preset)
	calls := make([][]time.Duration, samples)
	if rules.Jitter == core.NoJitter {
		calls = calls[:1]
	}
	for i := range calls {
		calls[i] = waits()
		if len(calls[i]) < last {
			t.Fatalf("the client made %d retries, want %d", len(calls[i]), last)
		}
	}
	for n := first; n <= last; n++ {
		least, most, sum := core.Never, time.Duration(0), time.Duration(0)
		for _, call := range calls {
			least, most, sum = min(least, call[n-1]), max(most, call[n-1]), sum+call[n-1]
		}
		low, high, mean := rules.Shortest(n), rules.Ceiling(n), sum/time.Duration(len(calls))
		within := func(got, want time.Duration, share float64) bool {
			return float64((got - want).Abs()) <= share*float64(high-low)
		}
		if !within(least, low, endTolerance) || !within(most, high, endTolerance) ||
			!within(mean, (low+high)/2, meanTolerance) {
			t.Errorf("%s, retry %d: the client waits %v to %v (mean %v), and the preset %v to %v",
				preset, n, least, most, mean, low, high)
		}
	}
}

func compareAttempts(t *testing.T, preset string, attempts int) {
	t.Helper()
	if want := coretest.Rules(t, preset).Attempts; attempts != want {
		t.Errorf("%s: the client makes %d attempts, and the preset %d", preset, attempts, want)
	}
}

// draw collects the waits before retries 1 to count.
func draw(count int, wait func(n int) time.Duration) []time.Duration {
	waits := make([]time.Duration, count)
	for i := range waits {
		waits[i] = wait(i + 1)
	}
	return waits
}

// gaps turns the times of attempts into the waits between them.
func gaps(times []time.Time) []time.Duration {
	return draw(len(times)-1, func(n int) time.Duration { return times[n].Sub(times[n-1]) })
}
