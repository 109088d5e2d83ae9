package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// storeDelay is the time to a shared call's store, and again back, as between the zones of one region.
const storeDelay = time.Millisecond

// store stands in for the Redis through which the instances of a shared call share their guards.
// Each instance is a member, which sends entries to the production ledger and gets a balance back for each.
type store struct {
	ledger   core.Ledger
	entries  deque[message[core.Entry]]   // on their way to the ledger
	balances deque[message[core.Balance]] // on their way back
	waiting  map[storeTicket]attemptID    // the calls that wait for an answer
	due      map[int32]time.Duration      // for each instance, the time of its next memberDue event
	// heldUntil is the end of the last hold that was published. An instance hears of it when it next
	// has a use for it, which comes to the same as telling them all, and takes no time for each.
	heldUntil time.Duration
}

// message is on its way between an instance and the store.
type message[T any] struct {
	instance  int32
	body      T
	published bool // the store tells all the other instances too
}

// storeTicket is the number by which an instance's guards know a call that waits for the store.
type storeTicket struct {
	instance int32
	ticket   uint32
}

func newStore(members []core.Guards) *store {
	for i := range members {
		members[i].Share()
	}
	return &store{waiting: map[storeTicket]attemptID{}, due: map[int32]time.Duration{}}
}

// hearStore tells an instance of the hold that is in force, if there is one.
func (e *engine) hearStore(t *transport, instance int32) {
	if hold := t.store.heldUntil - e.now; hold > 0 {
		t.guards[instance].StoreNotified(t.rules, core.Notice{Hold: hold}, e.now)
	}
}

// awaitStore has a call wait until the store answers, or for the limit if that is sooner.
func (e *engine) awaitStore(t *transport, c *call, ticket uint32, limit time.Duration) {
	t.store.waiting[storeTicket{c.instance, ticket}] = e.attemptOf(c)
	if limit < horizon {
		e.events.push(newAttemptEvent(e.now+limit, storeWaitEnds, e.attemptOf(c)))
	}
}

// endStoreWait lets a waiting call try again. It moves the call's generation on,
// so that whichever of the answer and the limit comes second is ignored.
func (e *engine) endStoreWait(a attemptID) {
	if !e.isOpen(a) {
		return
	}
	c := e.calls.get(a.call)
	ticket, _ := c.progress.StoreTicket()
	delete(e.transports[c.edge].store.waiting, storeTicket{c.instance, ticket})
	e.generations[c.id]++
	e.schedule(e.now, attemptDue, c.id, 0)
}

// syncStore does what an instance's guards now ask for: it wakes calls, sends an entry, and sets when to ask again.
func (e *engine) syncStore(t *transport, instance int32) {
	tasks := t.guards[instance].StoreTasks(t.rules, e.now)
	for _, ticket := range tasks.Wake {
		if a, waits := t.store.waiting[storeTicket{instance, ticket}]; waits {
			e.endStoreWait(a)
		}
	}
	if tasks.Send {
		t.store.entries.push(message[core.Entry]{instance: instance, body: tasks.Entry})
		e.schedule(e.now+storeDelay, entryArrives, t.edge.id, 0)
	}
	due := t.store.due[instance]
	if tasks.Again < horizon && (due <= e.now || tasks.Again < due) {
		t.store.due[instance] = tasks.Again
		e.schedule(tasks.Again, memberDue, t.edge.id, instance)
	}
}

// handleStore plays one of the events of a shared call.
func (e *engine) handleStore(ev event) {
	if ev.kind() == storeWaitEnds {
		e.endStoreWait(ev.attempt())
		return
	}
	t := &e.transports[ev.subject()]
	switch ev.kind() {
	case entryArrives:
		entry := t.store.entries.popFront()
		balance, published := t.store.ledger.Apply(entry.body, e.now)
		t.store.balances.push(message[core.Balance]{entry.instance, balance, published})
		e.schedule(e.now+storeDelay, balanceArrives, t.edge.id, 0)
	case balanceArrives:
		balance := t.store.balances.popFront()
		if balance.published {
			t.store.heldUntil = e.now + balance.body.Hold
		}
		t.guards[balance.instance].StoreAnswered(t.rules, balance.body, e.now)
		e.syncStore(t, balance.instance)
	case memberDue:
		e.syncStore(t, int32(ev.detail))
	}
}
