package explain

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
)

const (
	// maxRows is how many retries the table shows.
	maxRows = 20
	// Totals are left out for a policy whose waits still change after this many retries.
	maxSummed = 1_000_000
	// drawBudget is how many waits are drawn where no formula gives a mean.
	drawBudget = 400_000
	// budgetDelay is the most that the standard retry budget adds to a call. A test holds it to the budget's own code.
	budgetDelay = time.Second
)

// tabulate fills in Retries and More. It stops at a retry that could not start within the policy's limit.
func (e *Explanation) tabulate(r *core.Rules) {
	var means []Seconds
	if r.Jitter == core.Decorrelated {
		means = drawMeans(r)
	}
	var earliest time.Duration
	for n := 1; n < r.Attempts; n++ {
		earliest = core.Later(earliest, r.Shortest(n))
		if r.Within > 0 && earliest > r.Within {
			return
		}
		if n > maxRows {
			e.More = true
			return
		}
		row := Retry{Number: n, Shortest: seconds(r.Shortest(n)), Longest: seconds(r.Ceiling(n))}
		row.Mean = (row.Shortest + row.Longest) / 2
		if means != nil {
			row.Mean = means[n-1]
		}
		e.Retries = append(e.Retries, row)
	}
}

// drawMeans estimates the mean of each wait under decorrelated jitter, where a wait depends on the one before.
func drawMeans(r *core.Rules) []Seconds {
	const calls = drawBudget / maxRows
	random := sim.Seed{}.Stream(0)
	means := make([]Seconds, maxRows)
	for range calls {
		var wait time.Duration
		for i := range means {
			wait = r.Wait(i+1, wait, random.Uint64())
			means[i] += seconds(wait) / calls
		}
	}
	return means
}

// total fills in ExpectedWait, WorstWait and WorstCall.
func (e *Explanation) total(r *core.Rules) {
	expected, worst, bounded := sumWaits(r)
	switch {
	case r.Within > 0 && (!bounded || worst > seconds(r.Within)):
		// The time limit ends some calls before their attempts do, so the sums do not apply.
		worst = seconds(r.Within)
		e.ExpectedWait = drawTotal(r)
		if r.Jitter == core.NoJitter && e.ExpectedWait != nil { // every call is then the worst one
			worst = *e.ExpectedWait
		}
	case !bounded:
		return
	case r.Jitter == core.Decorrelated && worst > 0:
		e.ExpectedWait = drawTotal(r)
	default:
		e.ExpectedWait = &expected
	}
	e.WorstWait = &worst
	e.WorstCall = worstCall(r, worst)
}

// worstCall is the longest that a call can take with its attempts, or nil if nothing bounds it.
func worstCall(r *core.Rules, worstWait Seconds) *Seconds {
	timeout := seconds(r.Timeout)
	if r.Timeout == core.AdaptiveTimeout {
		timeout = seconds(r.TimeoutMax)
	}
	// Only within bounds a call that has no limit on attempts, or that waits for its turn at a send rate.
	needsWithin := r.Attempts == core.Unlimited || r.Rate != 0
	if timeout <= 0 || needsWithin && r.Within == 0 {
		return nil
	}
	call := worstWait + timeout*Seconds(r.Attempts)
	if r.Attempts > 1 && r.Budget != core.NoBudget && r.BudgetKind == core.StandardBudget {
		call += seconds(budgetDelay)
	}
	if limit := seconds(r.Within) + timeout; r.Within > 0 && (limit < call || r.Rate > 0) {
		call = limit
	}
	return &call
}

// sumWaits adds up the middles and the tops of every retry's range. It reports whether the sums are finite and known.
func sumWaits(r *core.Rules) (middles, tops Seconds, bounded bool) {
	if r.Attempts == core.Unlimited {
		return 0, 0, r.Curve == core.NoWait
	}
	last := r.Ceiling(r.Attempts - 1)
	for n := 1; n < r.Attempts; n++ {
		if n > maxSummed {
			return 0, 0, false
		}
		top, count := r.Ceiling(n), 1
		if top == last { // all the remaining waits are alike, so they are added at once
			count = r.Attempts - n
		}
		tops += seconds(top) * Seconds(count)
		middles += (seconds(top) + seconds(r.Shortest(n))) / 2 * Seconds(count)
		n += count - 1
	}
	return middles, tops, true
}

// drawTotal is the mean time that the production decisions spend on a call that
// always fails at once, or nil if such a call is too long to play.
func drawTotal(r *core.Rules) *Seconds {
	schedule := (&core.Rules{Settings: core.Settings{Budget: core.NoBudget}}).WithSchedule(r)
	random := sim.Seed{}.Stream(0)
	var total, calls Seconds
	for draws := 0; draws < drawBudget; calls++ {
		guards, call, now := schedule.NewGuards(0), core.Call{}, time.Duration(0)
		for d := (core.Decision{}); d.Reason == 0; draws++ {
			if call.Attempts() > drawBudget || now == core.Never {
				return nil
			}
			attempt, _ := guards.Admit(schedule, &call, now, core.Never, random.Uint64())
			d = guards.Next(schedule, &call, attempt, core.Transient.Outcome(), now, core.Never, random.Uint64())
			now = core.Later(now, d.Wait)
		}
		total += (seconds(now) - total) / (calls + 1)
	}
	return &total
}
