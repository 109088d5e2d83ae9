package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"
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
	outputs   []*output // standard error, standard output, and any others
	last      bool      // as planned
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
	env := setVariable(os.Environ(), "EBB_ATTEMPT", strconv.Itoa(plan.Number))

	streams, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	files, err := r.streams.openInputs(plan.Last)
	if err != nil {
		return nil, err
	}
	a := &Attempt{runner: r, last: plan.Last}
	err = a.openOutputs(streams, files, fail)

	inForeground, restoreTerminal := r.terminal.inForeground(), r.terminal.saveModes()
	r.running.Store(true)
	defer r.running.Store(false)
	var g *group
	if err == nil {
		if g, err = startGroup(path, r.command.Args, env, files, r.terminal); err != nil {
			err = startError(r.command.Args[0], path, err)
		}
	}
	for _, o := range a.outputs {
		o.started()
	}
	if err != nil {
		return nil, err
	}
	r.dropLatest()
	endInputs := r.streams.supplyInputs(fail)
	defer endInputs()
	s := supervisor{group: g, grace: r.command.Grace, signals: r.unsent, messages: r.messages, notify: r.notify}
	a.record(s.watch(plan.Timeout, streams.Done()), s.timedOut)
	r.running.Store(false)
	for len(r.messages) > 0 { // the next attempt would get them before it was ready
		r.notify(Undelivered(<-r.messages))
	}
	a.stillRuns = s.refused && g.alive()
	if inForeground {
		r.terminal.reclaim()
	}
	// A killed password prompt leaves the echo off. But the modes may be a pager's, if one reads the output.
	if (s.stopping || a.Signal != 0) && !isPipe(r.command.Stdout) {
		restoreTerminal()
	}
	// A command that takes over the terminal gets Ctrl-C alone. One that dies of our caller's USR1 was meant to.
	if (a.Signal == syscall.SIGINT || slices.Contains(s.passedOn, a.Signal)) && !a.TimedOut {
		r.interrupt(interruption(a.Signal))
	}

	if err := a.awaitOutputs(s.stopping); err != nil {
		return nil, err
	}
	if err := context.Cause(streams); err != nil {
		a.drop()
		return nil, err
	}
	a.ReaderGone = readerGone(r.command.Stdout)
	r.latest = a
	return a, nil
}

// openOutputs puts the command's end of each output into files.
func (a *Attempt) openOutputs(running context.Context, files []*os.File, fail func(error)) error {
	r, c := a.runner, a.runner.command
	holding := sync.OnceFunc(func() {
		timer := time.AfterFunc(heldLong, r.notifyHeldLong)
		context.AfterFunc(running, func() { timer.Stop() })
	})
	for _, fd := range append([]int{stderrFD}, r.streams.outputs...) {
		to, patterns := files[fd], c.Patterns
		var o *output
		switch {
		case fd == stderrFD:
			o = messageOutput(to)
		case a.last || c.Stream || term.IsTerminal(int(to.Fd())) || needsNoHolding(to, c.Stderr):
			o = liveOutput(to)
		default:
			o = heldOutput(to, c.MaxHeld, holding)
		}
		if fd > stderrFD {
			patterns = nil
		}
		if err := o.open(patterns, fail); err != nil {
			return err
		}
		a.outputs, files[fd] = append(a.outputs, o), o.commandEnd
	}
	return nil
}

// setVariable replaces any value from an ebb run around this one.
func setVariable(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(env, name+"="+value)
}

func (a *Attempt) record(status *syscall.WaitStatus, timedOut bool) {
	if status == nil {
		a.Signal = syscall.SIGKILL
	} else if status.Signaled() {
		a.Signal = status.Signal()
	}
	switch a.TimedOut = timedOut; {
	case timedOut:
		a.Status = StatusTimedOut
	case a.Signal != 0:
		a.Status = SignalStatus(a.Signal)
	default:
		a.Status = status.ExitStatus()
	}
}

func (a *Attempt) awaitOutputs(stopped bool) error {
	deadline := time.Now()
	if !stopped { // a filter that the command started, such as tee, may still be finishing
		deadline = deadline.Add(linger)
	}
	return a.runner.unlessInterrupted(func() error {
		for _, o := range a.outputs {
			o.await(deadline)
		}
		return nil
	})
}

// Matched reports whether a line of the attempt's output matched p, which is one of the Command's patterns.
func (a *Attempt) Matched(p *Pattern) bool {
	return slices.ContainsFunc(a.outputs, func(o *output) bool { return o.scanner.found[p] })
}

// Unrepeatable says why a further attempt could not take this one's place, or is nil.
func (a *Attempt) Unrepeatable() error {
	if a.last { // its input went unrecorded by plan
		return nil
	}
	if a.stillRuns {
		return errors.New("part of it is still running")
	}
	return a.runner.streams.unrepeatable(a.runner.command.Args)
}

// Held is how many bytes of output are being held back.
func (a *Attempt) Held() (size int64) {
	for _, o := range a.outputs {
		if o.held != nil {
			size += o.held.size()
		}
	}
	return size
}

// ShowHeld copies the held output to standard error. Like any message there, it is lost if that fails.
func (a *Attempt) ShowHeld() {
	a.shown = true
	for _, o := range a.outputs {
		if o.held != nil && o.held.size() > 0 {
			_ = a.runner.copyHeld(a.runner.command.Stderr, o.held)
			a.runner.midLine.Store(o.held.midLine)
		}
	}
}

// drop discards the held output, and with it what background processes add later.
func (a *Attempt) drop() {
	for _, o := range a.outputs {
		var late *os.File
		if o.held == nil {
			late = o.to
		} else if a.shown {
			late = a.runner.command.Stderr
		}
		_ = o.handOver(late) // the result does not rest on it
	}
}

// passOn writes the held output to where it belongs. What background processes add later follows it.
func (a *Attempt) passOn() (first error) {
	for _, o := range a.outputs {
		var err error
		if o.held != nil && o.held.size() > 0 {
			err = a.runner.copyHeld(o.to, o.held)
		}
		err = cmp.Or(err, o.handOver(o.to))
		if o.readerGone || isBrokenPipe(err) {
			err = ErrReaderGone
		} else if err != nil {
			err = fmt.Errorf("the command has ended, but its output is incomplete: %w", err)
		}
		first = cmp.Or(first, err)
	}
	return first
}
