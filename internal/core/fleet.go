package core

import (
	"fmt"
	"time"
)

const (
	// rejoinGap is how often a member that has lost its store tries it again, while it has calls.
	rejoinGap = 500 * time.Millisecond
	// longestSharedHold keeps one absurd answer from holding a fleet, and all who join it, for days.
	longestSharedHold = time.Hour
)

// member is one client's part in a fleet, and is the shared form of limits. The fleet's retries, turns and hold are
// kept in a Ledger, at a store. A call that needs one of them waits until the store has answered. While the store
// cannot be reached, the member goes on alone, by its own budget and its last known share of the rate.
//
// A member has at most one Entry on its way, which speaks for all of its calls.
// So the store's load follows the number of members, and not their traffic.
type member struct {
	local   *localLimits
	retries map[Account]*fleetRetries
	turns   fleetTurns
	waiters waiters

	standing standing
	active   bool          // whether it has had a call since it last sent an entry
	rejoinAt time.Duration // when it may next try the store, while it is alone

	probeAt    time.Duration // when it may next offer a probe against its own budget
	spentUntil time.Duration // until when the last entry's account is taken to have no retry left
	refused    bool          // whether it was the fleet that last refused one of its retries

	// These are for the next entries. Each entry is about one account, and they take turns.
	due       []Account // those with something to tell or to ask
	asking    []*waiter // the calls that wait for a retry or for news
	holdUntil time.Duration

	// These describe the last entry that was sent.
	sending  bool // whether it is still on its way
	sentAt   time.Duration
	account  Account
	asked    []*waiter
	holdSent time.Duration
}

// standing is how a member stands with its store.
type standing uint8

const (
	joining standing = iota // it has yet to read the ledger
	joined
	alone // the store did not answer
)

// outOfTouch reports whether the client is a fleet's member that needs to hear from its store.
// Its calls then take no Shortcut, since it tries the store only while it knows that it has calls.
func (g *Guards) outOfTouch() bool { return g.member != nil && g.member.standing != joined }

// record notes what the fleet should hear of an attempt.
func (m *member) record(r *Rules, a Attempt, o Outcome, now time.Duration) {
	m.active = true
	if r.HasRate() && o.Health == Limiting && o.After > 0 {
		m.holdUntil = max(m.holdUntil, now+min(o.After, longestSharedHold))
	}
	if a.budget.fromFleet && m.standing != alone {
		m.schedule(a.budget.account).record(r, o, now-a.Started)
	}
}

func (m *member) admitHedge(r *Rules, now time.Duration) bool {
	if now < m.spentUntil || !m.local.budget.allowsHedge(r) {
		return false
	}
	if r.FixedRate() && !m.turns.takeSpare(now) {
		return false
	}
	m.local.budget.payForHedge(r, 1)
	return true
}

// release takes back what was set aside for a call that will make no more attempts.
func (m *member) release(c *Call) {
	if c.retry.hasFleets && m.standing != alone {
		m.schedule(c.account).earned++
	}
	if c.atStore {
		m.waiters.remove(c)
	}
}

func (m *member) refusal(r *Rules, c Call, now time.Duration) fmt.Stringer {
	if m.refused && r.BudgetKind == StandardBudget {
		return fleetRefusal{failed: m.retriesOf(c.account).fleetFailed}
	}
	return m.local.refusal(r, c, now)
}

// await leaves the call waiting for the store. The wait that it returns is only a limit. That is half of the
// call's room, so that a silent store leaves it time to go on alone.
func (m *member) await(c *Call, wants want, q request) Decision {
	m.active = true
	w := m.waiters.add(c, wants, q)
	if wants == wantsTurn {
		m.turns.queue = append(m.turns.queue, w)
	} else {
		m.asking = append(m.asking, w)
		m.schedule(w.account)
	}
	return Decision{Wait: max(1, q.room/2)}
}
