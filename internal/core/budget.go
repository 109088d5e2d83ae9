package core

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/ebbretry/ebb/internal/route"
)

const (
	// defaultBudget has five successes make up for each call that failed in an overload. A service that has only
	// just caught up is easily pushed back, and that is long enough for its slowest replica to catch up too.
	defaultBudget = 0.2
	// defaultReserve is enough retries to tell an outage from bad luck, and too few for a server to notice.
	defaultReserve = 20
	// slack absorbs rounding, so that five successes at 20% buy a whole retry.
	slack = 1e-6
)

func prepareBudget(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("budget", s.Budget, NoBudget),
		checkNumber("budget.reserve", s.BudgetReserve, NoReserve),
	)
	switch {
	case err != nil:
		return err
	case int(s.BudgetKind) >= len(BudgetKindNames):
		return invalid("budget.kind", "budget.kind %d does not exist", s.BudgetKind)
	case s.Budget == NoBudget && (s.BudgetReserve != 0 || s.BudgetKind != StandardBudget):
		return invalid("budget", "budget.reserve and budget.kind need a budget; add budget=20%%")
	case s.Budget == NoBudget:
		return nil
	case s.Budget > 100:
		return invalid("budget", "budget is %.10g%%, and must be at most 10000%%; budget=off removes it", s.Budget*100)
	}
	s.Budget = cmp.Or(s.Budget, defaultBudget)
	s.BudgetReserve = cmp.Or(s.BudgetReserve, defaultReserve)
	return nil
}

// budget is a client's retry budget for one host. It has three rules:
//
//  1. While a route's calls are getting through, they get all their retries. A streak of failed calls that is no
//     longer than is usual for the route comes from bad messages or bad luck.
//  2. A longer streak may be an outage. The host's reserve of retries goes to find out. If they fail, the route's
//     retries are skipped until one of its calls succeeds.
//  3. An outage of slow failures that ends in slow successes was an overload, which retries can bring back. After it,
//     failures of that kind are retried only if they come alone, until successes have made up for the outage.
//
// budget_history.go has what is remembered of each route, and budget_admit.go applies the rules to it.
// A plain budget has none of that, and is only the tokens.
type budget struct {
	tokens     float64 // what is left of the reserve
	streak     streak  // of all the routes together
	usualCalls int32   // that the first rule has let retry since the last success
	granted    uint32  // counts retries, so that a call can tell whether others have made any

	// These are nil until they are needed.
	unnamed *history // of the calls that have no route
	routes  *route.Table[history]

	// These sum up the histories, as they were at surveyedAt or have become since.
	watching   bool // some route has failed, and its next success must be seen
	spent      bool // a retry was refused, and its route has not recovered since
	recovering bool // some route is making up for an overload
	surveyedAt time.Duration
}

func (r *Rules) reserve() float64 { return float64(max(0, r.BudgetReserve)) }

// charges reports whether an outcome involves the budget. A refused connection cost the server nothing,
// a server that names a time has agreed to the retry, and an adaptive rate paces its own.
func (r *Rules) charges(o Outcome) bool {
	switch {
	case r.Budget == NoBudget || o.Health == Healthy || o.Health == Unknown:
		return false
	case o.Health == Limiting && r.Rate == AdaptiveRate:
		return false
	case r.BudgetKind == PlainBudget:
		return true
	}
	return o.Health != Unreachable && (o.Health != Limiting || o.After <= 0)
}

// NeedsRoute reports whether the guards must be told the route of a success, as they must that of any failure.
func (g *Guards) NeedsRoute() bool { return g.local.budget.watching }

// SetRoute says what kind of request the call is, before the outcome of its attempt goes to Next.
// A driver whose calls are all of one kind need not call it.
func (g *Guards) SetRoute(r *Rules, c *Call, of route.Route, o Outcome) {
	c.account = accountOf(of)
	b := &g.local.budget
	var entry *route.Entry[history]
	switch {
	case c.retry.history != nil:
	case r.charges(o) && r.BudgetKind == StandardBudget:
		if b.routes == nil {
			b.routes = new(route.Table[history])
		}
		entry = b.routes.Get(of)
	case b.watching && b.routes != nil:
		entry = b.routes.Find(of) // A route that has never failed takes up no room.
	}
	if entry != nil {
		c.retry.history = &entry.State
	}
}

func (b *budget) historyOf(c *Call) *history {
	if c.retry.history != nil {
		return c.retry.history
	}
	if b.unnamed == nil {
		b.unnamed = new(history)
	}
	return b.unnamed
}

// histories yields each route's history with its entry, which is nil for the calls that have no route.
func (b *budget) histories() iter.Seq2[*route.Entry[history], *history] {
	return func(yield func(*route.Entry[history], *history) bool) {
		if b.unnamed != nil && !yield(nil, b.unnamed) || b.routes == nil {
			return
		}
		for entry := range b.routes.All() {
			if !yield(entry, &entry.State) {
				return
			}
		}
	}
}

// record learns from the outcome of a call's attempt.
func (b *budget) record(r *Rules, c *Call, a *Attempt, o Outcome, now time.Duration) {
	switch {
	case r.Budget == NoBudget && !b.watching: // One that was turned off must still see its routes recover.
	case o.Health == Healthy:
		b.credit(r, 1)
		if b.watching {
			b.recordSuccess(r, b.historyOf(c), a, now)
		}
	case r.charges(o) && r.BudgetKind == StandardBudget:
		b.recordFailure(r, c, a, o, now)
	}
}

// credit takes successes on any route. They show that the host is up, so it has its reserve back.
// They also earn tokens, which matters only if the reserve is small, or the budget is plain.
func (b *budget) credit(r *Rules, successes uint64) {
	earned := b.tokens + float64(successes)*max(0, r.Budget)
	if r.BudgetKind == PlainBudget {
		b.tokens = min(earned, r.reserve())
		// It takes more than one retry's worth, so that a budget near empty is not announced as spent and full in turn.
		b.spent = b.spent && b.tokens < min(2, r.reserve())-slack
		return
	}
	b.tokens = r.reserve()
	if r.BudgetReserve < defaultReserve {
		b.tokens = max(b.tokens, min(earned, defaultReserve))
	}
	b.streak, b.usualCalls = streak{}, 0
}

func (b *budget) recordSuccess(r *Rules, h *history, a *Attempt, now time.Duration) {
	wasInTrouble := h.inTrouble()
	h.succeed(r, a.took(now))
	b.recovering = b.recovering || h.isRecovering()
	if wasInTrouble && !h.inTrouble() || now-b.surveyedAt >= quickRest {
		b.survey(now)
	}
}

func (b *budget) recordFailure(r *Rules, c *Call, a *Attempt, o Outcome, now time.Duration) {
	h := b.historyOf(c)
	b.age(r, h, now)

	f := failure{took: a.took(now), timedOut: o.Health == Silent}
	if f.took == 0 && f.timedOut {
		f.took = r.Timeout
	}
	c.retry.failure = f
	c.retry.recallsOverload = h.recallsOverload(f)
	if c.retry.place > 0 {
		b.recordFailedRetry(c)
		return
	}
	b.addCall(c, h, now)
	if !h.streakIsUsual() && f.isSlow() && (h.streak.retryFailed || b.streak.retryFailed) {
		h.addToOverload(f, now)
	}
}

// addCall adds a call to the streaks of its route and of the host.
func (b *budget) addCall(c *Call, h *history, now time.Duration) {
	h.streak.addCall(now)
	b.streak.addCall(now)
	c.retry.place = uint16(min(b.failedInARow(h), math.MaxUint16))
	if !b.watching {
		b.watching, b.surveyedAt = true, now
	}
}

// failedInARow is the length of the route's streak or of the host's, whichever is longer.
func (b *budget) failedInARow(h *history) int { return int(max(h.streak.calls, b.streak.calls)) }

// recordFailedRetry takes the call's last failure as that of a retry.
func (b *budget) recordFailedRetry(c *Call) {
	b.historyOf(c).streak.retryFails(c.retry.failure)
	b.streak.retryFails(c.retry.failure)
}

// age forgets whatever of the host and of one route has grown too old to go by.
func (b *budget) age(r *Rules, h *history, now time.Duration) {
	if b.streak.hasLapsed(now) {
		// Nothing has succeeded, so the next trial is only one call's retries.
		b.streak = streak{}
		b.tokens = max(b.tokens, min(r.reserve(), float64(r.Attempts-1)))
	}
	h.age(now)
}

// survey brings the summary of the histories up to date.
func (b *budget) survey(now time.Duration) {
	b.watching, b.spent, b.recovering = false, false, false
	b.surveyedAt = now
	for _, h := range b.histories() {
		h.age(now)
		b.watching = b.watching || h.inTrouble()
		b.spent = b.spent || h.refused
		b.recovering = b.recovering || h.isRecovering()
	}
}

// retune keeps what has been learnt, unless the budget was off or is now of another kind.
// One that is turned off stays as it is, for the calls under way.
func (b *budget) retune(old, r *Rules) {
	if r.Budget != NoBudget && (old.Budget == NoBudget || old.BudgetKind != r.BudgetKind) {
		*b = budget{tokens: r.reserve()}
	}
}
