package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// requestQueue holds the requests that wait for one replica's workers, oldest first. In an outage it can grow
// to tens of millions, so each field of a request has its own column, which is filled only if the service needs it.
type requestQueue struct {
	attempts  attemptColumn
	routes    deque[uint16]        // if the service has several
	gated     deque[int32]         // if the service has a gate
	deadlines deque[time.Duration] // if the service inherits deadlines
	expiries  deque[time.Duration] // when each will have waited too long, if the service has a QueueTimeout
	// expiryScheduled is true while a queueExpires event is pending. One is enough, as the oldest expires first.
	expiryScheduled bool
}

// This fails to compile if the routes outgrow their column.
const _ uint16 = maxRoutes

func (q *requestQueue) len() int { return q.attempts.abandoned + q.attempts.rest.size }

// attemptColumn holds the attempts of a queue. In a storm nearly all have closed, and one closed attempt
// is as good as another. So those at the front are only counted, and a storm takes little memory.
type attemptColumn struct {
	abandoned int
	closed    attemptID // stands for each of the abandoned
	rest      deque[attemptID]
}

// pushAttempt adds an attempt at the back. It makes room by counting the abandoned, before the column must grow.
func (m *model) pushAttempt(column *attemptColumn, a attemptID) {
	if rest := &column.rest; rest.full() {
		for rest.size > 0 && rest.at(0).call != probeCall && !m.isOpen(*rest.at(0)) {
			column.closed = rest.popFront()
			column.abandoned++
		}
	}
	column.rest.push(a)
}

func (c *attemptColumn) pop(newest bool) attemptID {
	if c.abandoned == 0 || newest && c.rest.size > 0 {
		return c.rest.pop(newest)
	}
	c.abandoned--
	return c.closed
}

// queueWeight is the most memory for one queued request, in columns of eight bytes.
func (s *Service) queueWeight() int { return 1 + oneIf(s.InheritDeadline) + oneIf(s.QueueTimeout > 0) }

// enqueue puts a request at the back of the replica's queue.
func (m *model) enqueue(sv *server, replica int32, req request) {
	q := &sv.replicas[replica].queue
	m.pushAttempt(&q.attempts, req.attemptID)
	if len(sv.routes) > 1 {
		q.routes.push(uint16(req.route))
	}
	if sv.spec.Gate != nil {
		q.gated.push(req.gated)
	}
	if sv.spec.InheritDeadline {
		q.deadlines.push(req.deadline)
	}
	if sv.spec.QueueTimeout > 0 {
		q.expiries.push(m.now + sv.spec.QueueTimeout)
		m.scheduleExpiry(sv, replica)
	}
	sv.countQueued()
}

// dequeue removes the oldest request from the replica's queue, or the newest.
func (sv *server) dequeue(r *replica, newest bool) request {
	sv.queued--
	req := request{attemptID: r.queue.attempts.pop(newest), deadline: core.Never}
	if len(sv.routes) > 1 {
		req.route = int32(r.queue.routes.pop(newest))
	}
	if sv.spec.Gate != nil {
		req.gated = r.queue.gated.pop(newest)
	}
	if sv.spec.InheritDeadline {
		req.deadline = r.queue.deadlines.pop(newest)
	}
	if sv.spec.QueueTimeout > 0 {
		r.queue.expiries.pop(newest)
	}
	return req
}

// scheduleExpiry sees that an event awaits the time at which the oldest request will have waited too long.
func (m *model) scheduleExpiry(sv *server, replica int32) {
	q := &sv.replicas[replica].queue
	if q.len() > 0 && !q.expiryScheduled {
		q.expiryScheduled = true
		m.schedule(*q.expiries.at(0), queueExpires, sv.id, replica)
	}
}

// expireQueued turns away the requests that have waited too long. It does so even
// during a pause, since it is a proxy in front of the workers that keeps such a queue.
func (m *model) expireQueued(sv *server, replica int32) {
	r := &sv.replicas[replica]
	for r.queue.len() > 0 && *r.queue.expiries.at(0) <= m.now {
		req := sv.dequeue(r, false)
		if req.call == probeCall {
			sv.answerProbe(r, req.generation, false)
			continue
		}
		sv.QueueTimeouts++
		m.turnAway(sv, replica, req)
	}
	r.queue.expiryScheduled = false
	m.scheduleExpiry(sv, replica)
}

// turnAway answers a request for which the queue has no room, or no more time. It is a plain error: unlike
// a gate's refusal, it does not tell the caller that no work was done.
func (m *model) turnAway(sv *server, replica int32, req request) {
	m.exitGate(sv, req.gated, wire.Error)
	m.reject(sv, replica, req, wire.Reply{Status: wire.Error})
}
