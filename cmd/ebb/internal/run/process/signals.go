package process

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// signalQueueSize is how many signals can wait to be forwarded. Any more are dropped.
const signalQueueSize = 16

// catchSignals sorts the caught signals into the queues that the supervisor reads.
func (r *Runner) catchSignals() {
	for caught := range r.caught {
		sig := caught.(syscall.Signal)
		switch {
		case slices.Contains(endingSignals, caught):
			r.endingCount.Add(1)
			r.interrupt(interruption(sig))
			enqueue(r.endingQueue, sig)
		case r.running.Load():
			enqueue(r.commandQueue, sig)
		default:
			go r.notify(Undelivered(sig)) // standard error may block, and later signals must still be caught
		}
	}
}

// enqueue adds a signal to a queue, unless that is full.
func enqueue(queue chan<- syscall.Signal, sig syscall.Signal) {
	select {
	case queue <- sig:
	default:
	}
}

// An interruption is the signal that ended a run, in the form of a context's cause.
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

// UntilSignal returns a context that ends at a signal which would have ended this process. It also returns a function
// that stops catching such signals, and gives the one that came, or 0.
func UntilSignal(parent context.Context) (_ context.Context, caught func() syscall.Signal) {
	ctx, cancel := context.WithCancel(parent)
	signals, first := make(chan os.Signal, 1), make(chan syscall.Signal, 1)
	signal.Notify(signals, slices.DeleteFunc(slices.Clone(endingSignals), signal.Ignored)...)
	go func() {
		defer close(first)
		select {
		case sig := <-signals:
			first <- sig.(syscall.Signal)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() syscall.Signal {
		signal.Stop(signals)
		cancel()
		return <-first
	}
}
