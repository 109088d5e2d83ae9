package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/fleet"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

const (
	maxLiveCalls = 200_000 // in progress, each a goroutine
	// Calls that are still going this long after the duration count as unfinished.
	liveDrain = 30 * time.Second
	// An event played this much after its time shows that the machine is not keeping up.
	lateness = 25 * time.Millisecond
)

var (
	errFinished    = errors.New("finished")
	errTooManyLive = fmt.Errorf("%w: a live run can have %d calls in progress; lower the load, or give the calls a timeout", sim.ErrLimit, maxLiveCalls)
)

// RunOver plays a scenario in real time, and also returns the share of that time for which it
// ran late. Only [github.com/ebbretry/ebb/sim/service/live] has a network to give it.
func RunOver(ctx context.Context, network wire.Network, s *Scenario, seed sim.Seed) (result Result, late float64, err error) {
	if s, err = s.prepared(); err != nil {
		return Result{}, 0, err
	}
	r := &realTime{callers: map[callerKey]wire.Caller{}, attempts: map[uint64]*liveAttempt{}, made: map[int32]int{}}
	r.model = newModel(s, seed, r)
	r.ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	r.stores = make([]ebb.Store, len(r.routes))
	for i, route := range r.routes {
		if route.Shared {
			r.stores[i] = &fleet.Memory{Delay: storeDelay}
		}
	}
	for _, sv := range r.servers {
		endpoint, err := network.Listen(func(ctx context.Context, number uint64) wire.Reply { return r.handleRequest(ctx, sv, number) })
		if err != nil {
			return Result{}, 0, err
		}
		r.endpoints = append(r.endpoints, endpoint)
	}
	if err := r.play(); !errors.Is(err, errFinished) {
		return Result{}, 0, err
	}
	return r.tally.result(), float64(r.late) / float64(r.now), nil
}

// realTime drives the model by the clock. Each call is a goroutine in the network's retry loop.
type realTime struct {
	ctx        context.Context
	stop       context.CancelCauseFunc
	endpoints  []wire.Endpoint // by server
	stores     []ebb.Store     // by route, or nil if it is not shared
	goroutines sync.WaitGroup

	// mu covers the rest, and is never held across I/O.
	mu sync.Mutex
	model
	began    time.Time
	alarm    *time.Timer // for the next event
	callers  map[callerKey]wire.Caller
	attempts map[uint64]*liveAttempt // the open ones, by their ticket's number
	made     map[int32]int           // attempts, by call
	played   int
	late     time.Duration
}

type callerKey struct{ route, instance int32 }

type liveAttempt struct {
	envelope                 // once it is sent
	sent     chan struct{}   // closed then
	reply    chan wire.Reply // for the server's handler
	// expectedAt is set while the request is on its way over the network.
	expectedAt *server
}

func (k ticket) number() uint64 { return uint64(k.call)<<32 | uint64(k.serial) }

// play returns why the run stopped, once nothing can touch the model again.
func (r *realTime) play() error {
	r.mu.Lock()
	r.began, r.alarm = time.Now(), time.NewTimer(0)
	r.mu.Unlock()
	for r.ctx.Err() == nil {
		select {
		case <-r.alarm.C:
			r.inModel(func() {})
		case <-r.ctx.Done():
		}
	}
	r.mu.Lock()
	r.alarm.Stop()
	r.mu.Unlock()
	r.goroutines.Wait()
	return context.Cause(r.ctx)
}

// inModel brings the model up to the present and runs do, unless the run has stopped. Each
// event is played at its own time, so that oversleeping does not lower a service's capacity.
func (r *realTime) inModel(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil || r.alarm == nil {
		return
	}
	present := time.Since(r.began)
	if behind := present - max(r.now, r.events.next()); behind > lateness {
		r.late += behind
	}
	for r.ctx.Err() == nil && r.events.next() <= present {
		r.playNext()
	}
	r.now = present
	do()

	next := r.scenario.Duration
	if present >= next {
		if next += liveDrain; r.open == 0 || present >= next {
			r.stop(errFinished)
		}
	}
	r.alarm.Reset(min(next, r.events.next()) - time.Since(r.began))
}

func (r *realTime) playNext() {
	ev := r.events.pop()
	r.now = ev.at
	r.handle(ev)
	if r.played++; r.played%eventsPerCheck == 0 {
		if err := r.checkLimits(1); err != nil {
			r.stop(err)
		}
	}
}

func (r *realTime) makeCall(route *route, c *call) {
	if r.calls.live-len(r.attempts) > maxLiveCalls {
		r.stop(errTooManyLive)
		return
	}
	key, deadline := callerKey{route.id, c.instance}, r.deadline(route, c)
	call := r.callers[key]
	if call == nil {
		call = r.endpoints[route.to.id](route.policy(), r.stores[route.id])
		r.callers[key] = call
	}
	r.made[c.id] = 0
	live := &liveCall{call: c}
	r.goroutines.Go(func() {
		ctx := r.ctx
		if deadline != core.Never {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, r.began.Add(deadline))
			defer cancel()
		}
		reason := call(ctx, func(ctx context.Context, timeout time.Duration, exchange func(uint64) wire.Reply) {
			r.attempt(ctx, route, live, timeout, exchange)
		})
		r.inModel(func() {
			for _, loser := range live.open {
				delete(r.attempts, r.ticket(loser).number())
				r.withdraw(route, loser)
			}
			live.open, live.ended = nil, true
			r.endCall(route, c, reason)
		})
	})
}

// liveCall gives each attempt a record of its own, since a hedge runs beside another, and a loser may outlast the call.
type liveCall struct {
	*call
	open  []*call
	ended bool
}

func (r *realTime) attempt(ctx context.Context, route *route, live *liveCall, timeout time.Duration, exchange func(uint64) wire.Reply) {
	a := &liveAttempt{sent: make(chan struct{}), reply: make(chan wire.Reply, 1)}
	var c *call
	r.inModel(func() {
		if live.ended {
			return
		}
		if c = r.twin(live.call); len(live.open) > 0 {
			c.reply.Status = wire.Canceled // as the engine marks a hedge
		}
		live.open = append(live.open, c)
		r.attempts[r.ticket(c).number()] = a
		r.made[live.id]++
		r.made[c.id] = r.made[live.id]
		r.openAttempt(route, c, request{r.ticket(c), r.expiry(r.deadline(route, c), timeout)})
	})
	reply := r.travel(ctx, route, a, exchange)
	r.inModel(func() {
		if live.ended {
			return
		}
		live.open = slices.DeleteFunc(live.open, func(other *call) bool { return other == c })
		delete(r.attempts, r.ticket(c).number())
		if errors.Is(context.Cause(ctx), context.Canceled) { // and not by a timeout, so it has lost
			r.withdraw(route, c)
			return
		}
		r.closeAttempt(route, c, reply)
		live.reply = reply
		r.calls.release(c.id)
	})
}

// travel waits for the model to send the attempt, and takes it there and back.
func (r *realTime) travel(ctx context.Context, route *route, a *liveAttempt, exchange func(uint64) wire.Reply) wire.Reply {
	timedOut := wire.Reply{Status: wire.TimedOut}
	select {
	case <-a.sent:
	case <-ctx.Done():
		return timedOut
	}
	if !sleep(ctx, route.Latency) {
		return timedOut
	}
	var accepted bool
	r.inModel(func() {
		if a.replica, accepted = r.connect(route.to, a.replica); accepted {
			a.expectedAt = route.to
		}
	})
	// No port is really closed: another program could take it, and be sent the load.
	reply := wire.Reply{Status: wire.Refused}
	if accepted {
		reply = exchange(a.number())
	}
	if !sleep(ctx, route.Latency) {
		return timedOut
	}
	return reply
}

// sleep reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (r *realTime) attemptsMade(call int32) int { return r.made[call] }

func (r *realTime) carryRequest(_ *route, env envelope) {
	a := r.attempts[env.number()]
	a.envelope = env
	close(a.sent)
}

// handleRequest leaves a request in the queue when its caller goes, as most servers do.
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

func (r *realTime) carryReply(id int32, reply wire.Reply) {
	r.attempts[r.ticket(r.calls.get(id)).number()].reply <- reply
}
