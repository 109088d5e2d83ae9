//go:build validate

package fit

import (
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
)

// The waits are disturbed by simulated stalls. A fit needs the exact curve, the base, factor and cap within 15%, and
// the jitter within 10 points.
func TestSweepRandomPoliciesAreFoundOnABusyMachine(t *testing.T) {
	sweeptest.Sweep(t, 600, 0.03, fitsRandomPolicy)
}
