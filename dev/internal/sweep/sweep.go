// Package sweep is what the statistical sweeps of the service simulator share.
//
// A sweep draws many systems at random, plays each, and counts those on which a promise was missed. It passes
// if that rate is low enough, so no one draw is special. The flags -draws and -seed choose other draws.
package sweep

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbretry/ebb/sim"
)

var (
	draws = flag.Int("draws", 0, "how many systems of each kind a sweep draws; 0 leaves it to the sweep")
	seed  = flag.Uint64("seed", 2027, "which systems a sweep draws")
)

// Draw is the source of chance for one system.
type Draw struct {
	*rand.Rand
	runSeed uint64
}

// Between draws evenly from low to high.
func (d Draw) Between(low, high float64) float64 { return low + (high-low)*d.Float64() }

// Spread draws evenly over the orders of magnitude from low to high.
func (d Draw) Spread(low, high float64) float64 {
	return math.Exp(d.Between(math.Log(low), math.Log(high)))
}

// OneOf draws one of the choices.
func OneOf[T any](d Draw, choices ...T) T { return choices[d.IntN(len(choices))] }

// Seconds converts to a time that is short to print.
func Seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Microsecond)
}

// Draws returns the sources for a sweep that usually makes so many draws.
// The nth depends only on n and the seed, so a longer sweep begins with the draws of a shorter one.
func Draws(usual int) []Draw {
	all := make([]Draw, cmp.Or(*draws, usual))
	for n := range all {
		random := sim.Seed{Base: *seed, Run: n}.Stream(0).Rand
		all[n] = Draw{random, random.Uint64()}
	}
	return all
}

// Misses counts the draws on which a promise was kept or missed. The zero value is ready to use.
type Misses struct{ tried, missed int }

// Count records one draw. It logs a miss, with a description from which the draw can be played again.
func (m *Misses) Count(t testing.TB, kept bool, format string, values ...any) {
	t.Helper()
	m.tried++
	if !kept {
		m.missed++
		t.Logf("miss: "+format, values...)
	}
}

// Add counts another's draws too.
func (m *Misses) Add(other *Misses) {
	m.tried += other.tried
	m.missed += other.missed
}

// Tried is the number of draws counted.
func (m *Misses) Tried() int { return m.tried }

func (m *Misses) String() string { return fmt.Sprintf("%d of %d draws missed", m.missed, m.tried) }

// AtMost fails the test if over that share of the draws missed, or if none was counted.
func (m *Misses) AtMost(t testing.TB, share float64) {
	t.Helper()
	t.Log(m)
	if m.tried == 0 || float64(m.missed) > share*float64(m.tried) {
		t.Errorf("%v, and at most %.3g%% may", m, 100*share)
	}
}
