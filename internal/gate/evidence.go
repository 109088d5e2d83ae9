package gate

import "time"

// evidence watches an open gate for a queue inside the handler.
//
// Its measure is the unanswered requests: those admitted after the front, which follows the requests that end. A queue
// holds up all that come after it, so they pile up. A slow route, a heavy tail or a long poll is overtaken, so they do
// not.
type evidence struct {
	admitted     uint64
	lastAdmitted time.Duration
	// fresh is the admissions of about the last usual latency, which cannot be expected to have ended.
	fresh float64

	front        Pass
	frontLatency time.Duration // its age when it last moved
	detached     uint64        // since the front was admitted
}

const (
	// The unanswered are too many at this multiple of the usual concurrency, which leaves room for latency to triple,
	usualFactor = 4
	// and at this multiple of the fresh. A sudden rise in load with room to spare gives up to 1/(1-1/e).
	freshFactor = 1.7
	// unansweredSlack is for the chance in small numbers.
	unansweredSlack = 16

	// A request that ends moves the front by so many places at most. The front then keeps to the median latency,
	// and the few that get past a queue, such as cache hits and health checks, do not hide it.
	frontReach = 2

	// A shorter queue, or a shorter silence, harms nobody and may be the scheduler or the collector.
	shortestQueue = 10 * time.Millisecond
	shortestStall = 200 * time.Millisecond
	// A silence is a stall only if arrivals are within this multiple of the usual.
	// If not, they may be a new kind of request.
	stallSurge = 10
)

func (e *evidence) admit(now time.Duration) (number uint64) {
	e.admitted++
	e.fresh++
	e.lastAdmitted = now
	return e.admitted
}

func (e *evidence) age(by time.Duration, latency float64) {
	if latency > 0 {
		e.fresh *= latency / (latency + float64(by))
	}
}

// finish moves the front.
// In a handler that is not yet warm it goes all the way, since only the quickest requests can have ended.
func (e *evidence) finish(p Pass, warm bool, now time.Duration) {
	if p.number <= e.front.number {
		return
	}
	reach := frontReach + e.detached
	if gap := p.number - e.front.number; warm && gap > reach {
		moved := (p.Started - e.front.Started) / time.Duration(gap) * time.Duration(reach)
		p = Pass{e.front.Started + moved, e.front.number + reach}
	}
	e.front, e.frontLatency, e.detached = p, now-p.Started, 0
}

func (e *evidence) forget(p Pass) {
	if p.number > e.front.number {
		e.detached++
	}
}

// split divides the running requests into the unanswered and the overtaken.
// The latter are at work, if the queue is in order.
func (e *evidence) split(running int) (unanswered, overtaken float64) {
	unanswered = float64(min(e.admitted-e.front.number-e.detached, uint64(running)))
	return unanswered, float64(running) - unanswered
}

func (e *evidence) queueStands(running int, u *usual, now time.Duration) bool {
	latency, rate := u.latency, u.usualRate()
	unanswered, overtaken := e.split(running)
	// When few have ended, it may be chance that none was recent.
	overtaken *= max(1, 2*established/float64(u.seen))
	if unanswered <= max(usualFactor*rate*latency, freshFactor*e.fresh, overtaken)+unansweredSlack {
		return false
	}
	silence := now - e.front.Started
	late := e.frontLatency > shortestQueue && float64(e.frontLatency) > 1.5*latency
	return late || u.seen >= established && silence > shortestStall && unanswered < stallSurge*rate*float64(silence)
}
