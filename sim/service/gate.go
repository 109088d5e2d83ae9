package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/gate"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// replicaGate drives the production gate of one replica. The replica's queue and workers are the handler behind it.
type replicaGate struct {
	*gate.Gate[*gatedRequest]
	waiting int           // requests in the gate's own queue
	wakeAt  time.Duration // of the earliest gateDue event that is pending, or Never
}

// gatedRequest is a request that waits at a gate, or has passed it.
type gatedRequest struct {
	waiter  gate.Waiter[*gatedRequest]
	pass    gate.Pass
	request request
	replica int32
}

// enterGate passes a request on to the replica if its gate admits it. If not, the request waits at the gate.
func (m *model) enterGate(sv *server, replica int32, req request) {
	if !m.isOpen(req.attemptID) {
		return
	}
	r := &sv.replicas[replica]
	if r.gate == nil {
		r.gate = &replicaGate{Gate: gate.New[*gatedRequest](gate.Settings(*sv.spec.Gate)), wakeAt: core.Never}
	}
	gated := &gatedRequest{request: req, replica: replica}
	sv.gated[req.attemptID] = gated
	pass, admitted := r.gate.Enter(m.now)
	if admitted {
		gated.pass = pass
		m.accept(sv, replica, req)
		return
	}
	gated.waiter.Request = gated
	isRetry := m.driver.attemptsMade(req.call) > 1
	r.gate.Wait(&gated.waiter, gate.RankOf(0, isRetry), m.now)
	r.gate.waiting++
	sv.countQueued()
	m.dispatchGate(sv, replica)
}

// dispatchGate admits or refuses each request whose wait is over, and schedules the gate's next decision.
func (m *model) dispatchGate(sv *server, replica int32) {
	g := sv.replicas[replica].gate
	for {
		waiter, pass, admitted := g.Next(m.now)
		if waiter == nil {
			break
		}
		g.waiting--
		sv.queued--
		gated := waiter.Request
		if admitted {
			gated.pass = pass
			m.accept(sv, replica, gated.request)
		} else {
			delete(sv.gated, gated.request.attemptID)
			sv.routes[gated.request.route].Shed++
			m.reject(sv, replica, gated.request, wire.Reply{Status: wire.Shed})
		}
	}
	if due := g.Due(); due < g.wakeAt {
		g.wakeAt = due
		m.schedule(due, gateDue, sv.id, replica)
	}
}

// wakeGate handles a gateDue event. It ignores one that an earlier event has made needless.
func (m *model) wakeGate(sv *server, replica int32) {
	if g := sv.replicas[replica].gate; g.wakeAt <= m.now {
		g.wakeAt = core.Never
		m.dispatchGate(sv, replica)
	}
}

// abandonGate drops a request that is still waiting at a gate when its attempt closes.
func (sv *server) abandonGate(a attemptID) {
	gated := sv.gated[a]
	if gated == nil {
		return
	}
	g := sv.replicas[gated.replica].gate
	if g.Leave(&gated.waiter) {
		g.waiting--
		sv.queued--
		delete(sv.gated, a)
	}
}

// exitGate tells the gate, if there is one, how a request that it admitted has ended.
// It must be called once for every request that accept was given.
func (m *model) exitGate(sv *server, a attemptID, status wire.Status) {
	if sv.gated == nil {
		return
	}
	gated := sv.gated[a]
	delete(sv.gated, a)
	ending := gate.Served
	if !m.isOpen(a) || m.now >= gated.request.deadline {
		ending = gate.Abandoned
	} else if status != wire.OK {
		ending = gate.Failed
	}
	g := sv.replicas[gated.replica].gate
	g.Done(gated.pass, ending, m.now)
	// Admitting the next one from here would recurse through a whole queue of requests that each end at once.
	if g.waiting > 0 && g.wakeAt > m.now {
		g.wakeAt = m.now
		m.schedule(m.now, gateDue, sv.id, gated.replica)
	}
}

func (r *replica) waitingAtGate() int {
	if r.gate == nil {
		return 0
	}
	return r.gate.waiting
}
