package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
)

// attemptAll makes attempts for as long as a Retrier allows them, and returns the last one's status.
func attemptAll(runner *process.Runner, policy ebb.Policy, o options, log *retryLog) (status int, err error) {
	ctx := runner.Context()
	if o.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.deadline)
		defer cancel()
	}
	retrier := &ebb.Retrier{Policy: policy, Observer: log.observe, Shared: o.shared.guards}
	defer o.shared.close(ctx)
	call := retrier.Begin(ctx)
	defer call.Close()
	for call.Next() {
		log.endCountdown()
		timeout := call.Timeout()
		if end, ok := ctx.Deadline(); ok {
			left := max(time.Until(end), 1) // a timeout of 0 would be none
			timeout = min(cmp.Or(timeout, o.deadline), left)
		}
		attempt, err := runner.Attempt(process.Plan{
			Number:  call.Attempt(),
			Timeout: timeout,
			Last:    call.Attempt() == log.policy.Attempts,
		})
		switch {
		case err != nil:
			return 0, err
		case runner.Interrupted() != 0:
			return attempt.Status, nil
		case o.conditions.succeeded(attempt):
			call.Report(ebb.Result{})
			return 0, nil
		case attempt.ReaderGone && attempt.Signal == syscall.SIGPIPE:
			return 0, process.ErrReaderGone
		}
		// Under --match-success an attempt can fail with a status of 0, and the run must not exit with that.
		status = cmp.Or(attempt.Status, cmdline.ExitUnmet)
		deadlineCameFirst := timeout != call.Timeout()
		call.Report(resultOf(attempt, call.Timeout(), deadlineCameFirst, o))
	}
	if call.Attempt() == 0 {
		return statusWithNoAttempt(call.Err())
	}
	return status, nil
}

// statusWithNoAttempt explains a call that ended before its first attempt, as when its turn at a shared rate would
// come too late.
func statusWithNoAttempt(err error) (int, error) {
	var stopped *ebb.Error
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return process.StatusTimedOut, nil
	case errors.As(err, &stopped):
		return 0, errors.New("no attempt made: " + explainReason(stopped.Reason))
	}
	return 0, err
}

// retryCommand runs the attempts and passes on the last one's output. It returns nil if the command succeeded,
// and otherwise a [cmdline.ExitError]. After a signal it may not return, since this process dies by that signal.
func retryCommand(args []string, policy ebb.Policy, o options) error {
	log := newRetryLog(args[0], policy, o)
	command := process.Command{
		Args:     args,
		Stdin:    os.Stdin,
		Stdout:   os.Stdout,
		Stderr:   os.Stderr,
		Stream:   o.stream,
		MaxHeld:  int64(o.maxHeld),
		Grace:    o.grace,
		Patterns: o.conditions.patterns(),
		Describe: log.describe,
	}
	if o.noInput {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return ownError(err)
		}
		defer null.Close()
		command.Stdin = null
	}
	runner := process.NewRunner(command)
	log.runner = runner
	status, err := attemptAll(runner, policy, o, log)
	outputErr := runner.Finish()
	// A command's own failure says more than that nobody read its output.
	if status == 0 || !errors.Is(outputErr, process.ErrReaderGone) {
		err = cmp.Or(err, outputErr)
	}
	// Printing an error may block, and a signal must then be able to end this process.
	// With no error the process is about to end anyway, and Close is slow.
	if err != nil {
		runner.Close()
	}
	if sig := runner.Interrupted(); sig != 0 {
		process.Die(sig)
		return &cmdline.ExitError{Status: process.SignalStatus(sig)}
	}
	return exitFor(status, err)
}

// exitFor gives the exit status and the message for a run that no signal interrupted.
func exitFor(status int, err error) error {
	var notStarted *process.StartError
	switch {
	case errors.Is(err, process.ErrReaderGone):
		return &cmdline.ExitError{Status: process.SignalStatus(syscall.SIGPIPE)}
	case errors.As(err, &notStarted):
		return &cmdline.ExitError{Status: notStarted.Status, Err: err}
	case err != nil:
		return ownError(err)
	case status != 0:
		return &cmdline.ExitError{Status: status}
	}
	return nil
}
