package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// storeDelay is the time to a shared call's store, and again back, as between the zones of one region.
const storeDelay = time.Millisecond

// store is the ledger of a shared call, and the network to it.
type store struct {
	ledger   core.Ledger
	entries  deque[message[core.Entry]]
	balances deque[message[core.Balance]]
	waiting  map[storeTicket]ticket
	due      map[int32]time.Duration // by instance, its next memberDue
	// heldUntil is the last hold that was published. An instance hears it when it next has
	// a use for it, which comes to the same as telling them all, and takes no time for each.
	heldUntil time.Duration
}

type message[T any] struct {
	instance  int32
	body      T
	published bool
}

type storeTicket struct {
	instance int32
	ticket   uint32
}

func newStore(members []core.Guards) *store {
	for i := range members {
		members[i].Share()
	}
	return &store{waiting: map[storeTicket]ticket{}, due: map[int32]time.Duration{}}
}

func (e *engine) hearStore(l *link, instance int32) {
	if hold := l.store.heldUntil - e.now; hold > 0 {
		l.guards[instance].Hear(l.rules, core.Notice{Hold: hold}, e.now)
	}
}

func (e *engine) awaitStore(l *link, c *call, ticket uint32, limit time.Duration) {
	l.store.waiting[storeTicket{c.instance, ticket}] = e.ticket(c)
	if limit < horizon {
		e.events.push(newEvent(e.now+limit, storeWaitEnds, c.id, e.serials[c.id]))
	}
}

// endStoreWait voids whichever of the answer and the limit comes second.
func (e *engine) endStoreWait(k ticket) {
	if !e.waiting(k) {
		return
	}
	c := e.calls.get(k.call)
	ticket, _ := c.progress.StoreTicket()
	delete(e.links[c.route].store.waiting, storeTicket{c.instance, ticket})
	e.serials[c.id]++
	e.schedule(e.now, attemptDue, c.id, 0)
}

func (e *engine) tend(l *link, instance int32) {
	errands := l.guards[instance].Tend(l.rules, e.now)
	for _, ticket := range errands.Wake {
		if k, waits := l.store.waiting[storeTicket{instance, ticket}]; waits {
			e.endStoreWait(k)
		}
	}
	if errands.Send {
		l.store.entries.push(message[core.Entry]{instance: instance, body: errands.Entry})
		e.schedule(e.now+storeDelay, entryArrives, l.route.id, 0)
	}
	if due := l.store.due[instance]; errands.Again < horizon && (due <= e.now || errands.Again < due) {
		l.store.due[instance] = errands.Again
		e.schedule(errands.Again, memberDue, l.route.id, instance)
	}
}

func (e *engine) handleStore(ev event) {
	if ev.kind() == storeWaitEnds {
		e.endStoreWait(ev.ticket())
		return
	}
	l := &e.links[ev.subject()]
	switch ev.kind() {
	case entryArrives:
		entry := l.store.entries.popFront()
		balance, published := l.store.ledger.Apply(entry.body, e.now)
		l.store.balances.push(message[core.Balance]{entry.instance, balance, published})
		e.schedule(e.now+storeDelay, balanceArrives, l.route.id, 0)
	case balanceArrives:
		balance := l.store.balances.popFront()
		if balance.published {
			l.store.heldUntil = e.now + balance.body.Hold
		}
		l.guards[balance.instance].Learn(l.rules, balance.body, e.now)
		e.tend(l, balance.instance)
	case memberDue:
		e.tend(l, int32(ev.detail))
	}
}
