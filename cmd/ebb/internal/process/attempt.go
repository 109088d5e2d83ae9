package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"
)

// ErrReaderGone means that the reader of standard output has closed its pipe.
var ErrReaderGone = errors.New("nothing reads the output any more")

// Attempt is one finished run of the command. The caller must Accept or Reject it.
type Attempt struct {
	// Status is the exit status as a shell gives it, or StatusTimedOut.
	Status int
	// Signal is what killed the command, or 0.
	Signal   syscall.Signal
	TimedOut bool
	// ReaderGone means that the output of a further attempt could reach nobody.
	ReaderGone bool

	runner         *Runner
	stdin          fs.FileInfo // nil for no input
	stdout, stderr *output
}

// Attempt runs the command to its end, or for timeout if that is not 0. The error
// is a [*StartError], or a failure to carry the command's input or output.
func (r *Runner) Attempt(number int, timeout time.Duration) (*Attempt, error) {
	cmd, err := lookUp(r.command.Args)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(os.Environ(), "EBB_ATTEMPT="+strconv.Itoa(number))

	streams, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	stdin, err := r.input.open()
	if err != nil {
		return nil, err
	}
	a := &Attempt{runner: r}
	if stdin != nil {
		cmd.Stdin = stdin
		a.stdin, _ = stdin.Stat()
	}
	if a.stdout, a.stderr, err = openOutputs(r.command, fail); err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = a.stdout.commandEnd, a.stderr.commandEnd

	inForeground, restoreTerminal := r.terminal.inForeground(), r.terminal.saveModes()
	g, err := startGroup(cmd, r.terminal)
	a.stdout.started()
	a.stderr.started()
	if err != nil {
		return nil, startError(r.command.Args[0], cmd.Path, err)
	}
	endInput := r.input.supply(fail)
	defer endInput()
	s := supervisor{group: g, grace: r.command.Grace, signals: r.unsent}
	a.record(s.watch(cmd, timeout, streams.Done()), s.timedOut)
	if inForeground {
		r.terminal.reclaim()
	}
	// A killed password prompt leaves the echo off. But the modes may be a pager's, if one reads the output.
	if (s.stopping || a.Signal != 0) && !isPipe(r.command.Stdout) {
		restoreTerminal()
	}
	// A command that takes over the terminal gets Ctrl-C alone.
	if a.Signal == syscall.SIGINT && !a.TimedOut {
		r.interrupt(interruption(a.Signal))
	}

	if err := a.awaitOutputs(s.stopping); err != nil {
		return nil, err
	}
	if err := context.Cause(streams); err != nil {
		a.stdout.held.close()
		return nil, err
	}
	a.ReaderGone = readerGone(r.command.Stdout)
	return a, nil
}

func (a *Attempt) record(state *os.ProcessState, timedOut bool) {
	if state == nil {
		a.Signal = syscall.SIGKILL
	} else if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		a.Signal = status.Signal()
	}
	switch a.TimedOut = timedOut; {
	case timedOut:
		a.Status = StatusTimedOut
	case a.Signal != 0:
		a.Status = SignalStatus(a.Signal)
	default:
		a.Status = state.ExitCode()
	}
}

func (a *Attempt) awaitOutputs(stopped bool) error {
	deadline := time.Now()
	if !stopped { // a filter that the command started, such as tee, may still be finishing
		deadline = deadline.Add(linger)
	}
	return a.runner.unlessInterrupted(func() error {
		a.stdout.await(deadline)
		a.stderr.await(deadline)
		return nil
	})
}

// Matched reports whether a line of the attempt's output matched p, which is one of the Command's patterns.
func (a *Attempt) Matched(p *Pattern) bool {
	return a.stdout.scanner.found[p] || a.stderr.scanner.found[p]
}

// Accept writes the output that was held back to standard output.
func (a *Attempt) Accept() (Late, error) {
	late, err := a.release(a.runner.command.Stdout)
	switch {
	case a.stdout.readerGone || isBrokenPipe(err):
		return late, ErrReaderGone
	case err != nil:
		return late, fmt.Errorf("the command succeeded, but its output is incomplete: %w", err)
	}
	return late, nil
}

// Reject writes the output that was held back to standard error. Like any
// message there, it is lost if that fails.
func (a *Attempt) Reject() {
	_, _ = a.release(a.runner.command.Stderr)
	a.runner.midLine = a.stdout.held.midLine
}

func (a *Attempt) release(heldTo *os.File) (Late, error) {
	err := a.runner.unlessInterrupted(func() error {
		defer a.stdout.held.close()
		return a.stdout.held.copyTo(heldTo)
	})
	return max(a.handOver(a.stdout, heldTo), a.handOver(a.stderr, nil)), err
}
