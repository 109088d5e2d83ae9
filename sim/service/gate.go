package service

import (
	"context"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/gate"
	routes "github.com/ebbretry/ebb/internal/route"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// replicaGate drives the production gate of one replica. The replica's queue and workers are the handler behind it.
type replicaGate struct {
	*gate.Gate
	waiting int           // requests in the gate's own queue
	wakeAt  time.Duration // of the earliest gateDue event that is pending, or Never
}

// gatedRequest is a request that waits at a gate, or has passed it.
type gatedRequest struct {
	place   gate.Request
	request request
	replica int32
	model   *model
}

// Err tells the gate whether the caller has left, as a request's context would.
func (g *gatedRequest) Err() error {
	if !g.model.isOpen(g.request.attemptID) || g.model.now >= g.request.deadline {
		return context.Canceled
	}
	return nil
}

// enterGate passes a request on to the replica if its gate admits it. If not, the request waits at the gate.
func (m *model) enterGate(sv *server, replica int32, req request) {
	if !m.isOpen(req.attemptID) {
		return
	}
	r := &sv.replicas[replica]
	if r.gate == nil {
		r.gate = &replicaGate{Gate: gate.New(gate.Settings(*sv.spec.Gate), nil), wakeAt: core.Never}
	}
	req.gated = m.gated.acquire()
	gated := m.gated.get(req.gated)
	*gated = gatedRequest{place: gate.Request{Caller: gated}, request: req, replica: replica, model: m}
	var of routes.Route
	if len(sv.spec.Routes) > 0 {
		of = routes.Named(sv.spec.Routes[req.route].Name)
	}
	if r.gate.Enter(&gated.place, of, m.now) {
		m.accept(sv, replica, req)
		return
	}
	isRetry := m.driver.attemptsMade(req.call) > 1
	r.gate.Wait(&gated.place, isRetry, m.now)
	r.gate.waiting++
	sv.atGate[req.attemptID] = gated
	sv.countQueued()
	m.dispatchGate(sv, replica)
}

// dispatchGate admits or refuses each request whose wait is over, and schedules the gate's next decision.
func (m *model) dispatchGate(sv *server, replica int32) {
	g := sv.replicas[replica].gate
	for {
		place, admitted := g.Next(m.now)
		if place == nil {
			break
		}
		g.waiting--
		sv.queued--
		gated := place.Caller.(*gatedRequest)
		req := gated.request
		delete(sv.atGate, req.attemptID)
		if admitted {
			m.accept(sv, replica, req)
		} else {
			m.gated.release(req.gated)
			sv.routes[req.route].Shed++
			m.reject(sv, replica, req, wire.Reply{Status: wire.Shed})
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
func (m *model) abandonGate(sv *server, a attemptID) {
	gated := sv.atGate[a]
	if gated == nil {
		return
	}
	g := sv.replicas[gated.replica].gate
	if g.Leave(&gated.place, m.now) {
		g.waiting--
		sv.queued--
		delete(sv.atGate, a)
		m.gated.release(gated.request.gated)
	}
}

// exitGate tells the gate, if there is one, how a request that it admitted has ended.
// It must be called once for every request that accept was given.
func (m *model) exitGate(sv *server, number int32, status wire.Status) {
	if sv.atGate == nil {
		return
	}
	gated := m.gated.get(number)
	ending := gate.Served
	if status != wire.OK {
		ending = gate.Failed
	}
	g := sv.replicas[gated.replica].gate
	g.Done(&gated.place, ending, m.now)
	// Admitting the next one from here would recurse through a whole queue of requests that each end at once.
	if g.waiting > 0 && g.wakeAt > m.now {
		g.wakeAt = m.now
		m.schedule(m.now, gateDue, sv.id, gated.replica)
	}
	m.gated.release(number)
}

func (r *replica) waitingAtGate() int {
	if r.gate == nil {
		return 0
	}
	return r.gate.waiting
}
