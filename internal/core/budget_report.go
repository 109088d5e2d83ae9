package core

import (
	"fmt"
	"math"
	"time"
)

// routeLimit is what the budget has seen of a route whose retries it is holding back.
type routeLimit struct {
	// failed is how many calls have failed in a row, over the time failingFor.
	failed     int
	failingFor time.Duration
	// owed is how many successes must come before failures like those of an overload are retried freely.
	owed int
	// left is the longest that the limit can last, unless the route fails anew. It is 0 if only successes end it.
	left time.Duration

	ofHost bool // the calls that have failed are the whole host's
}

// String says what was seen, and when retries resume.
func (l routeLimit) String() string {
	seen := fmt.Sprintf("the last %d calls failed", l.failed)
	switch {
	case l.failed <= 1 && l.owed > 0:
		seen = "calls have been failing slowly"
	case l.failed <= 1:
		seen = "the last call failed"
	case l.ofHost:
		seen = fmt.Sprintf("the last %d calls on all routes failed", l.failed)
	case l.owed > 0:
		seen += " slowly"
	}
	held := "so the retry budget skips retries until a call succeeds"
	if l.owed > 0 {
		held = fmt.Sprintf("as in an overload, so the retry budget holds back the retries of such failures "+
			"until up to %d calls succeed", l.owed)
	}
	if l.left > 0 {
		held += fmt.Sprintf(", or for %v at most", l.left.Round(time.Second))
	}
	return fmt.Sprintf("%s, %s (to retry regardless, set budget=off)", seen, held)
}

// successesOwed is how many successes it takes to make up for the route's last overload.
func (h *history) successesOwed(r *Rules) int { return int(math.Ceil(h.owed/r.Budget - slack)) }

// limitOn describes the third rule's limit on a route if forOverload is set, and otherwise the second's.
func (b *budget) limitOn(r *Rules, h *history, forOverload bool, now time.Duration) routeLimit {
	var l routeLimit
	s := &h.streak
	if !s.retryFailed && b.streak.calls > s.calls {
		s, l.ofHost = &b.streak, true // Other routes have spent the reserve.
	}
	if s.calls > 0 {
		l.failed, l.failingFor = int(s.calls), now-s.began
		l.left = s.began + mostRests*s.rest() - now
	}
	if r.reserve() == 0 {
		l.left = 0 // Time brings no new trial.
	}
	if forOverload {
		l.owed, l.left = h.successesOwed(r), h.overloadLapsesAt()-now
	}
	return l
}

// plainRefusal is the evidence of a plain budget.
type plainRefusal struct{}

func (plainRefusal) String() string {
	return "the retry budget is spent until more calls succeed (raise budget or budget.reserve, or set budget=off)"
}

// refusal is what the budget had seen when it ended a call.
func (b *budget) refusal(r *Rules, c *Call, now time.Duration) fmt.Stringer {
	if r.BudgetKind == PlainBudget {
		return plainRefusal{}
	}
	return b.limitOn(r, b.historyOf(c), b.remembersOverload(r, c), now)
}

// limits lists the routes whose retries are being held back.
func (b *budget) limits(r *Rules, now time.Duration) (limits []Limit) {
	if r.Budget == NoBudget {
		return nil
	}
	if r.BudgetKind == PlainBudget && b.spent {
		return []Limit{{Guard: StopBudget, Why: plainRefusal{}.String()}}
	}
	for entry, kept := range b.histories() {
		h := kept.at(now)
		if !h.refused {
			continue
		}
		seen := b.limitOn(r, &h, h.owed > 0, now)
		limit := Limit{Guard: StopBudget, Why: seen.String(), Failed: seen.failed, FailingFor: seen.failingFor}
		if entry != nil {
			limit.Route = b.routes.Name(entry)
		}
		limits = append(limits, limit)
	}
	return limits
}

// state fills in the budget's part of a snapshot.
func (b *budget) state(r *Rules, s *State, now time.Duration) {
	s.Tokens = math.Round(max(0, b.tokens)*1e6) / 1e6 // Successes that are counted in bulk round differently.
	s.BudgetSpent = b.spent && r.BudgetKind == PlainBudget
	for _, kept := range b.histories() {
		h := kept.at(now)
		s.BudgetSpent = s.BudgetSpent || h.refused
		s.TimeoutDebt = max(s.TimeoutDebt, float64(h.successesOwed(r)))
	}
}

// at returns the history as a call would find it now. Looking must not change what the budget does.
func (h *history) at(now time.Duration) history {
	aged := *h
	aged.age(now)
	return aged
}
