package service

import (
	"cmp"
	"context"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Run plays a scenario once. Calls begun before its duration ends are run to their end.
// A run that is stopped returns, with its error, only its Step, Goodput and Services so far.
func Run(ctx context.Context, s *Scenario, seed sim.Seed) (Result, error) {
	s, err := s.prepared()
	if err != nil {
		return Result{}, err
	}
	return newEngine(s, seed).run(ctx)
}

func (e *engine) run(ctx context.Context) (Result, error) {
	for !e.finished() {
		e.play(eventsPerCheck)
		if err := cmp.Or(ctx.Err(), e.checkLimits(simlimit.Divisor(ctx))); err != nil {
			return e.tally.timeline(), err
		}
	}
	return e.tally.result(), nil
}

// engine drives the model in simulated time.
type engine struct {
	model
	links  []link // by route
	jitter *sim.Random
	races  map[int32]race // by call
}

// link is a route's retry loop and network.
type link struct {
	route     *route
	rules     *core.Rules
	guards    []core.Guards // by instance
	inTransit deque[envelope]
	// timers holds the timeouts that were set in order, which is nearly all. Only the
	// first is among the events, so the many that never fire cost almost nothing.
	timers       deque[request]
	latestTimer  time.Duration
	timersBooked bool
	hedges       bool
	store        *store // if the call is shared
}

func newEngine(s *Scenario, seed sim.Seed) *engine {
	e := &engine{jitter: seed.Stream(jitterStream), races: map[int32]race{}}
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
		l := link{route: r, rules: rules, guards: guards, hedges: rules.Hedges()}
		if r.Shared {
			l.store = newStore(guards)
		}
		e.links = append(e.links, l)
	}
	return e
}

// finished also gives up on calls that, with no new load, still retry without any ending.
func (e *engine) finished() bool {
	next := e.events.next()
	return next >= e.scenario.Duration && (next >= horizon || e.open == 0 || e.effort.requests-e.effort.atLastEnding > e.patience())
}

// play handles up to so many events, and fewer if they fan out.
func (e *engine) play(events int) {
	for enough := e.effort.requests + 4*eventsPerCheck; events > 0 && e.effort.requests < enough && !e.finished(); events-- {
		ev := e.events.pop()
		e.now = ev.at
		switch subject := ev.subject(); ev.kind() {
		case workDone: // the commonest, which can do without a second switch
			e.finishWork(e.jobs.get(subject))
		case requestArrives:
			e.deliver(e.routes[subject], e.links[subject].inTransit.popFront())
		case replyArrives:
			if c := e.calls.get(subject); e.waiting(ev.ticket()) {
				e.conclude(c, c.reply)
			}
		case timersDue:
			e.expireTimers(&e.links[subject])
		case attemptDue:
			e.attempt(e.calls.get(subject))
		case attemptExpires:
			e.expire(ev.ticket())
		case hedgeDue:
			e.hedge(ev.ticket())
		case entryArrives, balanceArrives, memberDue, storeWaitEnds:
			e.handleStore(ev)
		default:
			e.handle(ev)
		}
	}
}

func (e *engine) makeCall(_ *route, c *call) {
	c.progress = core.Call{Began: e.now}
	e.attempt(c)
}

func (e *engine) attempt(c *call) {
	l := &e.links[c.route]
	deadline := e.deadline(l.route, c)
	if l.store != nil {
		e.hearStore(l, c.instance)
		defer e.tend(l, c.instance)
	}
	var d core.Decision
	c.admitted, d = l.guards[c.instance].Admit(l.rules, &c.progress, e.now, deadline, e.jitter.Uint64())
	e.effort.requests++
	if !d.Admitted() {
		e.follow(l, c, d)
		return
	}
	if l.hedges {
		e.planHedge(l, c)
	}
	e.launch(l, c, e.expiry(deadline, d.Timeout))
}

func (e *engine) launch(l *link, c *call, expiry time.Duration) {
	req := request{e.ticket(c), expiry}
	if req.deadline != core.Never {
		e.setTimer(l, req)
	}
	e.openAttempt(l.route, c, req)
}

func (e *engine) attemptsMade(call int32) int { return e.calls.get(call).progress.Attempts() }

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

func (e *engine) carryReply(id int32, reply wire.Reply) {
	c := e.calls.get(id)
	if latency := e.routes[c.route].Latency; latency > 0 {
		c.reply = reply
		e.events.push(newEvent(e.now+latency, replyArrives, id, e.serials[id]))
		return
	}
	e.conclude(c, reply)
}

var outcomes = [...]core.Outcome{
	wire.OK:       core.Success.Outcome(),
	wire.Error:    core.Transient.Outcome(),
	wire.Refused:  core.Refused.Outcome(),
	wire.Limited:  core.RateLimited.Outcome(),
	wire.TimedOut: core.Timeout.Outcome(),
	wire.Busy:     core.Transient.Outcome(),
}

func (e *engine) conclude(c *call, reply wire.Reply) {
	l := &e.links[c.route]
	if l.store != nil {
		defer e.tend(l, c.instance)
	}
	e.closeAttempt(l.route, c, reply)
	outcome := outcomes[reply.Status]
	outcome.After = time.Duration(reply.RetryAfter) * time.Second
	if reply.Final {
		outcome.Repeat = core.Forbidden
	}
	if l.hedges {
		var goesOn bool
		if outcome, goesOn = e.settleRace(l, c, outcome); !goesOn {
			return
		}
	}
	e.follow(l, c, l.guards[c.instance].Next(l.rules, &c.progress, c.admitted, outcome, e.now, e.deadline(l.route, c), e.jitter.Uint64()))
}

func (e *engine) follow(l *link, c *call, d core.Decision) {
	if ticket, waits := c.progress.StoreTicket(); waits {
		e.awaitStore(l, c, ticket, d.Wait)
	} else if d.Reason == 0 {
		e.events.push(newEvent(core.Later(e.now, d.Wait), attemptDue, c.id, 0))
	} else {
		e.endCall(l.route, c, ebb.Reason(d.Reason))
	}
}

func (e *engine) expire(k ticket) {
	if e.waiting(k) {
		e.conclude(e.calls.get(k.call), wire.Reply{Status: wire.TimedOut})
	}
}

func (e *engine) setTimer(l *link, req request) {
	if req.deadline < l.latestTimer {
		e.events.push(newEvent(req.deadline, attemptExpires, req.call, req.serial))
		return
	}
	l.latestTimer = req.deadline
	l.timers.push(req)
	if !l.timersBooked || l.timers.full() {
		e.tendTimers(l)
	}
}

// tendTimers drops the leading timers that no longer matter, and sees that the first has an event.
func (e *engine) tendTimers(l *link) {
	for l.timers.size > 0 && !e.waiting(l.timers.at(0).ticket) {
		l.timers.popFront()
	}
	if l.timers.size > 0 && !l.timersBooked {
		l.timersBooked = true
		e.schedule(l.timers.at(0).deadline, timersDue, l.route.id, 0)
	}
}

func (e *engine) expireTimers(l *link) {
	for l.timers.size > 0 && l.timers.at(0).deadline <= e.now {
		e.expire(l.timers.popFront().ticket)
	}
	l.timersBooked = false
	e.tendTimers(l)
}
