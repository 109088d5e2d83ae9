package core

import "time"

// This file has what the driver of a fleet's member calls, to carry messages between the guards and the store.

// Share makes the client a member of a fleet. The Guards must not be copied afterwards.
// From now on, the driver calls StoreTasks after each other method.
func (g *Guards) Share() { g.member = &member{local: &g.local, retries: map[Account]*fleetRetries{}} }

// StoreTasks are what the driver of a fleet's member has to do.
type StoreTasks struct {
	// If Send is set, Entry goes to the store. The answer then goes to StoreAnswered, or a failure to StoreFailed.
	Entry Entry
	Send  bool
	// Wake has the tickets of the calls that should go to Admit now.
	Wake []uint32
	// Again is when to ask for the tasks again if nothing else has happened, or Never.
	Again time.Duration
}

// StoreTasks returns what the driver has to do now. The rules are the latest ones.
func (g *Guards) StoreTasks(r *Rules, now time.Duration) StoreTasks {
	m := g.member
	m.turns.retune(r)
	m.serveTurns(r, now)
	if m.standing == alone {
		for m.needsTurns(now) {
			m.bookOwnTurns(r, now)
		}
		m.active = m.active || m.waiters.forTurns > 0
	}

	tasks := StoreTasks{Again: Never}
	if !m.sending && m.hasEntry(now) {
		tasks.Entry, tasks.Send = m.nextEntry(r, now), true
	}
	if m.waiters.forTurns > 0 && m.turns.orderAt > now {
		tasks.Again = m.turns.orderAt
	}
	if m.standing == alone && m.active && !m.sending {
		tasks.Again = min(tasks.Again, m.rejoinAt)
	}
	tasks.Wake, m.waiters.answered = m.waiters.answered, nil
	return tasks
}

// hasEntry reports whether the member has anything to tell the store, or to ask of it.
func (m *member) hasEntry(now time.Duration) bool {
	if m.standing == alone {
		return m.active && now >= m.rejoinAt
	}
	return m.standing == joining && m.active ||
		len(m.due) > 0 ||
		m.holdUntil > now ||
		m.needsTurns(now)
}

// nextEntry gathers all of that into one entry, for the account whose turn it is, and notes that it is on its way.
func (m *member) nextEntry(r *Rules, now time.Duration) Entry {
	if len(m.due) > 0 {
		m.account, m.due = m.due[0], m.due[1:]
	}
	retries := m.retriesOf(m.account)
	e := Entry{
		Hold:    max(0, m.holdUntil-now),
		Account: m.account,
		Reserve: r.fleetReserve(),
		Earned:  retries.earned,
		Failed:  retries.failed,
	}
	asking := m.asking
	m.asking = nil
	for _, w := range asking {
		if w.account != m.account {
			m.asking = append(m.asking, w)
			continue
		}
		m.asked = append(m.asked, w)
		if w.wants == wantsRetry && w.answer == pending {
			e.Retries++
		}
	}
	m.turns.ordered = order{}
	if m.standing != alone && m.needsTurns(now) {
		o := m.orderTurns(r, 1, now)
		e.Book, e.Gap, e.Patience = o.span(), o.after(1), o.patience
		m.turns.ordered = o
	}

	m.sending, m.sentAt = true, now
	m.active = false
	m.holdSent, m.holdUntil = m.holdUntil, 0
	retries.earned, retries.failed = 0, 0
	return e
}

// StoreAnswered takes the store's answer to the last Entry.
func (g *Guards) StoreAnswered(r *Rules, b Balance, now time.Duration) {
	m := g.member
	if m.standing == alone {
		m.turns.rejoin(now)
	}
	m.standing = joined
	m.sending = false
	g.StoreNotified(r, b.Notice, now)
	m.retriesOf(m.account).learn(b, now)
	m.spentUntil = m.retriesOf(m.account).spentUntil

	retries := b.Retries
	for _, w := range m.asked {
		switch {
		case w.answer != pending:
			// The call has left.
		case w.wants == wantsNews:
			m.waiters.tell(w, granted)
		case retries > 0:
			retries--
			m.waiters.tell(w, granted)
		default:
			m.waiters.tell(w, denied)
		}
	}
	m.asked = nil
	if retries > 0 {
		m.schedule(m.account).earned += retries // Those that were granted to calls that have left go back.
	}
	m.turns.learn(b, m.sentAt, now)
}

// StoreFailed says that the last Entry got no answer. The member goes on alone.
func (g *Guards) StoreFailed(now time.Duration) {
	m := g.member
	m.sending = false
	m.holdUntil = max(m.holdUntil, m.holdSent) // The fleet has yet to hear of it.
	m.active = m.active || m.standing != alone
	g.StoreDisconnected(now)
}

// StoreNotified takes a notice that the store has sent to every member.
func (g *Guards) StoreNotified(r *Rules, n Notice, now time.Duration) {
	g.member.turns.share.count(n.Members, now)
	if n.Hold > 0 && r.HasRate() {
		g.quota.hear(min(n.Hold, longestSharedHold), now)
	}
}

// StoreDisconnected says that the store's notices no longer arrive. The member goes on alone.
func (g *Guards) StoreDisconnected(now time.Duration) {
	m := g.member
	if m.standing != alone {
		m.turns.loseStore(now)
	}
	m.standing = alone
	m.rejoinAt = now + rejoinGap
	for _, w := range append(m.asked, m.asking...) {
		m.waiters.tell(w, unheard)
	}
	m.asked, m.asking = nil, nil
}

// StoreReconnected says that notices arrive again. Some may have been missed, so the member reads the ledger afresh.
func (g *Guards) StoreReconnected(now time.Duration) {
	m := g.member
	if m.standing == alone {
		m.turns.rejoin(now)
	}
	m.standing = joining
}

// Alone reports whether a member has lost its store.
func (g *Guards) Alone() bool { return g.member.standing == alone }
