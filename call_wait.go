package ebb

import (
	"math/rand/v2"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// Next waits until an attempt may start, and returns true. It returns false once the call has ended.
func (c *Call) Next() bool {
	if c.stage != waiting {
		c.endIfMisused(errNoReport)
		return false
	}
	if c.progress.Attempts() == 0 {
		if c.rules.Within > 0 || c.retrier.Observer != nil {
			c.progress.Began = c.client.now()
		}
		if c.takeShortcut() {
			return true
		}
	}
	for c.sleep() {
		c.askToStart()
		if c.stage != waiting {
			return c.stage == attempting
		}
	}
	c.leave()
	return false
}

// takeShortcut starts the first attempt without asking the guards, if they allow that.
func (c *Call) takeShortcut() bool {
	c.shortcut = c.client.presentShortcut()
	if c.shortcut == noShortcut || c.retrier.Observer != nil || c.rules.NeedsEveryAttempt() || c.ctx.Err() != nil {
		return false
	}
	c.attempt = c.shortcut.take(&c.progress)
	c.decision.Timeout = c.rules.Timeout
	c.stage = attempting
	return true
}

// askToStart asks the guards for an attempt. Afterwards the call is attempting, has ended, or has a new wait.
func (c *Call) askToStart() {
	deadline := c.deadline()
	c.client.lock()
	// The clock is read under the lock, since the rate limiter pays twice for time that it sees step back.
	c.decidedAt = c.client.now()
	c.admit(deadline, rand.Uint64())
	c.announce(c.unlock())

	switch {
	case c.decision.Reason != 0:
		c.end(Reason(c.decision.Reason))
	case c.stage == waiting && c.storeWait.answered == nil: // How long the store will take is not known.
		c.observeWait()
	}
}

// admit makes the decision on whether an attempt may start. The caller has the lock.
func (c *Call) admit(deadline time.Duration, random uint64) {
	c.shortcut = noShortcut
	c.attempt, c.decision = c.client.guards.Admit(c.rules, &c.progress, c.decidedAt, deadline, random)
	if c.decision.Admitted() {
		c.stage = attempting
	}
}

// sleep waits as last decided, and reports whether the context is still live.
// Time that the caller has spent since the decision, as on draining a response, is part of the wait.
func (c *Call) sleep() bool {
	wait := c.decision.Wait
	if wait > 0 {
		wait -= c.client.now() - c.decidedAt
	}
	if wait > 0 {
		if c.timer == nil {
			c.timer = time.NewTimer(wait)
		} else {
			c.timer.Reset(wait)
		}
		select {
		case <-c.timer.C:
		case <-c.storeWait.answered:
			c.timer.Stop()
		case <-c.ctx.Done():
			c.timer.Stop()
		}
	}
	return c.ctx.Err() == nil
}

// deadline is the context's deadline by the guards' clock, or core.Never.
func (c *Call) deadline() time.Duration {
	deadline, ok := c.ctx.Deadline()
	if !ok {
		return core.Never
	}
	// It is measured from now and not from the epoch, since the wall clock may have been set in between.
	now := time.Now()
	return core.Later(now.Sub(c.client.epoch), deadline.Sub(now))
}
