package export

import (
	"fmt"
	"math"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
)

const (
	grpcMostAttempts = 5
	grpcMostTokens   = 1000
	// grpcSpread is how far gRPC's waits go above their middle: they vary by 20% either way.
	grpcSpread = 1.2
)

func writeGRPC(t *translation) string {
	t.keepAttempts(grpcMostAttempts, "gRPC makes at most 5")
	t.because("gRPC has one fixed timeout, for the whole call", "timeout")
	t.because("gRPC's hedgingPolicy would replace the retries, and does not stop when the service is overloaded", "hedge")
	t.because("gRPC takes whole milliseconds here, up to a day", "within")
	if !t.retries() {
		t.kept.Timeout = wholeMilliseconds(t.want.Timeout)
		return "{\n  \"methodConfig\": [\n    {\n" + lineIf(t.kept.Timeout > 0, `      "timeout": %q,`, seconds(t.kept.Timeout)) + "      \"name\": [{}]\n    }\n  ]\n}\n"
	}
	t.notes = append(t.notes, "It retries UNAVAILABLE for every method. Give any method that must not run twice an entry of its own, with no retryPolicy.")
	if t.kept.Within = wholeMilliseconds(t.want.Within); t.kept.Within > 0 {
		t.notes = append(t.notes, "The timeout stands for within, but also cuts short the attempt under way.")
	}
	first, most, factor := t.keepGRPCWaits()
	return "{\n  \"methodConfig\": [\n    {\n      \"name\": [{}],\n" + lineIf(t.kept.Within > 0, `      "timeout": %q,`, seconds(t.kept.Within)) +
		fmt.Sprintf(`      "retryPolicy": {
        "maxAttempts": %d,
        "initialBackoff": %q,
        "maxBackoff": %q,
        "backoffMultiplier": %v,
        "retryableStatusCodes": ["UNAVAILABLE"]
      }
    }
  ]%s
}
`, t.kept.Attempts, seconds(first), seconds(most), factor, t.keepThrottling())
}

// keepGRPCWaits returns the middles of the first and longest waits, whose tops are the policy's base and cap.
func (t *translation) keepGRPCWaits() (first, most time.Duration, factor float64) {
	middle := func(top time.Duration) time.Duration {
		return time.Duration(math.Round(float64(min(top, longest)) / grpcSpread))
	}
	top := func(middle time.Duration) time.Duration {
		return time.Duration(math.Round(float64(middle) * grpcSpread))
	}
	first, factor = middle(max(t.firstWait(), time.Microsecond)), t.growth()
	most = max(first, middle(t.want.Cap))
	t.kept.Base, t.kept.Cap, t.kept.Factor, t.kept.Jitter = top(first), top(most), factor, 0.333
	if factor == 1 {
		most, t.kept.Curve, t.kept.Cap, t.kept.Factor = first, ebb.Constant, 0, 0
	}
	t.because("gRPC's waits always vary by 20% either way", "jitter")
	t.because("gRPC's waits are constant or exponential, and above zero", "curve", "factor", "base")
	t.because("gRPC needs a cap, which constant waits never reach", "cap")
	return first, most, factor
}

// keepThrottling returns the budget as retryThrottling, which stops retries once half of its tokens are gone.
func (t *translation) keepThrottling() string {
	if !t.hasBudget() {
		return ""
	}
	t.kept.Budget, t.kept.BudgetKind = max(0.001, math.Round(t.want.Budget*1000)/1000), ebb.PlainBudget
	reserve := 0
	if t.kept.BudgetReserve = ebb.NoReserve; t.want.BudgetReserve != ebb.NoReserve {
		reserve = min(t.want.BudgetReserve, grpcMostTokens/2-1)
		t.kept.BudgetReserve = reserve
	}
	t.because("gRPC's throttling is a plain bucket of at most 1000 tokens, with three decimals", "budget")
	t.notes = append(t.notes, "retryThrottling is stricter than the budget: failures that are not retried cost a token too.")
	return fmt.Sprintf(",\n  \"retryThrottling\": {\"maxTokens\": %d, \"tokenRatio\": %s}", 2*(reserve+1), units.FormatNumber(t.kept.Budget))
}
