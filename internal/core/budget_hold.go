package core

import (
	"math"
	"time"
)

const (
	// slowFailure is how long a retry must take to fail for that to look like a queue,
	// since a gateway reports its own timeout as a plain error.
	slowFailure = 100 * time.Millisecond

	// A hold ends when calls have been a rest apart, and in any case after restsPerHold of
	// them. Under overload it must outlast the time that a large, quiet fleet needs to recover.
	quickRest    = 30 * time.Second
	slowRest     = 4 * time.Minute
	restsPerHold = 8

	// A success takes successWeight off the debt. The nth failure in a row adds n², so
	// chance runs cost little: the fifth is the first to weigh as much as a success.
	successWeight = 25
	// No failure adds more than so many successes' worth.
	quickFailureWorth = 1
	slowFailureWorth  = 10
	// A hold for a growing queue begins with a debt of queueWorth successes. If the queue is soon
	// back, the next is queueGrowth times as long. That is forgotten over about queueMemory good retries.
	queueWorth  = 200
	queueGrowth = 4
	queueMemory = 200
)

// A hold is the time for which the budget distrusts retries, after they have stopped working.
type hold struct {
	debt      uint32  // 0 when there is no hold
	seconds   float32 // that it has lasted
	nextQueue float32 // what the next hold for a queue is worth, if over queueWorth
	run       uint8   // failures in a row
	calls     uint8   // of those, the new calls that failed during the hold
	slow      bool    // the trouble looks like overload
	queue     bool    // it began because retries grew slow
}

func (h *hold) active() bool { return h.debt > 0 }

func (h *hold) begin() { h.debt = max(h.debt, successWeight) }

func (h *hold) beginForQueue() {
	worth := min(max(h.nextQueue, queueWorth), math.MaxInt32/successWeight)
	h.debt, h.slow, h.queue = max(h.debt, uint32(worth)*successWeight), true, true
	h.nextQueue = worth * queueGrowth
}

func (h *hold) forgetQueue() {
	if h.nextQueue > queueWorth {
		h.nextQueue *= 1 - 1.0/queueMemory
	}
}

func (h *hold) end() { h.debt, h.seconds, h.calls, h.queue = 0, 0, 0, false }

// fail adds to the debt only for new work: a call that goes on retrying says nothing new.
func (h *hold) fail(newWork bool) {
	h.run = min(h.run, math.MaxUint8-1) + 1
	if !h.active() || !newWork {
		return
	}
	h.calls = min(h.calls, math.MaxUint8-1) + 1
	most := uint64(quickFailureWorth * successWeight)
	if h.slow {
		most = slowFailureWorth * successWeight
	}
	h.debt = uint32(min(uint64(h.debt)+min(uint64(h.run)*uint64(h.run), most), math.MaxUint32))
}

// succeed reports whether the successes have paid off a hold.
func (h *hold) succeed(successes uint64) bool {
	h.run, h.calls = 0, 0
	if !h.active() {
		return false
	}
	if successes >= uint64(h.successesOwed()) {
		return true
	}
	h.debt -= uint32(successes) * successWeight
	return false
}

func (h *hold) successesOwed() int { return int((uint64(h.debt) + successWeight - 1) / successWeight) }

func (h *hold) rest() time.Duration {
	if h.slow {
		return slowRest
	}
	return quickRest
}

// age takes a span that held no failure, and reports whether it is time to try retries afresh.
func (h *hold) age(span time.Duration, successes uint32) bool {
	if span >= h.rest() && span/(time.Duration(successes)+1) >= h.rest() {
		return true
	}
	if !h.active() {
		return false
	}
	h.seconds += float32(max(0, span).Seconds())
	return h.timeLeft() <= 0
}

func (h *hold) timeLeft() time.Duration {
	return restsPerHold*h.rest() - time.Duration(h.seconds)*time.Second
}
