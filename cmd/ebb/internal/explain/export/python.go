package export

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
)

func pythonSeconds(d time.Duration) string {
	if d == ebb.NoCap {
		return `float("inf")`
	}
	return units.FormatNumber(float64(d) / float64(time.Second))
}

func writeURLLib3(t *translation) string {
	t.keepAttempts(math.MaxInt32, "with no limit on the whole call, urllib3 needs a number")
	t.because("urllib3 takes a fixed time, here in whole milliseconds", "timeout")
	t.because("urllib3 keeps nothing across calls", "budget", "inflight", "breaker", "throttle", "rate")
	text, class, settings := "import urllib3\n\n", "urllib3.Retry", ""
	if t.retries() {
		t.notes = append(t.notes, "It needs urllib3 2. With requests, mount HTTPAdapter(max_retries=retries). Redirects count against total.")
		if t.kept.Curve = ebb.NoWait; t.firstWait() > 0 {
			text, class = t.keepURLLib3Waits(), "Retry"
			settings = fmt.Sprintf("    backoff_factor=%s,\n    backoff_max=%s,\n", pythonSeconds(t.kept.Base), pythonSeconds(t.kept.Cap))
		}
		settings += "    status_forcelist=[408, 429, 500, 502, 503, 504],\n"
	}
	text += fmt.Sprintf("retries = %s(\n    total=%d,\n%s    raise_on_status=False,\n)\n", class, t.kept.Attempts-1, settings)
	if t.kept.Timeout = wholeMilliseconds(t.want.Timeout); t.kept.Timeout > 0 {
		return text + fmt.Sprintf("http = urllib3.PoolManager(retries=retries, timeout=urllib3.Timeout(total=%s))\n", pythonSeconds(t.kept.Timeout))
	}
	return text + "http = urllib3.PoolManager(retries=retries)\n"
}

// keepURLLib3Waits writes a subclass, since no setting gives the first retry a wait, or the waits a share of jitter.
func (t *translation) keepURLLib3Waits() string {
	t.keepPythonCurve("here the waits are constant, linear, polynomial or exponential", ebb.Polynomial)
	growth := ""
	switch t.kept.Curve {
	case ebb.Exponential:
		// Past this power, Python's floats overflow.
		if most := int(600 / math.Log(max(t.kept.Factor, 1.001))); t.kept.Attempts > most {
			growth = fmt.Sprintf(" * %v ** min(n - 1, %d)", t.kept.Factor, most)
		} else {
			growth = fmt.Sprintf(" * %v ** (n - 1)", t.kept.Factor)
		}
	case ebb.Polynomial:
		growth = fmt.Sprintf(" * n**%v", t.kept.Factor)
	case ebb.Linear:
		growth = " * n"
	}
	return lineIf(t.kept.Jitter != ebb.NoJitter, "import random\n") + `import urllib3


class Retry(urllib3.Retry):
    # urllib3's own rule makes the first retry at once, and has no jitter that grows with the wait.
    def get_backoff_time(self):
` + lineIf(growth != "", "        n = sum(1 for past in self.history if past.redirect_location is None)") +
		"        return min(self.backoff_max, self.backoff_factor" + growth + ")" + t.pythonJitter() + "\n\n\n"
}

// keepPythonCurve keeps the waits, with an exponential curve in the place of any that is not constant, linear or also.
func (t *translation) keepPythonCurve(why string, also ...ebb.Curve) {
	w := t.want
	t.kept.Curve, t.kept.Base, t.kept.Cap, t.kept.Factor, t.kept.Jitter = w.Curve, w.Base, w.Cap, w.Factor, w.Jitter
	t.because(why, "curve", "factor", "jitter")
	if w.Jitter == ebb.Decorrelated {
		t.kept.Curve, t.kept.Factor, t.kept.Jitter = ebb.Exponential, 2, ebb.FullJitter
	} else if !slices.Contains(append(also, ebb.Exponential, ebb.Constant, ebb.Linear), w.Curve) {
		t.kept.Curve, t.kept.Factor = ebb.Exponential, t.growth()
	}
}

// pythonJitter is what follows an expression for the ceiling.
func (t *translation) pythonJitter() string {
	if t.kept.Jitter == ebb.NoJitter {
		return ""
	}
	return fmt.Sprintf(" * random.uniform(%v, 1)", math.Round(1e6*(1-t.kept.Jitter))/1e6)
}

func writeTenacity(t *translation) string {
	t.kept.Attempts = t.want.Attempts
	var stops []string
	if t.kept.Attempts != ebb.Unlimited {
		stops = append(stops, fmt.Sprintf("tenacity.stop_after_attempt(%d)", t.kept.Attempts))
	}
	imports, wait := "import tenacity\n", ""
	if t.retries() {
		if t.kept.Within = t.want.Within; t.kept.Within > 0 {
			stops = append(stops, fmt.Sprintf("tenacity.stop_before_delay(%s)", pythonSeconds(t.kept.Within)))
			t.notes = append(t.notes, "stop_before_delay needs tenacity 8.3.")
		}
		if wait = t.keepTenacityWaits(); strings.Contains(wait, "random.") {
			imports = "import random\n\n" + imports
		}
		t.notes = append(t.notes, "Put @retry on the call. OSError covers the errors of urllib and requests, a 404 among them: narrow it to what is safe and useful to repeat.")
	}
	t.because("tenacity keeps nothing across calls", "budget", "inflight", "breaker", "throttle", "rate")
	t.because("set it on the client that makes the call", "timeout")
	return imports + "\nretry = tenacity.retry(\n" + lineIf(len(stops) > 0, "    stop=%s,", strings.Join(stops, " | ")) + lineIf(wait != "", "    wait=%s,", wait) +
		"    retry=tenacity.retry_if_exception_type(OSError),\n    reraise=True,\n)\n"
}

// keepTenacityWaits uses tenacity's own waits where one is exact, and otherwise a function.
func (t *translation) keepTenacityWaits() string {
	w := t.want
	if t.kept.Curve = w.Curve; w.Curve == ebb.NoWait {
		return ""
	}
	t.keepPythonCurve("tenacity's waits are constant, linear or exponential")
	base, limit := pythonSeconds(w.Base), ""
	if w.Cap != ebb.NoCap {
		limit = ", max=" + pythonSeconds(w.Cap)
	}
	var ceiling string
	switch jitter := t.kept.Jitter; {
	case t.kept.Curve == ebb.Constant && jitter != ebb.NoJitter:
		return fmt.Sprintf("tenacity.wait_random(%s, %s)", pythonSeconds(time.Duration(math.Round(float64(w.Base)*(1-jitter)))), base)
	case t.kept.Curve == ebb.Constant:
		ceiling = fmt.Sprintf("tenacity.wait_fixed(%s)", base)
	case t.kept.Curve == ebb.Linear:
		ceiling = fmt.Sprintf("tenacity.wait_incrementing(start=%s, increment=%[1]s%s)", base, limit)
	case jitter == ebb.FullJitter:
		return fmt.Sprintf("tenacity.wait_random_exponential(multiplier=%s, exp_base=%v%s)", base, t.kept.Factor, limit)
	default:
		ceiling = fmt.Sprintf("tenacity.wait_exponential(multiplier=%s, exp_base=%v%s)", base, t.kept.Factor, limit)
	}
	if t.kept.Jitter == ebb.NoJitter {
		return ceiling
	}
	return "lambda state: " + ceiling + "(state)" + t.pythonJitter()
}
