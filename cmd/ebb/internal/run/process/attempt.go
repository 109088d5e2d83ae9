package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ErrReaderGone means that the reader of standard output has closed its pipe.
var ErrReaderGone = errors.New("nothing reads the output any more")

// Plan is how to run one attempt.
type Plan struct {
	Number  int
	Timeout time.Duration // 0 for none
	// Last promises that no attempt will follow, so that nothing need be held or recorded.
	Last bool
}

// Attempt is one finished run of the command.
type Attempt struct {
	// Status is the exit status as a shell gives it, or StatusTimedOut.
	Status int
	// Signal is what killed the command, or 0.
	Signal   syscall.Signal
	TimedOut bool
	// ReaderGone means that the output of a further attempt could reach nobody.
	ReaderGone bool

	runner    *Runner
	outputs   []*output // standard error, then standard output, then any others
	last      bool      // the plan said that no attempt would follow
	stillRuns bool      // some of its processes could not be stopped
	shown     bool      // its held output has gone to standard error
}

// Attempt runs the command, and drops the held output of the attempt before. The
// error is a [*StartError], or a failure to carry the command's input or output.
func (r *Runner) Attempt(plan Plan) (*Attempt, error) {
	path, err := lookUp(r.command.Args[0])
	if err != nil {
		return nil, err
	}
	// The cause of this context is the first failure to carry an input or an output.
	carrying, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	files, err := r.streams.openInputs(plan.Last)
	if err != nil {
		return nil, err
	}
	a := &Attempt{runner: r, last: plan.Last}
	if err := a.openOutputs(carrying, files, fail); err != nil {
		a.closeCommandEnds()
		return nil, err
	}

	wasInForeground := r.terminal.inForeground()
	restoreModes := r.terminal.saveModes()
	r.running.Store(true)
	defer r.running.Store(false)
	env := setVariable(os.Environ(), "EBB_ATTEMPT", strconv.Itoa(plan.Number))
	g, err := startGroup(path, r.command.Args, env, files, r.terminal)
	a.closeCommandEnds()
	if err != nil {
		return nil, startError(r.command.Args[0], path, err)
	}
	r.dropLatest()
	endInputs := r.streams.supplyInputs(fail)
	defer endInputs()

	s := a.supervise(g, plan.Timeout, carrying.Done())
	if wasInForeground {
		r.terminal.reclaim()
	}
	// A killed password prompt leaves the echo off. But the modes may be a pager's, if one reads the output.
	if (s.stopping || a.Signal != 0) && !isPipe(r.command.Stdout) {
		restoreModes()
	}
	// Two deaths interrupt the run though ebb caught no ending signal. A command that has taken over the terminal
	// gets Ctrl-C alone, and one that dies of a forwarded signal such as USR1 was meant to die.
	if (a.Signal == syscall.SIGINT || slices.Contains(s.forwarded, a.Signal)) && !a.TimedOut {
		r.interrupt(interruption(a.Signal))
	}

	if err := a.awaitOutputs(s.stopping); err != nil {
		return nil, err
	}
	if err := context.Cause(carrying); err != nil {
		a.drop()
		return nil, err
	}
	a.ReaderGone = readerGone(r.command.Stdout)
	r.latest = a
	return a, nil
}

// supervise waits for the attempt's processes to end, and notes how they did.
func (a *Attempt) supervise(g *group, timeout time.Duration, streamFailed <-chan struct{}) *supervisor {
	r := a.runner
	s := &supervisor{
		group:        g,
		grace:        r.command.Grace,
		endingQueue:  r.endingQueue,
		commandQueue: r.commandQueue,
		notify:       r.notify,
	}
	a.Status, a.Signal = shellStatus(s.watch(timeout, streamFailed))
	if s.timedOut {
		a.Status, a.TimedOut = StatusTimedOut, true
	}
	r.running.Store(false)
	// The next attempt would get a signal that is still queued before it was ready to handle it.
	for len(r.commandQueue) > 0 {
		r.notify(Undelivered(<-r.commandQueue))
	}
	a.stillRuns = s.metUnstoppable && g.alive()
	return s
}

// setVariable sets a variable in an environment. It removes any earlier value, as from an ebb run around this one.
func setVariable(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(env, name+"="+value)
}

// Matched reports whether a line of the attempt's output matched p, which is one of the Command's patterns.
func (a *Attempt) Matched(p *Pattern) bool {
	return slices.ContainsFunc(a.outputs, func(o *output) bool { return o.scanner.found[p] })
}

// Unrepeatable says why a further attempt could not take this one's place, or is nil.
func (a *Attempt) Unrepeatable() error {
	// The last attempt's input is left unrecorded on purpose, which is no fault to report.
	if a.last {
		return nil
	}
	if a.stillRuns {
		return errors.New("part of it is still running")
	}
	for _, o := range a.outputs {
		if o.released != nil {
			return fmt.Errorf("its output has been passed on: %w", o.released)
		}
	}
	return a.runner.streams.unrepeatable(a.runner.command.Args)
}
