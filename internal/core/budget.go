package core

import (
	"cmp"
	"math"
	"time"
)

// docs/budget.md gives the reason for each of the budget's rules, and an example.
const (
	// retryReward is what a retry that succeeds earns, so retries pay for themselves while half of them work.
	retryReward = 2
	// Tokens beyond lastingTokens fade, with the time constant tokenMemory, so that
	// what a fleet holds follows its traffic and not its size.
	lastingTokens = 2
	tokenMemory   = 1500 * time.Millisecond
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
	s.Budget = cmp.Or(s.Budget, 0.2)
	s.BudgetReserve = cmp.Or(s.BudgetReserve, 20)
	return nil
}

// budget lends tokens to retries, and watches whether they work. A plain budget
// only sells them, and so uses nothing from lent onwards.
type budget struct {
	tokens  float64
	settled time.Duration // when tokens was last brought up to date
	// Successes are only counted, so that they need no clock. The next failure settles them.
	successes uint32
	lent      int32 // retries that are planned or in flight

	unanswered    unanswered
	hold          hold
	slowdown      slowdown
	failedRetries uint16 // in a row
	trend         int8   // of the last few retries: below 0 if more failed than succeeded
	spent         bool   // it refused a retry, and has not refilled since
}

// retryClaim is what a call has, or still needs, of the budget for its next attempt.
type retryClaim struct {
	hasToken   bool // the budget has lent it a token
	needsToken bool // it waits for one
	needsFleet bool // it also needs one of the fleet's retries
	afterRetry bool // the attempt that has just failed was a retry itself

	// While it waits, these count the times that it has asked, and the others' failures that stand for its own.
	askings int32
	skipped int32
}

// isPending reports whether the call must ask again before its retry may start.
func (c *retryClaim) isPending() bool { return c.needsToken || c.needsFleet }

// budgetMarks say how an attempt was paid for.
type budgetMarks struct {
	onLoan   bool // it is a retry that was lent a token
	mayLapse bool // the budget will take the token back if the retry stays unanswered
	isHedge  bool // it was bought outright, to run beside another attempt
}

func newBudget(r *Rules, now time.Duration) budget { return budget{tokens: r.reserve(), settled: now} }

func (r *Rules) reserve() float64 { return float64(max(0, r.BudgetReserve)) }

// charges reports whether an outcome involves the budget. A refused connection
// cost the server nothing, a server that names a time has agreed to the retry, and an adaptive rate paces its own.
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

func (b *budget) credit(r *Rules, successes uint64) {
	b.successes = uint32(min(uint64(b.successes)+successes, math.MaxUint32))
	if b.hold.succeed(successes) {
		b.restore(r)
	}
	// More than one retry's worth, so that a budget near empty is not announced as full and spent in turn.
	if b.spent && b.tokens+float64(b.successes)*r.Budget >= lastingTokens-slack {
		b.spent = false
	}
}

func (b *budget) restore(r *Rules) {
	b.hold.end()
	b.slowdown.forget()
	b.tokens, b.trend = max(b.tokens, min(lastingTokens, r.reserve())), 0
}

// spend marks a retry that starts with a token.
func (b *budget) spend(r *Rules, now time.Duration) budgetMarks {
	return budgetMarks{onLoan: true, mayLapse: r.Timeout == 0 && b.watchLoan(now)}
}

func (b *budget) record(r *Rules, a Attempt, o Outcome, now time.Duration) {
	if a.budget.mayLapse {
		b.unwatchLoan(a)
	}
	switch {
	case !a.budget.onLoan && o.Health == Healthy:
		b.credit(r, 1)
	case !a.budget.onLoan && r.charges(o):
		b.settle(r, now)
		b.hold.fail(true)
	case !a.budget.onLoan:
	case o.Health == Healthy:
		b.retrySucceeded(r, now-a.Started, now)
	case r.charges(o):
		b.retryFailed(r, o.Health == Silent || now-a.Started >= slowFailure, now)
	default:
		b.takeBack()
	}
}

func (b *budget) retrySucceeded(r *Rules, took, now time.Duration) {
	elapsed := now - b.settled
	b.lent--
	b.credit(r, 1)
	b.settle(r, now)
	// It ends a hold that the calls waiting for it could have sat out.
	if b.hold.succeed(uint64(r.Attempts)) {
		b.restore(r)
	}
	b.failedRetries, b.trend = 0, min(b.trend+1, 2)
	switch {
	case b.slowdown.found(r, took, elapsed) && !b.hold.active():
		b.tokens = 0
		b.hold.beginForQueue()
	case !b.hold.active():
		b.tokens += retryReward
		b.hold.forgetQueue()
	}
}

func (b *budget) retryFailed(r *Rules, slowly bool, now time.Duration) {
	b.lent--
	b.settle(r, now)
	b.hold.fail(false)
	if slowly {
		b.slowdown.failedSlowly()
	}
	b.hold.slow = slowly || b.hold.slow && b.hold.active()
	b.failedRetries, b.trend = min(b.failedRetries, math.MaxUint16-1)+1, max(b.trend-1, -2)
	if b.lent == 0 && !b.hasToken() {
		b.hold.begin()
	}
}

// takeBack ends a loan for a retry that was not made, or that showed nothing.
func (b *budget) takeBack() {
	b.lent--
	b.tokens++
}

func (b *budget) hasToken() bool { return b.tokens >= 1-slack }

func (b *budget) settle(r *Rules, now time.Duration) {
	successes, elapsed := b.successes, now-b.settled
	earned := float64(successes) * r.Budget
	b.successes, b.settled = 0, now
	if r.BudgetKind == PlainBudget {
		b.tokens = min(b.tokens+earned, r.reserve())
		return
	}
	b.writeOff(now)
	lasting := min(lastingTokens, r.reserve())
	if b.hold.active() {
		lasting = 0
	}
	if elapsed > 0 && b.tokens+earned > lasting {
		b.tokens = lasting + faded(max(0, b.tokens-lasting), earned-max(0, lasting-b.tokens), elapsed)
	} else {
		b.tokens += earned
	}
	b.slowdown.age(elapsed)
	if b.hold.age(elapsed, successes) {
		b.restore(r)
	}
}

// faded is what remains of tokens held from the start of a span, and of those earned evenly through it.
func faded(held, earned float64, span time.Duration) float64 {
	x := float64(span) * (1 / float64(tokenMemory))
	if x < 1e-4 { // the first term is exact enough, and far quicker
		return held*(1-x) + earned*(1-x/2)
	}
	lost := -math.Expm1(-x)
	return held*(1-lost) + earned*lost/x
}

func (b *budget) retune(old, r *Rules, now time.Duration) {
	if old.Budget != NoBudget {
		b.settle(old, now) // what was earned, was earned at the old share
	} else if r.Budget != NoBudget {
		b.tokens, b.successes, b.settled = r.reserve(), 0, now
	}
	if r.Budget == NoBudget || r.BudgetKind == PlainBudget {
		b.hold.end()
		b.spent = b.spent && r.Budget != NoBudget
	}
}

// allowsHedge makes hedges and retries draw on one budget, so that a client can send no more of both than of either.
func (b *budget) allowsHedge(r *Rules, now time.Duration) bool {
	if r.Budget == NoBudget {
		return true
	}
	b.settle(r, now)
	return b.hasToken() && !b.hold.active()
}

func (b *budget) payForHedge(r *Rules) {
	if r.Budget != NoBudget {
		b.tokens--
	}
}

// refundHedge is for a hedge that won.
func (b *budget) refundHedge(r *Rules) {
	if r.Budget != NoBudget {
		b.tokens++
	}
}

// isLimiting reports whether the budget has refused a retry, and has not refilled since.
func (b *budget) isLimiting() bool { return b.spent }

// balance returns the tokens, and the successes that it would take to end a hold that overload caused.
// It changes nothing.
func (b *budget) balance(r *Rules, now time.Duration) (tokens, timeoutDebt float64) {
	settled := *b
	settled.settle(r, now)
	if settled.hold.slow {
		timeoutDebt = float64(settled.hold.successesOwed())
	}
	return max(0, settled.tokens), timeoutDebt
}

// distrust is how far the budget has stopped trusting retries.
type distrust struct {
	successesOwed   int // before it trusts them again
	fromOverload    bool
	lastRetryFailed bool
}

func (b *budget) distrust() distrust {
	return distrust{b.hold.successesOwed(), b.hold.slow, b.failedRetries > 0}
}

// noteRefusal says that a retry was refused on the budget's behalf.
func (b *budget) noteRefusal() { b.spent = true }

// noteFailuresElsewhere makes the budget distrust retries because other clients' have failed.
func (b *budget) noteFailuresElsewhere(slowly bool) {
	b.hold.slow = slowly || b.hold.slow && b.hold.active()
	b.hold.begin()
}
