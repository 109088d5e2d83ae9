//go:build validate

package probe

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
)

func near[T time.Duration | float64](got, want T) bool {
	return math.Abs(float64(got)/float64(want)-1) <= 0.15
}

// The policies are seeded. ebbhttp's jitter cannot be, so each has waits enough to leave little doubt of its curve.
func TestSweepRandomPoliciesOfEbbHTTP(t *testing.T) {
	sweeptest.Sweep(t, 150, 0.03, func(t *testing.T, seed uint64, miss func(string, ...any)) {
		random := rand.New(rand.NewPCG(1, seed))
		curve := []string{"exponential", "polynomial", "linear", "fibonacci", "constant", "exponential"}[seed%6]
		base := 20 + random.IntN(60)
		jitter := []int{0, 100, 15 + random.IntN(85)}[random.IntN(3)]
		text := fmt.Sprintf("curve=%s base=%dms jitter=%d%% attempts=%d cap=off budget=off",
			curve, base, jitter, 7+random.IntN(2))
		if curve == "exponential" || curve == "polynomial" {
			text += fmt.Sprintf(" factor=%.2f", 1.4+0.5*random.Float64())
		}
		want, got := policyOf(text), probed(t, get(text)).Policy()
		if got == nil || got.Attempts != want.Attempts || got.Within != 0 || got.Timeout != 0 {
			t.Errorf("%s is seen as %v", text, shown(got)) // none of these rests on the jitter's luck
			return
		}
		sameFactor := want.Factor == 0 || near(got.Factor, want.Factor)
		sameJitter := math.Abs(got.Jitter-want.Jitter) <= 0.1
		if got.Curve != want.Curve || !near(got.Base, want.Base) || !sameFactor || !sameJitter {
			miss("%s is seen as %v", text, got)
		}
	})
}
