package service

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// server is a service in a run.
type server struct {
	*serviceTally
	id        int32
	spec      *Service
	work      sampler
	firstStep *step
	replicas  []replica // as many as it can come to have
	balancer  balancer
	limiter   *rate.Limiter
	scaler    *scaler
	caches    []*cache          // in front of it
	visits    map[ticket]*visit // if it has gates

	inService      []int32 // the replicas that get requests
	inServiceStale bool
}

// replica is one copy of a service.
type replica struct {
	condition
	busy  int
	queue deque[ticket]
	// deadlines has one for each of the queue's tickets, if the service inherits them. A long queue is half the size without.
	deadlines deque[time.Duration]
	// rejectionWork is the cost of the requests turned away, which the next free worker pays before it takes another.
	rejectionWork time.Duration
	running       bool
	startsAt      time.Duration // if the autoscaler has asked for it
	probe         probe
	gate          *replicaGate // from its first request, if the service has one
}

func newServer(id int32, spec *Service, tally *serviceTally) *server {
	sv := &server{serviceTally: tally, id: id, spec: spec, work: spec.Work.sampler(), replicas: make([]replica, spec.mostReplicas()), inServiceStale: true}
	for i := range spec.Replicas {
		sv.replicas[i].running = true
	}
	if spec.Gate != nil {
		sv.visits = map[ticket]*visit{}
	}
	if spec.Limit > 0 {
		sv.limiter = rate.NewLimiter(rate.Limit(spec.Limit), int(math.Ceil(spec.Limit)))
	}
	return sv
}

func (r *replica) load() int { return r.busy + r.queue.size }

func (r *replica) hasFreeWorker(s *Service) bool { return !r.paused && r.busy < s.Workers }

func (r *replica) queueIsFull(s *Service) bool { return s.Queue != nil && r.queue.size >= *s.Queue }

// happens draws only if it may, so that a fault that is off leaves the stream alone.
func (m *model) happens(share float64) bool { return share > 0 && m.serverRandom.Float64() < share }

func (m *model) applyFaults(sv *server, at time.Duration) {
	for i, c := range m.scenario.conditionsAt(sv.spec, at) {
		sv.replicas[i].condition = c
		m.dispatch(sv, int32(i))
	}
	flushed := m.scenario.flushedAt(sv.spec.Name, at)
	for _, c := range sv.caches {
		c.setFlushed(flushed)
	}
}

// connect settles which replica gets a request, and whether it takes the connection.
func (m *model) connect(sv *server, replica int32) (chosen int32, accepted bool) {
	switch {
	case replica != anyReplica:
	case len(sv.inService) == 1 && !sv.inServiceStale:
		replica = sv.inService[0]
	default:
		replica = m.pickForService(sv)
	}
	return replica, replica != noReplica && !sv.replicas[replica].refusing
}

// retryAfter is the seconds that a service over its limit asks for.
const retryAfter = 1

func (m *model) receive(sv *server, replica int32, req request) {
	switch r := &sv.replicas[replica]; {
	case m.happens(r.losing):
	case sv.limiter != nil && !sv.limiter.AllowN(time.Unix(0, int64(m.now)), 1):
		m.reject(sv, replica, req, wire.Reply{Status: wire.Limited, RetryAfter: retryAfter})
	case sv.visits != nil:
		m.enterGate(sv, replica, req)
	default:
		m.accept(sv, replica, req)
	}
}

// accept takes a request that nothing in front of the replica has stopped.
func (m *model) accept(sv *server, replica int32, req request) {
	switch r := &sv.replicas[replica]; {
	case r.hasFreeWorker(sv.spec):
		m.serve(sv, replica, req)
	case r.queueIsFull(sv.spec):
		m.exitGate(sv, req.ticket, wire.Error)
		m.reject(sv, replica, req, wire.Reply{Status: wire.Error})
	default:
		sv.enqueue(r, req)
	}
}

func (sv *server) enqueue(r *replica, req request) {
	r.queue.push(req.ticket)
	if sv.spec.InheritDeadline {
		r.deadlines.push(req.deadline)
	}
	sv.enqueued()
}

func (sv *server) dequeue(r *replica) request {
	sv.queued--
	lifo := sv.spec.Order == LIFO
	req := request{r.queue.take(lifo), core.Never}
	if sv.spec.InheritDeadline {
		req.deadline = r.deadlines.take(lifo)
	}
	return req
}

func (m *model) reject(sv *server, replica int32, req request, reply wire.Reply) {
	r := &sv.replicas[replica]
	r.rejectionWork = min(r.rejectionWork+sv.spec.RejectCost, horizon)
	m.dispatch(sv, replica)
	m.answer(req.ticket, reply)
}

// dispatch gives work to the replica's free workers.
func (m *model) dispatch(sv *server, replica int32) {
	r := &sv.replicas[replica]
	for r.hasFreeWorker(sv.spec) {
		switch {
		case r.rejectionWork > 0:
			m.changeBusy(sv, r, +1)
			m.schedule(m.now+r.rejectionWork, rejectionsDone, sv.id, replica)
			r.rejectionWork = 0
		case r.queue.size > 0:
			m.serve(sv, replica, sv.dequeue(r))
		default:
			return
		}
	}
}

// serve hands a request to a free worker.
func (m *model) serve(sv *server, replica int32, req request) {
	r, spec := &sv.replicas[replica], sv.spec
	switch {
	case req.call == probeCall:
		m.answerProbe(sv, replica, req.serial)
		return
	case spec.DropExpired && !m.waiting(req.ticket), spec.InheritDeadline && m.now >= req.deadline:
		m.exitGate(sv, req.ticket, wire.TimedOut)
		return
	}
	stretch := r.slowdown
	if spec.Slowdown.Each > 0 {
		stretch *= 1 + spec.Slowdown.Each*float64(max(0, r.load()-spec.Slowdown.Above))
	}
	m.changeBusy(sv, r, +1)
	j := m.newJob(sv.id, replica, sv.firstStep)
	j.request = req.ticket
	if spec.InheritDeadline {
		j.deadline = req.deadline
	}
	m.events.push(newEvent(m.now+sv.work.draw(m.serverRandom, stretch), workDone, j.id, 0))
}

func (m *model) finishWork(j *job) {
	sv := m.servers[j.owner]
	sv.worked(m.now-j.began, m.wanted(j))
	switch {
	case m.happens(sv.replicas[j.instance].failing):
		m.endServerJob(sv, j, wire.Reply{Status: wire.Error})
	case j.step == nil:
		m.endServerJob(sv, j, wire.Reply{Status: wire.OK})
	default:
		m.advance(j)
	}
}

// replyFor is the answer of a job whose calls have ended.
func (sv *server) replyFor(j *job, now time.Duration) wire.Reply {
	switch {
	case j.failure == 0:
		return wire.Reply{Status: wire.OK}
	// At an inherited deadline the caller times out too, whichever of them is played first.
	case j.timedOut && sv.spec.ReportTimeouts, now >= j.deadline:
		return wire.Reply{Status: wire.TimedOut}
	}
	return wire.Reply{Status: wire.Error}
}

func (m *model) freeWorker(sv *server, replica int32) {
	r := &sv.replicas[replica]
	m.changeBusy(sv, r, -1)
	if r.queue.size > 0 || r.rejectionWork > 0 {
		m.dispatch(sv, replica)
	}
}

func (m *model) changeBusy(sv *server, r *replica, by int) {
	r.busy += by
	if sv.scaler != nil {
		sv.scaler.changeBusy(m.now, by)
	}
}
