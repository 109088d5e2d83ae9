//go:build validate

package fit

import (
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
)

func TestSweepRandomPoliciesAreFoundOnABusyMachine(t *testing.T) {
	sweeptest.Sweep(t, 600, 0.03, fitsRandomPolicy)
}
