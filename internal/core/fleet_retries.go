package core

import (
	"fmt"
	"time"
)

// A fleet has a reserve of retries. Each retry takes one, and pays back several if it succeeds. When none is left,
// calls wait for the retries that are under way, unless many have failed. The Ledger adds a free one now and then,
// which probes whether the service is back.
const (
	// fleetReward is what a retry that succeeds pays back. It is more than retryReward, since a whole fleet has so
	// few to spare. Where half of its retries work, it must not run short by chance.
	fleetReward       = 3
	leastFleetReserve = 20
	// A member heeds its own budget too once that would take firmDistrust successes to trust retries again.
	// Less may be chance.
	firmDistrust = 10
	// A member that was told of no retry left, after failures, asks for none for spentMemory.
	spentMemory = 250 * time.Millisecond
	// fleetPatience is about the longest that a call waits for retries that do not report, beyond their timeout.
	fleetPatience = 15 * time.Second
)

// fleetRetries is what a member knows of its fleet's retries.
type fleetRetries struct {
	earned, failed int // by the member's own retries, and not yet sent

	fleetFailed int           // how many of the fleet's have failed since retries last helped
	reportedAt  time.Duration // when that number was last seen to change
	spentUntil  time.Duration // until when the fleet is taken to have none left
	probeAt     time.Duration // when the member may next offer a probe against its own budget
	timedOut    bool          // whether the member's last attempt did
	refused     bool          // whether it was the fleet that ended the last call to end for the budget
}

func (r *Rules) fleetReserve() int { return max(r.BudgetReserve, leastFleetReserve) }

// record takes the outcome of a retry.
func (f *fleetRetries) record(r *Rules, o Outcome, took time.Duration) {
	switch {
	case o.Health == Healthy && !r.nearlyTimedOut(took):
		f.earned += fleetReward
	case o.Health == Healthy || r.charges(o):
		f.failed++
	default:
		f.earned++ // It showed nothing, so it only goes back.
	}
}

// learn takes the store's answer.
func (f *fleetRetries) learn(b Balance, now time.Duration) {
	if b.Failed != f.fleetFailed {
		f.reportedAt = now
	}
	f.fleetFailed = b.Failed
	f.spentUntil = 0
	if b.Spent {
		f.spentUntil = now + spentMemory
	}
}

func (f *fleetRetries) isSpent(now time.Duration) bool { return now < f.spentUntil }

// areFailing reports whether too many of the fleet's retries have failed for that to be chance.
func (f *fleetRetries) areFailing(r *Rules) bool { return f.fleetFailed >= r.fleetReserve()/2 }

// areHopeless reports whether a call that finds no retry left should end. One that has more attempts than have
// failed would have outlasted them, so it waits on.
func (f *fleetRetries) areHopeless(r *Rules) bool {
	return f.areFailing(r) && f.fleetFailed >= r.Attempts
}

// areOverdue reports whether a call has waited long enough for retries that say nothing, as long jobs do once they
// work. After failures those retries are the probes, so the call also waits for the next of them.
func (f *fleetRetries) areOverdue(r *Rules, c *Call, now time.Duration) bool {
	patience := fleetPatience + 2*min(r.Timeout, time.Minute)
	if time.Duration(c.retry.askings) <= patience/max(r.Base, slowestAsking) {
		return false
	}
	if !f.areFailing(r) {
		return true
	}
	nextProbe := time.Duration(probeGaps(f.fleetFailed, r.fleetReserve())) * ProbeGap
	return now-f.reportedAt > patience+nextProbe
}

// planRetry ends the call only if the answer is already plain. Otherwise the store is asked when the retry is due.
func (m *member) planRetry(r *Rules, c Call, now time.Duration) (Call, bool) {
	m.retries.refused = false
	if r.BudgetKind != StandardBudget || m.standing == alone {
		return m.local.planRetry(r, c, now)
	}
	if m.retries.isSpent(now) && m.retries.areHopeless(r) {
		m.refuseRetry(r)
		return c, false
	}
	if m.heedsOwnBudget(now) && !m.local.budget.ask(r, &c) {
		return c, false
	}
	c.retry.needsFleet = true
	c.retry.askings = 0
	return c, true
}

// heedsOwnBudget keeps a busy member as wary after overload as it would be alone. After quick failures it still
// offers the fleet a probe now and then, and goes on retrying for as long as its retries succeed.
func (m *member) heedsOwnBudget(now time.Duration) bool {
	own := m.local.budget.distrust()
	switch {
	case own.successesOwed < firmDistrust:
		return false
	case own.fromOverload:
		return true
	case now >= m.retries.probeAt:
		m.retries.probeAt = now + ProbeGap
		return false
	}
	return own.lastRetryFailed
}

// refuseRetry notes that the fleet has ended a call. The member's own budget learns from the fleet's failures as if
// they were its own, so that it is no bolder if the store is then lost.
func (m *member) refuseRetry(r *Rules) {
	m.retries.refused = true
	m.local.budget.noteRefusal()
	if m.retries.areFailing(r) {
		m.local.budget.noteFailuresElsewhere(m.retries.timedOut)
	}
}

func (m *member) admitRetry(r *Rules, c Call, q request) (Call, Decision) {
	var d Decision
	if c.retry.needsToken {
		c, d = m.local.admitRetry(r, c, q)
	}
	switch {
	case !d.Admitted() || !c.retry.needsFleet:
		// The member's own budget has decided.
	case c.atStore:
		d = m.takeRetry(r, &c, m.waiters.remove(&c), q)
	case m.standing == alone:
		d = m.takeRetry(r, &c, unheard, q)
	default:
		d = m.await(&c, wantsRetry, q)
	}
	return c, d
}

// takeRetry acts on the store's answer to a call that asked for a retry.
func (m *member) takeRetry(r *Rules, c *Call, a answer, q request) Decision {
	m.retries.refused = false
	if a == denied && !m.retries.areOverdue(r, c, q.now) {
		return m.waitForRetries(r, c, q)
	}

	c.retry.needsFleet = false
	if c.retry.hasToken {
		return Decision{}
	}
	if a == granted {
		m.local.budget.grant(r, c, true)
		return Decision{}
	}
	// The fleet has not said, so the member's own budget decides.
	c.retry.afterRetry = c.attempts > 1
	if !m.local.budget.ask(r, c) {
		return r.refuse(StopBudget, 0, q)
	}
	if c.retry.needsToken {
		return Decision{Wait: 1} // Admit then goes on as it does with no fleet.
	}
	return Decision{}
}

// waitForRetries is for a call that found no retry left. It asks again later, unless that is in vain.
func (m *member) waitForRetries(r *Rules, c *Call, q request) Decision {
	wait := r.askingWait(c, q.random)
	c.retry.askings++
	askedEnough := c.retry.askings > mostAskings && m.retries.areFailing(r) && r.Attempts != Unlimited
	if m.retries.areHopeless(r) || askedEnough || wait > q.room {
		m.refuseRetry(r)
		return Decision{Reason: StopBudget}
	}
	return Decision{Wait: wait}
}

// fleetRefusal is what a member knew when the fleet's budget ended a call.
type fleetRefusal struct{ failed int }

func (f fleetRefusal) String() string {
	if f.failed > 1 {
		return fmt.Sprintf("%d of the fleet's retries have failed, so the shared retry budget lets only a few "+
			"through until they succeed (to retry regardless, set budget=off)", f.failed)
	}
	return "the fleet's retries have yet to report, and the shared retry budget has no more " +
		"(to retry regardless, set budget=off)"
}
