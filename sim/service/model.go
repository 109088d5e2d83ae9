package service

import (
	"time"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// model is the state of the clients and services in one run, whether simulated or live.
type model struct {
	scenario *Scenario
	driver   driver
	now      time.Duration
	events   eventQueue

	clients []*client
	servers []*server
	edges   []*edge

	jobs  slab[job]
	calls slab[call]
	gated slab[gatedRequest]
	// generations has a counter for each record in calls, which goes up whenever an attempt closes. See attemptID.
	generations    []uint32
	openClientJobs int
	ejectionsEnd   time.Duration // from then on, no instance has a replica ejected

	tally   *tally
	effort  effort
	watcher *watcher // nil unless the run may end early

	serverRandom *sim.Random
	choiceRandom *sim.Random
	// candidates is reused by notEjected, so that picking a replica allocates nothing.
	candidates []int32
}

// driver is what a simulated run and a live one do differently: the retry loop and
// the network. It also moves the clock, and hands the model its events.
type driver interface {
	// makeCall runs openAttempt and closeAttempt for each attempt of the call, and then endCall.
	makeCall(*edge, *call)
	// attemptsMade counts a call's attempts so far.
	attemptsMade(call int32) int
	// carryRequest takes a request to the edge's server, and there runs connect and receive.
	carryRequest(*edge, envelope)
	// carryReply takes a reply to a call whose attempt is still open.
	carryReply(call int32, reply wire.Reply)
}

// client is a [Client] in a run.
type client struct {
	*arrivals
	tally      *clientTally
	firstStage *stage
}

// newModel builds a run, and schedules its first events. The scenario must be valid, with its defaults filled in.
// The step is that of the timeline.
func newModel(s *Scenario, seed sim.Seed, d driver, step time.Duration) model {
	m := model{
		scenario:     s,
		driver:       d,
		tally:        newTally(s, step),
		serverRandom: seed.Stream(serverStream),
		choiceRandom: seed.Stream(choiceStream),
	}
	names := s.directory()
	for i := range s.Services {
		m.servers = append(m.servers, newServer(int32(i), &s.Services[i], m.tally.services[i]))
	}
	for _, sv := range m.servers {
		from := caller{
			name: sv.spec.Name, instances: len(sv.replicas), hasDeadline: sv.spec.InheritDeadline,
			standsFor: sv.spec.standsFor(), owners: map[*server][]*edge{},
		}
		for i, list := range sv.spec.callLists() {
			sv.routes[i].firstStage = m.addStages(from, list, names)
		}
	}
	for i, spec := range s.Clients {
		from := caller{
			name: spec.Name, instances: spec.Instances, hasDeadline: spec.Deadline > 0,
			standsFor: float64(spec.standsFor()), owners: map[*server][]*edge{},
		}
		m.clients = append(m.clients, &client{
			arrivals:   s.arrivals(i, seed),
			tally:      m.tally.clients[i],
			firstStage: m.addStages(from, spec.callList(), names),
		})
		m.startClient(int32(i))
	}
	for _, sv := range m.servers {
		m.applyFaults(sv, 0)
		m.startProbes(sv)
		m.startAutoscaler(sv)
	}
	m.scheduleTimeline(names.index)
	return m
}

func (m *model) schedule(at time.Duration, kind eventKind, subject, detail int32) {
	m.events.push(newEvent(at, kind, subject, uint32(detail)))
}

// scheduleTimeline schedules the end of the first step, and the start and end of each fault.
// Each comes a nanosecond early, so that it is ahead of whatever else happens at that time.
func (m *model) scheduleTimeline(index map[string]int) {
	m.schedule(m.tally.step-1, stepEnds, 0, 0)
	for _, f := range m.scenario.Faults {
		if f.Kind == Surge {
			continue // the client's arrivals look up their own surges
		}
		for _, change := range []time.Duration{f.At, f.At + max(f.For, 1)} {
			if change > 0 {
				m.schedule(change-1, faultChanges, int32(index[f.Service]), 0)
			}
		}
	}
}

// startClient schedules a client's first arrival, or the first job of each of its users or of its batch.
func (m *model) startClient(id int32) {
	c := m.clients[id]
	if c.Rate > 0 {
		m.scheduleClientJob(c.after(0), clientArrives, id, 0)
	}
	for n := range c.Users + c.Batch {
		m.scheduleClientJob(c.firstStart(), userReady, id, int32(n%c.Instances))
	}
}

// scheduleClientJob does nothing past the scenario's duration, which is when the load stops.
func (m *model) scheduleClientJob(at time.Duration, kind eventKind, client, instance int32) {
	if at < m.scenario.Duration {
		m.schedule(at, kind, client, instance)
	}
}

// handle plays one of the model's own events. The driver has already moved the clock to it.
func (m *model) handle(ev event) {
	subject, detail := ev.subject(), int32(ev.detail)
	switch ev.kind() {
	case clientArrives:
		if m.now < m.scenario.Duration { // a watch may have ended the load since this was scheduled
			c := m.clients[subject]
			m.scheduleClientJob(c.after(m.now), clientArrives, subject, 0)
			m.beginClientJob(subject, c.randomInstance())
		}
	case userReady:
		if m.now < m.scenario.Duration {
			m.beginClientJob(subject, detail)
		}
	case workDone:
		m.finishWork(m.jobs.get(subject))
	case rejectionsDone:
		m.freeWorker(m.servers[subject], detail)
	case queueExpires:
		m.expireQueued(m.servers[subject], detail)
	case gateDue:
		m.wakeGate(m.servers[subject], detail)
	case connectionFree:
		m.sendFromPool(m.edges[subject], detail)
	case probeDue:
		m.sendProbe(m.servers[subject], detail)
	case probeExpires:
		m.expireProbe(m.servers[subject], detail)
	case autoscalerDue:
		m.rescale(m.servers[subject])
	case replicaStarts:
		m.startReplica(m.servers[subject], detail)
	case faultChanges:
		m.applyFaults(m.servers[subject], m.now+1)
	case stepEnds:
		m.tally.endStep(m.edges)
		if m.watcher != nil {
			m.watcher.endStep()
		}
		if next := m.now + m.tally.step; next < m.scenario.Duration {
			m.schedule(next, stepEnds, 0, 0)
		}
	}
}
