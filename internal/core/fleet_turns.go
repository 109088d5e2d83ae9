package core

import (
	"math"
	"time"
)

const (
	// bookingSpan is how much of the rate a member books at once, and how long it may keep a turn past its time.
	// So it bounds how long a busy member makes the others wait, and the error in the fleet's rate.
	bookingSpan = 10 * time.Millisecond
	// spareShare is how much of what it used in the last bookingSpan a member books, even if fewer calls wait.
	spareShare = 0.7
)

// fleetTurns is a member's part in the fleet's send rate. Its calls wait in a queue. When the turns that it has in
// stock are nearly used, it books more from the ledger, for the first few calls. So the members take turns too.
type fleetTurns struct {
	rate  float64   // under which the turns were booked
	queue []*waiter // in order of arrival, with some that have left
	stock []batch

	ordered   order         // what the entry that is on its way asks for
	orderAt   time.Duration // the earliest time for the next order
	earliest  time.Duration // no turn that has yet to be booked is sooner than this
	wasIdle   bool          // whether the fleet had no turn booked when the member last ordered
	roundTrip time.Duration // to the store and back
	recent    fading        // the calls that came in the last bookingSpan

	// These are for when the store is lost.
	share         fleetShare
	ownLedger     Ledger
	lostAt        time.Duration
	cautiousUntil time.Duration // it keeps to its share until then, since others may not have rejoined
}

// An order is for some turns in a row.
type order struct {
	turns    int
	gap      float64       // between them, in nanoseconds
	early    time.Duration // how long before its time the burst lets each be used
	patience time.Duration // the longest that the first may be away
}

// after is the time that some of the turns take.
func (o order) after(turns int) time.Duration {
	return atMost(math.Ceil(float64(turns)*o.gap), Never/4)
}

// span is the time that all of the turns take.
func (o order) span() time.Duration { return o.after(o.turns) }

// A batch is an order that was booked.
type batch struct {
	order
	first time.Duration // the time of its first turn
	used  int
}

func (m *member) takeTurn(r *Rules, c Call, q request) (Call, Decision) {
	var d Decision
	switch {
	case c.atStore:
		d = m.collectTurn(r, &c, q)
	case c.awaitsTurn:
		// The time of its turn has come.
	case r.FixedRate():
		d = m.askForTurn(r, &c, q)
	case m.standing == joining:
		// An adaptive rate books no turns, which would have brought word of a hold with them.
		d = m.await(&c, wantsNews, q)
	}
	c.awaitsTurn = d.Reason == 0 && d.Wait > 0
	return c, d
}

// askForTurn gives the call a spare turn, or else puts it in the queue.
func (m *member) askForTurn(r *Rules, c *Call, q request) Decision {
	t, waiting := &m.turns, m.waiters.forTurns
	t.recent.add(1, q.now, bookingSpan)
	if waiting == 0 && t.takeSpare(q.now) {
		return Decision{}
	}
	if _, inStock := t.nextInStock(q.now); !inStock {
		// The turn cannot come sooner than if this member had the whole rate.
		ahead := float64(max(0, waiting-r.RateBurst))
		least := Later(max(0, t.earliest-q.now), atMost(ahead/r.Rate*float64(time.Second), Never))
		if least > q.room {
			return Decision{Reason: StopRate, Wait: least}
		}
	}
	return m.await(c, wantsTurn, q)
}

// collectTurn is for a call at the store that has been woken, or has used half of its room.
func (m *member) collectTurn(r *Rules, c *Call, q request) Decision {
	w := m.waiters.of(c)
	if w.wants == wantsNews {
		m.waiters.remove(c)
		return Decision{}
	}
	result, turn := w.answer, w.turn
	if result == pending {
		storeIsSilent := m.sending && m.standing != alone && q.now-m.sentAt >= (q.now-w.since)/2
		if storeIsSilent {
			result, turn = granted, m.bookOneOwnTurn(r, q)
		} else if q.room > turnTolerance {
			return Decision{Wait: q.room / 2}
		}
	}
	m.waiters.remove(c)

	wait := max(0, turn-q.now)
	switch {
	case result != granted || wait > max(0, q.room):
		return Decision{Reason: StopRate, Wait: wait}
	case wait <= turnTolerance:
		return Decision{}
	}
	return Decision{Wait: wait}
}

// serveTurns hands the turns in stock to the calls at the front of the queue.
func (m *member) serveTurns(r *Rules, now time.Duration) {
	t := &m.turns
	for len(t.queue) > 0 && m.serveTurn(r, t.queue[0], now) {
		t.queue[0] = nil
		t.queue = t.queue[1:]
	}
}

// serveTurn answers one waiter if it can, and reports whether that has finished waiting.
func (m *member) serveTurn(r *Rules, w *waiter, now time.Duration) bool {
	if w.answer != pending {
		return true
	}
	if !r.FixedRate() { // The call began under an earlier policy.
		m.waiters.tell(w, granted)
		return true
	}
	turn, inStock := m.turns.nextInStock(now)
	if !inStock {
		turn = m.turns.earliest
	}
	switch {
	case turn > w.latest:
		w.turn = turn
		m.waiters.tell(w, denied)
	case inStock:
		m.turns.stock[0].used++
		w.turn = turn
		m.waiters.tell(w, granted)
	default:
		return false
	}
	return true
}

// needsTurns reports whether it is time for an order.
func (m *member) needsTurns(now time.Duration) bool {
	return m.waiters.forTurns > 0 && now >= m.turns.orderAt
}

// orderTurns returns an order for the calls that wait, at some share of the rate.
func (m *member) orderTurns(r *Rules, share float64, now time.Duration) order {
	t := &m.turns
	o := order{gap: float64(time.Second) / (r.Rate * share)}
	burst := max(1, int(float64(r.RateBurst)*share))
	o.early = o.after(burst - 1)

	most := max(1, float64(t.lead())/o.gap)
	if t.wasIdle {
		most = max(most, float64(burst))
	}
	wanted := max(float64(m.waiters.forTurns), spareShare*t.recent.read(now, bookingSpan))
	o.turns = int(min(most, wanted))

	// The order is worth booking if any of the calls that it is for can wait so long.
	calls := 0
	for _, w := range t.queue {
		if calls == o.turns {
			break
		}
		if w.answer == pending {
			calls++
			o.patience = max(o.patience, Later(o.early, max(0, w.latest-now)))
		}
	}
	return o
}

// bookOwnTurns takes the place of the store while that is lost, at the member's share of the rate. It gives out no
// turn until that is near, and turns no call away for a later one. At a small share the turns are far off, and the
// store may be back with a nearer one long before.
func (m *member) bookOwnTurns(r *Rules, now time.Duration) {
	t := &m.turns
	o := m.orderTurns(r, t.share.at(t.lostAt), now)
	o.patience = o.early + t.lead()
	b, _ := t.ownLedger.Apply(Entry{Book: o.span(), Patience: o.patience}, now)
	if t.receive(o, b.Busy, now) == 0 {
		t.orderAt = Later(now, b.Busy-o.patience)
	}
	t.earliest = 0
	m.serveTurns(r, now)
}

// bookOneOwnTurn returns the time of a turn at the member's share, for a call that cannot wait for a silent store.
func (m *member) bookOneOwnTurn(r *Rules, q request) time.Duration {
	o := m.orderTurns(r, m.turns.share.at(q.now), q.now)
	b, _ := m.turns.ownLedger.Apply(Entry{Book: o.after(1), Patience: Later(o.early, q.room)}, q.now)
	return q.now + b.Busy - o.early
}

// lead is how far ahead a member books, so that the next batch has come when this one ends.
func (t *fleetTurns) lead() time.Duration { return max(bookingSpan, 2*t.roundTrip) }

// nextInStock returns when the first turn in stock may be used. It first drops the turns that are too old to use.
func (t *fleetTurns) nextInStock(now time.Duration) (turn time.Duration, inStock bool) {
	for len(t.stock) > 0 {
		b := &t.stock[0]
		if overdue := now - bookingSpan - b.first; overdue > 0 {
			expired := int(min(float64(overdue)/b.gap+1, float64(b.turns)))
			b.used = max(b.used, expired)
		}
		if b.used < b.turns {
			return b.first + b.after(b.used) - b.early, true
		}
		t.stock = t.stock[1:]
	}
	return 0, false
}

// takeSpare takes a turn from the stock, if one can be used at once.
func (t *fleetTurns) takeSpare(now time.Duration) bool {
	turn, inStock := t.nextInStock(now)
	if !inStock || turn > now+turnTolerance {
		return false
	}
	t.stock[0].used++
	return true
}

// receive takes a ledger's answer to an order, which is that it is busy for so long.
// It returns the span that was booked, which is 0 if the turns were too far off.
func (t *fleetTurns) receive(o order, busy, now time.Duration) (booked time.Duration) {
	first := Later(now, min(busy, Never/4))
	t.wasIdle = busy == 0
	if busy > o.patience {
		t.earliest = first - o.early
		return 0
	}
	t.stock = append(t.stock, batch{order: o, first: first})
	t.earliest = first + o.span() - o.early
	t.orderAt = first + o.after(o.turns-1) - o.early - t.lead()
	return o.span()
}

// learn takes the store's answer to the entry that was sent at sentAt.
func (t *fleetTurns) learn(b Balance, sentAt, now time.Duration) {
	if t.ordered.turns == 0 {
		return
	}
	t.roundTrip += (now - sentAt - t.roundTrip) / 4
	booked := t.receive(t.ordered, b.Busy, now)
	if now >= t.cautiousUntil {
		t.share.measure(booked, b.Booked, now)
		return
	}
	t.share.skip(b.Booked)
	spanAtShare := atMost(float64(booked)/t.share.at(t.lostAt), rejoinGap)
	t.orderAt = max(t.orderAt, min(t.cautiousUntil, sentAt+spanAtShare))
}

// retune forgets the bookings that were made under another rate.
func (t *fleetTurns) retune(r *Rules) {
	if t.rate == r.Rate {
		return
	}
	t.rate = r.Rate
	t.stock, t.ordered = nil, order{}
	t.orderAt, t.earliest = 0, 0
	t.ownLedger = Ledger{}
}

// loseStore fixes the time of the share that the member keeps to. If it has only just rejoined, it has measured
// nothing since the last loss, and that time stands.
func (t *fleetTurns) loseStore(now time.Duration) {
	if now >= t.cautiousUntil {
		t.lostAt = now
	}
}

// rejoin goes back to booking at the store.
func (t *fleetTurns) rejoin(now time.Duration) {
	t.orderAt = min(t.orderAt, now+rejoinGap)
	t.earliest = 0
	t.cautiousUntil = now + 2*rejoinGap
	t.share.skip(0)
}
