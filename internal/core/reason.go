package core

// Reason is why a call ended. Zero means that it has not.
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

// endings are the reasons that are no guard's. A guard's own is in its definition.
var endings = [Reasons]ending{
	Succeeded:     {name: "success"},
	StopAttempts:  {"attempts", "no attempts left"},
	StopWithin:    {"within", "no time left for a retry (within)"},
	StopDeadline:  {"deadline", "no time left before the deadline"},
	StopCanceled:  {"canceled", "canceled"},
	StopPermanent: {"permanent", "not retryable"},
}

type ending struct{ name, explanation string }

func (r Reason) ending() ending {
	if int(r) >= Reasons {
		return ending{name: "unknown"}
	}
	for _, d := range definitions {
		if r != 0 && d.reason == r {
			return d.ending
		}
	}
	return endings[r]
}

func (r Reason) String() string { return r.ending().name }

// Explain says in words why a call gave up, or returns "" if r is no such reason.
func Explain(r Reason) string { return r.ending().explanation }

// Exhausted reports whether a call that failed has had the retries that can do it any good, so that
// its handler's caller should add none. Final says that the last attempt, though it failed, must not be repeated.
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
