package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/process"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
)

// runLog tells standard error about retries. It is given the program's name and
// never its arguments, which may hold secrets.
type runLog struct {
	runner       *process.Runner
	program      string
	outOf        string
	quiet        bool
	endCountdown func()
}

func newRunLog(runner *process.Runner, program string, policy ebb.Policy, quiet bool) *runLog {
	log := &runLog{runner: runner, program: report.Printable(filepath.Base(program)), quiet: quiet, endCountdown: func() {}}
	if rules, err := core.Compile(policy); err == nil && rules.Attempts != ebb.Unlimited {
		log.outOf = fmt.Sprintf(" of %d", rules.Attempts)
	}
	return log
}

func (l *runLog) say(message string) {
	l.runner.Print("ebb: " + l.program + ": " + message + "\n")
}

func (l *runLog) observe(_ context.Context, e ebb.Event) {
	l.endCountdown()
	var failure *attemptFailure
	if l.quiet || l.runner.Interrupted() != 0 || !errors.As(e.Err, &failure) {
		return
	}
	attempt := fmt.Sprintf("attempt %d%s %s", e.Attempt, l.outOf, failure.what)
	switch {
	case e.Kind == ebb.EventWait && e.Duration == 0:
		l.say(attempt + "; retrying now")
	case e.Kind == ebb.EventWait:
		l.say(attempt + "; retrying in " + roundedWait(e.Duration))
		l.startCountdown(e.Duration)
	case e.Kind == ebb.EventEnd:
		l.say(attempt + "; giving up: " + cmp.Or(failure.final, core.Explain(core.Reason(e.Reason))))
	}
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
