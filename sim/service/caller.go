package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// task is a client's call, or a worker's job. It makes its owner's calls one at a time.
type task struct {
	call     core.Call
	began    time.Duration // the client's call, or the job's own work
	deadline time.Duration
	attempt  core.Attempt // the present one
	id       int32
	// serial changes when an attempt concludes, which voids that attempt's tickets.
	serial   uint32
	edge     int32
	owner    int32  // client or service
	instance int32  // or replica
	caller   ticket // of a job
	isClient bool
}

// ticket names one attempt. Queues and timers hold tickets, and nothing is ever
// removed from them early: a ticket whose attempt has concluded is just ignored.
type ticket struct {
	task   int32
	serial uint32
}

func (e *engine) waiting(k ticket) bool { return e.tasks.get(k.task).serial == k.serial }

// edge is one entry of a client's or service's calls.
type edge struct {
	id      int32
	rules   *core.Rules
	guards  []core.Guards // by instance
	to      *station
	latency time.Duration
	next    *edge // the owner's following call

	inFlight deque[ticket]
	// timers holds the timeouts that were set in order, which is nearly all. Only the
	// first is on the agenda, so the many that never fire cost almost nothing.
	timers       deque[timer]
	latestTimer  time.Duration
	timersBooked bool
}

type timer struct {
	at time.Duration
	ticket
}

func (e *engine) connect(calls []Call, instances int, index map[string]int) []*edge {
	var edges []*edge
	for i, c := range calls {
		rules, err := core.Compile(c.policy())
		if err != nil {
			panic(err) // Validate has checked it
		}
		ed := &edge{id: int32(len(e.edges)), rules: rules, guards: make([]core.Guards, instances), to: e.stations[index[c.Service]], latency: c.Latency}
		for k := range ed.guards {
			ed.guards[k] = rules.NewGuards(0)
		}
		if i > 0 {
			edges[i-1].next = ed
		}
		edges, e.edges = append(edges, ed), append(e.edges, ed)
	}
	return edges
}

func (e *engine) beginCall(t *task, ed *edge) {
	t.edge, t.call = ed.id, core.Call{Began: e.now}
	e.attempt(t)
}

func (e *engine) attempt(t *task) {
	ed := e.edges[t.edge]
	a, d := ed.guards[t.instance].Admit(ed.rules, &t.call, e.now, t.deadline, e.jitter.Uint64())
	e.requests++
	if !d.Admitted() {
		e.follow(t, ed, d)
		return
	}
	t.attempt = a
	k := ticket{t.id, t.serial}
	expires := t.deadline
	if d.Timeout > 0 {
		expires = min(expires, core.Later(e.now, d.Timeout))
	}
	if expires != core.Never {
		e.setTimer(ed, timer{expires, k})
	}
	ed.to.Attempts++
	if ed.latency == 0 {
		e.receive(ed.to, k)
		return
	}
	ed.inFlight.push(k)
	e.agenda.push(newEvent(e.now+ed.latency, requestArrives, ed.id, 0))
}

func (e *engine) deliver(ed *edge) { e.receive(ed.to, ed.inFlight.popFront()) }

func (e *engine) setTimer(ed *edge, t timer) {
	if t.at < ed.latestTimer {
		e.agenda.push(newEvent(t.at, attemptExpires, t.task, t.serial))
		return
	}
	ed.latestTimer = t.at
	ed.timers.push(t)
	e.tendTimers(ed)
}

// tendTimers drops the leading timers that no longer matter, and sees that the first is on the agenda.
func (e *engine) tendTimers(ed *edge) {
	for ed.timers.size > 0 && !e.waiting(ed.timers.at(0).ticket) {
		ed.timers.popFront()
	}
	if ed.timers.size > 0 && !ed.timersBooked {
		ed.timersBooked = true
		e.agenda.push(newEvent(ed.timers.at(0).at, timersDue, ed.id, 0))
	}
}

func (e *engine) expireTimers(ed *edge) {
	for ed.timers.size > 0 && ed.timers.at(0).at <= e.now {
		e.conclude(ed.timers.popFront().ticket, core.Timeout.Outcome())
	}
	ed.timersBooked = false
	e.tendTimers(ed)
}

// reply is what a service can answer.
type reply uint8

const (
	replyOK reply = iota
	replyError
	replyRefused
	replyLimited
)

// retryAfter is what a service over its limit asks for.
const retryAfter = time.Second

var outcomes = [...]core.Outcome{
	replyOK:      core.Success.Outcome(),
	replyError:   core.Transient.Outcome(),
	replyRefused: core.Refused.Outcome(),
	replyLimited: {Health: core.Limiting, After: retryAfter},
}

func (e *engine) answer(k ticket, r reply) {
	t := e.tasks.get(k.task)
	if t.serial != k.serial {
		return
	}
	if latency := e.edges[t.edge].latency; latency > 0 {
		e.agenda.push(newEvent(e.now+latency, replyArrives+eventKind(r), k.task, k.serial))
		return
	}
	e.conclude(k, outcomes[r])
}

// conclude ends an attempt, unless something else already has.
func (e *engine) conclude(k ticket, o core.Outcome) {
	t := e.tasks.get(k.task)
	if t.serial != k.serial {
		return
	}
	t.serial++
	ed := e.edges[t.edge]
	e.follow(t, ed, ed.guards[t.instance].Next(ed.rules, &t.call, t.attempt, o, e.now, t.deadline, e.jitter.Uint64()))
}

func (e *engine) follow(t *task, ed *edge, d core.Decision) {
	switch {
	case d.Reason == 0:
		e.agenda.push(newEvent(core.Later(e.now, d.Wait), attemptDue, t.id, 0))
	case d.Reason == core.Succeeded && ed.next != nil:
		e.beginCall(t, ed.next)
	case t.isClient:
		e.endClientCall(t, d.Reason)
	case d.Reason == core.Succeeded:
		e.finishJob(t, replyOK)
	default:
		e.finishJob(t, replyError)
	}
}
