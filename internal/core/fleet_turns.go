package core

import (
	"math"
	"time"
)

const (
	// grain is the turns that a member books at once, as the time that they take, and how long it may
	// keep one past its time. So it bounds what a busy member makes the others wait, and the error in the rate.
	grain = 10 * time.Millisecond
	// spareShare is how much of what it used in the last grain a member books, even if fewer calls wait.
	spareShare = 0.7
	// A member's share of the rate is measured over about shareMemory.
	shareMemory = 2 * time.Second
	// The fleet is taken to have shrunk only after so long, since a store that has restarted counts too few.
	membersMemory = time.Minute
)

// fleetTurns is a member's part in the fleet's send rate. Its calls wait in a line, and it books
// turns for the first few when those that it has are nearly used. So the members take turns too.
type fleetTurns struct {
	line    []*waiter // some have left
	waiting int
	stock   []batch
	ordered order         // by the entry that is on its way
	askAt   time.Duration // the earliest for the next order
	free    time.Duration // no turn that it has yet to book is sooner
	idle    bool          // nobody had a turn to wait for, when it last booked
	trip    time.Duration // to the store and back
	recent  fading        // calls that came in the last grain

	// For when the store is lost.
	own        Ledger
	mine, all  fading
	booked     time.Duration // by the whole fleet, as last heard
	members    int
	countedAt  time.Duration
	lost       time.Duration
	cautiousTo time.Duration // until when it keeps to its share, since others may not have rejoined
}

// fading is a sum that forgets.
type fading struct {
	sum float64
	at  time.Duration
}

func (f fading) read(now, memory time.Duration) float64 {
	return f.sum * math.Exp(-float64(max(0, now-f.at))/float64(memory))
}

func (f *fading) add(x float64, now, memory time.Duration) { f.sum, f.at = f.read(now, memory)+x, now }

// An order is for some turns in a row.
type order struct {
	turns    int
	gap      float64       // between them, in nanoseconds
	early    time.Duration // how long before its time the burst lets each be used
	patience time.Duration
}

func (o order) after(turns int) time.Duration {
	return atMost(math.Ceil(float64(turns)*o.gap), Never/4)
}

func (o order) span() time.Duration { return o.after(o.turns) }

// A batch is an order that was booked.
type batch struct {
	order
	first time.Duration
	used  int
}

func (t *fleetTurns) due(now time.Duration) bool { return t.waiting > 0 && now >= t.askAt }

// lead is how far ahead a member books, so that the next batch has come when this one ends.
func (t *fleetTurns) lead() time.Duration { return max(grain, 2*t.trip) }

// order is for the calls that wait, at some share of the rate.
func (t *fleetTurns) order(r *Rules, share float64, now time.Duration) order {
	o := order{gap: float64(time.Second) / (r.Rate * share)}
	burst := max(1, int(float64(r.RateBurst)*share))
	o.early = o.after(burst - 1)
	most := max(1, float64(t.lead())/o.gap)
	if t.idle {
		most = max(most, float64(burst))
	}
	o.turns = int(min(most, max(float64(t.waiting), spareShare*t.recent.read(now, grain))))
	counted := 0
	for _, w := range t.line {
		if w.answer == pending {
			o.patience = max(o.patience, Later(o.early, max(0, w.latest-now)))
			if counted++; counted == o.turns {
				break
			}
		}
	}
	return o
}

// next is when the first turn in stock may be used.
func (t *fleetTurns) next(now time.Duration) (at time.Duration, inStock bool) {
	for ; len(t.stock) > 0; t.stock = t.stock[1:] {
		b := &t.stock[0]
		if stale := now - grain - b.first; stale > 0 {
			b.used = max(b.used, int(min(float64(stale)/b.gap+1, float64(b.turns))))
		}
		if b.used < b.turns {
			return b.first + b.after(b.used) - b.early, true
		}
	}
	return 0, false
}

// takeSpare is for an attempt that cannot wait.
func (t *fleetTurns) takeSpare(now time.Duration) bool {
	at, inStock := t.next(now)
	if !inStock || at > now+turnTolerance {
		return false
	}
	t.stock[0].used++
	return true
}

// askTurn stands for sendRate.screen.
func (f *fleet) askTurn(r *Rules, c *Call, q request) Decision {
	t := &f.turns
	t.recent.add(1, q.now, grain)
	if t.waiting == 0 && t.takeSpare(q.now) {
		return Decision{}
	}
	// It cannot come sooner than if this member had the whole rate.
	ahead := atMost(float64(max(0, t.waiting-r.RateBurst))/r.Rate*float64(time.Second), Never)
	if _, inStock := t.next(q.now); !inStock && Later(max(0, t.free-q.now), ahead) > q.room {
		return Decision{Reason: StopRate}
	}
	return f.await(c, wantsTurn, q.now, q.room)
}

func (f *fleet) serveTurns(r *Rules, now time.Duration) {
	t := &f.turns
	for ; len(t.line) > 0; t.line[0], t.line = nil, t.line[1:] {
		switch w := t.line[0]; {
		case w.answer != pending:
		case !r.FixedRate(): // it began under an earlier policy
			f.give(w, granted)
		default:
			at, inStock := t.next(now)
			if !inStock {
				at = t.free
			}
			if at > w.latest {
				f.give(w, denied)
				continue
			} else if !inStock {
				return
			}
			t.stock[0].used++
			w.turn = at
			f.give(w, granted)
		}
	}
}

// takeTurn is for a call in the line that has been woken, or has used half of its room.
func (g *Guards) takeTurn(r *Rules, c *Call, w *waiter, now, room time.Duration) Decision {
	f := g.fleet()
	answer, turn := w.answer, w.turn
	switch silent := f.sending && f.standing != alone && now-f.sent >= (now-w.since)/2; {
	case answer != pending:
	case silent:
		o := f.turns.order(r, f.turns.share(now), now)
		b, _ := f.turns.own.Apply(Entry{Book: o.after(1), Patience: Later(o.early, room)}, now)
		answer, turn = granted, now+b.Busy-o.early
	case room > turnTolerance:
		return Decision{Wait: room / 2}
	}
	f.leave(c)
	wait := max(0, turn-now)
	if answer != granted || wait > max(0, room) {
		return g.end(c, StopRate)
	}
	if c.flags |= hadTurn; wait <= turnTolerance {
		return Decision{}
	}
	return Decision{Wait: wait}
}

func (t *fleetTurns) receive(o order, busy, now time.Duration) (booked time.Duration) {
	first := Later(now, min(busy, Never/4))
	t.idle = busy == 0
	if busy > o.patience {
		t.free = first - o.early
		return 0
	}
	t.stock = append(t.stock, batch{order: o, first: first})
	t.free = first + o.span() - o.early
	t.askAt = first + o.after(o.turns-1) - o.early - t.lead()
	return o.span()
}

func (f *fleet) learnTurns(b Balance, now time.Duration) {
	t := &f.turns
	if t.ordered.turns == 0 {
		return
	}
	t.trip += (now - f.sent - t.trip) / 4
	booked := t.receive(t.ordered, b.Busy, now)
	if now < t.cautiousTo {
		t.askAt = max(t.askAt, min(t.cautiousTo, f.sent+atMost(float64(booked)/t.share(t.lost), rejoinGap)))
	} else if all := b.Booked - t.booked; t.booked != 0 && all >= booked { // unless the store has forgotten
		t.mine.add(float64(booked), now, shareMemory)
		t.all.add(float64(all), now, shareMemory)
	}
	t.booked = b.Booked
}

// bookOwnTurns gives out no turn until it is near, and turns no call away for a later one. At
// a small share those are far off, and the store may be back with a nearer one long before.
func (f *fleet) bookOwnTurns(r *Rules, now time.Duration) {
	t := &f.turns
	o := t.order(r, t.share(t.lost), now)
	o.patience = o.early + t.lead()
	b, _ := t.own.Apply(Entry{Book: o.span(), Patience: o.patience}, now)
	if t.receive(o, b.Busy, now) == 0 {
		t.askAt = Later(now, b.Busy-o.patience)
	}
	t.free = 0
	f.serveTurns(r, now)
}

// share is what a member may take of the rate on its own: as much as it had been taking
// at some time, or an even share if that is more. Over a fleet, each adds up to at most one.
func (t *fleetTurns) share(at time.Duration) float64 {
	even := 1 / float64(max(1, t.members))
	if t.all.sum == 0 {
		return even
	}
	return max(even, t.mine.read(at, shareMemory)/t.all.sum)
}

func (t *fleetTurns) count(members int, now time.Duration) {
	if members >= t.members || members > 0 && now-t.countedAt > membersMemory {
		t.members, t.countedAt = members, now
	}
}

func (t *fleetTurns) forgetBookings() {
	t.stock, t.ordered, t.askAt, t.free, t.own = nil, order{}, 0, 0, Ledger{}
}

func (t *fleetTurns) rejoin(now time.Duration) {
	t.askAt, t.free, t.booked, t.cautiousTo = min(t.askAt, now+rejoinGap), 0, 0, now+2*rejoinGap
}
