package export

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
)

// pythonSeconds writes a time as Python's number of seconds.
func pythonSeconds(d time.Duration) string {
	if d == ebb.NoCap {
		return `float("inf")`
	}
	return units.FormatNumber(float64(d) / float64(time.Second))
}

// keepPythonCurve keeps the waits. A curve that is not constant, linear, exponential or one of also becomes
// exponential.
func (t *translation) keepPythonCurve(why string, also ...ebb.Curve) {
	w := t.want
	t.kept.Curve, t.kept.Factor = w.Curve, w.Factor
	t.kept.Base, t.kept.Cap = w.Base, w.Cap
	t.kept.Jitter = w.Jitter
	t.because(why, "curve", "factor", "jitter")
	if w.Jitter == ebb.Decorrelated {
		t.kept.Curve, t.kept.Factor, t.kept.Jitter = ebb.Exponential, 2, ebb.FullJitter
	} else if !slices.Contains(append(also, ebb.Exponential, ebb.Constant, ebb.Linear), w.Curve) {
		t.kept.Curve, t.kept.Factor = ebb.Exponential, t.growth()
	}
}

// pythonJitter is the Python that follows an expression for the ceiling, to draw a wait below it.
func (t *translation) pythonJitter() string {
	if t.kept.Jitter == ebb.NoJitter {
		return ""
	}
	return fmt.Sprintf(" * random.uniform(%v, 1)", math.Round(1e6*(1-t.kept.Jitter))/1e6)
}
