package core

import (
	"fmt"
	"time"
)

const (
	// A refusal that names no time holds calls for a guess. That starts at leastGuess, and doubles up to mostGuess
	// for as long as the attempt after each hold is refused too.
	leastGuess = 10 * time.Millisecond
	mostGuess  = 30 * time.Second
	// mostExcused is how many of a call's refusals an adaptive rate takes as its own mistakes.
	// Against a token bucket of size 1, twelve can come in a row.
	mostExcused = 16
	// turnTolerance is how near a turn must be to be taken at once, since no timer is finer.
	turnTolerance = time.Millisecond
)

// quota keeps calls within a server's rate limit. It is on only if the policy has a rate, since that is the user's
// word that all of these calls count against one limit.
//
// It does nothing until an attempt is refused. It then holds every call until the time that the server named. After
// the hold, calls leave a queue in turn, at a pace that it learns from further refusals. Under a fixed rate, pacing
// ends once no call has had to wait for a while. Under an adaptive rate it goes on, so that the next batch starts at
// the right pace.
type quota struct {
	pacing bool
	pace   pace
	queue  queue

	began       time.Duration // when pacing began
	lastRefusal time.Duration // when the last refusal that was news came
	hold        time.Duration // the length of the latest hold, or 0 before the first
	named       bool          // whether the server named that length
	until       time.Duration // when the hold ends
	busyUntil   time.Duration // the latest turn that a call has had to wait for
	anyAccepted bool          // whether the server has accepted any attempt
}

func newQuota(now time.Duration) *quota { return &quota{pace: pace{since: now}} }

// isPacing reports whether calls have to take turns.
func (q *quota) isPacing() bool { return q.pacing }

// holds reports whether every call is being held.
func (q *quota) holds(now time.Duration) bool { return q.heldFor(now) > 0 }

// heldFor is the time left of the hold.
func (q *quota) heldFor(now time.Duration) time.Duration {
	if !q.pacing {
		return 0
	}
	return max(0, q.until-now)
}

// paceAt is the attempts a second at which calls take turns, or 0 if they do not.
func (q *quota) paceAt(now time.Duration) float64 {
	if !q.pacing {
		return 0
	}
	return q.pace.after(q.queue.timeInUse(q.pace.ramp, now))
}

// admit lets the call's attempt start once its turn has come.
func (q *quota) admit(r *Rules, c *Call, req request) Decision {
	now := req.now
	if c.wasQueued && !q.holds(now) {
		return Decision{} // It has been waiting for another guard since.
	}
	c.wasQueued = false
	if !c.inQueue {
		if q.pacing && r.FixedRate() && q.queue.waiting == 0 && now-q.busyUntil >= calm {
			*q = *newQuota(now)
		}
		if !q.pacing {
			return Decision{}
		}
		c.queueTicket, c.inQueue = q.queue.join(q.pace.ramp, now), true
	}

	turn := q.queue.turnOf(q.pace.ramp, c.queueTicket)
	wait := turn - now
	switch {
	case wait <= 0 || wait <= turnTolerance && !q.holds(now):
		q.queue.serve()
		c.inQueue, c.wasQueued = false, true
		return Decision{}
	case wait > req.room:
		q.leave(c)
		d := r.refuse(StopQuota, q.heldFor(now), req)
		if d.Reason != 0 {
			d.Wait = wait
		}
		return d
	// The pace may be raised meanwhile. So a call asks again at the end of the hold, and half way to a distant turn.
	case q.holds(now):
		return Decision{Wait: q.heldFor(now)}
	case wait > time.Second:
		q.busyUntil = max(q.busyUntil, now)
		return Decision{Wait: wait / 2}
	}
	q.busyUntil = max(q.busyUntil, turn)
	return Decision{Wait: wait}
}

// leave takes a call out of the queue before its turn.
func (q *quota) leave(c *Call) {
	q.queue.leave(c.queueTicket)
	c.inQueue = false
}

// record learns from an attempt. A fixed rate heeds only a refusal that names a time.
func (q *quota) record(r *Rules, a Attempt, o Outcome, now time.Duration) {
	switch {
	case o.Health == Healthy:
		q.accept(a.Started)
	case o.Health == Limiting && (o.After > 0 || r.Rate == AdaptiveRate):
		q.refuse(a.Started, o.After, now)
	}
}

// excuses reports whether a refusal that has just been recorded was the fault of the adaptive rate, and so does not
// count against the call's attempts. A server that has accepted nothing may be refusing for another reason.
func (q *quota) excuses(r *Rules, c *Call, a Attempt, o Outcome) bool {
	if o.Health != Limiting || r.Attempts == 1 || c.excused >= mostExcused {
		return false
	}
	return q.anyAccepted || a.Started <= q.began
}

// accept counts an attempt that the server took. Those that started before pacing did are the first burst.
func (q *quota) accept(started time.Duration) {
	q.anyAccepted = true
	if q.pacing && started > q.began {
		q.pace.countAccepted()
		return
	}
	q.pace.burst++
	q.pace.burstTime = max(q.pace.burstTime, started-q.pace.since)
	if q.pacing && q.queue.stopped {
		q.pace.plan(q.until, q.hold)
	}
}

// refuse holds the calls for the time that a refusal named, or for a guess if after is 0. It then plans the pace.
func (q *quota) refuse(started, after, now time.Duration) {
	if !q.pacing {
		q.pacing, q.began, q.queue.origin = true, now, now
		q.pace.burstTime = started - q.pace.since
	}
	// Attempts that were in flight together tell of one and the same overrun, so only the first refusal is news.
	isNews := started > q.lastRefusal || q.hold == 0
	if !isNews && after <= 0 {
		return
	}
	if isNews {
		q.lastRefusal = now
		// A refusal comes back sooner than an answer, so the attempts before this one are taken as accepted.
		// If there were any, they were a round, and a guessed hold starts again from the least.
		used := started - q.queue.origin
		if q.hold > 0 && q.pace.turnsIn(used) >= 0.5 {
			q.pace.endRound(q.until, used, after > 0)
			q.hold = 0
		}
	}

	hold := after
	q.named = after > 0
	if !q.named {
		hold = min(max(2*q.hold, leastGuess), mostGuess)
	}
	q.hold = max(q.hold, hold)
	q.until = max(q.until, Later(now, hold))
	q.busyUntil = q.until
	q.queue.stop(q.pace.ramp, now, q.until)
	q.pace.plan(q.until, q.hold)
}

// hear takes a hold that the fleet's store has told of. Another member's refusal counts as one of this member's own.
func (q *quota) hear(hold, now time.Duration) {
	switch {
	case !q.holds(now):
		q.refuse(now, hold, now)
	case now+hold > q.until+HoldTolerance: // Anything less is this member's own hold, come back.
		q.refuse(q.lastRefusal, hold, now)
	}
}

// quotaEvidence is why a call had to wait for the quota, and for how long.
type quotaEvidence struct {
	wait  time.Duration
	asked time.Duration // what the server named, if its hold is still on
	pace  float64
}

func (q *quota) evidence(wait, now time.Duration) quotaEvidence {
	e := quotaEvidence{wait: wait, pace: q.paceAt(now)}
	if q.named && q.holds(now) {
		e.asked = q.hold
	}
	return e
}

func (e quotaEvidence) String() string {
	cause := fmt.Sprintf("the server's rate limit has slowed calls to %.1f a second", e.pace)
	if e.asked > 0 {
		cause = fmt.Sprintf("the server's rate limit asked for a wait of %v", roughly(e.asked))
	}
	return fmt.Sprintf("%s, so this call is held for %v (a policy with no rate holds no call)", cause, roughly(e.wait))
}
