// Package process runs one command many times, so that its caller's pipes, files,
// terminal and signals behave as though it had run once.
//
// It decides nothing about retries. The caller asks a [Runner] for an [Attempt],
// judges it, and either asks for another or finishes. The last one's output is the output.
package process

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Command is what to run, and what to connect it to.
type Command struct {
	Args                  []string
	Stdin, Stdout, Stderr *os.File
	// Stream passes standard output on as it is written, even into a pipe or file.
	Stream bool
	// Grace is the time between asking an attempt to stop and killing it.
	Grace time.Duration
	// Patterns are looked for in standard output and standard error.
	Patterns []*Pattern
	// MaxHeld is the most bytes of one stream to hold back or record.
	MaxHeld int64
	// Describe gives the line that standard error gets for a notice, or "". Any goroutine may call it.
	Describe func(Notice) string
}

// Runner runs the attempts of one command, one at a time. It catches signals on
// the command's behalf, until it is closed.
type Runner struct {
	command  Command
	streams  *streams
	terminal *terminal // nil if this process has none
	latest   *Attempt  // its output is still held

	saidHeldLong sync.Once
	running      atomic.Bool  // an attempt is there to take signals
	midLine      atomic.Bool  // output that was shown has left standard error in the middle of a line
	copied       atomic.Int64 // bytes of held output that have been written

	ctx       context.Context
	interrupt context.CancelCauseFunc
	caught    chan os.Signal
	endings   atomic.Int32        // how many of endingSignals have been caught
	unsent    chan syscall.Signal // those of them that are not yet forwarded
	messages  chan syscall.Signal // likewise for messageSignals
}

// signalBacklog is how many signals can wait their turn.
const signalBacklog = 16

// NewRunner prepares to run the command. It takes over the descriptors that this process inherited.
func NewRunner(command Command) *Runner {
	r := &Runner{
		command:  command,
		streams:  newStreams(command),
		terminal: openTerminal(),
		caught:   make(chan os.Signal, signalBacklog),
		unsent:   make(chan syscall.Signal, signalBacklog),
		messages: make(chan syscall.Signal, signalBacklog),
	}
	r.ctx, r.interrupt = context.WithCancelCause(context.Background())
	// Catching an ignored signal would undo nohup, for the command too.
	signal.Notify(r.caught, slices.DeleteFunc(slices.Concat(endingSignals, messageSignals), signal.Ignored)...)
	// A closed pipe must be an error from Write, and not death in the middle of an attempt.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go r.catchSignals()
	return r
}

func (r *Runner) catchSignals() {
	for caught := range r.caught {
		sig, queue := caught.(syscall.Signal), r.messages
		if slices.Contains(endingSignals, caught) {
			r.endings.Add(1)
			r.interrupt(interruption(sig))
			queue = r.unsent
		} else if !r.running.Load() {
			go r.notify(Undelivered(sig))
			continue
		}
		select {
		case queue <- sig:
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

// Print writes text to standard error, after ending any line that an attempt's output left open.
func (r *Runner) Print(text string) {
	if r.midLine.Swap(false) {
		text = "\n" + text
	}
	_ = r.unlessInterrupted(func() error { // there is nowhere else to report a failure
		_, err := r.command.Stderr.WriteString(text)
		return err
	})
}

func (r *Runner) dropLatest() {
	if r.latest != nil {
		r.latest.drop()
		r.latest = nil
	}
}

// Finish passes on the output of the last attempt, however that ended, and frees the recorded input.
func (r *Runner) Finish() error {
	err := r.streams.close()
	r.terminal.close()
	if r.latest == nil {
		return err
	}
	return cmp.Or(r.latest.passOn(), err)
}

// Close stops catching the signals that end this process.
func (r *Runner) Close() { signal.Stop(r.caught) }

// Exit statuses, as shells and timeout(1) have them.
const (
	StatusTimedOut  = 124
	StatusOwnError  = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// SignalStatus is how a shell reports death by sig.
func SignalStatus(sig syscall.Signal) int { return 128 + int(sig) }
