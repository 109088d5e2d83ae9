package service

import (
	"errors"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/gate"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// gate drives the production gate of one replica, whose queue and workers are the handler behind it.
type replicaGate struct {
	*gate.Gate[*visit]
	waiting int
	booked  time.Duration // the earliest gateDue event
}

// visit is a request that waits at a gate, or has passed it.
type visit struct {
	waiter  gate.Waiter[*visit]
	pass    gate.Pass
	request request
	replica int32
}

// WithGate returns a copy in which the named service has a gate.
func (s *Scenario) WithGate(service string, settings ebb.GateSettings) *Scenario {
	s = s.clone()
	for i := range s.Services {
		if s.Services[i].Name == service {
			s.Services[i].Gate = &settings
		}
	}
	return s
}

func asGate(text string) (*ebb.GateSettings, error) {
	if on, err := asBool(text); err == nil && !on {
		return nil, nil
	} else if err == nil {
		text = ""
	}
	settings, err := ebb.ParseGateSettings(text)
	return &settings, withoutGatePrefix(err)
}

func validateGate(path string, settings *ebb.GateSettings) error {
	if settings == nil {
		return nil
	}
	return at(path, withoutGatePrefix(settings.Validate()))
}

// withoutGatePrefix is for an error whose path already says "gate".
func withoutGatePrefix(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(err.Error(), "gate: "))
}

func (m *model) enterGate(sv *server, replica int32, req request) {
	if !m.waiting(req.ticket) {
		return
	}
	r := &sv.replicas[replica]
	if r.gate == nil {
		r.gate = &replicaGate{Gate: gate.New[*visit](gate.Settings(*sv.spec.Gate)), booked: core.Never}
	}
	v := &visit{request: req, replica: replica}
	sv.visits[req.ticket] = v
	var admitted bool
	if v.pass, admitted = r.gate.Enter(m.now); admitted {
		m.accept(sv, replica, req)
		return
	}
	v.waiter.Request = v
	r.gate.Wait(&v.waiter, gate.RankOf(0, m.driver.attemptsMade(req.call) > 1), m.now)
	r.gate.waiting++
	sv.enqueued()
	m.tendGate(sv, replica)
}

// tendGate admits and refuses the requests whose turn has come.
func (m *model) tendGate(sv *server, replica int32) {
	g := sv.replicas[replica].gate
	for {
		w, pass, admitted := g.Next(m.now)
		if w == nil {
			break
		}
		g.waiting--
		sv.queued--
		if v := w.Request; admitted {
			v.pass = pass
			m.accept(sv, replica, v.request)
		} else {
			delete(sv.visits, v.request.ticket)
			sv.Shed++
			m.reject(sv, replica, v.request, wire.Reply{Status: wire.Busy})
		}
	}
	if due := g.Due(); due < g.booked {
		g.booked = due
		m.schedule(due, gateDue, sv.id, replica)
	}
}

func (m *model) wakeGate(sv *server, replica int32) {
	if g := sv.replicas[replica].gate; g.booked <= m.now {
		g.booked = core.Never
		m.tendGate(sv, replica)
	}
}

// abandonGate drops a request that is still waiting when its attempt closes.
func (sv *server) abandonGate(k ticket) {
	if v := sv.visits[k]; v != nil {
		if g := sv.replicas[v.replica].gate; g.Leave(&v.waiter) {
			g.waiting--
			sv.queued--
			delete(sv.visits, k)
		}
	}
}

// exitGate is for every request that accept was given, when the replica has done with it.
func (m *model) exitGate(sv *server, k ticket, status wire.Status) {
	if sv.visits == nil {
		return
	}
	v := sv.visits[k]
	delete(sv.visits, k)
	ending := gate.Served
	if !m.waiting(k) || m.now >= v.request.deadline {
		ending = gate.Abandoned
	} else if status != wire.OK {
		ending = gate.Failed
	}
	g := sv.replicas[v.replica].gate
	g.Done(v.pass, ending, m.now)
	// By an event, since a line of waiters that each end at once would otherwise recurse.
	if g.waiting > 0 && g.booked > m.now {
		g.booked = m.now
		m.schedule(m.now, gateDue, sv.id, v.replica)
	}
}

// atGate is how many requests wait at the replica's gate.
func (r *replica) atGate() int {
	if r.gate == nil {
		return 0
	}
	return r.gate.waiting
}
