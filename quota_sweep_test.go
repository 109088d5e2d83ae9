//go:build validate

package ebb_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

// This logs the times of the batches in docs/validation.md.
//
// A batch is 2,000 calls from 8 to 2,000 workers, under a quota of 100 a second, so it needs at least 19 to 20 s. The
// server counts in a window, or has a bucket of 100, 10 or 1.
func TestSweepNoBatchLosesACall(t *testing.T) {
	for name, server := range map[string]func() limiter{
		"window": func() limiter { return fixedWindow(100, 0) }, "bucket of 100": func() limiter { return bucket(100, 100) },
		"bucket of 10": func() limiter { return bucket(100, 10) }, "bucket of 1": func() limiter { return bucket(100, 1) },
	} {
		for hint := range hints {
			least, most, refused := math.Inf(1), 0.0, 0.0
			for _, workers := range []int{8, 64, 2000} {
				for _, latency := range []time.Duration{ms, 30 * ms} {
					synctest.Test(t, func(t *testing.T) {
						got := runBatch(t.Context(), underQuota(t, "rate=adaptive"), 2000, workers, latency, server(), hints[hint])
						if got.lost > 0 {
							t.Errorf("%s, %s, %d workers: %d calls were lost", name, hint, workers, got.lost)
						}
						// A quota of 100 a second lets the batch through in 19 to 20 s. A small bucket takes some more to find.
						if name != "bucket of 1" && (got.refused >= 0.1 || got.took > 26*sec) {
							t.Errorf("%s, %s, %d workers: %+v", name, hint, workers, got)
						}
						least, most, refused = min(least, got.took.Seconds()), max(most, got.took.Seconds()), max(refused, got.refused)
					})
				}
			}
			t.Logf("%s, %s: %.1f to %.1f s, with up to %.0f%% refused", name, hint, least, most, 100*refused)
		}
	}
}
