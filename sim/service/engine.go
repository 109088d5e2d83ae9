package service

import (
	"cmp"
	"context"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	routes "github.com/ebbretry/ebb/internal/route"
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
	return newEngine(s, seed, timelineStep(s.Duration)).run(ctx)
}

// engine drives the model in simulated time. It plays the retry loop as events, and asks
// package core for each decision, as the library's own loop does.
type engine struct {
	model
	transports []transport // one for each edge
	jitter     *sim.Random
	races      map[int32]race // by the id of a call that has been hedged
}

// transport stands in for the retrying client and the network of one edge.
type transport struct {
	edge   *edge
	route  routes.Route // zero for a service that has none
	rules  *core.Rules
	guards []core.Guards // one set for each instance
	hedges bool
	store  *store // nil unless the instances share their guards
	// inTransit holds the requests that are on their way. They all have the same latency, so they arrive in order.
	inTransit deque[envelope]
	timers    timers
}

func newEngine(s *Scenario, seed sim.Seed, step time.Duration) *engine {
	e := &engine{jitter: seed.Stream(jitterStream), races: map[int32]race{}}
	e.model = newModel(s, seed, e, step)
	var policies compiler
	e.transports = make([]transport, len(e.edges))
	for i, edge := range e.edges {
		e.transports[i] = e.newTransport(edge, &policies)
	}
	return e
}

// newTransport makes the edge's guards, unless it shares those of an earlier edge.
func (e *engine) newTransport(edge *edge, policies *compiler) transport {
	t := transport{edge: edge, route: routes.Named(edge.route.Name)}
	if edge.guardsOwner == edge {
		t.addGuards(policies.rulesOf(edge.policy()))
	} else {
		owner := &e.transports[edge.guardsOwner.id]
		t.rules, t.guards, t.store = owner.rules, owner.guards, owner.store
	}
	t.hedges = t.rules.Hedges() && edge.mayHedge()
	return t
}

func (t *transport) addGuards(rules *core.Rules) {
	guards := make([]core.Guards, t.edge.instances)
	for i := range guards {
		guards[i] = rules.NewGuards(0)
	}
	t.rules, t.guards = rules, guards
	if t.edge.Shared {
		t.store = newStore(guards)
	}
}

// run plays events in batches, and between them checks the context and the limits.
func (e *engine) run(ctx context.Context) (Result, error) {
	for !e.finished() {
		e.play(eventsPerCheck)
		if err := cmp.Or(ctx.Err(), e.checkLimits(simlimit.Divisor(ctx))); err != nil {
			return e.tally.timeline(), err
		}
		sim.ReportProgress(ctx, float64(e.now)/float64(e.scenario.Duration))
	}
	r := e.tally.result()
	for _, edge := range e.edges {
		r.Troubled = append(r.Troubled, edge.failures > 0)
	}
	r.Troubled = inOrderOfCalls(e.scenario, r.Troubled)
	return r, nil
}

// finished reports whether the duration is over, and the clients' jobs have ended or never will.
// They never will if nothing more is to happen, or if they retry on and on without any of them ending.
func (e *engine) finished() bool {
	next := e.events.nextTime()
	if next < e.scenario.Duration {
		return false
	}
	return e.openClientJobs == 0 || next >= horizon || e.effort.requests-e.effort.atLastClientEnd > e.stallLimit()
}

// play handles up to so many events. It stops sooner if they fan out into many requests.
func (e *engine) play(events int) {
	enough := e.effort.requests + 4*eventsPerCheck
	for ; events > 0 && e.effort.requests < enough && !e.finished(); events-- {
		ev := e.events.pop()
		e.now = ev.at
		subject := ev.subject()
		switch ev.kind() {
		case workDone: // the model's commonest event is handled here, to spare it a second switch
			e.finishWork(e.jobs.get(subject))
		case requestArrives:
			e.deliver(e.edges[subject], e.transports[subject].inTransit.popFront())
		case replyArrives:
			if e.isOpen(ev.attempt()) {
				c := e.calls.get(subject)
				e.finishAttempt(c, c.reply)
			}
		case timersDue:
			e.expireTimers(&e.transports[subject])
		case attemptDue:
			e.tryAttempt(e.calls.get(subject))
		case attemptExpires:
			e.expire(ev.attempt())
		case hedgeDue:
			e.hedge(ev.attempt())
		case entryArrives, balanceArrives, memberDue, storeWaitEnds:
			e.handleStore(ev)
		default:
			e.handle(ev)
		}
	}
}

func (e *engine) makeCall(_ *edge, c *call) { e.tryAttempt(c) }

// tryAttempt starts the call's next attempt if its guards admit one. If not, the call waits or ends.
func (e *engine) tryAttempt(c *call) {
	t := &e.transports[c.edge]
	deadline := e.callDeadline(t.edge, c)
	instance := c.instance // the record may be another call's by the end
	if t.store != nil {
		e.hearStore(t, instance)
	}
	var d core.Decision
	c.admitted, d = t.guards[c.instance].Admit(t.rules, &c.progress, e.now, deadline, e.jitter.Uint64())
	e.effort.requests++
	if d.Admitted() {
		if t.hedges {
			e.scheduleHedge(t, c)
		}
		e.startAttempt(t, c, e.attemptDeadline(deadline, d.Timeout))
	} else {
		e.waitOrEnd(t, c, d)
	}
	if t.store != nil {
		e.syncStore(t, instance)
	}
}

// startAttempt opens an attempt that has been admitted, and sets its timer.
func (e *engine) startAttempt(t *transport, c *call, deadline time.Duration) {
	if deadline != core.Never {
		e.setTimer(t, timer{e.attemptOf(c), deadline})
	}
	e.openAttempt(t.edge, c, deadline)
}

func (e *engine) attemptsMade(call int32) int { return e.calls.get(call).progress.Attempts() }

func (e *engine) carryRequest(edge *edge, env envelope) {
	if edge.Latency == 0 {
		e.deliver(edge, env)
		return
	}
	e.transports[edge.id].inTransit.push(env)
	e.schedule(e.now+edge.Latency, requestArrives, edge.id, 0)
}

// deliver hands a request that has crossed the network to its server.
func (e *engine) deliver(edge *edge, env envelope) {
	if replica, accepted := e.connect(edge, env.replica); accepted {
		e.receive(edge.to, replica, env.request)
	} else {
		e.answer(env.attemptID, wire.Reply{Status: wire.Refused})
	}
}

func (e *engine) carryReply(id int32, reply wire.Reply) {
	c := e.calls.get(id)
	if latency := e.edges[c.edge].Latency; latency > 0 {
		c.reply = reply // an event has no room for it
		e.events.push(newAttemptEvent(e.now+latency, replyArrives, e.attemptOf(c)))
		return
	}
	e.finishAttempt(c, reply)
}

// outcomes gives what each status tells the guards.
var outcomes = [...]core.Outcome{
	wire.OK:       core.Success.Outcome(),
	wire.Error:    core.Transient.Outcome(),
	wire.Refused:  core.Refused.Outcome(),
	wire.Limited:  core.RateLimited.Outcome(),
	wire.TimedOut: core.Timeout.Outcome(),
	wire.Shed:     core.Transient.Outcome(),
}

// finishAttempt closes the call's attempt with its reply, and asks the guards what the call does next.
func (e *engine) finishAttempt(c *call, reply wire.Reply) {
	t := &e.transports[c.edge]
	instance := c.instance // the record may be another call's by the end
	e.closeAttempt(t.edge, c, reply)
	outcome := outcomes[reply.Status]
	outcome.After = time.Duration(reply.RetryAfter) * time.Second
	if c.reply.Final {
		outcome.Repeat = core.Forbidden
	}
	goesOn := true
	if t.hedges {
		outcome, goesOn = e.settleRace(t, c, outcome)
	}
	if goesOn {
		deadline := e.callDeadline(t.edge, c)
		if t.route.Key() != 0 {
			t.guards[c.instance].SetRoute(t.rules, &c.progress, t.route, outcome)
		}
		d := t.guards[c.instance].Next(t.rules, &c.progress, c.admitted, outcome, e.now, deadline, e.jitter.Uint64())
		e.waitOrEnd(t, c, d)
	}
	if t.store != nil {
		e.syncStore(t, instance)
	}
}

// waitOrEnd carries out a decision that starts no attempt now.
func (e *engine) waitOrEnd(t *transport, c *call, d core.Decision) {
	ticket, waitsForStore := c.progress.StoreTicket()
	switch {
	case waitsForStore:
		e.awaitStore(t, c, ticket, d.Wait)
	case d.Reason == 0:
		e.events.push(newEvent(core.Later(e.now, d.Wait), attemptDue, c.id, 0))
	default:
		e.endCall(t.edge, c, ebb.Reason(d.Reason))
	}
}
