// Package process runs one command many times, so that its caller's pipes, files, terminal and signals behave as though
// it had run once.
//
// A [Runner] starts one [Attempt] at a time, and decides nothing about retries: its caller judges each attempt, and
// either asks for another or finishes. Three things make the attempts look like one. Input is recorded as an attempt
// reads it, and replayed to the next (input.go). Output is held, which means kept back from its reader, until it is
// known to be the last attempt's (output.go). And a supervisor passes signals to all the processes of an attempt, and
// stops them all at a timeout (supervisor.go). If a background process outlives the last attempt, a relay stays behind
// to carry its streams (relay.go).
//
// A [Batch] is the simpler case that ebb probe needs: many commands at once, with no input or output.
//
// Only Linux can leave unread input in its pipe, and open a file afresh for a retry. Other systems take up to 128 KiB
// that no attempt reads, and rewind a file under its other readers. macOS and the BSDs replay an inherited descriptor
// only if an argument or a variable names it, and on a terminal they do not reach a process whose parent has ended.
// Linux reaches that one only if it has kept its environment. Windows notices that a reader has gone only when output
// is passed on, and exits with 130 after Ctrl-C, since it has no death by signal.
//
// Files, pipes and arguments such as <(...) are replayed, but a terminal is not. Past 1 MiB, a stream is kept in a
// private file in TMPDIR. Standard error shows every attempt as it runs, and so does standard output on a terminal or
// under 2>&1. To match a pattern the command is given pipes even on a terminal, so it may drop its colours. At a
// timeout the next attempt waits until the processes of the last have gone, but a daemon with a session of its own is
// left alone. INT, TERM, HUP and QUIT are forwarded and end the retries, and password prompts, Ctrl-C and Ctrl-Z work
// as they do without ebb.
package process

import (
	"cmp"
	"context"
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
	latest   *Attempt  // the attempt whose output is still held, or nil

	saidHeldLong sync.Once
	running      atomic.Bool  // an attempt is running, and so can take a signal
	midLine      atomic.Bool  // ShowHeld has left standard error in the middle of a line
	copied       atomic.Int64 // how many bytes of held output have been written

	// ctx ends when a signal interrupts the run, and its cause is an interruption.
	ctx       context.Context
	interrupt context.CancelCauseFunc

	caught       chan os.Signal
	endingCount  atomic.Int32        // how many endingSignals have been caught
	endingQueue  chan syscall.Signal // the endingSignals that have yet to be forwarded
	commandQueue chan syscall.Signal // the commandSignals that have yet to be forwarded
}

// NewRunner prepares to run the command. It takes over the descriptors that this process inherited.
func NewRunner(command Command) *Runner {
	r := &Runner{
		command:      command,
		streams:      newStreams(command),
		terminal:     openTerminal(),
		caught:       make(chan os.Signal, signalQueueSize),
		endingQueue:  make(chan syscall.Signal, signalQueueSize),
		commandQueue: make(chan syscall.Signal, signalQueueSize),
	}
	r.ctx, r.interrupt = context.WithCancelCause(context.Background())
	// Catching an ignored signal would undo nohup, for the command too.
	signal.Notify(r.caught, slices.DeleteFunc(slices.Concat(endingSignals, commandSignals), signal.Ignored)...)
	// A closed pipe must be an error from Write, and not death in the middle of an attempt.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go r.catchSignals()
	return r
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

// dropLatest discards the output of the latest attempt, once another has taken its place.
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
