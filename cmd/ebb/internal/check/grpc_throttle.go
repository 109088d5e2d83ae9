package check

import (
	"fmt"
	"math"

	"github.com/ebbretry/ebb"
)

func grpcLimit(d *draft, throttling value) {
	if d.hedge.value > 0 {
		d.limit = limiting{
			doubt: "Only failures count towards `retryThrottling`, so it does not stop hedges to a service that is slow.",
			fix:   "Keep `maxAttempts` to 2 and `hedgingDelay` far above the usual time of a call, and accept this finding.",
		}
		return
	}
	d.limit = limiting{
		holds: d.budget > 0 && d.budget < float64(d.attempts.value),
		fix:   "Set `retryThrottling` beside `methodConfig`, such as `{\"maxTokens\": 10, \"tokenRatio\": 0.1}`.",
		options: func(p ebb.Policy) (options []option) {
			for _, p.Budget = range []float64{0.2, 0.1, 0.05, 0.01} {
				p.BudgetKind, p.BudgetReserve = ebb.PlainBudget, 4
				options = append(options, option{policy: p, lines: fmt.Sprintf(`"retryThrottling": {"maxTokens": 10, "tokenRatio": %v},`+"\n", p.Budget)})
			}
			return options
		},
	}
	if d.budget > 0 && !d.limit.holds {
		d.limit.doubt = fmt.Sprintf("With the `tokenRatio` at %s, one success pays for every attempt of another call.", throttling.place())
	}
	if d.retries() && d.budget > 0 {
		d.differs(Harsher)
		d.note("`retryThrottling` is stricter than this budget: failures that are not retried cost a token too.")
	}
}

// grpcThrottle turns retryThrottling into a bucket. Retries stop at half of maxTokens.
func grpcThrottle(throttling value) (budget float64, reserve int) {
	if !throttling.set() {
		return 0, 0
	}
	throttling.allow("maxTokens", "tokenRatio")
	tokens, hasTokens := grpcRequired(throttling, "maxTokens", "10").
		number("a number above 0 and at most 1000", func(n float64) bool { return n > 0 && n <= 1000 })
	ratio, hasRatio := grpcRequired(throttling, "tokenRatio", "0.1").positive()
	if !hasTokens || !hasRatio {
		return 0, 0
	}
	return min(ratio, 100), int(math.Ceil(tokens/2)) - 1
}
