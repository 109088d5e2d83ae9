package service

import (
	"time"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// model is the clients and services of one run, simulated or live. A job makes calls,
// a call makes attempts, and the request of an attempt becomes a job of a service.
type model struct {
	scenario *Scenario
	driver   driver
	now      time.Duration
	events   eventQueue
	jobs     slab[job]
	calls    slab[call]
	// serials has one for each call. It changes when an attempt closes, which voids that attempt's tickets.
	serials []uint32
	clients []*client
	servers []*server
	routes  []*route
	tally   *tally
	open    int // client calls in progress
	effort  effort

	serverRandom, choiceRandom *sim.Random
	usable                     []int32 // scratch, for a balancer
}

// driver is what a simulated run and a live one do differently: the retry loop and
// the network. It also moves the clock, and hands the model its events.
type driver interface {
	// makeCall runs openAttempt and closeAttempt for each attempt, then endCall.
	makeCall(*route, *call)
	// attemptsMade counts a call's attempts so far, as its requests and its ending would tell.
	attemptsMade(call int32) int
	// carryRequest takes a request to its route's server, for connect and receive.
	carryRequest(*route, envelope)
	// carryReply takes a reply to a call whose attempt is still waiting for it.
	carryReply(call int32, reply wire.Reply)
}

type client struct {
	*arrivals
	tally     *clientTally
	firstStep *step
}

// newModel takes a valid scenario with its defaults filled in.
func newModel(s *Scenario, seed sim.Seed, d driver) model {
	m := model{scenario: s, driver: d, tally: newTally(s), serverRandom: seed.Stream(serverStream), choiceRandom: seed.Stream(choiceStream)}
	index := s.serviceIndex()
	for i := range s.Services {
		m.servers = append(m.servers, newServer(int32(i), &s.Services[i], m.tally.services[i]))
	}
	for _, sv := range m.servers {
		sv.firstStep = m.plan(caller{sv.spec.Name, len(sv.replicas), sv.spec.InheritDeadline}, sv.spec.Calls, index)
	}
	for i, spec := range s.Clients {
		first := m.plan(caller{spec.Name, spec.Instances, spec.Deadline > 0}, spec.Calls, index)
		m.clients = append(m.clients, &client{s.arrivals(i, seed), m.tally.clients[i], first})
		m.startClient(int32(i))
	}
	for _, sv := range m.servers {
		m.applyFaults(sv, 0)
		m.startProbes(sv)
		m.startScaler(sv)
	}
	m.scheduleTimeline(index)
	return m
}

func (m *model) schedule(at time.Duration, kind eventKind, subject, detail int32) {
	m.events.push(newEvent(at, kind, subject, uint32(detail)))
}

// scheduleTimeline books the first sample and the edges of the faults. Each comes
// a nanosecond early, so that it is ahead of whatever else happens at that time.
func (m *model) scheduleTimeline(index map[string]int) {
	m.schedule(m.tally.step-1, stepEnds, 0, 0)
	for _, f := range m.scenario.Faults {
		for _, edge := range []time.Duration{f.At, f.At + max(f.For, 1)} {
			if f.Kind != Surge && edge > 0 {
				m.schedule(edge-1, faultChanges, int32(index[f.Service]), 0)
			}
		}
	}
}

func (m *model) startClient(id int32) {
	c := m.clients[id]
	if c.Rate > 0 {
		m.scheduleClientCall(c.after(0), clientArrives, id, 0)
	}
	for n := range c.Users + c.Batch {
		m.scheduleClientCall(c.opening(), userReady, id, int32(n%c.Instances))
	}
}

func (m *model) scheduleClientCall(at time.Duration, kind eventKind, client, instance int32) {
	if at < m.scenario.Duration {
		m.schedule(at, kind, client, instance)
	}
}

func (m *model) handle(ev event) {
	switch subject, detail := ev.subject(), int32(ev.detail); ev.kind() {
	case clientArrives:
		c := m.clients[subject]
		m.scheduleClientCall(c.after(m.now), clientArrives, subject, 0)
		m.beginClientJob(subject, c.instance())
	case userReady:
		m.beginClientJob(subject, detail)
	case workDone:
		m.finishWork(m.jobs.get(subject))
	case rejectionsDone:
		m.freeWorker(m.servers[subject], detail)
	case gateDue:
		m.wakeGate(m.servers[subject], detail)
	case connectionFree:
		m.sendWaiting(m.routes[subject], detail)
	case probeDue:
		m.sendProbe(m.servers[subject], detail)
	case probeExpires:
		m.expireProbe(m.servers[subject], detail)
	case scalerDue:
		m.rescale(m.servers[subject])
	case replicaStarts:
		m.startReplica(m.servers[subject], detail)
	case faultChanges:
		m.applyFaults(m.servers[subject], m.now+1)
	case stepEnds:
		m.tally.sample(m.routes)
		if next := m.now + m.tally.step; next < m.scenario.Duration {
			m.schedule(next, stepEnds, 0, 0)
		}
	}
}
