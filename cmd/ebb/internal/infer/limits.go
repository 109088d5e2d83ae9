package infer

import (
	"slices"
	"time"
)

// limit is a bound on concurrency that the traces show. The zero value is none.
type limit struct {
	size   int
	waited int     // requests that were seen to wait for it
	weight float64 // of the evidence, to compare with another reading by the same method
}

func (r *request) callerInstance() uint32 { return r.caller.instance() }

// findLimits looks in the three places where a wait can lie: inside the service's span,
// between the caller's span and that, and before the caller's span.
func (s *system) findLimits() {
	for _, t := range s.services {
		if t.seen == 0 {
			t.findPeerLimit()
		} else if t.findQueueInside(); t.workers.size == 0 {
			t.findQueueAhead()
		} else {
			t.findPoolsAhead()
		}
	}
	s.eachLink(func(l *link) {
		if l.pool.size == 0 && l.from.workers.size > 0 && l.explainsQueue() {
			l.from.workers = limit{}
			for _, r := range l.from.requests {
				r.queued = 0
			}
		}
	})
	s.eachLink(func(l *link) {
		if l.pool.size == 0 {
			l.findPoolBefore()
		}
		if l.pool.size > 0 {
			l.from.pooled, l.to.pooled = true, true
		}
	})
}

func (t *tracedService) seenRequests() []*request {
	return filter(t.requests, func(r *request) bool { return !r.unseen })
}

func (t *tracedService) findQueueInside() {
	q := newQueue(groupBy(t.seenRequests(), (*request).instance))
	if t.workers = q.find(); t.workers.size > 0 {
		q.apply(t.workers.size)
	}
}

// findPeerLimit asks whether one limit for all callers explains the waits, or one for each does so better.
func (t *tracedService) findPeerLimit() {
	shared := newQueue([][]*request{t.requests})
	workers := shared.find()
	queues, pools, weight := make([]*queue, len(t.links)), make([]limit, len(t.links)), 0.0
	for i, l := range t.links {
		if instances := groupBy(l.attempts, (*request).callerInstance); len(instances) > 1 || len(t.links) > 1 {
			queues[i] = newQueue(instances)
			pools[i] = queues[i].find()
			weight += pools[i].weight
		}
	}
	if workers.weight >= weight {
		if t.workers = workers; workers.size > 0 {
			shared.apply(workers.size)
		}
		return
	}
	for i, l := range t.links {
		if l.pool = pools[i]; l.pool.size > 0 {
			queues[i].apply(l.pool.size)
		}
	}
}

// findQueueAhead finds workers whose span begins only when one of them takes the request.
// A caller's pool looks much the same, but hands a place on only after a trip over the network.
func (t *tracedService) findQueueAhead() {
	seen := t.seenRequests()
	trip := sampleOf(filter(seen, func(r *request) bool { return r.client != r.span }), (*request).transit).at(0.1)
	turns := mapped(seen, func(r *request) turn { return turn{r, r.start - max(0, r.transit()-trip), interval{r.start, r.end}} })
	workers, handover := findCeiling(groupBy(turns, turn.instance), trip)
	callersServe := slices.ContainsFunc(t.links, func(l *link) bool { return l.attempts[0].caller.span != l.attempts[0].client })
	if workers.size == 0 || handover >= trip*2/5 && callersServe {
		if t.findPoolsAhead() {
			for _, l := range t.links {
				l.poolHides = workers.size > 0 && l.pool.size > 0
			}
			return
		}
	}
	t.workers = workers
	for _, l := range t.links {
		l.waitsAhead = workers.size > 0
	}
}

// findPoolsAhead finds pools that wait inside the client span, as those of HTTP clients do.
func (t *tracedService) findPoolsAhead() (found bool) {
	for _, l := range t.links {
		seen := filter(l.attempts, func(r *request) bool { return !r.unseen && r.client != r.span })
		trip := sampleOf(seen, (*request).transit).at(0.1)
		turns := mapped(seen, func(r *request) turn { return turn{r, r.sent, interval{r.sent + max(0, r.transit()-trip), r.received}} })
		l.pool, _ = findCeiling(groupBy(turns, turn.callerInstance), trip)
		l.waitsAhead = l.pool.size > 0
		found = found || l.waitsAhead
	}
	return found
}

// explainsQueue reports whether what looked like the caller's queue is the wait of its first call for a pool.
// Workers also bound the calls in flight, but to their own number.
func (l *link) explainsQueue() bool {
	first := count(l.attempts, func(r *request) bool { return r.caller.calls[0] == r && r.caller.queued > 0 })
	if 2*first < l.from.workers.waited {
		return false
	}
	pool, _ := l.poolBefore(func(caller *request) time.Duration { return caller.start })
	return pool.size > 0 && (l.fansOut || pool.size != l.from.workers.size)
}

// poolBefore looks for a pool whose client span begins only when the call has a place.
// It also returns when each attempt could have been sent, had there been none.
func (l *link) poolBefore(workBegan func(caller *request) time.Duration) (limit, []turn) {
	turns := make([]turn, 0, len(l.attempts))
	for _, attempts := range l.byCaller() {
		caller := attempts[0].caller
		ready, earlier := workBegan(caller), caller.calls
		for _, r := range attempts {
			for ; len(earlier) > 0 && earlier[0] != r; earlier = earlier[1:] {
				if e := earlier[0]; e.received <= r.sent && (!l.fansOut || e.service != r.service) {
					ready = max(ready, e.received)
				}
			}
			t := turn{r, min(ready, r.sent), interval{r.sent, r.received}}
			if r.isRetry {
				t.ready = r.sent
			}
			turns = append(turns, t)
		}
	}
	pool, _ := findCeiling(groupBy(turns, turn.callerInstance), 0)
	return pool, turns
}

func (l *link) findPoolBefore() {
	var turns []turn
	if l.pool, turns = l.poolBefore(func(caller *request) time.Duration { return caller.start + caller.queued }); l.pool.size == 0 {
		return
	}
	for _, own := range groupBy(turns, turn.callerInstance) {
		sortTurns(own)
		places := newPlaces(l.pool.size)
		for _, t := range own {
			t.held = max(0, min(places.take(t.to), t.from)-t.ready)
		}
	}
}

// places are the times at which the places of a limit come free, as a heap.
type places []time.Duration

func newPlaces(size int) places { return make(places, size) }

// take returns when the first place comes free, and holds it until the end given.
func (p places) take(end time.Duration) (freed time.Duration) {
	freed, p[0] = p[0], max(p[0], end)
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < len(p) && p[child+1] < p[child] {
			child++
		}
		if child >= len(p) || p[i] <= p[child] {
			return freed
		}
		p[i], p[child], i = p[child], p[i], child
	}
}
