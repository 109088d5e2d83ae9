package core

import (
	"container/heap"
	"time"
)

// queue is the order in which calls take their turns under a quota. It keeps no list of them: each call has a
// numbered ticket, and works out the time of its own turn from the pace.
type queue struct {
	origin   time.Duration // the time of the first ticket's turn
	first    int64         // the ticket whose turn is at the origin
	next     int64         // the ticket that is to be given out next
	returned tickets       // from calls that left, for the next calls to come
	waiting  int
	stopped  bool // whether no call has had its turn since the last hold began
}

// turnOf is the time of a ticket's turn.
func (q *queue) turnOf(pace ramp, ticket int64) time.Duration {
	return Later(q.origin, pace.timeFor(float64(max(0, ticket-q.first))))
}

// timeInUse is for how long calls have been using their turns since the origin.
func (q *queue) timeInUse(pace ramp, now time.Duration) time.Duration {
	return min(max(0, now-q.origin), pace.timeFor(float64(q.next-q.first)))
}

// join returns the earliest ticket whose turn has not passed.
func (q *queue) join(pace ramp, now time.Duration) (ticket int64) {
	q.waiting++
	for len(q.returned) > 0 {
		ticket = heap.Pop(&q.returned).(int64)
		if ticket >= q.first && q.turnOf(pace, ticket) >= now {
			return ticket
		}
	}
	ticket = q.next
	q.next++
	// Turns that nobody wanted are not saved up, and show nothing of the quota. So the origin moves past them.
	q.origin += max(0, now-q.turnOf(pace, ticket))
	return ticket
}

// serve notes that a call has taken its turn.
func (q *queue) serve() {
	q.waiting--
	q.stopped = false
}

// leave takes a ticket back. Otherwise calls that cannot wait would use up the turns, and none would ever be near.
func (q *queue) leave(ticket int64) {
	q.waiting--
	if q.waiting == 0 && q.stopped {
		q.next, q.returned = q.first, nil
		return
	}
	heap.Push(&q.returned, ticket)
}

// stop puts off the turns that have yet to come, so that the first of them is at until.
func (q *queue) stop(pace ramp, now, until time.Duration) {
	if now > q.origin {
		passed := pace.turnsIn(now-q.origin) + 1
		q.first += int64(min(passed, float64(q.next-q.first)))
	}
	q.origin = until
	q.stopped = true
}

// tickets is a heap, with the earliest on top.
type tickets []int64

func (t tickets) Len() int           { return len(t) }
func (t tickets) Less(i, j int) bool { return t[i] < t[j] }
func (t tickets) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *tickets) Push(ticket any)   { *t = append(*t, ticket.(int64)) }

func (t *tickets) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
