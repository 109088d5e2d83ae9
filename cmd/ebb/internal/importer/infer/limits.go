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
			continue
		}
		t.findQueueInside()
		if t.workers.size == 0 {
			t.findQueueAhead()
		} else {
			t.findPoolsAhead()
		}
	}
	var open []*link
	s.eachLink(func(l *link) {
		if l.pool.size == 0 {
			open = append(open, l)
		}
	})
	// A first call's wait for a pool looks like its caller's queue, and the reverse. So
	// each is looked for again, once the other's part is known.
	for _, l := range open {
		l.findPoolBefore(func(caller *request) time.Duration { return caller.start })
		if l.pool.size > 0 && l.markHiddenLeads() && !l.from.queuesAhead {
			l.from.findQueueInside()
		}
	}
	for _, l := range open {
		if l.from.workers.size > 0 {
			l.findPoolBefore(func(caller *request) time.Duration { return caller.start + caller.queued })
		}
	}
}

func (t *tracedService) seenRequests() []*request {
	return filter(t.requests, (*request).isWhole)
}

// findQueueInside finds workers whose span includes the wait for one of them.
func (t *tracedService) findQueueInside() {
	q := newQueue(groupBy(t.seenRequests(), (*request).instance))
	t.workers = q.find()
	q.apply(t.workers)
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
		t.workers = workers
		shared.apply(workers)
		return
	}
	for i, l := range t.links {
		l.pool = pools[i]
		if l.pool.size > 0 {
			queues[i].apply(l.pool)
		}
	}
}

// findQueueAhead finds workers whose span begins only when one of them takes the request.
// A caller's pool looks much the same, but hands a place on only after a trip over the network.
func (t *tracedService) findQueueAhead() {
	seen := t.seenRequests()
	trip := sampleOf(filter(seen, func(r *request) bool { return r.client != r.span }), (*request).transit).at(0.1)
	turns := mapped(seen, func(r *request) turn {
		return turn{r, r.start - max(0, r.transit()-trip), interval{r.start, r.end}}
	})
	workers, handover := findCeiling(groupBy(turns, turn.instance), trip)
	callersServe := slices.ContainsFunc(t.links, func(l *link) bool {
		return l.attempts[0].caller.span != l.attempts[0].client
	})
	if workers.size == 0 || handover >= trip*2/5 && callersServe {
		if t.findPoolsAhead() {
			for _, l := range t.links {
				l.poolHides = workers.size > 0 && l.pool.size > 0
			}
			return
		}
	}
	t.workers, t.queuesAhead = workers, workers.size > 0
	for _, l := range t.links {
		l.waitsAhead = t.queuesAhead
	}
}

// findPoolsAhead finds pools that wait inside the client span, as those of HTTP clients do.
func (t *tracedService) findPoolsAhead() (found bool) {
	for _, l := range t.links {
		seen := filter(l.attempts, func(r *request) bool { return !r.unseen && r.client != r.span })
		trip := sampleOf(seen, (*request).transit).at(0.1)
		turns := mapped(seen, func(r *request) turn {
			return turn{r, r.sent, interval{r.sent + max(0, r.transit()-trip), r.received}}
		})
		l.pool, _ = findCeiling(groupBy(turns, turn.callerInstance), trip)
		l.waitsAhead = l.pool.size > 0
		found = found || l.waitsAhead
	}
	return found
}
