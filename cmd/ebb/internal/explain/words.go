package explain

import (
	"fmt"
	"math"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
)

// words describes the policy in sentences: its attempts, its waits, its timeout, and then its guards.
func words(r *core.Rules) []string {
	sentences := []string{attemptWords(r)}
	if r.Attempts > 1 {
		sentences = append(sentences, waitWords(r))
	}
	sentences = append(sentences, timeoutWords(r))
	return append(sentences, guardWords(r)...)
}

func attemptWords(r *core.Rules) string {
	text := fmt.Sprintf("It makes up to %d attempts, the first included.", r.Attempts)
	switch r.Attempts {
	case 1:
		return "It makes one attempt, and never retries."
	case core.Unlimited:
		text = "It has no limit on attempts."
	}
	if r.Within > 0 {
		text += fmt.Sprintf(" No retry starts later than %v after the call began.", seconds(r.Within))
		if r.Shortest(1) > r.Within {
			text += " Even the first wait is longer, so it never retries."
		}
	}
	return text
}

func waitWords(r *core.Rules) string {
	base, limit := seconds(r.Base), fmt.Sprintf(", up to %v", seconds(r.Cap))
	if r.Cap == core.Never {
		limit = ", with no cap"
	}
	var growth string
	switch {
	case r.Curve == core.NoWait:
		return "It retries at once, with no wait."
	case r.Jitter == core.Decorrelated:
		return fmt.Sprintf("Each wait is drawn between %v and three times the one before%s.", base, limit)
	case r.Ceiling(math.MaxInt) == r.Base:
		growth = fmt.Sprintf("is always %v", base)
	case r.Curve == core.Exponential && r.Factor == 2:
		growth = fmt.Sprintf("starts at %v and doubles%s", base, limit)
	case r.Curve == core.Exponential:
		growth = fmt.Sprintf("starts at %v and grows %g times at each retry%s", base, r.Factor, limit)
	case r.Curve == core.Polynomial:
		growth = fmt.Sprintf("before retry n is %v × n^%g%s", base, r.Factor, limit)
	case r.Curve == core.Linear:
		growth = fmt.Sprintf("starts at %v and grows by as much at each retry%s", base, limit)
	default:
		growth = fmt.Sprintf("is %v × 1, 1, 2, 3, 5 and so on%s", base, limit)
	}
	if r.Jitter == core.NoJitter {
		return "The wait " + growth + ". There is no jitter, so clients that fail together retry together."
	}
	return fmt.Sprintf("The ceiling %s. Each wait is drawn evenly from %.3g%% to 100%% of it.",
		growth, (1-r.Jitter)*100)
}

func timeoutWords(r *core.Rules) string {
	switch r.Timeout {
	case 0:
		return "Attempts have no timeout, so one that hangs is not retried."
	case core.AdaptiveTimeout:
		return fmt.Sprintf("Each attempt's timeout follows measured round trips, as in TCP, from %v to %v.",
			seconds(r.TimeoutMin), seconds(r.TimeoutMax))
	}
	return fmt.Sprintf("Each attempt times out after %v.", seconds(r.Timeout))
}

// guardWords has a sentence or two for each guard that the policy uses.
func guardWords(r *core.Rules) []string {
	var sentences []string
	for _, describe := range []func(*core.Rules) string{
		budgetWords, inflightWords, breakerWords, throttleWords, hedgeWords, rateWords, unlimitedWords,
	} {
		if sentence := describe(r); sentence != "" {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}

// Each of the functions below describes one guard, and returns "" if there is nothing to say of it.

func budgetWords(r *core.Rules) string {
	reserve := max(0, r.BudgetReserve)
	switch {
	case r.Attempts == 1:
		return ""
	case r.Budget == core.NoBudget && r.Inflight == 0 && !r.HoldsFirstAttempts():
		return "No guard limits retries across calls, so in an outage they multiply the load."
	case r.Budget == core.NoBudget:
		return ""
	case r.BudgetKind == core.PlainBudget:
		return fmt.Sprintf("Retries come from a token bucket that holds %d. Each success puts back %.3g.",
			reserve, r.Budget)
	}
	trial := fmt.Sprintf("a trial of up to %d", reserve)
	if reserve == 0 {
		trial = "a trial of as many as successes have earned"
	}
	return "A retry budget skips a route's retries while none of its calls succeeds, " +
		"after " + trial + ". A call may wait " + budgetDelay.String() + " more to hear how that trial went."
}

func inflightWords(r *core.Rules) string {
	switch {
	case r.InflightWindow > 0:
		return fmt.Sprintf("The calls that are retrying may number %s of the attempts begun in the last %s, "+
			"or %d if that is more.",
			units.FormatShare(r.InflightShare), units.FormatDuration(r.InflightWindow), r.Inflight)
	case r.InflightShare > 0:
		return fmt.Sprintf("The calls that are retrying may number %s of the attempts in flight, "+
			"or %d if that is more.", units.FormatShare(r.InflightShare), r.Inflight)
	case r.Inflight > 0:
		return fmt.Sprintf("At most %d calls may be retrying at once.", r.Inflight)
	}
	return ""
}

func breakerWords(r *core.Rules) string {
	if r.Breaker <= 0 {
		return ""
	}
	slow := ""
	if r.BreakerSlow > 0 {
		slow = fmt.Sprintf(" or take over %v", seconds(r.BreakerSlow))
	}
	opens := fmt.Sprintf("A circuit breaker opens when %.3g%% of at least %d attempts in %v fail%s.",
		r.Breaker*100, r.BreakerVolume, seconds(r.BreakerWindow), slow)
	closes := fmt.Sprintf("It refuses calls for %v to %v, and closes once its probes (%d) succeed.",
		seconds(r.BreakerOpen/2), seconds(r.BreakerOpen), r.BreakerProbes)
	return opens + " " + closes
}

func throttleWords(r *core.Rules) string {
	if r.Throttle <= 0 {
		return ""
	}
	return fmt.Sprintf("A throttle refuses attempts, first ones too, "+
		"so that about %g are sent for each that succeeded in the last %v.", r.Throttle, seconds(r.ThrottleWindow))
}

func hedgeWords(r *core.Rules) string {
	var when string
	switch {
	case r.HedgePercentile > 0:
		when = fmt.Sprintf("has outlasted %g%% of recent ones", r.HedgePercentile)
	case r.Hedges():
		when = fmt.Sprintf("has taken %v", seconds(r.Hedge))
	default:
		return ""
	}
	return fmt.Sprintf("A first attempt that %s gets a second beside it, for at most %s of calls.",
		when, units.FormatShare(r.HedgeBudget))
}

func rateWords(r *core.Rules) string {
	switch {
	case r.Rate == core.AdaptiveRate:
		return "Once a server's rate limit refuses one attempt, all wait, and then take turns at the pace that it " +
			"accepts. That time is on top of the waits, and such refusals may not count as attempts."
	case r.Rate > 0:
		return fmt.Sprintf("Attempts wait their turn at %s, in bursts of up to %d. That time is on top of the waits. "+
			"When a server's rate limit tells one call to wait, they all do.",
			units.FormatRate(r.Rate), r.RateBurst)
	}
	return ""
}

// unlimitedWords says how the guards treat a call that has no limit on attempts.
func unlimitedWords(r *core.Rules) string {
	guarded := r.Budget != core.NoBudget || r.Inflight > 0 || r.Breaker > 0 || r.Throttle > 0
	if r.Attempts == core.Unlimited && guarded {
		return "A guard that would stop a call makes it wait instead."
	}
	return ""
}
