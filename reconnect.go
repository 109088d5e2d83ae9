package ebb

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

var errConnectionEnded = errors.New("the connection ended")

// Reconnect keeps a connection up. fn makes one, calls connected once it works, and
// returns when it is lost. Reconnect then waits and calls fn again, even if fn
// returned nil. It ends only with ctx, or with an error that is [Permanent], answered
// or in doubt (see [Class]). So it never returns nil. A stream or request that an
// adapter would not repeat, as its method is not idempotent, is opened again.
//
// The waits grow while attempts fail or connections are short. They start again
// from the first after a connection that lasted ten seconds, or [Policy.Cap] if
// that is less. Attempts and Within do not apply, and NoWait is taken as Exponential.
//
// The attempt is the part before connected. [Policy.Timeout] limits only that part,
// and the guards count only its result. They may delay an attempt, but end nothing.
// fn's context ends when fn returns. connected may be called from any goroutine, and more than once.
func (r *Retrier) Reconnect(ctx context.Context, fn func(ctx context.Context, connected func()) error) error {
	call := r.Begin(ctx)
	defer call.Close()
	if call.stage != ended {
		call.rules = call.rules.ForReconnecting()
	}
	for call.Next() {
		(&connection{call: &call}).run(fn)
	}
	return call.Err()
}

// A connection is one run of Reconnect's function.
type connection struct {
	call *Call

	mu    sync.Mutex
	state connectionState
	since time.Time // when it came up
}

type connectionState uint8

const (
	connecting connectionState = iota
	connectionUp
	connectTimedOut
	connectFailed
)

// run calls fn once, and tells the Call how that went.
func (c *connection) run(fn func(context.Context, func()) error) {
	ctx, cancel := context.WithCancelCause(c.call.Context())
	defer cancel(nil)
	// Even after a panic, a late call of connected must leave the Call alone.
	defer c.settle(connectFailed)
	// The timeout is a timer, since a context's deadline could not be lifted once the connection is up.
	timeout := c.call.Timeout()
	if timeout > 0 {
		timer := time.AfterFunc(timeout, func() {
			if c.settle(connectTimedOut) == connectTimedOut {
				cancel(context.DeadlineExceeded)
			}
		})
		defer timer.Stop()
	}
	err := fn(ctx, func() { c.settle(connectionUp) })
	if err == nil {
		err = errConnectionEnded
	}
	switch c.settle(connectFailed) {
	case connectionUp:
		c.call.disconnected(time.Since(c.since), err)
	case connectTimedOut:
		err = fmt.Errorf("not connected within %v: %w: %w", timeout, context.DeadlineExceeded, err)
		c.call.Report(Result{Err: err, expired: true, reconnects: true})
	default:
		c.call.Report(Result{Err: err, reconnects: true})
	}
}

// settle ends the attempt in that state, unless it has ended already, and returns the one that it ended in.
func (c *connection) settle(state connectionState) connectionState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state != connecting {
		return c.state
	}
	c.state = state
	if state == connectionUp {
		c.since = time.Now()
		c.call.Report(Result{})
	}
	return state
}

// disconnected follows a call that ended when its connection came up with another,
// under the policy now in force, which goes on from the same place on the curve.
func (c *Call) disconnected(lasted time.Duration, err error) {
	progress := c.progress
	*c = c.retrier.Begin(c.ctx)
	c.rules, c.progress = c.rules.ForReconnecting(), progress
	c.err = err
	outcome := c.judge(&Result{Err: err, reconnects: true})
	deadline, now := c.deadline(), c.client.now()
	c.decidedAt = now
	c.decision = c.rules.Disconnected(&c.progress, lasted, outcome, now, deadline, rand.Uint64())
	if c.decision.Reason != 0 {
		c.end(Reason(c.decision.Reason))
		return
	}
	c.observeWait()
}
