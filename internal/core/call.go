package core

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// Call is the progress of one call. It holds no pointer, so that millions are cheap.
type Call struct {
	// Began is when the call began. Only Rules.Within reads it.
	Began time.Duration

	lastWait float32 // in nanoseconds; only decorrelated jitter reads it
	attempts int32
	ticket   uint32 // its place in a quota's line, or among those that wait for the store
	// While it waits for a token: the attempts that others have failed for it, and the times that it has asked.
	skipped uint8
	askings uint8
	flags   callFlags
	// excused is how many of its attempts do not count, since only the pace was at fault.
	excused uint8
}

type callFlags uint8

const (
	firstCall  callFlags = 1 << iota // the first on its guards, which none of them may stop
	retrying                         // counted in Guards.retrying
	hasToken                         // the budget has lent it one for its next attempt
	needsToken                       // it waits for one
	hadTurn                          // has already waited for the send rate
	inLine                           // it waits for a quota's turn
	needsFleet                       // its next attempt needs one of the fleet's retries
	atStore                          // it waits for the store
)

// Attempts is the number of attempts admitted so far.
func (c *Call) Attempts() int { return int(c.attempts) }

// counted is the attempts that count against Rules.Attempts.
func (c *Call) counted() int { return int(c.attempts) - int(c.excused) }

func (c *Call) drawWait(r *Rules, retry int, random uint64) time.Duration {
	wait := r.Wait(retry, time.Duration(c.lastWait), random)
	c.lastWait = float32(min(wait, Never/2))
	return wait
}

func (g *Guards) newAttempt(r *Rules, c *Call, now time.Duration) Attempt {
	if c.attempts < math.MaxInt32 {
		c.attempts++
	}
	a := Attempt{Started: now, number: c.attempts}
	if c.flags&hasToken != 0 {
		a.flags = onLoan
		c.flags &^= hasToken
		if r.Timeout == 0 {
			return g.budget.watchLoan(a)
		}
	}
	return a
}

// Attempt is one attempt in flight. Admit returns it, and it goes back once, to
// Next or to Drop. It holds all that the guards keep for it, so a call may have several.
type Attempt struct {
	// Started is when it was admitted, or 0 if it took a Shortcut.
	Started time.Duration

	number     int32
	generation uint16 // the breaker's, when it was admitted
	flags      attemptFlags
}

type attemptFlags uint8

const (
	probe    attemptFlags = 1 << iota // one of the half-open breaker's
	onLoan                            // a retry that the budget lent a token
	mayLapse                          // the budget will take that back if it stays unanswered
	isHedge                           // it started beside another
	watched                           // the breaker will notice if it becomes slow
)

// Number is the attempt's place in its call, from 1.
func (a Attempt) Number() int { return int(a.number) }

// Decision is the answer of Admit or Next.
type Decision struct {
	Reason  Reason        // if set, the call has ended
	Wait    time.Duration // otherwise, how long until Admit should be asked
	Timeout time.Duration // for an admitted attempt; zero is no limit

	turn *rate.Reservation
}

// Admitted reports whether Admit let the attempt start.
func (d Decision) Admitted() bool { return d.Reason == 0 && d.Wait == 0 }
