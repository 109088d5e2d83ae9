package gate

import "time"

// running counts the requests in the handler. One that later requests have long overtaken, such as
// a long poll, lapses: it is evidently not in their way, and stops counting against the limit.
//
// Requests are kept as two generations and not one by one, so each lapses after one to two lapse times.
type running struct {
	total      int // the lapsed included
	old, young int
	// The generations begin at these times.
	oldFrom, youngFrom time.Duration
	lastAdded          time.Duration
}

func (r *running) count() int { return r.old + r.young }

func (r *running) add(now time.Duration) {
	r.total++
	r.lastAdded = now
	if now >= r.youngFrom {
		r.young++
	} else {
		r.old++
	}
}

// remove reports whether the request still counted.
func (r *running) remove(p Pass) bool {
	r.total--
	switch {
	case p.Started >= r.youngFrom:
		r.young--
	case p.Started >= r.oldFrom:
		r.old--
	default:
		return false
	}
	return true
}

// overtake is told of a request that has ended.
func (r *running) overtake(p Pass, lapse time.Duration) {
	if p.Started-r.youngFrom > lapse {
		r.old, r.young = r.young, 0
		r.oldFrom, r.youngFrom = r.youngFrom, r.lastAdded+1
	}
}
