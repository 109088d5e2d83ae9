// Package process runs one command many times, so that its caller's pipes, files,
// terminal and signals behave as though it had run once.
//
// It decides nothing about retries. The caller asks a [Runner] for an [Attempt],
// judges it, and then accepts or rejects its output.
package process

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Command is what to run, and what to connect it to.
type Command struct {
	Args []string
	// Stdin is nil for no input.
	Stdin, Stdout, Stderr *os.File
	// Stream passes standard output on as it is written, even into a pipe or file.
	Stream bool
	// Grace is the time between asking an attempt to stop and killing it.
	Grace time.Duration
	// Patterns are looked for in standard output and standard error.
	Patterns []*Pattern
}

// Runner runs the attempts of one command, one at a time. It catches the signals
// that would end this process, until it is closed.
type Runner struct {
	command  Command
	input    input
	terminal *terminal // nil if this process has none
	midLine  bool      // a rejected attempt's output has left standard error in the middle of a line

	ctx        context.Context
	interrupt  context.CancelCauseFunc
	caught     chan os.Signal
	brokenPipe chan os.Signal
	unsent     chan syscall.Signal // caught, and not yet forwarded
}

// NewRunner prepares to run the command.
func NewRunner(command Command) *Runner {
	r := &Runner{
		command:    command,
		input:      newInput(command.Stdin),
		terminal:   openTerminal(),
		caught:     make(chan os.Signal, len(endingSignals)),
		brokenPipe: make(chan os.Signal, 1),
		unsent:     make(chan syscall.Signal, len(endingSignals)),
	}
	r.ctx, r.interrupt = context.WithCancelCause(context.Background())
	for _, sig := range endingSignals {
		// Catching an ignored signal would undo nohup, for the command too.
		if !signal.Ignored(sig) {
			signal.Notify(r.caught, sig)
		}
	}
	// A closed pipe must be an error from Write, and not death in the middle of an attempt.
	signal.Notify(r.brokenPipe, syscall.SIGPIPE)
	go r.catchSignals()
	return r
}

func (r *Runner) catchSignals() {
	for caught := range r.caught {
		sig := caught.(syscall.Signal)
		r.interrupt(interruption(sig))
		select {
		case r.unsent <- sig:
		default:
		}
	}
}

type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// Context ends when a signal interrupts the run.
func (r *Runner) Context() context.Context { return r.ctx }

// Interrupted returns the first signal that interrupted the run, or 0.
func (r *Runner) Interrupted() syscall.Signal {
	var sig interruption
	errors.As(context.Cause(r.ctx), &sig)
	return syscall.Signal(sig)
}

// Print writes text to standard error, after ending any line that a rejected attempt left open.
func (r *Runner) Print(text string) {
	if r.midLine {
		text, r.midLine = "\n"+text, false
	}
	_ = r.unlessInterrupted(func() error { // there is nowhere else to report a failure
		_, err := r.command.Stderr.WriteString(text)
		return err
	})
}

// unlessInterrupted runs work that a stalled reader can block for ever. After a
// signal it waits only a little longer, and leaves the work to end with the process.
func (r *Runner) unlessInterrupted(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-r.ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(linger):
		return context.Cause(r.ctx)
	}
}

// Close frees the recorded input, and stops catching signals.
func (r *Runner) Close() {
	signal.Stop(r.caught)
	signal.Stop(r.brokenPipe)
	close(r.caught)
	r.input.close()
	r.terminal.close()
}

// Exit statuses, as shells and timeout(1) have them.
const (
	StatusTimedOut  = 124
	StatusOwnError  = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// SignalStatus is how a shell reports death by sig.
func SignalStatus(sig syscall.Signal) int { return 128 + int(sig) }
