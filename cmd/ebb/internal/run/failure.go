package run

import (
	"errors"
	"fmt"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/units"
)

// attemptFailure is a failed attempt, and what to say of it.
type attemptFailure struct {
	attempt *process.Attempt
	what    string // how it ended, as in "exited with 7"
	final   string // why it is not to be retried, or ""
}

func (f *attemptFailure) Error() string { return f.what }

// resultOf describes a failed attempt to the Retrier. Its Err is an *attemptFailure, which comes back to the log in the
// Retrier's events.
func resultOf(attempt *process.Attempt, timeout time.Duration, deadlineCameFirst bool, o options) ebb.Result {
	failure := &attemptFailure{attempt: attempt, final: o.conditions.whyNoRetry(attempt)}
	if failure.final == "" {
		failure.final = whyUnrepeatable(attempt, o.maxHeld)
	}
	result := ebb.Result{Err: failure, Final: failure.final != ""}
	if attempt.TimedOut {
		result.Class = ebb.ClassTimeout
	}
	switch {
	case attempt.TimedOut && deadlineCameFirst:
		failure.what = "was stopped at the deadline of " + units.FormatDuration(o.deadline)
	case attempt.TimedOut:
		failure.what = "timed out after " + units.FormatDuration(timeout)
	case attempt.Signal != 0:
		failure.what = fmt.Sprintf("was killed by %s (status %d)", process.SignalName(attempt.Signal), attempt.Status)
	case attempt.Status == 0:
		failure.what = "exited with 0, but its output matched --retry-on-output"
	default:
		failure.what = fmt.Sprintf("exited with %d", attempt.Status)
	}
	return result
}

// whyUnrepeatable says why another attempt could not take this one's place, or is "".
func whyUnrepeatable(attempt *process.Attempt, maxHeld cmdline.ByteSize) string {
	err := attempt.Unrepeatable()
	switch {
	case errors.Is(err, process.ErrTooLarge):
		return fmt.Sprintf("%v (raise --max-held above %v)", err, maxHeld)
	case err != nil:
		return err.Error()
	}
	return ""
}
