// Package sweeptest judges an estimate that is allowed to be wrong now and then.
//
// A test of such an estimate is written for one seeded draw. A quick test runs a few draws, and needs them all to
// pass. A sweep runs many, and fails only if too many miss, so that no rule need be added for one unlucky draw.
package sweeptest

import "testing"

// A Check tests the draw that a seed gives. It tells miss of each way in which the estimate is wrong, and uses t
// for what must hold in every draw.
type Check func(t *testing.T, seed uint64, miss func(format string, args ...any))

// Quick fails if any of the first so many draws misses.
func Quick(t *testing.T, draws int, check Check) {
	t.Helper()
	for seed := range uint64(draws) {
		check(t, seed, func(format string, args ...any) {
			t.Helper()
			t.Errorf("seed %d: "+format, append([]any{seed}, args...)...)
		})
	}
}

// Sweep fails if more than a share of the first so many draws miss. It logs every miss.
func Sweep(t *testing.T, draws int, share float64, check Check) {
	t.Helper()
	missed := map[uint64]bool{}
	for seed := range uint64(draws) {
		check(t, seed, func(format string, args ...any) {
			t.Helper()
			missed[seed] = true
			t.Logf("seed %d: "+format, append([]any{seed}, args...)...)
		})
	}
	t.Logf("%d of %d draws missed", len(missed), draws)
	if allowed := int(share * float64(draws)); len(missed) > allowed {
		t.Errorf("at most %d may miss", allowed)
	}
}
