package core

import (
	"cmp"
	"math"
	"time"
)

// docs/budget.md gives the reason for each of the budget's rules.
const (
	// budgetMemory is the time constant with which spare tokens fade, so that a
	// client holds retries in proportion to its recent traffic.
	budgetMemory = 10 * time.Second
	// budgetRest without a failure restores one call's retries.
	budgetRest = 30 * time.Second
	// debtMemory without a failure clears the debt. Otherwise a rare job that needs its
	// retry, as against a cold start, could never earn the successes that pay it.
	debtMemory = 10 * time.Minute
	// maxArrears is how far the debt may pass its allowance. It bounds the
	// successes needed before timeouts are retried again.
	maxArrears = 5
	// slowFailure is how long a failure must take to pass for a timeout further
	// down, which a gateway reports as a plain error.
	slowFailure = 500 * time.Millisecond
	// restsPerProbe is how seldom a rest excuses slow failures while nothing succeeds. Every
	// rest would let a quiet fleet keep an overload going; none would strand a job that needs its retry.
	restsPerProbe = 32
	// slack absorbs rounding, so that five successes at 20% buy a whole retry.
	slack = 1e-6
)

var budgetDefinition = definition{
	reason:    StopBudget,
	ending:    ending{"budget", "the retry budget is spent (raise budget or budget.reserve, or set budget=off)"},
	prepare:   prepareBudget,
	needs:     func(s *Settings) (needs, bool) { return 0, s.Budget != NoBudget },
	positions: clearOrLimiting,
	calm:      calm,
	resident:  func(g *Guards) gauge { return &g.budget },
}

func prepareBudget(s *Settings) *InvalidError {
	err := cmp.Or(checkNumber("budget", s.Budget, NoBudget), checkNumber("budget.reserve", s.BudgetReserve, NoReserve))
	switch {
	case err != nil:
		return err
	case int(s.BudgetKind) >= len(BudgetKindNames):
		return invalid("budget.kind", "budget.kind %d does not exist", s.BudgetKind)
	case s.Budget == NoBudget:
		return checkDetails("budget", false, s.BudgetReserve != 0 || s.BudgetKind != StandardBudget,
			"budget.reserve and budget.kind need a budget; add budget=20%")
	case s.Budget > 100:
		return invalid("budget", "budget is %.10g%%, and must be at most 10000%%; budget=off removes it", s.Budget*100)
	}
	s.Budget = cmp.Or(s.Budget, 0.2)
	s.BudgetReserve = cmp.Or(s.BudgetReserve, 20)
	return nil
}

// budget keeps two accounts, and each success pays Rules.Budget into both.
// Tokens are spent by retries. Debt is run up by timeouts, retried or not.
type budget struct {
	tokens  float64
	settled time.Duration // when the accounts were last brought up to date
	debt    float32
	// Successes are only counted, so that they need no clock. The next failure settles them.
	successes   uint32
	spent       bool  // it refused a retry, and has not refilled since
	failsSlowly bool  // the last retry that failed was slow about it
	idleRests   uint8 // rests since the last success; it wraps around
}

func newBudget(r *Rules, now time.Duration) budget { return budget{tokens: r.reserve(), settled: now} }

// charges reports whether an outcome involves the budget. A refused connection
// cost the server nothing, and a server that names a time has agreed to the retry.
func (r *Rules) charges(o Outcome) bool {
	switch {
	case r.Budget == NoBudget || o.Health == Healthy || o.Health == Unknown:
		return false
	case r.BudgetKind == PlainBudget:
		return true
	}
	return o.Health != Unreachable && (o.Health != Limiting || o.After <= 0)
}

func (r *Rules) reserve() float64 { return float64(max(0, r.BudgetReserve)) }

// oneCall is the retries of one call, as far as the reserve goes: the tokens that never fade.
func (r *Rules) oneCall() float64 { return float64(max(0, min(max(2, r.Attempts-1), r.BudgetReserve))) }

// allowance is the debt up to which timeouts are retried.
func (r *Rules) allowance() float64 { return max(2, r.oneCall()) }

func (b *budget) credit(r *Rules, successes uint64) {
	b.successes = uint32(min(uint64(b.successes)+successes, math.MaxUint32))
	if b.spent && b.refilled(r) {
		b.spent = false
	}
}

func (b *budget) record(r *Rules, a Attempt, o Outcome, now time.Duration) {
	switch {
	case o.Health == Healthy:
		b.credit(r, 1)
	case r.charges(o):
		b.charge(r, a, o, now)
	}
}

// pay reports whether the call may retry after o, and takes what that costs.
func (b *budget) pay(r *Rules, c *Call, o Outcome) bool {
	switch {
	case !r.charges(o):
	case c.flags&firstCall != 0 || b.affords(r, c, o):
		b.tokens = max(0, b.tokens-1)
	default:
		b.spent = true
		return false
	}
	return true
}

// charge records a failure that involves the budget.
func (b *budget) charge(r *Rules, a Attempt, o Outcome, now time.Duration) {
	succeeded, rested := b.successes > 0, now-b.settled >= budgetRest
	if succeeded {
		b.idleRests = 0
	}
	switch {
	case a.number > 1:
		// First attempts are not timed, so that a success needs no clock. Retries stand in for them.
		b.failsSlowly = o.Health != Silent && now-a.Started >= slowFailure
	case rested && succeeded:
		b.failsSlowly = false
	case rested && b.failsSlowly:
		b.failsSlowly = b.idleRests%restsPerProbe != 0
		b.idleRests++
	}
	b.settle(r, now)
	if r.BudgetKind == StandardBudget && (o.Health == Silent || b.failsSlowly) {
		b.debt = min(b.debt+1, float32(r.allowance()+maxArrears))
	}
}

// affords reports whether the budget allows a retry of the failure just charged.
// Slowness is weaker evidence than a timeout, so it does not stop a call that has begun to retry.
func (b *budget) affords(r *Rules, c *Call, o Outcome) bool {
	overloaded := (o.Health == Silent || b.failsSlowly && c.attempts == 1) && float64(b.debt) > r.allowance()+slack
	return !overloaded && b.tokens >= 1-slack
}

func (b *budget) settle(r *Rules, now time.Duration) {
	earned := float64(b.successes) * r.Budget
	elapsed := now - b.settled
	b.successes, b.settled = 0, now
	if r.BudgetKind == PlainBudget {
		b.tokens = min(b.tokens+earned, r.reserve())
		return
	}
	if elapsed >= debtMemory {
		b.debt = 0
	} else if b.debt > 0 {
		b.debt = float32(max(0, float64(b.debt)-earned))
	}
	lasting := r.oneCall()
	if elapsed > 0 && b.tokens+earned > lasting {
		b.tokens = lasting + faded(max(0, b.tokens-lasting), earned-max(0, lasting-b.tokens), elapsed)
	} else {
		b.tokens += earned
	}
	if elapsed >= budgetRest {
		b.tokens = max(b.tokens, lasting)
	}
}

// faded is what remains of tokens held from the start of a span, and of those earned evenly through it.
func faded(held, earned float64, span time.Duration) float64 {
	x := float64(span) / float64(budgetMemory)
	lost := -math.Expm1(-x)
	return held*(1-lost) + earned*lost/x
}

// refilled asks for more than one retry's worth, so that a budget that hovers
// near empty is not announced as full and spent in turn.
func (b *budget) refilled(r *Rules) bool {
	earned := float64(b.successes) * r.Budget
	return b.tokens+earned >= r.allowance()-slack && float64(b.debt) <= earned+slack
}

func (b *budget) position(*Rules) uint8 { return limitingIf(b.spent) }

func (b *budget) describe(r *Rules, now time.Duration, s State) State {
	if r.Budget != NoBudget {
		settled := *b
		settled.settle(r, now)
		s.Tokens, s.TimeoutDebt, s.BudgetSpent = settled.tokens, float64(settled.debt), b.spent
	}
	return s
}
