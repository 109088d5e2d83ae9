package infer

import (
	"math"
	"slices"
	"time"
)

const (
	// A limit needs fewestWaits requests that waited for it.
	fewestWaits = 8
	// A queue may let mostOvertaking of its waiters pass another, as a lock does that is not quite fair.
	mostOvertaking = 0.1
	// Waiters must be slower than the rest by convincing standard errors.
	convincing = 4
)

// queue finds a limit from spans that include their wait. It replays them through so many
// workers, taking each to begin when it arrived or a worker came free. With too few, some end
// before they could begin. With too many, waits are left in the work. With the true number,
// what is left varies least, and is the same for those that waited and those that did not.
type queue struct {
	replicas [][]arrival
	// A tenth of the leads are below quick, and those past longest are outliers.
	quick, longest time.Duration
}

type arrival struct {
	interval
	// lead is the time until the first sign that it had a worker: its first call, or its end.
	lead    time.Duration
	request *request
	judged  bool // a failure may have been cut short, so it only takes up a worker
}

func newQueue(replicas [][]*request) *queue {
	q := new(queue)
	var leads []time.Duration
	for _, requests := range replicas {
		arrivals := make([]arrival, len(requests))
		for i, r := range requests {
			arrivals[i] = arrival{interval{r.start, r.end}, r.end - r.start, r, !r.failed && !r.leadHidden}
			if len(r.calls) > 0 {
				arrivals[i].lead = r.calls[0].sent - r.start
			}
			leads = append(leads, arrivals[i].lead)
		}
		slices.SortFunc(arrivals, func(a, b arrival) int { return a.compare(b.interval) })
		q.replicas = append(q.replicas, arrivals)
	}
	q.quick, q.longest = sorted(leads).at(0.1), sample(leads).at(0.99)
	return q
}

// replay plays the arrivals through so many workers, and tells visit how long each would have waited.
func (q *queue) replay(workers int, visit func(a *arrival, wait time.Duration)) {
	for _, arrivals := range q.replicas {
		places := newPlaces(min(workers, len(arrivals)))
		for i := range arrivals {
			a := &arrivals[i]
			visit(a, max(0, places.take(a.to)-a.from))
		}
	}
}

func (q *queue) work(a *arrival, wait time.Duration) float64 {
	return float64(min(a.lead-wait, q.longest))
}

// spread is how much the work varies, as a sum of squares. It is infinite if the workers are too few.
func (q *queue) spread(workers int) float64 {
	var work moments
	var waited, overtook, quickWaiters, quickOthers float64
	q.replay(workers, func(a *arrival, wait time.Duration) {
		if !a.judged {
			return
		}
		work.add(q.work(a, wait))
		if wait == 0 {
			if a.lead < q.quick {
				quickOthers++
			}
			return
		}
		waited++
		// A span may end a little after it gave up its worker.
		most := a.lead - wait + wait/20 + 100*time.Microsecond
		if most < 0 {
			overtook++
		}
		if most < q.quick {
			quickWaiters++
		}
	})
	// With a worker too few, waits are overstated, and the work of waiters is quick more often than chance allows.
	free, quick := work.n-waited, (quickWaiters+quickOthers)/work.n
	chance := 3 * math.Sqrt(quick*(1-quick)*(1/waited+1/free))
	if overtook > mostOvertaking*waited || quickWaiters/waited-quickOthers/free > chance+mostOvertaking/3 {
		return math.Inf(1)
	}
	return work.squares
}

// find returns the number of workers that leaves the work least varied, if the evidence for it is convincing.
func (q *queue) find() limit {
	most := 0
	for _, arrivals := range q.replicas {
		most = max(most, peak(mapped(arrivals, func(a arrival) interval { return a.interval })))
	}
	if most < 2 {
		return limit{}
	}
	unlimited := q.spread(most)
	best, least := most, unlimited
	try := func(workers int) {
		if spread := q.spread(workers); spread < least {
			best, least = workers, spread
		}
	}
	for workers := 1; workers < most; workers += 1 + workers/6 {
		try(workers)
	}
	for step := best / 6; step > 0; step = step * 2 / 3 {
		around := best
		try(max(1, around-step))
		try(around + step)
	}
	if waited := q.confirm(best); waited > 0 {
		return limit{best, waited, unlimited - least}
	}
	return limit{}
}

// confirm returns how many waited, or 0 if chance or a slow spell could explain them as well.
func (q *queue) confirm(workers int) int {
	var freeWork, waitersWork, waits moments
	var free, waiters []time.Duration
	q.replay(workers, func(a *arrival, wait time.Duration) {
		switch {
		case !a.judged:
		case wait == 0:
			freeWork.add(q.work(a, 0))
			free = append(free, a.lead)
		default:
			waitersWork.add(q.work(a, wait))
			waits.add(float64(wait))
			waiters = append(waiters, a.lead)
		}
	})
	if len(waiters) < fewestWaits || len(free) == 0 {
		return 0
	}
	// This is the rank test of Mann and Whitney.
	slices.Sort(free)
	var rank moments
	for _, lead := range waiters {
		below, _ := slices.BinarySearch(free, lead)
		rank.add(float64(below) / freeWork.n)
	}
	slower := (rank.mean-0.5)/math.Sqrt((1/freeWork.n+1/rank.n)/12) >= convincing
	// In an overload few are free, but then the waits dwarf the work.
	swamped := waits.mean > 3*waitersWork.mean && waitersWork.mean > freeWork.mean/2 && len(waiters) >= 4*fewestWaits
	chance := 2 * math.Sqrt(freeWork.variance()/freeWork.n+waitersWork.variance()/waitersWork.n)
	excess := waitersWork.mean - freeWork.mean
	if (slower || swamped) && math.Abs(excess) <= waits.mean/4+chance && excess > -waits.mean/2 {
		return len(waiters)
	}
	return 0
}

// apply gives each request its wait, which is none if no limit was found.
func (q *queue) apply(workers limit) {
	q.replay(max(1, workers.size), func(a *arrival, wait time.Duration) {
		a.request.queued = 0
		if workers.size > 0 {
			a.request.queued = max(0, min(wait, a.lead))
		}
	})
}
