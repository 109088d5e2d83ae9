package service

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// route is one entry of a client's or service's calls.
type route struct {
	Call
	caller    string
	id        int32
	instances int
	to        *server
	cache     *cache
	pools     []pool           // by instance, if the call has a pool
	balancers []callerBalancer // by instance, if the caller picks the replica
	waiting   int              // attempts, in all the pools
}

func (m *model) addRoute(caller string, c Call, instances int, to *server) *route {
	r := &route{Call: c, caller: caller, id: int32(len(m.routes)), instances: instances, to: to}
	if c.Cache != nil {
		r.cache = newCache(*c.Cache)
		to.caches = append(to.caches, r.cache)
	}
	if c.Pool > 0 {
		r.pools = make([]pool, instances)
	}
	if c.picksReplica() {
		r.balancers = make([]callerBalancer, instances)
	}
	m.routes = append(m.routes, r)
	return r
}

// call is a job's use of a route, from its first attempt to its last.
type call struct {
	job   *job
	route *route
	id    int32
	// serial changes when an attempt closes, which voids that attempt's tickets.
	serial  uint32
	attempt attempt // the present one, or else the last

	// These are the engine's. In a live run the transport keeps its own.
	progress core.Call
	admitted core.Attempt
}

type attempt struct {
	expires time.Duration
	reply   wire.Reply
	replica int32
	sent    bool // and so not waiting in a pool
}

// ticket names one attempt. Queues and timers hold tickets, and nothing is ever
// removed from them early: a ticket whose attempt has closed is just ignored.
type ticket struct {
	call   int32
	serial uint32
}

func (c *call) ticket() ticket { return ticket{c.id, c.serial} }

// waiting returns the ticket's call, or nil if its attempt has closed.
func (m *model) waiting(k ticket) *call {
	if c := m.calls.get(k.call); c.serial == k.serial {
		return c
	}
	return nil
}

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
	id := m.calls.acquire()
	c := m.calls.get(id)
	c.id, c.job, c.route = id, j, r
	m.driver.makeCall(c)
}

// expiry is when an attempt that starts now must end. A timeout of zero is no limit.
func (m *model) expiry(c *call, timeout time.Duration) time.Duration {
	if timeout > 0 {
		return min(c.job.deadline, core.Later(m.now, timeout))
	}
	return c.job.deadline
}

// openAttempt sends an attempt that the policy has admitted, as soon as it has a connection.
func (m *model) openAttempt(c *call, expires time.Duration) {
	c.attempt = attempt{expires: expires, replica: anyReplica}
	if c.route.pools == nil || m.takeConnection(c) {
		m.send(c)
	}
}

func (m *model) send(c *call) {
	r := c.route
	if r.balancers != nil {
		c.attempt.replica = m.pickForCaller(r, c.job.instance)
	}
	c.attempt.sent = true
	r.to.Attempts++
	m.driver.carryRequest(r, envelope{request{c.ticket(), c.attempt.expires}, c.attempt.replica})
}

func (m *model) answer(k ticket, reply wire.Reply) {
	if c := m.waiting(k); c != nil {
		m.driver.carryReply(c, reply)
	}
}

// closeAttempt gives back what the attempt held. One that had no reply in time closes with TimedOut.
func (m *model) closeAttempt(c *call, reply wire.Reply) {
	c.serial++
	c.attempt.reply = reply
	if c.route.pools != nil {
		m.leavePool(c)
	}
	if c.attempt.replica >= 0 {
		m.tellBalancer(c)
	}
}

func (m *model) endCall(c *call, reason ebb.Reason) {
	j, r := c.job, c.route
	switch {
	case reason == ebb.ReasonSuccess && r.cache != nil:
		r.cache.refill(m.now)
	case reason != ebb.ReasonSuccess && !r.Optional && j.failure == 0:
		j.failure, j.timedOut = reason, c.attempt.reply.Status == wire.TimedOut
	}
	c.attempt.reply.Status = wire.OK // for the slot's next call, which may make no attempt
	m.calls.release(c.id)
	if j.pending--; j.pending == 0 {
		m.advance(j)
	}
}
