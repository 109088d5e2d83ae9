package service

import (
	"slices"
	"time"
)

// condition is the combined effect of the faults that act on one replica.
type condition struct {
	paused     bool
	refusing   bool
	errorShare float64 // of the requests, which fail after their work
	lossShare  float64 // of the requests, which are never answered
	workFactor float64 // multiplies the time that work takes
}

var healthy = condition{workFactor: 1}

func (f Fault) activeAt(t time.Duration) bool { return t >= f.At && t < f.At+f.For }

// with adds one more fault. Faults that overlap act independently.
func (c condition) with(f Fault) condition {
	switch f.Kind {
	case Pause:
		c.paused = true
	case Refuse:
		c.refusing = true
	case Errors:
		c.errorShare += (1 - c.errorShare) * f.Share
	case Lose:
		c.lossShare += (1 - c.lossShare) * f.Share
	case Slow:
		c.workFactor *= f.Factor
	}
	return c
}

// applyFaults puts the server in the condition that it has at the given time, and restarts the work that a pause held.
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

// flushedAt reports whether the caches in front of the service are empty at t.
// A flush that lasts no time still covers the instant at which it happens.
func (s *Scenario) flushedAt(service string, t time.Duration) bool {
	return slices.ContainsFunc(s.Faults, func(f Fault) bool {
		return f.Kind == Flush && f.Service == service && (t == f.At || f.activeAt(t))
	})
}

// conditionsAt returns the condition of each of a service's replicas.
func (s *Scenario) conditionsAt(service *Service, t time.Duration) []condition {
	common := healthy
	for _, f := range s.Faults {
		if f.Service == service.Name && f.Replica == 0 && f.activeAt(t) {
			common = common.with(f)
		}
	}
	each := slices.Repeat([]condition{common}, service.mostReplicas())
	for _, f := range s.Faults {
		if f.Service == service.Name && f.Replica > 0 && f.activeAt(t) {
			each[f.Replica-1] = each[f.Replica-1].with(f)
		}
	}
	return each
}

// surgeAt returns the factor on a client's load, and the time at which that next changes.
func (s *Scenario) surgeAt(client string, t time.Duration) (factor float64, until time.Duration) {
	factor, until = 1, horizon
	for _, f := range s.Faults {
		switch {
		case f.Kind != Surge || f.Client != client:
		case f.activeAt(t):
			factor *= f.Factor
			until = min(until, f.At+f.For)
		case f.At > t:
			until = min(until, f.At)
		}
	}
	return factor, until
}
