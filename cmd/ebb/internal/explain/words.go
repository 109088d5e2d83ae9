package explain

import (
	"fmt"
	"math"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
)

// Seconds is a time that, unlike a Duration, can hold any sum of waits.
type Seconds float64

func seconds(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// String keeps about four digits.
func (s Seconds) String() string {
	const day, year = 86400, 365.25 * 86400
	switch {
	case s == 0:
		return "0"
	case s >= 2*year:
		return fmt.Sprintf("%.3g years", float64(s/year))
	case s >= 3*day:
		return fmt.Sprintf("%.3g days", float64(s/day))
	}
	nanoseconds := float64(s) * 1e9
	step := min(math.Pow(10, math.Floor(math.Log10(nanoseconds))-3), 1e9)
	return units.FormatDuration(time.Duration(math.Round(nanoseconds)).Round(time.Duration(step)))
}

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
	return fmt.Sprintf("The ceiling %s. Each wait is drawn evenly from %.3g%% to 100%% of it.", growth, (1-r.Jitter)*100)
}

func timeoutWords(r *core.Rules) string {
	switch r.Timeout {
	case 0:
		return "Attempts have no timeout, so one that hangs is not retried."
	case core.AdaptiveTimeout:
		return fmt.Sprintf("Each attempt's timeout follows measured round trips, as in TCP, from %v to %v.", seconds(r.TimeoutMin), seconds(r.TimeoutMax))
	}
	return fmt.Sprintf("Each attempt times out after %v.", seconds(r.Timeout))
}

func guardWords(r *core.Rules) []string {
	var sentences []string
	say := func(format string, values ...any) { sentences = append(sentences, fmt.Sprintf(format, values...)) }
	reserve := max(0, r.BudgetReserve)
	switch {
	case r.Attempts == 1:
	case r.Budget == core.NoBudget && r.Inflight == 0 && !r.HoldsFirstAttempts():
		say("No guard limits retries across calls, so in an outage they multiply the load.")
	case r.Budget == core.NoBudget:
	case r.BudgetKind == core.PlainBudget:
		say("Retries come from a token bucket that holds %d. Each success puts back %.3g.", reserve, r.Budget)
	default:
		say("A retry budget starts with %d retries, and each success earns %.3g more. Retries that succeed pay for themselves, and retries are held back when they keep failing or grow slow.", reserve, r.Budget)
	}
	if r.InflightShare > 0 {
		say("The calls that are retrying may number %s of the attempts in flight, or %d if that is more.", units.FormatShare(r.InflightShare), r.Inflight)
	} else if r.Inflight > 0 {
		say("At most %d calls may be retrying at once.", r.Inflight)
	}
	if r.Breaker > 0 {
		slow := ""
		if r.BreakerSlow > 0 {
			slow = fmt.Sprintf(" or take over %v", seconds(r.BreakerSlow))
		}
		say("A circuit breaker opens when %.3g%% of at least %d attempts in %v fail%s. It refuses calls for %v to %v, and closes once its probes (%d) succeed.",
			r.Breaker*100, r.BreakerVolume, seconds(r.BreakerWindow), slow, seconds(r.BreakerOpen/2), seconds(r.BreakerOpen), r.BreakerProbes)
	}
	if r.Throttle > 0 {
		say("A throttle refuses attempts, first ones too, so that about %g are sent for each that succeeded in the last %v.", r.Throttle, seconds(r.ThrottleWindow))
	}
	if r.HedgePercentile > 0 {
		say("A first attempt that has outlasted %g%% of recent ones gets a second beside it, for at most %s of calls.", r.HedgePercentile, units.FormatShare(r.HedgeBudget))
	} else if r.Hedges() {
		say("A first attempt that has taken %v gets a second beside it, for at most %s of calls.", seconds(r.Hedge), units.FormatShare(r.HedgeBudget))
	}
	if r.Rate == core.AdaptiveRate {
		say("Once a server refuses one for its rate limit, attempts take turns at the pace that it accepts. That time is on top of the waits, and such refusals may not count as attempts.")
	} else if r.Rate > 0 {
		say("Attempts wait their turn at %s, in bursts of up to %d. That time is on top of the waits.", units.FormatRate(r.Rate), r.RateBurst)
	}
	if r.Attempts == core.Unlimited && (r.Budget != core.NoBudget || r.Inflight > 0 || r.Breaker > 0 || r.Throttle > 0) {
		say("A guard that would stop a call makes it wait at the cap instead.")
	}
	return sentences
}
