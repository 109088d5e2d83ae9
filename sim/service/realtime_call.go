package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// maxLiveCalls is the most calls in progress in a live run, where each is a goroutine.
const maxLiveCalls = 200_000

var errTooManyLive = fmt.Errorf(
	"%w: a live run can have %d calls in progress; lower the load, or give the calls a timeout",
	sim.ErrLimit, maxLiveCalls)

// callerKey names one set of guards in a live run.
type callerKey struct{ edge, instance int32 }

// liveCall is a call in a live run. Each of its attempts gets a copy of its record,
// since a hedge runs beside another attempt, and a loser may outlast the call.
type liveCall struct {
	*call
	via   *edge
	open  []*call // the records of its open attempts
	ended bool
}

// liveAttempt joins the two ends of an attempt: the caller's goroutine, and the server's handler.
type liveAttempt struct {
	envelope                 // set when the model sends it
	sent     chan struct{}   // closed then
	reply    chan wire.Reply // from the model to the server's handler
	// expectedAt is set while the request is on its way over the network.
	expectedAt *server
}

// number is the form in which an attempt's ID crosses the network.
func (a attemptID) number() uint64 { return uint64(a.call)<<32 | uint64(a.generation) }

// makeCall starts a goroutine, in which the network's retry loop makes the call.
func (r *realTime) makeCall(e *edge, c *call) {
	if r.calls.live-len(r.attempts) > maxLiveCalls {
		r.stop(errTooManyLive)
		return
	}
	retryLoop, deadline := r.callerOf(e, c.instance), r.callDeadline(e, c)
	r.attemptCounts[c.id] = 0
	live := &liveCall{call: c, via: e}
	r.goroutines.Go(func() {
		ctx := r.ctx
		if deadline != core.Never {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, r.began.Add(deadline))
			defer cancel()
		}
		attempt := func(ctx context.Context, timeout time.Duration, exchange wire.Exchange) bool {
			return r.attempt(ctx, live, timeout, exchange)
		}
		reason := retryLoop(ctx, e.onWire(), attempt)
		r.inModel(func() { r.endLiveCall(live, reason) })
	})
}

// onWire describes the edge's calls to the network.
func (e *edge) onWire() wire.Call {
	call := wire.Call{Route: e.route.Name, Write: e.route.isWrite}
	if e.RetryOn != nil {
		call.RetryOn = e.RetryOn.lists
	}
	return call
}

// callerOf returns the instance's retrying client for the edge, which it makes at the first call.
func (r *realTime) callerOf(e *edge, instance int32) wire.Caller {
	key := callerKey{e.guardsOwner.id, instance}
	if r.callers[key] == nil {
		r.callers[key] = r.endpoints[e.to.id](e.policy(), r.stores[e.guardsOwner.id])
	}
	return r.callers[key]
}

// endLiveCall cancels the attempts that have lost a race and are still open, and ends the call.
func (r *realTime) endLiveCall(live *liveCall, reason ebb.Reason) {
	for _, loser := range live.open {
		delete(r.attempts, r.attemptOf(loser).number())
		r.cancelAttempt(live.via, loser)
	}
	live.open, live.ended = nil, true
	r.endCall(live.via, live.call, reason)
}

// attempt plays one attempt from start to end, and reports whether its request was
// sent. It runs in the retry loop's goroutine, outside the lock.
func (r *realTime) attempt(ctx context.Context, live *liveCall, timeout time.Duration, exchange wire.Exchange) bool {
	a := &liveAttempt{sent: make(chan struct{}), reply: make(chan wire.Reply, 1)}
	var c *call
	r.inModel(func() {
		if !live.ended {
			c = r.openLiveAttempt(live, a, timeout)
		}
	})
	reply := r.travel(ctx, live.via, a, exchange)
	lostRace := errors.Is(context.Cause(ctx), context.Canceled) // a timeout has another cause
	sent := true
	r.inModel(func() {
		if !live.ended {
			sent = c.sent
			r.closeLiveAttempt(live, c, reply, lostRace)
		}
	})
	return sent
}

// openLiveAttempt opens an attempt in the model, and returns its record.
func (r *realTime) openLiveAttempt(live *liveCall, a *liveAttempt, timeout time.Duration) *call {
	c := r.copyCall(live.call)
	if len(live.open) > 0 {
		c.reply.Status = wire.Canceled // so that send counts a hedge as a retry
	}
	live.open = append(live.open, c)
	r.attempts[r.attemptOf(c).number()] = a
	r.attemptCounts[live.id]++
	r.attemptCounts[c.id] = r.attemptCounts[live.id]
	deadline := r.attemptDeadline(r.callDeadline(live.via, c), timeout)
	r.openAttempt(live.via, c, deadline)
	return c
}

// closeLiveAttempt closes an attempt in the model, and releases its record.
func (r *realTime) closeLiveAttempt(live *liveCall, c *call, reply wire.Reply, lostRace bool) {
	live.open = slices.DeleteFunc(live.open, func(other *call) bool { return other == c })
	delete(r.attempts, r.attemptOf(c).number())
	if lostRace {
		r.cancelAttempt(live.via, c)
		return
	}
	r.closeAttempt(live.via, c, reply)
	live.reply = c.reply
	r.calls.release(c.id)
}

// travel waits for the model to send the attempt, and takes it there and back.
func (r *realTime) travel(ctx context.Context, e *edge, a *liveAttempt, exchange wire.Exchange) wire.Reply {
	timedOut := wire.Reply{Status: wire.TimedOut}
	select {
	case <-a.sent:
	case <-ctx.Done():
		return timedOut
	}
	if !sleep(ctx, e.Latency) {
		return timedOut
	}
	var accepted bool
	r.inModel(func() {
		a.replica, accepted = r.connect(e, a.replica)
		if accepted {
			a.expectedAt = e.to
		}
	})
	// A refusal is played here, with no port really closed: another program could take one, and be sent the load.
	reply := wire.Reply{Status: wire.Refused}
	if accepted {
		reply = exchange(a.number())
	}
	if !sleep(ctx, e.Latency) {
		return timedOut
	}
	return reply
}

// sleep waits for d or until ctx ends, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (r *realTime) attemptsMade(call int32) int { return r.attemptCounts[call] }

// carryRequest lets the attempt's goroutine go on, in travel.
func (r *realTime) carryRequest(_ *edge, env envelope) {
	a := r.attempts[env.number()]
	a.envelope = env
	close(a.sent)
}

// handleRequest is a server's handler: it gives the model the request, and waits for the reply.
// If the caller goes, the request stays in the queue, as it does in most servers.
func (r *realTime) handleRequest(ctx context.Context, sv *server, number uint64) wire.Reply {
	var replies chan wire.Reply
	r.inModel(func() {
		// Anything on this machine can reach the port, so the request must be one that is expected here.
		if a := r.attempts[number]; a != nil && a.expectedAt == sv {
			a.expectedAt, replies = nil, a.reply
			r.receive(sv, a.replica, a.request)
		}
	})
	if replies != nil {
		select {
		case reply := <-replies:
			return reply
		case <-ctx.Done():
		}
	}
	return wire.Reply{Status: wire.Error}
}

// carryReply hands the reply to the handler that waits in handleRequest.
func (r *realTime) carryReply(id int32, reply wire.Reply) {
	r.attempts[r.attemptOf(r.calls.get(id)).number()].reply <- reply
}
