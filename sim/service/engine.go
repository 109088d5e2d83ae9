package service

import (
	"cmp"
	"context"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// Run plays a scenario once. Calls begun before its duration ends are run to their end.
func Run(ctx context.Context, s *Scenario, seed sim.Seed) (Result, error) {
	s, err := s.prepared()
	if err != nil {
		return Result{}, err
	}
	e := newEngine(s, seed)
	for !e.finished() {
		e.play()
		if err := cmp.Or(ctx.Err(), e.checkLimits(simlimit.Divisor(ctx))); err != nil {
			return Result{}, err
		}
	}
	return e.tally.result(), nil
}

// engine drives the model in simulated time.
type engine struct {
	model
	links  []link // by route
	jitter *sim.Random
}

// link is a route's retry loop and network.
type link struct {
	rules     *core.Rules
	guards    []core.Guards // by instance
	inTransit deque[envelope]
	// timers holds the timeouts that were set in order, which is nearly all. Only the
	// first is among the events, so the many that never fire cost almost nothing.
	timers       deque[timer]
	latestTimer  time.Duration
	timersBooked bool
}

type timer struct {
	at time.Duration
	ticket
}

func newEngine(s *Scenario, seed sim.Seed) *engine {
	e := &engine{jitter: seed.Stream(jitterStream)}
	e.model = newModel(s, seed, e)
	for _, r := range e.routes {
		rules, err := core.Compile(r.policy())
		if err != nil {
			panic(err) // Validate has checked it
		}
		guards := make([]core.Guards, r.instances)
		for i := range guards {
			guards[i] = rules.NewGuards(0)
		}
		e.links = append(e.links, link{rules: rules, guards: guards})
	}
	return e
}

// finished also gives up on calls that, with no new load, still retry without any ending.
func (e *engine) finished() bool {
	if len(e.events) == 0 || e.events[0].at >= horizon {
		return true
	}
	return e.events[0].at >= e.scenario.Duration && (e.open == 0 || e.effort.requests-e.effort.atLastEnding > e.patience())
}

// play handles events until it is time to check the limits.
func (e *engine) play() {
	for n := 0; n < eventsPerCheck && !e.effort.overflowed && !e.finished(); n++ {
		e.playNext()
	}
}

func (e *engine) playNext() {
	ev := e.events.pop()
	e.now = ev.at
	switch ev.kind() {
	case requestArrives:
		e.deliver(e.routes[ev.subject()], e.links[ev.subject()].inTransit.popFront())
	case replyArrives:
		if c := e.waiting(ev.ticket()); c != nil {
			e.conclude(c, c.attempt.reply)
		}
	case timersDue:
		e.expireTimers(ev.subject())
	case attemptDue:
		e.attempt(e.calls.get(ev.subject()))
	case attemptExpires:
		e.expire(ev.ticket())
	default:
		e.handle(ev)
	}
}

func (e *engine) makeCall(c *call) {
	c.progress = core.Call{Began: e.now}
	e.attempt(c)
}

func (e *engine) attempt(c *call) {
	l := &e.links[c.route.id]
	admitted, d := l.guards[c.job.instance].Admit(l.rules, &c.progress, e.now, c.job.deadline, e.jitter.Uint64())
	e.effort.requests++
	if !d.Admitted() {
		e.follow(c, d)
		return
	}
	c.admitted = admitted
	expires := e.expiry(c, d.Timeout)
	if expires != core.Never {
		e.setTimer(c.route.id, timer{expires, c.ticket()})
	}
	e.openAttempt(c, expires)
}

func (e *engine) carryRequest(r *route, env envelope) {
	if r.Latency == 0 {
		e.deliver(r, env)
		return
	}
	e.links[r.id].inTransit.push(env)
	e.schedule(e.now+r.Latency, requestArrives, r.id, 0)
}

func (e *engine) deliver(r *route, env envelope) {
	if replica, accepted := e.connect(r.to, env.replica); accepted {
		e.receive(r.to, replica, env.request)
	} else {
		e.answer(env.ticket, wire.Reply{Status: wire.Refused})
	}
}

func (e *engine) carryReply(c *call, reply wire.Reply) {
	if c.route.Latency == 0 {
		e.conclude(c, reply)
		return
	}
	c.attempt.reply = reply
	e.events.push(newEvent(e.now+c.route.Latency, replyArrives, c.id, c.serial))
}

var outcomes = [...]core.Outcome{
	wire.OK:       core.Success.Outcome(),
	wire.Error:    core.Transient.Outcome(),
	wire.Refused:  core.Refused.Outcome(),
	wire.Limited:  core.RateLimited.Outcome(),
	wire.TimedOut: core.Timeout.Outcome(),
}

func (e *engine) conclude(c *call, reply wire.Reply) {
	e.closeAttempt(c, reply)
	l, outcome := &e.links[c.route.id], outcomes[reply.Status]
	outcome.After = reply.RetryAfter
	e.follow(c, l.guards[c.job.instance].Next(l.rules, &c.progress, c.admitted, outcome, e.now, c.job.deadline, e.jitter.Uint64()))
}

func (e *engine) follow(c *call, d core.Decision) {
	if d.Reason == 0 {
		e.schedule(core.Later(e.now, d.Wait), attemptDue, c.id, 0)
	} else {
		e.endCall(c, ebb.Reason(d.Reason))
	}
}

func (e *engine) expire(k ticket) {
	if c := e.waiting(k); c != nil {
		e.conclude(c, wire.Reply{Status: wire.TimedOut})
	}
}

func (e *engine) setTimer(route int32, t timer) {
	l := &e.links[route]
	if t.at < l.latestTimer {
		e.events.push(newEvent(t.at, attemptExpires, t.call, t.serial))
		return
	}
	l.latestTimer = t.at
	l.timers.push(t)
	e.tendTimers(route)
}

// tendTimers drops the leading timers that no longer matter, and sees that the first has an event.
func (e *engine) tendTimers(route int32) {
	l := &e.links[route]
	for l.timers.size > 0 && e.waiting(l.timers.at(0).ticket) == nil {
		l.timers.popFront()
	}
	if l.timers.size > 0 && !l.timersBooked {
		l.timersBooked = true
		e.schedule(l.timers.at(0).at, timersDue, route, 0)
	}
}

func (e *engine) expireTimers(route int32) {
	l := &e.links[route]
	for l.timers.size > 0 && l.timers.at(0).at <= e.now {
		e.expire(l.timers.popFront().ticket)
	}
	l.timersBooked = false
	e.tendTimers(route)
}
