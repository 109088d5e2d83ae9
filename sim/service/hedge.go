package service

import (
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// copyCall returns a second record of a call, since a record has room for only one open attempt. The job waits
// for only one of the two, so either may go on as the call once the other has been released.
func (m *model) copyCall(c *call) *call {
	second := m.newCall()
	id := second.id
	*second = *c
	second.id = id
	return second
}

// cancelAttempt closes an attempt that has lost its race, and releases its record.
func (m *model) cancelAttempt(e *edge, c *call) {
	m.closeAttempt(e, c, wire.Reply{Status: wire.Canceled})
	m.calls.release(c.id)
}

// race is what the engine keeps for each of the two records of a hedged call.
type race struct {
	rival        *call        // the other record, while both attempts are open
	rivalOutcome core.Outcome // how the other attempt failed, once it has
}

// scheduleHedge sets the time at which the call's attempt gets a hedge, if it is still open then.
func (e *engine) scheduleHedge(t *transport, c *call) {
	if delay := t.guards[c.instance].HedgeDelay(t.rules, c.admitted); delay > 0 {
		e.events.push(newAttemptEvent(core.Later(e.now, delay), hedgeDue, e.attemptOf(c)))
	}
}

// hedge starts a second attempt beside a slow one, if the guards allow it.
func (e *engine) hedge(slow attemptID) {
	if !e.isOpen(slow) {
		return
	}
	c := e.calls.get(slow.call)
	t := &e.transports[c.edge]
	deadline := e.callDeadline(t.edge, c)
	if t.store != nil {
		e.hearStore(t, c.instance)
	}
	attempt, timeout, admitted := t.guards[c.instance].Hedge(t.rules, &c.progress, e.now, deadline, e.jitter.Uint64())
	if !admitted {
		return
	}
	e.effort.requests++
	second := e.copyCall(c)
	second.admitted = attempt
	second.reply.Status = wire.Canceled // so that send counts it as a retry
	e.races[c.id] = race{rival: second}
	e.races[second.id] = race{rival: c}
	e.startAttempt(t, second, e.attemptDeadline(deadline, timeout))
}

// settleRace takes the outcome of an attempt that may have been hedged. If the call goes on in the record c,
// it returns the outcome to decide on. Otherwise it has released c, and the call waits for the other attempt.
func (e *engine) settleRace(t *transport, c *call, o core.Outcome) (_ core.Outcome, goesOn bool) {
	r, hedged := e.races[c.id]
	if !hedged {
		return o, true
	}
	delete(e.races, c.id)
	if r.rival == nil {
		return o.Join(r.rivalOutcome), true
	}
	won := t.guards[c.instance].Race(t.rules, &c.progress, c.admitted, r.rival.admitted, o, e.now, e.jitter.Uint64())
	if won {
		delete(e.races, r.rival.id)
		e.cancelAttempt(t.edge, r.rival)
		return o, true
	}
	r.rival.progress = c.progress
	e.races[r.rival.id] = race{rivalOutcome: o}
	e.calls.release(c.id)
	return o, false
}
