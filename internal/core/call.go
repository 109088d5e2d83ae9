package core

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// Call is the progress of one call. It is small, so that a simulator can keep millions.
type Call struct {
	// Began is when the call began. Only Rules.Within reads it.
	Began time.Duration

	lastWait time.Duration // which decorrelated jitter builds on
	attempts int32
	excused  int32 // attempts that do not count, since only the adaptive rate was at fault

	queueTicket int64   // its place in the quota's queue, while inQueue
	storeTicket uint32  // by which the driver wakes it, while atStore
	account     Account // of the fleet's retries, by its route

	retry  retryClaim
	heldBy Reason // the guard that caused the latest wait, if one did

	first      bool // it was the first on its guards to have an outcome, so none of them may end it
	retrying   bool // the inflight limit counts it
	inQueue    bool // it waits in the quota's queue
	wasQueued  bool // its next attempt has had its turn in that queue
	awaitsTurn bool // it waits for a turn at the send rate that it has asked for
	atStore    bool // it waits for an answer from the fleet's store
}

// Attempts is the number of attempts admitted so far.
func (c *Call) Attempts() int { return int(c.attempts) }

// HeldBy names the guard that caused the latest Decision's wait. It is 0 if that is the policy's own backoff.
func (c *Call) HeldBy() Reason { return c.heldBy }

// countAttempt stops counting at the largest number, which only a call with unlimited attempts can reach.
func (c *Call) countAttempt() {
	if c.attempts < math.MaxInt32 {
		c.attempts++
	}
}

// counted is the number of attempts that count against Rules.Attempts.
func (c *Call) counted() int { return int(c.attempts-c.excused) + int(c.retry.skipped) }

// skipAttempt uses up an attempt without making it.
func (c *Call) skipAttempt() { c.retry.skipped = min(c.retry.skipped, math.MaxInt32-1) + 1 }

// drawWait draws the backoff before a retry, where the first retry is 1.
func (c *Call) drawWait(r *Rules, retry int, random uint64) time.Duration {
	c.lastWait = r.Wait(retry, c.lastWait, random)
	return c.lastWait
}

// Attempt is one attempt in flight. Admit returns it, and it goes back once, to Next or to Drop.
// It carries all that the guards need to remember of it, so a call may have several.
type Attempt struct {
	// Started is when it was admitted, or 0 if it took a Shortcut.
	Started time.Duration

	number  int32
	budget  budgetMarks
	breaker breakerMarks
}

// Number is the attempt's place in its call, from 1.
func (a Attempt) Number() int { return int(a.number) }

// Decision is the answer of Admit or Next.
type Decision struct {
	// Reason is set if the call has ended.
	Reason Reason
	// Wait is how long until Admit should be asked. If the call has ended
	// because its turn was too far off, it is how far off that was.
	Wait time.Duration
	// Timeout is the time limit of an attempt that was admitted, or 0 for none.
	Timeout time.Duration

	turn *rate.Reservation // the turn at the send rate that the wait is for; see Refund
}

// Admitted reports whether Admit let the attempt start.
func (d Decision) Admitted() bool { return d.Reason == 0 && d.Wait == 0 }

// Place is how far a call has got in its schedule. Under rules from ForOneCall that have no optional guard, that is all
// that decides its future, so a simulator can keep it in place of the Call, at a quarter of the size.
type Place struct {
	began, lastWait time.Duration
	attempts        int32
}

// Place returns how far the call has got.
func (c *Call) Place() Place { return Place{c.Began, c.lastWait, c.attempts} }

// MoveTo puts the call at a place in its schedule.
func (c *Call) MoveTo(p Place) { c.Began, c.lastWait, c.attempts = p.began, p.lastWait, p.attempts }

// Attempts is the number of attempts admitted so far.
func (p Place) Attempts() int { return int(p.attempts) }
