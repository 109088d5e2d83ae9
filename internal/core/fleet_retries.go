package core

import (
	"fmt"
	"slices"
	"time"
)

// A fleet has a reserve of retries for each route's Account. Each retry takes one, and pays back several if it
// succeeds. When none is left, calls wait for the retries that are under way, unless many have failed. The Ledger adds
// a free one now and then, which probes whether the service is back.
const (
	// fleetReward is what a retry that succeeds pays back.
	// A whole fleet has few to spare, and where half of them work it must not run short by chance.
	fleetReward = 3
	// A member heeds its own budget too once a route, or the host, has had firmStreak calls fail. Fewer may be chance.
	firmStreak = 10
	// A member that was told of no retry left, after failures, asks for none for spentMemory.
	spentMemory = 250 * time.Millisecond
	// Retries that say nothing for fleetPatience, beyond their timeout, are taken to be working, as long jobs do.
	fleetPatience = 15 * time.Second
	// nearTimeout is the share of its timeout past which a retry has met a queue, even if it succeeds.
	nearTimeout = 0.6
)

// fleetRetries is what a member knows of its fleet's retries in one Account.
type fleetRetries struct {
	earned, failed int // by the member's own retries, and not yet sent

	fleetFailed int           // how many of the fleet's have failed since retries last helped
	reportedAt  time.Duration // when that number was last seen to change
	spentUntil  time.Duration // until when the fleet is taken to have none left
}

func (m *member) retriesOf(account Account) *fleetRetries {
	if m.retries[account] == nil {
		m.retries[account] = new(fleetRetries)
	}
	return m.retries[account]
}

// schedule is retriesOf for an account that the store must hear about. It gives the account a turn at an entry.
func (m *member) schedule(account Account) *fleetRetries {
	if !slices.Contains(m.due, account) {
		m.due = append(m.due, account)
	}
	return m.retriesOf(account)
}

func (r *Rules) fleetReserve() int { return max(r.BudgetReserve, defaultReserve) }

func (r *Rules) nearlyTimedOut(took time.Duration) bool {
	return r.Timeout > 0 && float64(took) > nearTimeout*float64(r.Timeout)
}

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
// failed would have outlasted them, so it goes on with its schedule.
func (f *fleetRetries) areHopeless(r *Rules) bool {
	return f.areFailing(r) && f.fleetFailed >= r.Attempts
}

// saysNothing reports whether the fleet's failures are no reason to refuse a call. They may all be its own.
// Or the probes that have gone since the last of them may be running well.
func (f *fleetRetries) saysNothing(r *Rules, c *Call, now time.Duration) bool {
	nextProbe := time.Duration(probeGaps(f.fleetFailed, r.fleetReserve())) * ProbeGap
	patience := fleetPatience + 2*min(r.Timeout, time.Minute) + nextProbe
	return f.areFailing(r) && (f.fleetFailed < c.Attempts() || now-f.reportedAt > patience)
}

// planRetry ends the call only if the answer is already plain. Otherwise the store is asked when the retry is due.
func (m *member) planRetry(r *Rules, c *Call, now time.Duration) bool {
	m.refused = false
	if r.BudgetKind != StandardBudget || m.standing == alone {
		return m.local.budget.plan(r, c)
	}
	if fleet := m.retriesOf(c.account); fleet.isSpent(now) && fleet.areHopeless(r) {
		m.refuseRetry(r, c)
		return false
	}
	if m.heedsOwnBudget(c, now) && !m.local.budget.plan(r, c) {
		return false
	}
	c.retry.needsFleet = true
	return true
}

// heedsOwnBudget keeps a member that has seen enough for itself as wary as it would be alone.
// After quick failures it still offers the fleet a probe now and then.
func (m *member) heedsOwnBudget(c *Call, now time.Duration) bool {
	own := m.local.budget.historyOf(c)
	switch {
	case own.owed >= firmStreak:
		return true
	case m.local.budget.failedInARow(own) < firmStreak:
		return false
	case now >= m.probeAt:
		m.probeAt = now + ProbeGap
		return false
	}
	return true
}

// refuseRetry notes that the fleet has refused a retry. The member's own budget takes the fleet's failures as its own,
// so that it is no bolder if the store is then lost.
func (m *member) refuseRetry(r *Rules, c *Call) {
	m.refused = true
	own := &m.local.budget
	own.noteRefusal(c)
	if m.retriesOf(c.account).areFailing(r) {
		own.recordFailedRetry(c)
	}
}

func (m *member) admitRetry(r *Rules, c *Call, q request) Decision {
	var d Decision
	if c.retry.needsOwn {
		m.refused = false
		d = m.local.budget.admit(r, c, q)
	}
	switch {
	case !d.Admitted() || !c.retry.needsFleet:
		// The member's own budget has decided.
	case c.atStore:
		d = m.takeRetry(r, c, m.waiters.remove(c), q)
	case m.standing == alone:
		d = m.takeRetry(r, c, unheard, q)
	default:
		d = m.await(c, wantsRetry, q)
	}
	return d
}

// takeRetry acts on the store's answer to a call that asked for a retry.
func (m *member) takeRetry(r *Rules, c *Call, a answer, q request) Decision {
	fleet := m.retriesOf(c.account)
	switch {
	case a == granted:
		c.retry.needsFleet, c.retry.hasFleets = false, true
		return Decision{}
	case a == denied && fleet.areHopeless(r):
		m.refuseRetry(r, c)
		return Decision{Reason: StopBudget}
	case a == denied && fleet.saysNothing(r, c, q.now):
	case a == denied && fleet.areFailing(r):
		m.refuseRetry(r, c)
		return r.skipAttempt(c, q)
	case a == denied:
		if wait := r.waitForNews(c, q); wait > 0 {
			return Decision{Wait: wait}
		}
	}
	// The fleet has not said, so the member's own budget decides.
	m.refused = false
	c.retry.needsFleet = false
	if !m.local.budget.plan(r, c) {
		return r.refuse(StopBudget, 0, q)
	}
	return m.local.budget.admit(r, c, q)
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
