package service

import (
	"time"

	"github.com/ebbretry/ebb/sim/internal/wire"
)

// timer ends an attempt that is still open at its deadline.
type timer struct {
	attemptID
	deadline time.Duration
}

// timers holds an edge's timers that were set in the order of their deadlines, which is nearly all of them.
// Only the first has an event, so the many whose attempts are answered in time cost almost nothing.
type timers struct {
	inOrder   deque[timer]
	latest    time.Duration // the last deadline that was put in inOrder
	scheduled bool          // a timersDue event is pending
}

func (e *engine) setTimer(t *transport, timer timer) {
	if timer.deadline < t.timers.latest {
		// It is out of order, so it needs an event of its own.
		e.events.push(newAttemptEvent(timer.deadline, attemptExpires, timer.attemptID))
		return
	}
	t.timers.latest = timer.deadline
	t.timers.inOrder.push(timer)
	if !t.timers.scheduled || t.timers.inOrder.full() {
		e.scheduleFirstTimer(t)
	}
}

// scheduleFirstTimer drops the leading timers whose attempts have closed, and sees that an event awaits the next.
func (e *engine) scheduleFirstTimer(t *transport) {
	inOrder := &t.timers.inOrder
	for inOrder.size > 0 && !e.isOpen(inOrder.at(0).attemptID) {
		inOrder.popFront()
	}
	if inOrder.size > 0 && !t.timers.scheduled {
		t.timers.scheduled = true
		e.schedule(inOrder.at(0).deadline, timersDue, t.edge.id, 0)
	}
}

// expireTimers fires the edge's timers that are due.
func (e *engine) expireTimers(t *transport) {
	inOrder := &t.timers.inOrder
	for inOrder.size > 0 && inOrder.at(0).deadline <= e.now {
		e.expire(inOrder.popFront().attemptID)
	}
	t.timers.scheduled = false
	e.scheduleFirstTimer(t)
}

// expire times the attempt out, if it is still open.
func (e *engine) expire(a attemptID) {
	if e.isOpen(a) {
		e.finishAttempt(e.calls.get(a.call), wire.Reply{Status: wire.TimedOut})
	}
}
