package core

import (
	"math"
	"time"
)

const (
	// longestUsual is the longest streak that can become usual for a route.
	// Where 70% of the calls can never succeed, under one streak in a thousand is longer.
	longestUsual = 20
	// rareStreaks is the share of streaks that may be longer than the usual length.
	// It is about the share of healthy calls that lose a retry to the bad messages before them.
	rareStreaks = 0.002

	// slowFailure is how long an attempt must take to fail for that to look like a queue.
	// The error itself does not tell, since a gateway reports its own timeout as a plain one.
	slowFailure = 100 * time.Millisecond
	// sameTime is the most by which the times of two failures can differ, as a ratio, if one time limit ended both.
	sameTime = 1.25
	// drainedQueue is how many times quicker than the failures before it a success must be, to show that they met
	// no queue. A queue drains slowly, so the first answers to beat a time limit only just do.
	drainedQueue = 4
	// aloneAfter is how many successes must come between two failures for the second to have come alone.
	// Whatever share of the calls fail, the retries of such failures add under 5% to the load.
	aloneAfter = 7

	// A streak is forgotten when no call has joined it for a rest, so a job that runs now and then starts afresh.
	// A streak of slow failures has the longer one, since a large fleet of quiet clients must not forget an overload.
	quickRest = 30 * time.Second
	slowRest  = 4 * time.Minute
	// mostRests is how long anything is remembered, so that calls which succeed only on a retry are not stranded.
	mostRests = 8
)

// A failure is how an attempt failed.
type failure struct {
	took     time.Duration // or 0 if that is not known
	timedOut bool
}

func (f failure) isSlow() bool { return f.timedOut || f.took >= slowFailure }

// isLike reports whether two slow failures may have the same cause.
func (f failure) isLike(other failure) bool {
	if f.timedOut || other.timedOut {
		return f.timedOut == other.timedOut
	}
	return float64(max(f.took, other.took)) <= sameTime*float64(min(f.took, other.took))
}

// A streak is the calls that have failed since the last success.
type streak struct {
	began, latest time.Duration // when the first and the last of them failed
	calls         int32
	slowCalls     int32 // those of them that count toward an overload
	onTrial       bool  // a retry has started since it began; only the host's is told
	retryFailed   bool
	isSlow        bool // whether the last retry to fail did so slowly
	followsLapse  bool // no success came between it and the last one
}

func (s *streak) addCall(now time.Duration) {
	if s.calls == 0 {
		s.began = now
	}
	s.latest = now
	s.calls = min(s.calls, math.MaxInt32-1) + 1
}

// retryFails ignores a retry that is all that has failed since the last success, as a bad message's may be.
func (s *streak) retryFails(f failure) {
	if s.calls > 0 {
		s.retryFailed, s.isSlow = true, f.isSlow()
	}
}

func (s *streak) rest() time.Duration {
	if s.isSlow {
		return slowRest
	}
	return quickRest
}

// lapsesAt is when the streak is forgotten, if no call joins it.
func (s *streak) lapsesAt() time.Duration {
	return min(Later(s.latest, s.rest()), Later(s.began, mostRests*s.rest()))
}

func (s *streak) hasLapsed(now time.Duration) bool { return s.calls > 0 && now >= s.lapsesAt() }

// history is what the budget remembers of one route.
type history struct {
	streak streak
	usual  float64 // the length of streak that is no sign of trouble

	// These describe the last overload. It is over once nothing is owed.
	owed       float64 // calls that failed in it, and that successes have yet to make up for
	overload   failure // how they failed
	overloadAt time.Duration
	successes  int8 // since the last failure of that kind, up to aloneAfter

	refused bool // the budget has refused one of the route's retries, in this trouble
}

func (h *history) inTrouble() bool { return h.streak.calls > 0 || h.owed > 0 }

// isRecovering reports whether something is owed for an overload that a success has ended.
func (h *history) isRecovering() bool { return h.owed > float64(h.streak.slowCalls) }

func (h *history) streakIsUsual() bool {
	return float64(h.streak.calls) <= h.usual
}

// succeed ends the streak. The usual length follows the streaks that a success ends, by small steps, so that one
// outage does not make outages usual. It settles where all but rareStreaks of them are shorter.
func (h *history) succeed(r *Rules, took time.Duration) {
	// With no queue there was no overload: the host was out of reach, or the messages were bad.
	if took < h.overload.took/drainedQueue {
		h.owed -= float64(h.streak.slowCalls)
	}

	switch {
	case h.streak.calls == 0:
	case float64(h.streak.calls) >= h.usual:
		h.usual = min(h.usual+1, longestUsual)
	default:
		h.usual -= rareStreaks
	}
	h.streak = streak{}

	h.owed -= r.Budget
	if h.owed < slack || r.Budget == NoBudget {
		h.owed, h.refused = 0, false
	}
	h.successes = min(h.successes+1, aloneAfter)
}

// addToOverload counts a call that has failed slowly in an outage.
func (h *history) addToOverload(f failure, now time.Duration) {
	h.owed++
	h.streak.slowCalls++
	h.overload, h.overloadAt = f, now
	h.successes = 0
}

// recallsOverload takes a failure, and reports whether it is like those of the last overload and has not come alone.
func (h *history) recallsOverload(f failure) bool {
	if !f.isLike(h.overload) {
		return false
	}
	cameAlone := h.successes == aloneAfter
	h.successes = 0
	return !cameAlone
}

// overloadLapsesAt is when the last overload is forgotten, however much is owed.
func (h *history) overloadLapsesAt() time.Duration { return Later(h.overloadAt, mostRests*slowRest) }

func (h *history) age(now time.Duration) {
	if h.streak.hasLapsed(now) {
		// A quick streak says nothing of an overload that came before it.
		if h.streak.isSlow {
			h.owed = 0
		}
		h.streak = streak{followsLapse: true}
	}
	if now >= h.overloadLapsesAt() {
		h.owed = 0
	}
	h.refused = h.refused && h.inTrouble()
}
