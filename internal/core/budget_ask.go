package core

import (
	"fmt"
	"time"
)

const (
	// A call that waits for a token asks again after a time that doubles from its
	// base up to slowestAsking, at most mostAskings times while no retry reports.
	slowestAsking = time.Second
	mostAskings   = 100
	// mostSkipped ends a call with very many attempts, once others have failed so often in its place.
	mostSkipped = 255
	// When the call that it waited for has ended, a call with so many attempts left goes on in
	// its place. With fewer it is about to end too, and would only keep the others waiting.
	leastToTakeOver = 3
	// During a hold, a failure takes every token and this much more. At the default, a
	// retry then needs seven successes in a row, which keeps retries under 5% of calls.
	holdForfeit = 0.4
)

// ask is for a call that has just failed in a way that the budget charges. It
// reports whether the call may go on: with a token, or to wait for one.
func (b *budget) ask(r *Rules, c *Call) bool {
	goesOn := c.first || c.retry.afterRetry && b.mayGoOnForAll(r)
	c.retry.askings = 0
	granted := b.grant(r, c, goesOn)
	if b.hold.active() {
		b.tokens = -holdForfeit
	}
	return granted
}

// mayGoOnForAll reports whether a call that is already retrying, or waiting to, may go on for all with
// no token. So a call that is alone gets every attempt, until as many others have failed as it has attempts.
func (b *budget) mayGoOnForAll(r *Rules) bool {
	return b.lent == 0 && r.BudgetKind == StandardBudget && r.Attempts != Unlimited && int(b.hold.calls) < r.Attempts
}

// askAgain is for a call that has waited for a token. It returns how much longer
// to wait, which is 0 once it has one, and whether it may go on at all.
func (b *budget) askAgain(r *Rules, c *Call, now time.Duration, random uint64) (time.Duration, bool) {
	if b.successes > 0 || now-b.settled >= b.hold.rest() { // asking alone does not break a rest
		b.settle(r, now)
	}
	b.writeOff(now)
	takesOver := b.mayGoOnForAll(r) && r.Attempts-c.counted()-int(c.retry.skipped) >= leastToTakeOver
	if granted := b.grant(r, c, takesOver); !granted || c.retry.hasToken {
		return 0, granted
	}
	wait := r.askingWait(c, random)
	if b.trend < 0 {
		// The others' failure stands for one of its own.
		c.retry.skipped++
		wait = max(wait, c.drawWait(r, c.counted()+int(c.retry.skipped), random))
	}
	if b.trend != 0 { // retries are reporting, so its patience is renewed
		c.retry.askings = min(c.retry.askings, mostAskings/4)
	}
	c.retry.askings++
	skipped := int(c.retry.skipped)
	if c.retry.askings > mostAskings || c.counted()+skipped > r.Attempts || skipped >= mostSkipped {
		b.spent = true
		return 0, false
	}
	return wait, true
}

func (r *Rules) askingWait(c *Call, random uint64) time.Duration {
	doubled := min(r.Base, slowestAsking) << min(c.retry.askings, 30)
	ceiling := max(r.Base, min(doubled, slowestAsking))
	return max(1, r.jittered(ceiling, random))
}

func (b *budget) grant(r *Rules, c *Call, regardless bool) bool {
	c.retry.needsToken = false
	switch {
	case regardless || b.hasToken():
		b.tokens = max(0, b.tokens-1)
		if r.BudgetKind == StandardBudget {
			b.lent++
			c.retry.hasToken = true
		}
		return true
	case b.lent > 0 && b.worthWaiting(r):
		c.retry.needsToken = true
		return true
	case b.lent == 0 && r.BudgetKind == StandardBudget:
		b.hold.begin()
	}
	b.spent = true
	return false
}

// worthWaiting is false once other calls have failed for longer than this one's
// attempts allow for. A call with no end to them is held at the cap instead.
func (b *budget) worthWaiting(r *Rules) bool {
	return r.Attempts != Unlimited && b.hold.successesOwed() < r.Attempts
}

// budgetRefusal is what the budget had seen when it ended a call.
type budgetRefusal struct {
	kind          BudgetKind
	hold          hold
	failedRetries uint16
	lent          bool
}

func (b *budget) refusal(r *Rules) *budgetRefusal {
	return &budgetRefusal{kind: r.BudgetKind, hold: b.hold, failedRetries: b.failedRetries, lent: b.lent > 0}
}

// String says what was seen, and when retries resume.
func (f *budgetRefusal) String() string {
	var seen string
	switch {
	case f.kind == PlainBudget:
		return "the retry budget is spent until more calls succeed " +
			"(raise budget or budget.reserve, or set budget=off)"
	case f.hold.queue:
		seen = "retries grew slow or often timed out, as when a queue builds"
	case f.failedRetries > 1:
		seen = fmt.Sprintf("the last %d retries failed", f.failedRetries)
	case f.failedRetries == 1:
		seen = "the last retry failed"
	case f.lent && !f.hold.active():
		seen = "other calls' retries have yet to report"
	default:
		seen = "successes have not earned a retry"
	}
	until := "one of those under way succeeds"
	if owed := f.hold.successesOwed(); owed == 1 {
		until = fmt.Sprintf("a call succeeds, or for %v at most", f.hold.timeLeft())
	} else if owed > 1 {
		until = fmt.Sprintf("%d calls succeed, or for %v at most", owed, f.hold.timeLeft())
	}
	return seen + ", so the retry budget holds retries back until " + until + " (to retry regardless, set budget=off)"
}
