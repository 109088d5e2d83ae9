package service

import (
	"cmp"
	"time"
)

// withDefaults returns a copy with a value in every field that was left at zero.
// Everything past the package's entry points works on such a copy.
func (s *Scenario) withDefaults() *Scenario {
	s = s.clone()
	for i := range s.Clients {
		s.Clients[i].Instances = cmp.Or(s.Clients[i].Instances, 1)
	}
	for i := range s.Services {
		s.Services[i].fillDefaults()
	}
	for _, calls := range s.callers() {
		for i := range calls {
			calls[i].fillDefaults()
		}
	}
	return s
}

func (s *Service) fillDefaults() {
	s.Replicas, s.Order, s.Balance = cmp.Or(s.Replicas, 1), cmp.Or(s.Order, FIFO), cmp.Or(s.Balance, Random)
	if r := s.Readiness; r != nil {
		every := cmp.Or(r.Every, 10*time.Second)
		s.Readiness = &Readiness{Every: every, Timeout: cmp.Or(r.Timeout, min(time.Second, every)), Failures: cmp.Or(r.Failures, 3), Successes: cmp.Or(r.Successes, 1)}
	}
	if a := s.Autoscale; a != nil {
		s.Autoscale = &Autoscale{Min: cmp.Or(a.Min, s.Replicas), Max: a.Max, Target: cmp.Or(a.Target, 0.8), Startup: a.Startup, Every: cmp.Or(a.Every, 15*time.Second)}
	}
}

func (c *Call) fillDefaults() {
	c.Share, c.Times = cmp.Or(c.Share, 1), cmp.Or(c.Times, 1)
	if e := c.Eject; e != nil {
		c.Eject = &Eject{After: cmp.Or(e.After, 5), For: cmp.Or(e.For, 30*time.Second), Max: cmp.Or(e.Max, 0.1), NoPanic: e.NoPanic}
	}
}
