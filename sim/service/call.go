package service

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// route is one entry of a client's or service's calls.
type route struct {
	id        int32
	to        *server
	cache     *cache
	pools     []pool           // by instance, if the call has a pool
	balancers []callerBalancer // by instance, if the caller picks the replica
	waiting   int              // attempts, in all the pools
	sent      sent
	caller
	Call
}

// caller describes the client or service that a route belongs to.
type caller struct {
	name        string
	instances   int
	hasDeadline bool
}

func (m *model) addRoute(from caller, c Call, to *server) *route {
	r := &route{id: int32(len(m.routes)), to: to, caller: from, Call: c}
	if c.Cache != nil {
		r.cache = newCache(*c.Cache)
		to.caches = append(to.caches, r.cache)
	}
	if c.Pool > 0 {
		r.pools = make([]pool, from.instances)
	}
	if c.picksReplica() {
		r.balancers = make([]callerBalancer, from.instances)
	}
	m.routes = append(m.routes, r)
	return r
}

// call is a job's use of a route, from its first attempt to its last. It is one cache line, with no pointer.
type call struct {
	id, job, route int32
	instance       int32 // the job's

	// These are of the present attempt, or else the last.
	replica int32
	reply   wire.Reply
	sent    bool // and so not waiting in a pool

	// These are the engine's. In a live run the transport keeps its own.
	progress core.Call
	admitted core.Attempt
}

// ticket names one attempt. Queues and timers hold tickets, and nothing is ever
// removed from them early: a ticket whose attempt has closed is just ignored.
type ticket struct {
	call   int32
	serial uint32
}

func (m *model) ticket(c *call) ticket { return ticket{c.id, m.serials[c.id]} }

// waiting reports whether the ticket's attempt is still open.
func (m *model) waiting(k ticket) bool { return m.serials[k.call] == k.serial }

// request is what an attempt tells the service.
type request struct {
	ticket
	deadline time.Duration // when the caller will stop waiting
}

// envelope is a request, and the replica that it is for.
type envelope struct {
	request
	replica int32
}

// What an envelope has in place of a replica's number.
const (
	anyReplica = -1 // the service's balancer picks
	noReplica  = -2 // none is in service
)

func (m *model) beginCall(j *job, r *route) {
	if r.cache != nil && r.cache.lookUp(m.now, m.choiceRandom) {
		m.effort.requests++
		return
	}
	if m.calls.live >= mostCallsHeld {
		m.effort.overflowed = true
		return
	}
	j.pending++
	c := m.newCall()
	c.job, c.route, c.instance, c.reply = j.id, r.id, j.instance, wire.Reply{}
	m.driver.makeCall(r, c)
}

func (m *model) newCall() *call {
	id := m.calls.acquire()
	if int(id) == len(m.serials) {
		m.serials = append(m.serials, 0)
	}
	c := m.calls.get(id)
	c.id = id
	return c
}

// deadline is when the call must have ended.
func (m *model) deadline(r *route, c *call) time.Duration {
	if r.hasDeadline {
		return m.jobs.get(c.job).deadline
	}
	return core.Never
}

// expiry is when an attempt that starts now must end. A timeout of zero is no limit.
func (m *model) expiry(deadline, timeout time.Duration) time.Duration {
	if timeout > 0 {
		return min(deadline, core.Later(m.now, timeout))
	}
	return deadline
}

// openAttempt sends an attempt that the policy has admitted, as soon as it has a connection.
func (m *model) openAttempt(r *route, c *call, req request) {
	if r.pools == nil || m.takeConnection(r, c, req) {
		m.send(r, c, req)
	}
}

func (m *model) send(r *route, c *call, req request) {
	c.replica, c.sent = anyReplica, true
	if r.balancers != nil {
		c.replica = m.pickForCaller(r, c.instance)
	}
	r.to.Attempts++
	r.sent.count(c.reply.Status != wire.OK)
	m.driver.carryRequest(r, envelope{req, c.replica})
}

func (m *model) answer(k ticket, reply wire.Reply) {
	if m.waiting(k) {
		m.driver.carryReply(k.call, reply)
	}
}

// closeAttempt gives back what the attempt held. One that had no reply in time closes with TimedOut.
func (m *model) closeAttempt(r *route, c *call, reply wire.Reply) {
	if r.to.visits != nil {
		r.to.abandonGate(m.ticket(c))
	}
	m.serials[c.id]++
	c.reply = reply
	if reply.Status == wire.TimedOut && c.sent {
		r.to.TimedOut++
	}
	if r.pools != nil {
		m.leavePool(r, c)
	}
	if c.replica >= 0 {
		m.tellBalancer(r, c)
	}
}

func (m *model) endCall(r *route, c *call, reason ebb.Reason) {
	j := m.jobs.get(c.job)
	switch {
	case reason == ebb.ReasonSuccess && r.cache != nil:
		r.cache.refill(m.now)
	case reason != ebb.ReasonSuccess && !r.Optional && j.failure == 0:
		j.failure, j.timedOut = reason, c.reply.Status == wire.TimedOut
	}
	if reason != ebb.ReasonSuccess && core.Exhausted(core.Reason(reason), m.driver.attemptsMade(c.id), c.reply.Final) {
		j.exhausted = true
	}
	m.calls.release(c.id)
	if j.pending--; j.pending == 0 {
		m.advance(j)
	}
}
