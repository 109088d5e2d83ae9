package service

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// call is a job's use of an edge, from its first attempt to its last. Millions may be open at once, so it is small.
type call struct {
	job      *job
	id, edge int32
	instance int32 // of the caller

	// These describe the present attempt, or between attempts the last one.
	replica int32
	reply   wire.Reply
	sent    bool // false while it waits for a connection from the pool

	// These are the engine's. A live run uses only progress.Began, since the HTTP transport keeps its own.
	progress core.Call
	admitted core.Attempt
}

// attemptID names one attempt, by its call and that record's generation when the attempt opened.
// Queues and timers hold these, and are never searched: an ID whose attempt has closed is ignored when its turn comes.
type attemptID struct {
	call       int32
	generation uint32
}

// attemptOf names the call's present attempt.
func (m *model) attemptOf(c *call) attemptID { return attemptID{c.id, m.generations[c.id]} }

// isOpen reports whether the caller is still waiting for the attempt's reply.
func (m *model) isOpen(a attemptID) bool { return m.generations[a.call] == a.generation }

// request is what an attempt tells the service.
type request struct {
	attemptID
	deadline time.Duration // when the caller will stop waiting
	route    int32         // among the service's
	gated    int32         // the number of its gatedRequest, once it has come to a gate
}

// envelope is a request, and the replica that it is for.
type envelope struct {
	request
	replica int32
}

// These stand in for a replica's number.
const (
	anyReplica = -1 // the service's balancer is to pick one
	noReplica  = -2 // none is in service
)

// beginCall makes one call for the job, unless the edge's cache has the answer.
func (m *model) beginCall(j *job, e *edge) {
	if e.cache != nil && e.cache.lookUp(m.now, m.choiceRandom) {
		m.effort.requests++
		return
	}
	if m.calls.live >= maxCallRecords {
		m.effort.overflowed = true
		return
	}
	j.openCalls++
	c := m.newCall()
	c.job, c.edge, c.instance = j, e.id, j.instance
	c.reply = wire.Reply{}
	c.progress = core.Call{Began: m.now}
	e.route.Calls++
	m.driver.makeCall(e, c)
}

// newCall returns a free record. Only its id is set; the rest is as its last user left it.
func (m *model) newCall() *call {
	id := m.calls.acquire()
	if int(id) == len(m.generations) {
		m.generations = append(m.generations, 0)
	}
	c := m.calls.get(id)
	c.id = id
	return c
}

// callDeadline is when the whole call must have ended, or Never.
func (m *model) callDeadline(e *edge, c *call) time.Duration {
	if e.hasDeadline {
		return c.job.deadline
	}
	return core.Never
}

// attemptDeadline is when an attempt that starts now must end. A timeout of zero is no limit.
func (m *model) attemptDeadline(callDeadline, timeout time.Duration) time.Duration {
	if timeout > 0 {
		return min(callDeadline, core.Later(m.now, timeout))
	}
	return callDeadline
}

// openAttempt sends an attempt that the policy has admitted, as soon as it has a connection.
func (m *model) openAttempt(e *edge, c *call, deadline time.Duration) {
	req := request{attemptID: m.attemptOf(c), deadline: deadline, route: e.route.id}
	if e.pools == nil || m.takeConnection(e, c, req) {
		m.send(e, c, req)
	}
}

// send puts the request of an attempt that has its connection on the network.
func (m *model) send(e *edge, c *call, req request) {
	c.replica, c.sent = anyReplica, true
	if e.balancers != nil {
		c.replica = m.pickForCaller(e, c.instance)
	}
	e.route.Attempts++
	isRetry := c.reply.Status != wire.OK
	e.sent.count(isRetry)
	m.driver.carryRequest(e, envelope{req, c.replica})
}

// answer sends a reply to the attempt, if its caller is still waiting.
func (m *model) answer(a attemptID, reply wire.Reply) {
	if m.isOpen(a) {
		m.driver.carryReply(a.call, reply)
	}
}

// closeAttempt records how the call's attempt ended, and gives back its place at a gate, in a pool
// and in a balancer. An attempt that had no reply in time is closed with the status TimedOut.
func (m *model) closeAttempt(e *edge, c *call, reply wire.Reply) {
	if len(e.to.atGate) > 0 {
		m.abandonGate(e.to, m.attemptOf(c))
	}
	m.generations[c.id]++
	c.reply = reply
	if reply.Status != wire.OK {
		c.reply.Final = e.forbidsRetry(c)
		e.failures++
	}
	if reply.Status == wire.TimedOut && c.sent {
		e.route.TimedOut++
	}
	if e.pools != nil {
		m.leavePool(e, c)
	}
	if c.replica >= 0 {
		m.tellBalancer(e, c)
	}
}

// endCall tells the job why its call ended, and lets the job go on if it waits for no other.
func (m *model) endCall(e *edge, c *call, reason ebb.Reason) {
	j := c.job
	if reason != ebb.ReasonSuccess {
		m.noteFailure(j, e, c, reason)
	} else {
		if e.cache != nil {
			e.cache.refill(m.now)
		}
		if e.route.latencies != nil {
			e.route.latencies.add(m.now - c.progress.Began)
		}
	}
	m.calls.release(c.id)
	j.openCalls--
	if j.openCalls == 0 {
		m.advance(j)
	}
}

// noteFailure keeps what the job's own answer will need to know of a call that failed.
func (m *model) noteFailure(j *job, e *edge, c *call, reason ebb.Reason) {
	e.failures++
	if !e.Optional && j.failure == 0 {
		j.failure = reason
		j.timedOut = c.reply.Status == wire.TimedOut
	}
	if core.Exhausted(core.Reason(reason), m.driver.attemptsMade(c.id), c.reply.Final) {
		j.exhausted = true
	}
}
