package service

import (
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// twin returns a second record of a call, for an attempt beside the one that it has. The
// job waits for only one of the two, so either may go on as the call when the other is released.
func (m *model) twin(c *call) *call {
	t := m.newCall()
	id := t.id
	*t = *c
	t.id = id
	return t
}

// withdraw closes an attempt that has lost, and releases its record.
func (m *model) withdraw(r *route, c *call) {
	m.closeAttempt(r, c, wire.Reply{Status: wire.Canceled})
	m.calls.release(c.id)
}

// A race is what the engine keeps for each record of a call that it has hedged.
type race struct {
	rival   *call        // while both attempts are in flight
	earlier core.Outcome // once the rival has failed
}

func (e *engine) planHedge(l *link, c *call) {
	if delay := l.guards[c.instance].HedgeDelay(l.rules, c.admitted); delay > 0 {
		e.events.push(newEvent(core.Later(e.now, delay), hedgeDue, c.id, e.serials[c.id]))
	}
}

func (e *engine) hedge(k ticket) {
	if !e.waiting(k) {
		return
	}
	c := e.calls.get(k.call)
	l := &e.links[c.route]
	deadline := e.deadline(l.route, c)
	if l.store != nil {
		e.hearStore(l, c.instance)
	}
	attempt, timeout, admitted := l.guards[c.instance].Hedge(l.rules, &c.progress, e.now, deadline, e.jitter.Uint64())
	if !admitted {
		return
	}
	e.effort.requests++
	t := e.twin(c)
	t.admitted, t.reply.Status = attempt, wire.Canceled // any failure marks the next attempt as a repeat
	e.races[c.id], e.races[t.id] = race{rival: t}, race{rival: c}
	e.launch(l, t, e.expiry(deadline, timeout))
}

// settleRace takes the outcome of an attempt that may have been hedged. It returns the one for Next, if the call is c's to go on with.
func (e *engine) settleRace(l *link, c *call, o core.Outcome) (_ core.Outcome, goesOn bool) {
	r, hedged := e.races[c.id]
	delete(e.races, c.id)
	switch {
	case !hedged:
		return o, true
	case r.rival == nil:
		return o.Join(r.earlier), true
	case l.guards[c.instance].Race(l.rules, &c.progress, c.admitted, r.rival.admitted, o, e.now, e.jitter.Uint64()):
		delete(e.races, r.rival.id)
		e.withdraw(l.route, r.rival)
		return o, true
	}
	r.rival.progress, e.races[r.rival.id] = c.progress, race{earlier: o}
	e.calls.release(c.id)
	return o, false
}
