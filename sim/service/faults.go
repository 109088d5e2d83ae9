package service

import (
	"slices"
	"time"
)

// condition is the sum of the faults that act on one replica.
type condition struct {
	paused, refusing bool
	failing, losing  float64 // shares of requests
	slowdown         float64
}

var healthy = condition{slowdown: 1}

func (f Fault) activeAt(t time.Duration) bool { return t >= f.At && t < f.At+f.For }

// with treats overlapping faults as independent.
func (c condition) with(f Fault) condition {
	switch f.Kind {
	case Pause:
		c.paused = true
	case Refuse:
		c.refusing = true
	case Errors:
		c.failing += (1 - c.failing) * f.Share
	case Lose:
		c.losing += (1 - c.losing) * f.Share
	case Slow:
		c.slowdown *= f.Factor
	}
	return c
}

// flushedAt reports whether the caches in front of the service are empty at t. A flush that lasts no time covers its own instant.
func (s *Scenario) flushedAt(service string, t time.Duration) bool {
	return slices.ContainsFunc(s.Faults, func(f Fault) bool {
		return f.Kind == Flush && f.Service == service && (t == f.At || f.activeAt(t))
	})
}

// conditionsAt gives the condition of each of a service's replicas.
func (s *Scenario) conditionsAt(service *Service, t time.Duration) []condition {
	all := healthy
	for _, f := range s.Faults {
		if f.Service == service.Name && f.Replica == 0 && f.activeAt(t) {
			all = all.with(f)
		}
	}
	each := slices.Repeat([]condition{all}, service.mostReplicas())
	for _, f := range s.Faults {
		if f.Service == service.Name && f.Replica > 0 && f.activeAt(t) {
			each[f.Replica-1] = each[f.Replica-1].with(f)
		}
	}
	return each
}

// surgeAt is the factor on a client's load, and the time at which it next changes.
func (s *Scenario) surgeAt(client string, t time.Duration) (factor float64, until time.Duration) {
	factor, until = 1, horizon
	for _, f := range s.Faults {
		switch {
		case f.Kind != Surge || f.Client != client:
		case f.activeAt(t):
			factor, until = factor*f.Factor, min(until, f.At+f.For)
		case f.At > t:
			until = min(until, f.At)
		}
	}
	return factor, until
}
