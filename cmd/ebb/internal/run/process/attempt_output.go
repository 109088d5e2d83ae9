package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// openOutputs chooses for each output whether it is live or held, and puts the command's end of it into files.
func (a *Attempt) openOutputs(running context.Context, files []*os.File, fail func(error)) error {
	r, c := a.runner, a.runner.command
	onHold := sync.OnceValue(func() *time.Timer {
		timer := time.AfterFunc(heldLong, r.notifyHeldLong)
		context.AfterFunc(running, func() { timer.Stop() })
		return timer
	})
	for _, fd := range append([]int{stderrFD}, r.streams.outputs...) {
		to := files[fd]
		var o *output
		switch {
		case fd == stderrFD:
			o = stderrOutput(to)
		case a.last || c.Stream || term.IsTerminal(int(to.Fd())) || needsNoHolding(to, c.Stderr):
			o = liveOutput(to)
		default:
			o = heldOutput(to, c.MaxHeld, onHold)
		}
		var patterns []*Pattern
		if fd <= stderrFD {
			patterns = c.Patterns
		}
		if err := o.open(patterns, fail); err != nil {
			return err
		}
		a.outputs = append(a.outputs, o)
		files[fd] = o.commandEnd
	}
	return nil
}

// closeCommandEnds gives up this process's copies of the pipes that the command writes to, so that they can end.
func (a *Attempt) closeCommandEnds() {
	for _, o := range a.outputs {
		if o.pipe != nil {
			o.commandEnd.Close()
		}
	}
}

// awaitOutputs waits until all that the attempt wrote has been held or passed on.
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
		_ = o.handOver(late) // the run's result does not depend on a dropped attempt's output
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
