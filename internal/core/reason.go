package core

import (
	"fmt"
	"time"
)

// Reason is why a call ended. Zero means that it has not.
// A guard is named by the Reason with which it ends calls.
type Reason uint8

// The reasons; package ebb documents them.
const (
	Succeeded Reason = iota + 1
	StopAttempts
	StopWithin
	StopDeadline
	StopCanceled
	StopPermanent
	StopBudget
	StopInflight
	StopBreaker
	StopThrottle
	StopRate
	StopQuota

	// Reasons is the length of an array indexed by Reason.
	Reasons = int(iota) + 1
)

// reasonTexts has each reason's name, and the words for it in an error. A guard's words say how to change it.
var reasonTexts = [Reasons]struct{ name, explanation string }{
	Succeeded:     {"success", ""},
	StopAttempts:  {"attempts", "no attempts left"},
	StopWithin:    {"within", "no time left for a retry (within)"},
	StopDeadline:  {"deadline", "no time left before the deadline"},
	StopCanceled:  {"canceled", "canceled"},
	StopPermanent: {"permanent", "not retryable"},
	StopBudget:    {"budget", "the retry budget is spent"},
	StopInflight:  {"inflight", "too many calls are retrying (raise inflight, or set inflight=off)"},
	StopBreaker:   {"breaker", "the circuit breaker is open (raise breaker, or set breaker=off)"},
	StopThrottle:  {"throttle", "the adaptive throttle refused it (raise throttle, or set throttle=off)"},
	StopRate:      {"rate", "its turn at the send rate comes too late (raise rate, or set rate=off)"},
	StopQuota:     {"quota", "the server's rate limit holds calls back for longer than this one can wait"},
}

func (r Reason) String() string {
	if int(r) >= Reasons {
		return "unknown"
	}
	return reasonTexts[r].name
}

// Explain says in general words why a call gave up, or returns "" if r is no such reason.
func Explain(r Reason) string {
	if int(r) >= Reasons {
		return ""
	}
	return reasonTexts[r].explanation
}

// Evidence says what a guard had seen when it ended or delayed a call, just now. The wait is how long the call had
// still to wait. Evidence returns nil if the guard has nothing to add to Explain.
//
// The result is a snapshot, which is put into words only if someone reads it.
func (g *Guards) Evidence(r *Rules, c *Call, guard Reason, wait, now time.Duration) fmt.Stringer {
	switch guard {
	case StopBudget:
		return g.limits().refusal(r, *c, now)
	case StopQuota:
		return g.quota.evidence(wait, now)
	case StopRate:
		return rateEvidence{wait}
	}
	return nil
}

// Exhausted reports whether a failed call has had all the retries that can do it any good. If the call was made by
// a handler, the handler's own caller should then add none. The argument final says that the last attempt, though
// it failed, must not be repeated.
func Exhausted(reason Reason, attempts int, final bool) bool {
	switch reason {
	case Succeeded, StopCanceled:
		return false
	case StopPermanent:
		return final
	case StopBudget, StopInflight:
		return true
	}
	return attempts > 1
}

// roughly rounds a time for a message.
func roughly(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(100 * time.Millisecond)
}
