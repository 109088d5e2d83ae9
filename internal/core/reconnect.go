package core

import "time"

// lastingConnection is how long a connection must stay up for the waits to start
// again from the first. A lower cap takes its place: reconnecting once in each
// cap is no more than the policy allows in an outage.
const lastingConnection = 10 * time.Second

// ForReconnecting returns r for a call that never gives up, and so must never spin.
func (r *Rules) ForReconnecting() *Rules {
	endless := *r
	endless.Attempts, endless.Within = Unlimited, 0
	if endless.Curve == NoWait {
		endless.Curve = Exponential
	}
	return &endless
}

// Disconnected takes up a call that Next ended with a success, when the connection
// that it made is lost, and decides as Next does. The guards take no part: they have
// counted the attempt, and one lost connection is no reason to refuse the others.
//
// Even after a connection that lasted there is a wait, since its whole fleet may have lost theirs too.
func (r *Rules) Disconnected(
	c *Call, lasted time.Duration, o Outcome, now, deadline time.Duration, random uint64,
) Decision {
	switch {
	case o.Repeat == Unwanted:
		return Decision{Reason: StopCanceled}
	case now >= deadline:
		return Decision{Reason: StopDeadline}
	case o.Repeat == Forbidden:
		return Decision{Reason: StopPermanent}
	}
	c.Began = now
	c.heldBy = 0
	c.retry = retryClaim{skipped: c.retry.skipped} // To the budget, what follows is a new call.
	if lasted >= min(lastingConnection, r.Cap) {
		c.attempts, c.excused, c.retry.skipped, c.lastWait = 1, 0, 0, 0
	}
	room, limit := r.room(c, now, deadline)
	wait := max(c.drawWait(r, c.counted(), random), r.hintedWait(o.After, room, random))
	if wait > room {
		return Decision{Reason: limit}
	}
	return Decision{Wait: wait}
}
