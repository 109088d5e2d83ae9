package infer

import "time"

// findPoolBefore finds a pool whose client span begins only when the call has a place.
func (l *link) findPoolBefore(workBegan func(caller *request) time.Duration) {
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
			r.held = 0
			if r.isRetry {
				t.ready = r.sent
			}
			turns = append(turns, t)
		}
	}
	instances := groupBy(turns, turn.callerInstance)
	l.pool, _ = findCeiling(instances, 0)
	if l.pool.size == 0 {
		return
	}
	for _, own := range instances {
		places := newPlaces(l.pool.size)
		for _, t := range own {
			// One that began well after a place came free was at its own work, not waiting.
			if freed := places.take(t.to); t.from-freed <= (t.to-t.from)/20 {
				t.held = max(0, min(freed, t.from)-t.ready)
			}
		}
	}
}

// markHiddenLeads marks the callers whose first call waited for the pool, and reports whether there are any.
func (l *link) markHiddenLeads() (found bool) {
	firsts := filter(l.attempts, func(r *request) bool { return r.caller.calls[0] == r })
	lead := func(r *request) time.Duration { return r.sent - r.caller.start }
	// Workers bound the calls in flight to their own number too, but then the caller's work comes between two calls.
	mayBeWorkers, work := !l.fansOut && l.pool.size == l.from.workers.size, sampleOf(firsts, lead).at(0.1)
	for _, r := range firsts {
		if r.held > 0 && (!mayBeWorkers || lead(r)-r.held < work/2) {
			r.caller.leadHidden, found = true, true
		}
	}
	return found
}
