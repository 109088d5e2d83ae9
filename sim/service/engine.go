package service

import (
	"cmp"
	"context"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
)

// Run plays a scenario once. Calls begun before its duration ends are run to their end.
func Run(ctx context.Context, s *Scenario, seed sim.Seed) (Result, error) {
	if err := s.Validate(); err != nil {
		return Result{}, err
	}
	e := newEngine(s, seed)
	e.shrink = simlimit.Divisor(ctx)
	for !e.finished() {
		e.play()
		if err := cmp.Or(ctx.Err(), e.checkLimits()); err != nil {
			return Result{}, err
		}
	}
	return e.tally.result(), nil
}

type engine struct {
	scenario *Scenario
	now      time.Duration
	agenda   agenda
	tasks    taskPool
	clients  []*client
	stations []*station
	edges    []*edge
	jitter   *sim.Random
	servers  *sim.Random
	tally    *tally
	open     int // client calls in progress

	// For the limits.
	shrink                   int
	requests, scanned        int64
	checkedAt                time.Duration
	requestsBefore           int64 // at checkedAt
	requestsAtLastCallEnding int64
}

type client struct {
	*arrivals
	edges []*edge
}

func newEngine(s *Scenario, seed sim.Seed) *engine {
	e := &engine{scenario: s, tally: newTally(s), jitter: seed.Stream(jitterStream), servers: seed.Stream(serverStream), shrink: 1}
	index := s.serviceIndex()
	for i := range s.Services {
		e.stations = append(e.stations, newStation(int32(i), &s.Services[i], e.tally.services[i]))
		e.applyFaults(e.stations[i], 0)
	}
	for _, st := range e.stations {
		st.edges = e.connect(st.spec.Calls, len(st.replicas), index)
	}
	for i, spec := range s.Clients {
		instances := max(1, spec.Instances)
		c := &client{s.arrivals(i, seed), e.connect(spec.Calls, instances, index)}
		e.clients = append(e.clients, c)
		if spec.Rate > 0 {
			e.scheduleCall(c.after(0), clientArrival, int32(i), 0)
		}
		for n := range spec.Users + spec.Batch {
			e.scheduleCall(c.opening(), userReady, int32(i), int32(n%instances))
		}
	}
	e.scheduleTimeline(index)
	return e
}

// scheduleTimeline books the first sample and the edges of the faults. Each comes
// a nanosecond early, so that it is ahead of whatever else happens at that time.
func (e *engine) scheduleTimeline(index map[string]int) {
	e.agenda.push(newEvent(e.tally.step-1, stepEnds, 0, 0))
	for _, f := range e.scenario.Faults {
		for _, edge := range []time.Duration{f.At, f.At + f.For} {
			if f.Kind != Surge && edge > 0 {
				e.agenda.push(newEvent(edge-1, faultChanges, int32(index[f.Service]), 0))
			}
		}
	}
}

func (e *engine) scheduleCall(at time.Duration, kind eventKind, client, instance int32) {
	if at < e.scenario.Duration {
		e.agenda.push(newEvent(at, kind, client, uint32(instance)))
	}
}

// finished also gives up on calls that, with no new load, still retry without any ending.
func (e *engine) finished() bool {
	if len(e.agenda) == 0 || e.agenda[0].at >= horizon {
		return true
	}
	return e.agenda[0].at >= e.scenario.Duration && (e.open == 0 || e.requests-e.requestsAtLastCallEnding > e.patience())
}

// play handles events until it is time to check the limits.
func (e *engine) play() {
	for n := 0; n < 1<<14 && !e.finished(); n++ {
		next := e.agenda.pop()
		e.now = next.at
		e.handle(next)
	}
}

func (e *engine) handle(ev event) {
	switch subject := ev.subject(); ev.kind() {
	case clientArrival:
		c := e.clients[subject]
		e.scheduleCall(c.after(e.now), clientArrival, subject, 0)
		e.beginClientCall(subject, c.instance())
	case userReady:
		e.beginClientCall(subject, int32(ev.serial))
	case requestArrives:
		e.deliver(e.edges[subject])
	case timersDue:
		e.expireTimers(e.edges[subject])
	case attemptDue:
		e.attempt(e.tasks.get(subject))
	case attemptExpires:
		e.conclude(ev.ticket(), core.Timeout.Outcome())
	case workDone:
		e.finishWork(e.tasks.get(subject))
	case choreDone:
		e.freeWorker(e.stations[subject], int32(ev.serial))
	case faultChanges:
		e.applyFaults(e.stations[subject], e.now+1)
	case stepEnds:
		e.tally.sample()
		if next := e.now + e.tally.step; next < e.scenario.Duration {
			e.agenda.push(newEvent(next, stepEnds, 0, 0))
		}
	default:
		e.conclude(ev.ticket(), outcomes[ev.kind()-replyArrives])
	}
}

func (e *engine) beginClientCall(id, instance int32) {
	c := e.clients[id]
	t := e.tasks.acquire()
	t.owner, t.instance, t.isClient, t.began, t.deadline = id, instance, true, e.now, core.Never
	if c.Deadline > 0 {
		t.deadline = e.now + c.Deadline
	}
	e.open++
	e.tally.begin(e.now)
	e.beginCall(t, c.edges[0])
}

func (e *engine) endClientCall(t *task, reason core.Reason) {
	e.open--
	e.requestsAtLastCallEnding = e.requests
	e.tally.end(t.began, e.now, ebb.Reason(reason))
	if c := e.clients[t.owner]; c.Users > 0 {
		e.scheduleCall(c.after(e.now), userReady, t.owner, t.instance)
	}
	e.tasks.release(t)
}
