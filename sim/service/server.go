package service

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/ebbretry/ebb/sim/internal/wire"
)

// server is a [Service] in a run. A request goes through it in this order: connect picks a replica,
// receive applies the rate limit and the gate, accept finds a worker or a place in the queue,
// serve makes a job and starts its work, finishWork starts the calls, and endServerJob replies.
type server struct {
	*serviceTally
	id         int32
	spec       *Service
	replicas   []replica // as many as it can come to have, whether or not they are running
	balancer   balancer
	limiter    *rate.Limiter // nil if it has no limit
	autoscaler *autoscaler   // nil if it has none
	// atGate holds the requests that wait at the replicas' gates. It is nil if the service has no gate.
	atGate map[attemptID]*gatedRequest

	inService      []int32 // the replicas that get requests; read it through replicasInService
	inServiceStale bool
	combined       condition // reused by withRouteFaults, so that it allocates nothing
}

// replica is one copy of a service.
type replica struct {
	condition
	busy  int // workers
	queue requestQueue
	// frozen holds the jobs that have been started, but whose work a pause keeps from beginning.
	frozen []int32
	// rejectionWork is the cost of the requests turned away. The next free worker pays it before it takes another.
	rejectionWork time.Duration
	running       bool
	startsAt      time.Duration // when it will be running, if the autoscaler has asked for it
	probe         probe
	gate          *replicaGate // made at its first request, if the service has a gate
}

func newServer(id int32, spec *Service, tally *serviceTally) *server {
	sv := &server{
		serviceTally:   tally,
		id:             id,
		spec:           spec,
		replicas:       make([]replica, spec.mostReplicas()),
		inServiceStale: true,
	}
	for i := range spec.Replicas {
		sv.replicas[i].running = true
	}
	if spec.Gate != nil {
		sv.atGate = map[attemptID]*gatedRequest{}
	}
	if spec.Limit > 0 {
		oneSecond := int(math.Ceil(spec.Limit))
		sv.limiter = rate.NewLimiter(rate.Limit(spec.Limit), oneSecond)
	}
	return sv
}

// load counts the requests that have one of the replica's workers, or wait for one.
func (r *replica) load() int { return r.busy + r.queue.len() }

func (r *replica) hasFreeWorker(s *Service) bool { return !r.paused && r.busy < s.Workers }

func (r *replica) queueIsFull(s *Service) bool { return s.Queue != nil && r.queue.len() >= *s.Queue }

// happens is true with the given probability. It draws nothing for 0, so a fault that is off changes no later draw.
func (m *model) happens(share float64) bool { return share > 0 && m.serverRandom.Float64() < share }

// connect settles which replica gets a request, and whether that replica takes the connection.
func (m *model) connect(e *edge, replica int32) (chosen int32, accepted bool) {
	sv := e.to
	switch {
	case replica != anyReplica: // the caller has picked it
	case len(sv.inService) == 1 && !sv.inServiceStale:
		replica = sv.inService[0]
	default:
		replica = m.pickForService(sv)
	}
	return replica, replica != noReplica && !sv.conditionFor(e.route, replica).refusing
}

// retryAfterSeconds is the wait that a service asks for when it is over its limit.
const retryAfterSeconds = 1

// receive takes a request whose connection the replica has accepted.
func (m *model) receive(sv *server, replica int32, req request) {
	switch {
	case m.happens(sv.conditionFor(sv.routes[req.route], replica).lossShare): // it is never answered
	case sv.limiter != nil && !sv.limiter.AllowN(time.Unix(0, int64(m.now)), 1):
		m.reject(sv, replica, req, wire.Reply{Status: wire.Limited, RetryAfter: retryAfterSeconds})
	case sv.atGate != nil:
		m.enterGate(sv, replica, req)
	default:
		m.accept(sv, replica, req)
	}
}

// accept takes a request that nothing in front of the replica has stopped.
func (m *model) accept(sv *server, replica int32, req request) {
	r := &sv.replicas[replica]
	switch {
	case r.hasFreeWorker(sv.spec) || sv.routes[req.route].bypass:
		m.serve(sv, replica, req)
	case r.queueIsFull(sv.spec):
		m.turnAway(sv, replica, req)
	default:
		m.enqueue(sv, replica, req)
	}
}

// reject answers a request at once, and leaves the cost of doing so to the replica's workers.
func (m *model) reject(sv *server, replica int32, req request, reply wire.Reply) {
	r := &sv.replicas[replica]
	r.rejectionWork = min(r.rejectionWork+sv.spec.RejectCost, horizon)
	m.dispatch(sv, replica)
	m.answer(req.attemptID, reply)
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
		case r.queue.len() > 0:
			m.serve(sv, replica, sv.dequeue(r, sv.spec.Order == LIFO))
		default:
			return
		}
	}
}

// serve makes a job of a request, unless the service skips it because its caller has left.
// The replica must have a free worker, if the route needs one.
func (m *model) serve(sv *server, replica int32, req request) {
	r, spec := &sv.replicas[replica], sv.spec
	switch {
	case req.call == probeCall:
		sv.answerProbe(r, req.generation, true)
		return
	case spec.DropExpired && !m.isOpen(req.attemptID), spec.InheritDeadline && m.now >= req.deadline:
		m.exitGate(sv, req.gated, wire.TimedOut)
		return
	}
	rt := sv.routes[req.route]
	if !rt.bypass {
		m.changeBusy(sv, r, +1)
	}
	j := m.newJob(sv.id, replica, rt.firstStage)
	j.route, j.answers, j.gated = rt, req.attemptID, req.gated
	if spec.InheritDeadline {
		j.deadline = req.deadline
	}
	m.startWork(sv, j)
}

// startWork draws how long the job's own work takes, or freezes the job if it is paused.
func (m *model) startWork(sv *server, j *job) {
	c := sv.conditionFor(j.route, j.instance)
	if c.paused {
		r := &sv.replicas[j.instance]
		r.frozen = append(r.frozen, j.id)
		return
	}
	factor := c.workFactor
	if slowdown := &sv.spec.Slowdown; slowdown.Each > 0 && !j.route.bypass {
		others := sv.replicas[j.instance].load() - 1
		factor *= 1 + slowdown.Each*float64(max(0, others-slowdown.Above))
	}
	m.events.push(newEvent(m.now+j.route.work.draw(m.serverRandom, factor), workDone, j.id, 0))
}

// thaw starts the work of the replica's frozen jobs. Those that are still paused freeze again.
func (m *model) thaw(sv *server, r *replica) {
	frozen := r.frozen
	r.frozen = nil
	for _, id := range frozen {
		m.effort.requests++
		j := m.jobs.get(id)
		j.began = m.now // so that the wait is not counted as work
		m.startWork(sv, j)
	}
}

// finishWork ends a worker's own work. The job then fails by a fault, or goes on to its calls.
func (m *model) finishWork(j *job) {
	sv := m.servers[j.owner]
	j.route.countWork(m.now-j.began, m.isWanted(j))
	switch {
	case m.happens(sv.conditionFor(j.route, j.instance).errorShare):
		m.endServerJob(sv, j, wire.Reply{Status: wire.Error})
	case j.nextStage == nil:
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
	case j.timedOut && sv.spec.ReportTimeouts:
		return wire.Reply{Status: wire.TimedOut}
	case now >= j.deadline:
		// The caller times out at this same instant, and must see a timeout whichever event is played first.
		return wire.Reply{Status: wire.TimedOut}
	}
	return wire.Reply{Status: wire.Error}
}

// freeWorker lets one of the replica's workers take its next request.
func (m *model) freeWorker(sv *server, replica int32) {
	r := &sv.replicas[replica]
	m.changeBusy(sv, r, -1)
	if r.queue.len() > 0 || r.rejectionWork > 0 {
		m.dispatch(sv, replica)
	}
}

// changeBusy changes the count of the replica's busy workers, which the autoscaler watches.
func (m *model) changeBusy(sv *server, r *replica, by int) {
	r.busy += by
	if sv.autoscaler != nil {
		sv.autoscaler.changeBusy(m.now, by)
	}
}
