package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/units"
)

// attemptAll drives a Retrier, and returns the last attempt's status.
func attemptAll(runner *process.Runner, policy ebb.Policy, options runOptions, log *runLog) (status int, err error) {
	ctx := runner.Context()
	if options.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.deadline)
		defer cancel()
	}
	retrier := &ebb.Retrier{Policy: policy, Observer: log.observe, Shared: options.shared.guards}
	defer options.shared.close(ctx)
	call := retrier.Begin(ctx)
	defer call.Close()
	for call.Next() {
		log.endCountdown()
		timeout := call.Timeout()
		if end, ok := ctx.Deadline(); ok {
			timeout = min(cmp.Or(timeout, options.deadline), max(time.Until(end), 1))
		}
		attempt, err := runner.Attempt(process.Plan{Number: call.Attempt(), Timeout: timeout, Last: call.Attempt() == log.policy.Attempts})
		switch {
		case err != nil:
			return 0, err
		case runner.Interrupted() != 0:
			return attempt.Status, nil
		case options.conditions.succeeded(attempt):
			call.Report(ebb.Result{})
			return 0, nil
		case attempt.ReaderGone && attempt.Signal == syscall.SIGPIPE:
			return 0, process.ErrReaderGone
		}
		status = cmp.Or(attempt.Status, cmdline.ExitUnmet)
		call.Report(resultOf(attempt, call.Timeout(), timeout != call.Timeout(), options))
	}
	if call.Attempt() == 0 {
		if errors.Is(call.Err(), context.DeadlineExceeded) {
			return process.StatusTimedOut, nil
		}
		return 0, errors.New(strings.TrimPrefix(call.Err().Error(), "ebb: ")) // which is printed before it
	}
	return status, nil
}

// attemptFailure is a failed attempt, and what to say of it.
type attemptFailure struct {
	attempt *process.Attempt
	what    string
	final   string // why it is not to be retried, or ""
}

func (f *attemptFailure) Error() string { return f.what }

func resultOf(attempt *process.Attempt, timeout time.Duration, deadlineCameFirst bool, options runOptions) ebb.Result {
	failure := &attemptFailure{attempt: attempt, final: options.conditions.objection(attempt)}
	if failure.final == "" {
		if err := attempt.Unrepeatable(); errors.Is(err, process.ErrTooLarge) {
			failure.final = fmt.Sprintf("its input passed %v, the most that is recorded for a retry (raise --max-held)", options.maxHeld)
		} else if err != nil {
			failure.final = err.Error()
		}
	}
	result := ebb.Result{Err: failure, Final: failure.final != ""}
	switch {
	case attempt.TimedOut && deadlineCameFirst:
		failure.what, result.Class = "was stopped at the deadline of "+units.FormatDuration(options.deadline), ebb.ClassTimeout
	case attempt.TimedOut:
		failure.what, result.Class = "timed out after "+units.FormatDuration(timeout), ebb.ClassTimeout
	case attempt.Signal != 0:
		failure.what = fmt.Sprintf("was killed by %s (status %d)", process.SignalName(attempt.Signal), attempt.Status)
	case attempt.Status == 0:
		failure.what = "exited with 0, but its output matched --retry-on-output"
	default:
		failure.what = fmt.Sprintf("exited with %d", attempt.Status)
	}
	return result
}
