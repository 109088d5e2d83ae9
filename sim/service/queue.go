package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// requestQueue holds the requests that wait for one replica's workers, oldest first. In an outage it can grow
// to tens of millions, so each field of a request has its own column, which is filled only if the service needs it.
type requestQueue struct {
	attempts  deque[attemptID]
	deadlines deque[time.Duration] // if the service inherits deadlines
}

func (q *requestQueue) len() int { return q.attempts.size }

// enqueue puts a request at the back of the replica's queue.
func (sv *server) enqueue(r *replica, req request) {
	r.queue.attempts.push(req.attemptID)
	if sv.spec.InheritDeadline {
		r.queue.deadlines.push(req.deadline)
	}
	sv.countQueued()
}

// dequeue removes the oldest request from the replica's queue, or the newest.
func (sv *server) dequeue(r *replica, newest bool) request {
	sv.queued--
	req := request{attemptID: r.queue.attempts.pop(newest), deadline: core.Never}
	if sv.spec.InheritDeadline {
		req.deadline = r.queue.deadlines.pop(newest)
	}
	return req
}
