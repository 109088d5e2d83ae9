package export

import (
	"fmt"
	"math"

	"github.com/ebbretry/ebb"
)

// writeURLLib3 writes Python that makes a PoolManager with retries.
func writeURLLib3(t *translation) string {
	t.keepAttempts(math.MaxInt32, "with no limit on the whole call, urllib3 needs a number")
	t.because("urllib3 takes a fixed time, here in whole milliseconds", "timeout")
	t.because("urllib3 keeps nothing across calls", "budget", "inflight", "breaker", "throttle", "rate")
	text, class, settings := "import urllib3\n\n", "urllib3.Retry", ""
	if t.retries() {
		t.note("It needs urllib3 2. With requests, mount HTTPAdapter(max_retries=retries). " +
			"Redirects count against total.")
		t.kept.Curve = ebb.NoWait
		if t.firstWait() > 0 {
			text, class = t.keepURLLib3Waits(), "Retry"
			settings = "    backoff_factor=" + pythonSeconds(t.kept.Base) + ",\n" +
				"    backoff_max=" + pythonSeconds(t.kept.Cap) + ",\n"
		}
		settings += "    status_forcelist=[408, 429, 500, 502, 503, 504],\n"
	}
	text += fmt.Sprintf("retries = %s(\n    total=%d,\n%s    raise_on_status=False,\n)\n",
		class, t.kept.Attempts-1, settings)
	timeout := ""
	t.kept.Timeout = wholeMilliseconds(t.want.Timeout)
	if t.kept.Timeout > 0 {
		timeout = ", timeout=urllib3.Timeout(total=" + pythonSeconds(t.kept.Timeout) + ")"
	}
	return text + "http = urllib3.PoolManager(retries=retries" + timeout + ")\n"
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
