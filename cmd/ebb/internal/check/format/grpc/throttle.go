package grpc

import (
	"fmt"
	"math"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// A throttle is a config's retryThrottling, as the budget that comes nearest to it. The zero throttle is none.
type throttle struct {
	at      reader.Value
	budget  float64 // the retries that a success earns
	reserve int     // the retries that a full bucket allows
}

func readThrottle(throttling reader.Value) throttle {
	if !throttling.IsSet() {
		return throttle{}
	}
	throttling.AllowKeys("maxTokens", "tokenRatio")
	inRange := func(n float64) bool { return n > 0 && n <= 1000 }
	tokens, hasTokens := required(throttling, "maxTokens", "10").Number("a number above 0 and at most 1000", inRange)
	ratio, hasRatio := required(throttling, "tokenRatio", "0.1").Positive()
	if !hasTokens || !hasRatio {
		return throttle{}
	}
	// Retries stop once the bucket is down to half of maxTokens.
	return throttle{at: throttling, budget: min(ratio, 100), reserve: int(math.Ceil(tokens/2)) - 1}
}

// apply makes the throttle a policy's limit.
func (t throttle) apply(d *reader.Draft) {
	d.Budget = t.budget
	d.BudgetReserve = t.reserve
	if d.Hedge.Value > 0 {
		d.Limit.Doubt = "Only failures count towards `retryThrottling`, " +
			"so it does not stop hedges to a service that is slow."
		d.Limit.Fix = "Keep `maxAttempts` to 2 and `hedgingDelay` far above the usual time of a call, " +
			"and accept this finding."
		return
	}
	d.Limit.Fix = "Set `retryThrottling` beside `methodConfig`, such as `{\"maxTokens\": 10, \"tokenRatio\": 0.1}`."
	d.Limit.Remedies = throttleRemedies
	if t.budget == 0 {
		return
	}
	d.Limit.Effective = t.budget < float64(d.Attempts.Value)
	if !d.Limit.Effective {
		d.Limit.Doubt = fmt.Sprintf(
			"With the `tokenRatio` at %s, one success pays for every attempt of another call.", t.at.Place())
	}
	if d.Retries() {
		d.Differs(audit.Harsher)
		d.Notef("`retryThrottling` is stricter than this budget: failures that are not retried cost a token too.")
	}
}

// throttleRemedies offers a bucket of 10 tokens, which allows 4 retries, with ever lower ratios.
func throttleRemedies(p ebb.Policy) []audit.Remedy {
	p.BudgetKind = ebb.PlainBudget
	p.BudgetReserve = 4
	var remedies []audit.Remedy
	for _, ratio := range []float64{0.2, 0.1, 0.05, 0.01} {
		p.Budget = ratio
		paste := fmt.Sprintf(`"retryThrottling": {"maxTokens": 10, "tokenRatio": %v},`+"\n", ratio)
		remedies = append(remedies, audit.Remedy{Policy: p, Paste: paste})
	}
	return remedies
}
