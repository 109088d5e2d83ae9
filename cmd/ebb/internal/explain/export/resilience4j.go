package export

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/ebbretry/ebb"
)

// writeResilience4j writes Spring Boot's YAML for one retry instance, and for a breaker if the policy has a guard.
func writeResilience4j(t *translation) string {
	t.keepAttempts(math.MaxInt32, "resilience4j needs a number")
	t.because("set it on the client that makes the call", "timeout")
	t.note(`Put @Retry(name = "myService") on the call.`)
	text := "resilience4j:\n  retry:\n    instances:\n      myService:\n" +
		fmt.Sprintf("        max-attempts: %d\n", t.kept.Attempts)
	if !t.retries() {
		return text
	}
	t.note("List in retry-exceptions only what is safe to repeat for your call.")
	text += t.keepSpringWaits()
	text += "        retry-exceptions: [java.io.IOException, java.util.concurrent.TimeoutException]\n"
	return text + t.keepBreaker()
}

// keepSpringWaits writes every setting of the curve, since resilience4j drops some unless others are there.
func (t *translation) keepSpringWaits() string {
	t.because("resilience4j's waits are constant or exponential", "curve", "factor")
	if t.firstWait() == 0 {
		t.kept.Curve = ebb.NoWait
		return "        wait-duration: 0ms\n"
	}
	// resilience4j's waits vary by a share either way from their middle. That share must be under 1, and is chosen to
	// keep the top of the range.
	jitter := t.want.Jitter
	switch jitter {
	case ebb.NoJitter:
		jitter = 0
	case ebb.Decorrelated:
		jitter = ebb.FullJitter
	}
	top := min(t.firstWait(), longest)
	wait := wholeMilliseconds(time.Duration(float64(top) * (1 - jitter/2)))
	spread := 0.0
	if jitter > 0 {
		spread = min(max(0, math.Round(1e12*float64(top-wait)/float64(wait))/1e12), 0.999999999999)
	}
	t.kept.Base = time.Duration(math.Round(float64(wait) * (1 + spread)))
	t.kept.Jitter = cmp.Or(math.Round(2000*spread/(1+spread))/1000, ebb.NoJitter)
	t.because("resilience4j takes the middle of the range, in whole milliseconds", "base", "jitter")
	t.because("resilience4j takes whole milliseconds, and only for waits that grow", "cap")
	text := fmt.Sprintf("        wait-duration: %dms\n", wait.Milliseconds()) +
		lineIf(spread > 0, "        enable-randomized-wait: true\n        randomized-wait-factor: %v", spread)
	if t.growth() == 1 {
		t.kept.Curve = ebb.Constant
		return text
	}
	t.kept.Factor = t.growth()
	t.kept.Cap = ebb.NoCap
	if t.want.Cap != ebb.NoCap {
		t.kept.Cap = wholeMilliseconds(t.want.Cap)
		t.kept.Base = min(t.kept.Base, t.kept.Cap)
	}
	return text + "        enable-exponential-backoff: true\n" +
		fmt.Sprintf("        exponential-backoff-multiplier: %v\n", t.growth()) +
		lineIf(t.kept.Cap != ebb.NoCap, "        exponential-max-wait-duration: %dms", t.kept.Cap.Milliseconds())
}

// keepBreaker writes the policy's breaker or, since resilience4j has no other limit, one in the place of its budget.
func (t *translation) keepBreaker() string {
	b := t.want
	t.because("resilience4j has no retry budget, and no limit but a breaker", "budget", "inflight")
	t.because("resilience4j takes whole seconds for the window, and a breaker much slower to open would be none",
		"breaker")
	t.because("here it counts only failures", "breaker.slow")
	if b.Breaker == 0 {
		if !t.hasBudget() && b.Inflight == 0 {
			return ""
		}
		b = ebb.Policy{
			Breaker:       0.5,
			BreakerWindow: 10 * time.Second,
			BreakerVolume: 20,
			BreakerOpen:   5 * time.Second,
			BreakerProbes: 1,
		}
		t.because("it stands in for the policy's limit on retries", "breaker")
	}
	const mostCalls, longestWindow = 999, 299 * time.Second
	percent := max(1, math.Round(100*b.Breaker))
	t.kept.Breaker = percent / 100
	t.kept.BreakerVolume = min(b.BreakerVolume, mostCalls)
	t.kept.BreakerProbes = min(b.BreakerProbes, mostCalls)
	t.kept.BreakerWindow = min(max(time.Second, b.BreakerWindow.Round(time.Second)), longestWindow)
	t.kept.BreakerOpen = wholeMilliseconds(b.BreakerOpen)
	t.note(`Put @CircuitBreaker(name = "myService") on it too. ` +
		"That breaker stays open for its whole wait, and ebb's for half to all of it.")
	return fmt.Sprintf(`  circuitbreaker:
    instances:
      myService:
        failure-rate-threshold: %v
        sliding-window-type: TIME_BASED
        sliding-window-size: %d
        minimum-number-of-calls: %d
        wait-duration-in-open-state: %dms
        permitted-number-of-calls-in-half-open-state: %d
`, percent, t.kept.BreakerWindow/time.Second, t.kept.BreakerVolume, t.kept.BreakerOpen.Milliseconds(),
		t.kept.BreakerProbes)
}
