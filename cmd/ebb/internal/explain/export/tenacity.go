package export

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
)

// writeTenacity writes Python that makes a decorator.
func writeTenacity(t *translation) string {
	t.kept.Attempts = t.want.Attempts
	var stops []string
	if t.kept.Attempts != ebb.Unlimited {
		stops = append(stops, fmt.Sprintf("tenacity.stop_after_attempt(%d)", t.kept.Attempts))
	}
	wait, usesRandom := "", false
	if t.retries() {
		t.kept.Within = t.want.Within
		if t.kept.Within > 0 {
			stops = append(stops, fmt.Sprintf("tenacity.stop_before_delay(%s)", pythonSeconds(t.kept.Within)))
			t.note("stop_before_delay needs tenacity 8.3.")
		}
		wait, usesRandom = t.keepTenacityWaits()
		t.note("Put @retry on the call. OSError covers the errors of urllib and requests, a 404 among them: " +
			"narrow it to what is safe and useful to repeat.")
	}
	t.because("tenacity keeps nothing across calls", "budget", "inflight", "breaker", "throttle", "rate")
	t.because("set it on the client that makes the call", "timeout")
	return lineIf(usesRandom, "import random\n") +
		"import tenacity\n\nretry = tenacity.retry(\n" +
		lineIf(len(stops) > 0, "    stop=%s,", strings.Join(stops, " | ")) +
		lineIf(wait != "", "    wait=%s,", wait) +
		"    retry=tenacity.retry_if_exception_type(OSError),\n    reraise=True,\n)\n"
}

// keepTenacityWaits returns the expression for the waits, and whether it needs Python's random module.
// It uses one of tenacity's own waits where that is exact, and otherwise a function.
func (t *translation) keepTenacityWaits() (wait string, usesRandom bool) {
	w := t.want
	if w.Curve == ebb.NoWait {
		t.kept.Curve = ebb.NoWait
		return "", false
	}
	t.keepPythonCurve("tenacity's waits are constant, linear or exponential")
	base, limit := pythonSeconds(w.Base), ""
	if w.Cap != ebb.NoCap {
		limit = ", max=" + pythonSeconds(w.Cap)
	}
	exponential := fmt.Sprintf("multiplier=%s, exp_base=%v%s", base, t.kept.Factor, limit)
	var ceiling string
	switch jitter := t.kept.Jitter; {
	case t.kept.Curve == ebb.Constant && jitter != ebb.NoJitter:
		shortest := time.Duration(math.Round(float64(w.Base) * (1 - jitter)))
		return fmt.Sprintf("tenacity.wait_random(%s, %s)", pythonSeconds(shortest), base), false
	case t.kept.Curve == ebb.Constant:
		ceiling = fmt.Sprintf("tenacity.wait_fixed(%s)", base)
	case t.kept.Curve == ebb.Linear:
		ceiling = fmt.Sprintf("tenacity.wait_incrementing(start=%s, increment=%[1]s%s)", base, limit)
	case jitter == ebb.FullJitter:
		return "tenacity.wait_random_exponential(" + exponential + ")", false
	default:
		ceiling = "tenacity.wait_exponential(" + exponential + ")"
	}
	if t.kept.Jitter == ebb.NoJitter {
		return ceiling, false
	}
	return "lambda state: " + ceiling + "(state)" + t.pythonJitter(), true
}
