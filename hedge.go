package ebb

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// Race makes the present attempt of a [Call], and hedges it if the policy says so. It is for
// an adapter's loop, and only for work that is safe to run twice at once:
//
//	for call.Next() {
//		value, result, release := ebb.Race(&call, send, discard)
//		call.Report(result)
//		defer release()
//	}
//
// send gets the attempt's context, and the time limit that it must enforce, as from [Call.Timeout].
// It may be run twice, on other goroutines. Race returns as soon as one run decides the attempt,
// cancels the other, and gives that one's value to discard, if it is not nil, once there is one.
// The context of the run that is returned stays alive until release, which must be called.
func Race[T any](
	c *Call, send func(ctx context.Context, timeout time.Duration) (T, Result), discard func(T),
) (_ T, _ Result, release context.CancelFunc) {
	return (&race[T]{send: send, discard: discard}).run(c)
}

// A race is a first attempt and its hedge, each run on a goroutine of its own.
type race[T any] struct {
	send    func(context.Context, time.Duration) (T, Result)
	discard func(T)
	// noRelease means that nobody will say when the winner's context is no longer needed.
	noRelease bool

	runners     []*runner[T] // the first attempt's, and then the hedge's
	winner      *runner[T]
	provisional *runner[T] // the first attempt's, while its Provisional failure waits for the hedge
	finished    chan *runner[T]
	over        chan struct{} // closed when the race has ended
}

// A runner is one run of a race's send.
type runner[T any] struct {
	attempt core.Attempt
	ctx     *runContext

	value    T
	result   Result
	returned bool // false after a panic or runtime.Goexit
	panicked any
	stack    []byte
}

func (r *race[T]) run(c *Call) (T, Result, context.CancelFunc) {
	delay := c.hedgeDelay()
	if delay == 0 {
		value, result := r.send(c.Context(), c.Timeout())
		return value, result, func() {}
	}
	r.finished = make(chan *runner[T])
	r.over = make(chan struct{})
	defer r.end()

	r.start(c, c.attempt, c.Timeout())
	timer := time.NewTimer(delay)
	defer timer.Stop()
	for r.winner == nil {
		select {
		case <-timer.C:
			if hedge, timeout, ok := c.admitHedge(); ok {
				r.start(c, hedge, timeout)
			}
		case done := <-r.finished:
			done.rethrow()
			r.finish(c, done)
		}
	}
	return r.winner.value, r.winner.result, r.winner.ctx.cancel
}

// start runs send for an attempt.
func (r *race[T]) start(c *Call, attempt core.Attempt, timeout time.Duration) {
	run := &runner[T]{attempt: attempt, ctx: newRunContext(c.ctx, attempt.Number(), r.noRelease)}
	r.runners = append(r.runners, run)
	go func() {
		defer func() {
			run.panicked = recover()
			if run.panicked != nil {
				run.stack = debug.Stack()
			}
			select {
			case r.finished <- run:
			case <-r.over:
				run.dispose(r.discard)
			}
		}()
		run.value, run.result = r.send(run.ctx, timeout)
		run.returned = true
	}()
}

// finish takes a run that has returned, and names the winner if that is now known.
func (r *race[T]) finish(c *Call, done *runner[T]) {
	switch {
	case done.result.Provisional && done == r.runners[0] && c.isRacing():
		r.provisional = done
	case c.decidesRace(done.attempt, done.result):
		r.winner = done
	default:
		done.dispose(r.discard)
		r.winner, r.provisional = r.provisional, nil
	}
}

// end cancels every run but the winner.
func (r *race[T]) end() {
	close(r.over)
	for _, run := range r.runners {
		if run == r.winner {
			run.ctx.unlinkWhenUnused()
		} else {
			run.ctx.cancel()
		}
	}
	if r.provisional != nil {
		r.provisional.dispose(r.discard)
	}
}

// rethrow ends the caller's goroutine as the runner's ended, if that was not by returning.
func (run *runner[T]) rethrow() {
	if run.panicked != nil {
		panic(run.panicked)
	}
	if !run.returned {
		runtime.Goexit()
	}
}

// dispose cleans up after a run that lost. A panic can only be logged, since
// the caller has left, and with it whatever would have recovered.
func (run *runner[T]) dispose(discard func(T)) {
	if run.panicked != nil {
		slog.Error("ebb: panic in an attempt that lost to another", "panic", run.panicked, "stack", string(run.stack))
	} else if run.returned && discard != nil {
		discard(run.value)
	}
}
