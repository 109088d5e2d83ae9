package service

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Validate reports the first thing that keeps the scenario from running, as an [*Error].
func (s *Scenario) Validate() error { return s.withDefaults().validate() }

// prepared returns the copy that a run plays, which has its defaults filled in and has been validated.
func (s *Scenario) prepared() (*Scenario, error) {
	s = s.withDefaults()
	if err := s.validate(); err != nil {
		return nil, err
	}
	return s, s.checkRequests()
}

// validate needs a scenario with its defaults filled in. Each group of checks relies on those before it.
func (s *Scenario) validate() error {
	err := cmp.Or(
		timeWithin("duration", s.Duration, time.Millisecond),
		listWithin("clients", len(s.Clients), 1),
		listWithin("services", len(s.Services), 1),
		listWithin("faults", len(s.Faults), 0),
	)
	if err != nil {
		return err
	}
	if routes := s.countRoutes(); routes > maxRoutes {
		return tooLarge("services", "%d routes in all, and the most is %d", routes, maxRoutes)
	}
	v := validator{directory: s.directory(), compiler: new(compiler), cached: map[routeID]bool{}}
	for i, c := range s.Clients {
		if s.clientIndex(c.Name) != i {
			return invalid("clients."+c.Name, "two clients have this name")
		}
		if err := v.client("clients."+c.Name, c); err != nil {
			return err
		}
	}
	for i, service := range s.Services {
		if v.index[service.Name] != i {
			return invalid("services."+service.Name, "two services have this name")
		}
		if err := v.service("services."+service.Name, service); err != nil {
			return err
		}
	}
	for i, f := range s.Faults {
		if err := v.fault(fmt.Sprintf("faults[%d]", i), f); err != nil {
			return err
		}
	}
	if err := v.noCycle(); err != nil {
		return err
	}
	return s.checkSize()
}

func (s *Scenario) clientIndex(name string) int {
	return slices.IndexFunc(s.Clients, func(c Client) bool { return c.Name == name })
}

// validator checks the parts of a scenario that refer to other parts.
// Its methods take the path of the part in the file, and return the first mistake in it.
type validator struct {
	directory
	compiler *compiler
	cached   map[routeID]bool // the routes that have a cache in front, among the calls checked so far
}

func (v validator) client(path string, c Client) error {
	if oneIf(c.Rate != 0)+oneIf(c.Users != 0)+oneIf(c.Batch != 0) != 1 {
		return invalid(path, "a client needs exactly one of rate, users and batch, above zero")
	}
	if c.Users == 0 && (c.Think.Mean != 0 || c.Think.Shape != Constant) {
		return invalid(path+".think", "only a client with users thinks")
	}
	return cmp.Or(
		within(path+".rate", c.Rate, 0, maxRate),
		within(path+".users", c.Users, 0, simlimit.OpenCalls),
		within(path+".batch", c.Batch, 0, simlimit.OpenCalls),
		within(path+".instances", c.Instances, 1, maxGuards),
		at(path+".think", c.Think.validate()),
		timeWithin(path+".deadline", c.Deadline, 0),
		listWithin(path+".calls", len(c.Calls), 1),
		v.calls(c.callList()),
	)
}

func (v validator) service(path string, s Service) error {
	return cmp.Or(
		within(path+".workers", s.Workers, 1, maxWorkers),
		v.routes(s),
		within(path+".queue", *cmp.Or(s.Queue, new(int)), 0, maxWorkers),
		timeWithin(path+".queue_timeout", s.QueueTimeout, 0),
		oneOf(path+".order", "order", s.Order, orders),
		timeWithin(path+".reject_cost", s.RejectCost, 0),
		within(path+".limit", s.Limit, 0, maxRate),
		within(path+".replicas", s.Replicas, 1, maxReplicas),
		oneOf(path+".balance", "balance", s.Balance, balances),
		within(path+".slowdown.each", s.Slowdown.Each, 0, maxFactor),
		within(path+".slowdown.above", s.Slowdown.Above, 0, maxWorkers),
		validateGate(path+".gate", s.Gate),
		s.Readiness.validate(path+".readiness"),
		s.Autoscale.validate(path+".autoscale", s.Replicas),
	)
}

func validateGate(path string, settings *ebb.GateSettings) error {
	if settings == nil {
		return nil
	}
	return at(path, withoutGatePrefix(settings.Validate()))
}

func (r *Readiness) validate(path string) error {
	switch {
	case r == nil:
		return nil
	case r.Timeout > r.Every:
		every := units.FormatDuration(r.Every)
		return invalid(path+".timeout", "a probe must end before the next begins, after %s", every)
	}
	return cmp.Or(
		timeWithin(path+".every", r.Every, time.Millisecond),
		timeWithin(path+".timeout", r.Timeout, 1),
		within(path+".failures", r.Failures, 1, maxList),
		within(path+".successes", r.Successes, 1, maxList),
	)
}

func (a *Autoscale) validate(path string, replicas int) error {
	switch {
	case a == nil:
		return nil
	case a.Max < replicas:
		return invalid(path+".max", "%d is below the %d replicas that the service starts with", a.Max, replicas)
	case a.Min > replicas:
		return invalid(path+".min", "%d is above the %d that the service starts with; raise replicas", a.Min, replicas)
	}
	return cmp.Or(
		within(path+".max", a.Max, 1, maxReplicas),
		within(path+".min", a.Min, 1, replicas),
		shareWithin(path+".target", a.Target),
		timeWithin(path+".startup", a.Startup, 0),
		timeWithin(path+".every", a.Every, time.Millisecond),
	)
}

func (v validator) knownService(path, name string) error {
	if _, ok := v.index[name]; ok {
		return nil
	}
	return at(path, suggest.Unknown("service", name, v.serviceNames()))
}

func within[T int | float64](path string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return invalid(path, "%v is not from %v to %d", value, least, int64(most))
}

func shareWithin(path string, share float64) error {
	if share >= 0 && share <= 1 {
		return nil
	}
	return invalid(path, "%s is not from 0%% to 100%%", units.FormatShare(share))
}

func timeWithin(path string, value, least time.Duration) error {
	if value >= least && value <= maxDuration {
		return nil
	}
	return invalid(path, "%s is not from %s to %s",
		units.FormatDuration(value), units.FormatDuration(least), units.FormatDuration(maxDuration))
}

func listWithin(path string, length, least int) error {
	switch {
	case length < least:
		return invalid(path, "there must be at least one")
	case length > maxList:
		return invalid(path, "there are %d, and the most is %d", length, maxList)
	}
	return nil
}

// oneOf checks that a word is among the known ones, and suggests the nearest if it is not.
func oneOf[T ~string](path, kind string, value T, known []T) error {
	if slices.Contains(known, value) {
		return nil
	}
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = string(name)
	}
	return at(path, suggest.Unknown(kind, string(value), names))
}
