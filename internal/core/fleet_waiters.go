package core

import "time"

// A waiter is a call that waits for the fleet's store.
type waiter struct {
	ticket  uint32
	wants   want
	account Account
	answer  answer
	since   time.Duration // when it began to wait
	latest  time.Duration // the latest that its attempt can start
	turn    time.Duration // the time of its turn, once that is granted
}

// A want is what a waiter needs of the store.
type want uint8

const (
	wantsNews want = iota // whether a server has asked the fleet to wait
	wantsRetry
	wantsTurn
)

// An answer is what has become of a waiter's request.
type answer uint8

const (
	pending answer = iota
	granted
	denied
	unheard // the store is lost, or the call has stopped waiting
)

// waiters are all the calls of one member that wait for the store.
type waiters struct {
	byTicket   map[uint32]*waiter
	lastTicket uint32
	answered   []uint32 // the tickets of the calls that the driver has yet to wake
	forTurns   int      // how many are pending for a turn
}

// StoreTicket reports whether Admit has left the call waiting for the store. The wait that Admit gave is then only
// a limit: the driver wakes the call as soon as StoreTasks lists its ticket.
func (c *Call) StoreTicket() (ticket uint32, waits bool) { return c.storeTicket, c.atStore }

func (ws *waiters) add(c *Call, wants want, q request) *waiter {
	if ws.byTicket == nil {
		ws.byTicket = map[uint32]*waiter{}
	}
	ws.lastTicket++
	w := &waiter{ticket: ws.lastTicket, wants: wants, account: c.account, since: q.now, latest: Later(q.now, q.room)}
	ws.byTicket[w.ticket] = w
	if wants == wantsTurn {
		ws.forTurns++
	}
	c.storeTicket, c.atStore = w.ticket, true
	return w
}

// of returns the waiter of a call that is at the store.
func (ws *waiters) of(c *Call) *waiter { return ws.byTicket[c.storeTicket] }

// tell gives a waiter its answer and has its call woken, unless it has an answer already.
func (ws *waiters) tell(w *waiter, a answer) {
	if w.answer == pending {
		ws.settle(w, a)
		ws.answered = append(ws.answered, w.ticket)
	}
}

// remove ends a call's wait, and returns the answer that it had, if any.
func (ws *waiters) remove(c *Call) answer {
	w := ws.of(c)
	if w.answer == pending {
		ws.settle(w, unheard)
	}
	c.atStore = false
	delete(ws.byTicket, w.ticket)
	if len(ws.byTicket) == 0 {
		ws.byTicket = nil // A map never shrinks.
	}
	return w.answer
}

func (ws *waiters) settle(w *waiter, a answer) {
	w.answer = a
	if w.wants == wantsTurn {
		ws.forTurns--
	}
}
