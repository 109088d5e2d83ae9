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
	for list := range s.callLists() {
		for i := range list.calls {
			list.calls[i].fillDefaults()
		}
	}
	return s
}

// fillDefaults replaces the settings that the service points to, since the original scenario shares them.
func (s *Service) fillDefaults() {
	s.Replicas = cmp.Or(s.Replicas, 1)
	s.Order = cmp.Or(s.Order, FIFO)
	s.Balance = cmp.Or(s.Balance, Random)
	if s.Readiness != nil {
		r := *s.Readiness
		r.Every = cmp.Or(r.Every, 10*time.Second)
		r.Timeout = cmp.Or(r.Timeout, min(time.Second, r.Every))
		r.Failures = cmp.Or(r.Failures, 3)
		r.Successes = cmp.Or(r.Successes, 1)
		s.Readiness = &r
	}
	if s.Autoscale != nil {
		a := *s.Autoscale
		a.Min = cmp.Or(a.Min, s.Replicas)
		a.Target = cmp.Or(a.Target, 0.8)
		a.Every = cmp.Or(a.Every, 15*time.Second)
		s.Autoscale = &a
	}
}

func (c *Call) fillDefaults() {
	c.Share = cmp.Or(c.Share, 1)
	c.Times = cmp.Or(c.Times, 1)
	if c.Eject != nil {
		e := *c.Eject
		e.After = cmp.Or(e.After, 5)
		e.For = cmp.Or(e.For, 30*time.Second)
		e.Max = cmp.Or(e.Max, 0.1)
		c.Eject = &e
	}
}
