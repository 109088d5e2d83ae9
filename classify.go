package ebb

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// Class is what an attempt's result says about the dependency. It decides whether
// the attempt is retried, and how the guards count it.
type Class uint8

// String is a lower-case name, such as "rate_limited", fit for a metric label.
func (c Class) String() string { return core.Class(c).String() }

// The classes. Zero means "not classified".
const (
	// ClassTransient is an ordinary failure. Any error is this unless it says otherwise.
	ClassTransient = Class(core.Transient)
	// ClassTimeout suggests overload, so the budget is slow to trust retries again. It covers
	// the policy's own timeout, and errors whose Timeout method returns true.
	ClassTimeout = Class(core.Timeout)
	// ClassRefused never reached the service, so its retry spends no budget. It covers refused connections.
	ClassRefused = Class(core.Refused)
	// ClassRateLimited is a request to slow down. With After, its retry spends no budget.
	ClassRateLimited = Class(core.RateLimited)
	// ClassNotReady is a healthy "not yet", such as a write conflict or a lock
	// that is held. It is retried, and the guards count it as a success.
	ClassNotReady = Class(core.NotReady)
	// ClassPermanent is not retried, and does not count against the dependency.
	ClassPermanent = Class(core.Permanent)
	// ClassAnswered is a healthy "no", such as a row that does not exist. It is not retried, and the
	// guards count it as a success. An Observer sees it as ClassPermanent.
	ClassAnswered = Class(core.Answered)
	// ClassInDoubt is a failure after which the work may have taken effect, as when the
	// reply to a write is lost. It is not retried, and counts against the dependency.
	ClassInDoubt = Class(core.InDoubt)
	// ClassCanceled means that the caller gave up. It does not count against the dependency.
	ClassCanceled = Class(core.Canceled)
	// ClassSuccess is an attempt with no error.
	ClassSuccess = Class(core.Success)
)

// Permanent marks err as not worth retrying. The mark survives wrapping and
// [errors.Join]. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &marked{error: err, permanent: true}
}

// After asks for at least wait before the retry of err, even past the policy's
// cap. Jitter may add up to a quarter. If the deadline or [Policy.Within] leaves
// no room for it, the call ends at once. After(nil, wait) is nil.
func After(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &marked{error: err, after: wait}
}

// marked is an error that has been through Permanent or After.
type marked struct {
	error
	permanent bool
	after     time.Duration
}

func (m *marked) Unwrap() error { return m.error }
