package probe

import (
	"context"
	"slices"
	"sync"
	"time"
)

// overlapDelay is how long the attempt after a hang goes unanswered, to see whether the client has left the first open.
const overlapDelay = 400 * time.Millisecond

// A liveRun is a run in progress. It decides each answer by its script, and writes the transcript. It knows nothing of
// sockets, so that tests can drive it on a fake clock.
type liveRun struct {
	script
	began     time.Time
	running   context.Context // ends when there is no more to see
	finish    func()          // ends running
	reached   func()          // called for each request
	processes func() []int    // lists the command's processes; nil if that cannot be done
	overtaken chan struct{}   // closed when the first attempt of a race is to succeed

	mu   sync.Mutex
	seen transcript
}

// answer records a request, delays it as the script says, and returns its fault and its number among the attempts.
// The channel gone is closed if the client hangs up.
func (t *liveRun) answer(r request, arrived time.Time, gone <-chan struct{}) (fault Fault, number int) {
	t.reached()
	number, sinceFirst := t.admit(r, arrived.Sub(t.began))
	if number == 0 {
		return noFault, 0
	}
	if t.listsProcesses && number <= 2 && t.processes != nil {
		processes := t.processes()
		t.record(func(seen *transcript) { seen.attempts[number-1].processes = processes })
	}
	succeeds := number > t.failures || t.failUntil > 0 && sinceFirst >= t.failUntil
	fault, delay := t.fault, t.delay
	switch {
	case number == t.failures+1 && delay > 0 && t.failUntil == 0:
		fault, delay = noFault, overlapDelay
	case succeeds:
		fault, delay = noFault, 0
	case fault == Timeout:
		delay = time.Until(t.deadline) + time.Second
	case t.failUntil > 0:
		delay = min(delay, t.failUntil-sinceFirst)
	}
	interrupted := false
	if t.race {
		interrupted = t.delayRacer(number, gone)
	} else if delay > 0 && t.wait(delay, gone, nil) {
		fault, interrupted = noFault, true
	}
	t.record(func(seen *transcript) {
		a := &seen.attempts[number-1]
		a.end = time.Since(t.began)
		a.failed = !succeeds
		// A client that the probe killed did not choose to hang up.
		a.abandoned = interrupted && (t.running.Err() == nil || seen.ended)
	})
	if succeeds && t.stop {
		t.finish()
	}
	return fault, number
}

// finishIfSilent ends the run if no request has come.
func (t *liveRun) finishIfSilent() {
	if t.result().requests == 0 {
		t.finish()
	}
}

// wait lasts for d, or until it is released. It reports whether the client or the run ended it first.
func (t *liveRun) wait(d time.Duration, gone, released <-chan struct{}) (interrupted bool) {
	select {
	case <-time.After(d):
	case <-released:
	case <-gone:
		return true
	case <-t.running.Done():
		return true
	}
	return false
}

// admit counts a request, and adds it to the attempts if it belongs to the script's call. It returns its number among
// them, or 0.
func (t *liveRun) admit(r request, at time.Duration) (number int, sinceFirst time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen := t.seen.attempts
	if t.running.Err() != nil {
		return 0, 0
	}
	t.seen.requests++
	if t.seen.requests > mostRequests {
		t.finish()
	}
	if !t.everyCall && (r.method != t.call.method || len(seen) > 0 && !t.call.same(r, seen[0].request)) {
		return 0, 0
	}
	t.seen.attempts = append(t.seen.attempts, attempt{request: r, start: at, end: at})
	return len(t.seen.attempts), at - t.seen.attempts[0].start
}

// record changes the transcript under its lock.
func (t *liveRun) record(change func(*transcript)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.seen)
}

// result returns a copy of the transcript so far.
func (t *liveRun) result() transcript {
	t.mu.Lock()
	defer t.mu.Unlock()
	result := t.seen
	result.attempts = slices.Clone(result.attempts)
	return result
}
