package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
)

// runLog tells standard error about retries. It is given the program's name and
// never its arguments, which may hold secrets.
type runLog struct {
	runner       *process.Runner
	program      string
	policy       ebb.Policy // spelled out
	options      runOptions
	told         int // the last attempt whose retry has had its line
	endCountdown func()
}

func newRunLog(program string, policy ebb.Policy, options runOptions) *runLog {
	return &runLog{program: report.Printable(filepath.Base(program)), policy: spelledOut(policy), options: options, endCountdown: func() {}}
}

func (l *runLog) line(message string) string { return "ebb: " + l.program + ": " + message + "\n" }

func (l *runLog) say(message string) { l.runner.Print(l.line(message)) }

func (l *runLog) describe(notice process.Notice) string {
	switch n := notice.(type) {
	case process.Unstoppable:
		return l.line(fmt.Sprintf("could not be stopped, since process %d belongs to another user; run ebb as that user, as in sudo ebb run", n))
	case process.Undelivered:
		return l.line(process.SignalName(syscall.Signal(n)) + " came between attempts, and reached nothing")
	case process.HeldLong:
		if !l.options.quiet {
			return l.line("output has been held back for " + units.FormatDuration(time.Duration(n)) + ", in case of a retry; --stream passes it on as it comes")
		}
	}
	return ""
}

func (l *runLog) observe(_ context.Context, e ebb.Event) {
	l.endCountdown()
	if e.Kind == ebb.EventStore && e.Err != nil {
		l.say("going on alone, since the shared store failed: " + l.options.shared.describe(e.Err))
		return
	}
	var failure *attemptFailure
	// A call is canceled by a signal or by ebb's own error, and neither is the attempt's doing.
	if l.runner.Interrupted() != 0 || e.Reason == ebb.ReasonCanceled || !errors.As(e.Err, &failure) {
		return
	}
	// A wait for a turn at the rate follows the wait for the same retry.
	retry := e.Kind == ebb.EventWait && e.Attempt > l.told
	if retry {
		l.told = e.Attempt
		if l.options.showDropped {
			failure.attempt.ShowHeld()
		}
	}
	switch {
	case l.options.quiet:
		return
	case retry:
		l.say(l.retryLine(e, failure))
	case e.Kind == ebb.EventEnd && e.Reason == ebb.ReasonBudget && l.options.shared.guards != nil:
		l.say(l.attemptWords(e, failure) + "; giving up: the shared retry budget is spent, since the runs' retries are not helping")
	case e.Kind == ebb.EventEnd:
		l.say(l.attemptWords(e, failure) + "; giving up: " + cmp.Or(failure.final, core.Explain(core.Reason(e.Reason))))
	}
	if e.Kind == ebb.EventWait {
		l.startCountdown(e.Duration)
	}
}

func (l *runLog) attemptWords(e ebb.Event, failure *attemptFailure) string {
	if l.policy.Attempts == ebb.Unlimited {
		return fmt.Sprintf("attempt %d %s", e.Attempt, failure.what)
	}
	return fmt.Sprintf("attempt %d of %d %s", e.Attempt, l.policy.Attempts, failure.what)
}

func (l *runLog) retryLine(e ebb.Event, failure *attemptFailure) string {
	line := l.attemptWords(e, failure) + "; "
	if held := failure.attempt.Held(); held > 0 {
		line += fmt.Sprintf("dropping %v of output, and ", byteSize(held))
	}
	if e.Duration == 0 {
		line += "retrying now"
	} else {
		line += "retrying in " + roundedWait(e.Duration)
	}
	if l.policy.Rate > 0 && l.policy.Rate != ebb.AdaptiveRate {
		line += ", or when the rate allows"
	}
	if e.Attempt == 1 {
		line += " (policy: " + l.policy.String() + ")"
	}
	return line
}

func roundedWait(wait time.Duration) string {
	switch {
	case wait >= 10*time.Second:
		wait = wait.Round(time.Second)
	case wait >= time.Second:
		wait = wait.Round(100 * time.Millisecond)
	case wait >= time.Millisecond:
		wait = wait.Round(time.Millisecond)
	case wait >= time.Microsecond:
		wait = wait.Round(time.Microsecond)
	}
	return units.FormatDuration(wait)
}

// startCountdown shows the seconds left, on a line of its own that is erased afterwards.
func (l *runLog) startCountdown(wait time.Duration) {
	if wait < time.Second || os.Getenv("TERM") == "dumb" || !process.InForeground(os.Stderr) {
		return
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		countDown(time.Now().Add(wait), stop, func(text string) {
			if process.InForeground(os.Stderr) { // not over the prompt, after Ctrl-Z and bg
				l.runner.Print(text)
			}
		})
	}()
	l.endCountdown = func() {
		close(stop)
		<-stopped
		l.endCountdown = func() {}
	}
}

// countDown erases with spaces, which every terminal and console understands.
func countDown(until time.Time, stop <-chan struct{}, write func(string)) {
	const width = 30
	defer write(fmt.Sprintf("\r%*s\r", width, ""))
	for left := time.Until(until); left > 0; left = time.Until(until) {
		whole := (left - 1).Truncate(time.Second)
		write(fmt.Sprintf("\r%-*s", width, "next attempt in "+units.FormatDuration(whole+time.Second)))
		select {
		case <-stop:
			return
		case <-time.After(left - whole):
		}
	}
}
