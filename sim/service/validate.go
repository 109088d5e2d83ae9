package service

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Error is a fault in a scenario.
type Error struct {
	Line int    // in the file; 0 if the scenario was not read from one
	Path string // such as services.db.workers; empty for the whole
	Err  error
}

func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Path != "" {
		text = e.Path + ": " + text
	}
	if e.Line > 0 {
		text = fmt.Sprintf("line %d: %s", e.Line, text)
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

func invalid(path, format string, values ...any) error {
	return &Error{Path: path, Err: fmt.Errorf(format, values...)}
}

func at(path string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Path: path, Err: err}
}

// Validate reports the first thing that keeps the scenario from running, as an [*Error].
func (s *Scenario) Validate() error { return s.withDefaults().validate() }

// prepared returns the copy that a run plays.
func (s *Scenario) prepared() (*Scenario, error) {
	s = s.withDefaults()
	return s, s.validate()
}

func (s *Scenario) validate() error {
	err := cmp.Or(
		timeWithin("duration", s.Duration, time.Millisecond),
		listWithin("clients", len(s.Clients), 1), listWithin("services", len(s.Services), 1),
		listWithin("faults", len(s.Faults), 0),
	)
	if err != nil {
		return err
	}
	v := validator{s, s.serviceIndex(), map[string]bool{}}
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
	if err := v.cycle(); err != nil {
		return err
	}
	return s.checkSize()
}

func (s *Scenario) clientIndex(name string) int {
	return slices.IndexFunc(s.Clients, func(c Client) bool { return c.Name == name })
}

type validator struct {
	*Scenario
	index  map[string]int
	cached map[string]bool // the services with a cache in front
}

func (v validator) client(path string, c Client) error {
	loads := 0
	for _, isSet := range []bool{c.Rate != 0, c.Users != 0, c.Batch != 0} {
		if isSet {
			loads++
		}
	}
	if loads != 1 {
		return invalid(path, "a client needs exactly one of rate, users and batch, above zero")
	}
	if c.Users == 0 && (c.Think.Mean != 0 || c.Think.Shape != Constant) {
		return invalid(path+".think", "only a client with users thinks")
	}
	return cmp.Or(
		within(path+".rate", c.Rate, 0, maxRate), within(path+".users", c.Users, 0, simlimit.OpenCalls),
		within(path+".batch", c.Batch, 0, simlimit.OpenCalls), within(path+".instances", c.Instances, 1, maxGuards),
		at(path+".think", c.Think.validate()), timeWithin(path+".deadline", c.Deadline, 0),
		listWithin(path+".calls", len(c.Calls), 1), v.calls(path, c.Calls),
	)
}

func (v validator) service(path string, s Service) error {
	return cmp.Or(
		within(path+".workers", s.Workers, 1, maxWorkers), at(path+".work", s.Work.validate()),
		within(path+".queue", *cmp.Or(s.Queue, new(int)), 0, maxWorkers),
		oneOf(path+".order", "order", s.Order, orders), timeWithin(path+".reject_cost", s.RejectCost, 0),
		within(path+".limit", s.Limit, 0, maxRate), within(path+".replicas", s.Replicas, 1, maxReplicas),
		oneOf(path+".balance", "balance", s.Balance, balances),
		listWithin(path+".calls", len(s.Calls), 0), v.calls(path, s.Calls),
		within(path+".slowdown.each", s.Slowdown.Each, 0, maxFactor), within(path+".slowdown.above", s.Slowdown.Above, 0, maxWorkers),
		validateGate(path+".gate", s.Gate), s.Readiness.validate(path+".readiness"), s.Autoscale.validate(path+".autoscale", s.Replicas),
	)
}

func (r *Readiness) validate(path string) error {
	switch {
	case r == nil:
		return nil
	case r.Timeout > r.Every:
		return invalid(path+".timeout", "a probe must end before the next begins, after %s", units.FormatDuration(r.Every))
	}
	return cmp.Or(
		timeWithin(path+".every", r.Every, time.Millisecond), timeWithin(path+".timeout", r.Timeout, 1),
		within(path+".failures", r.Failures, 1, maxList), within(path+".successes", r.Successes, 1, maxList),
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
		within(path+".max", a.Max, 1, maxReplicas), within(path+".min", a.Min, 1, replicas), shareWithin(path+".target", a.Target),
		timeWithin(path+".startup", a.Startup, 0), timeWithin(path+".every", a.Every, time.Millisecond),
	)
}

func (v validator) knownService(path, name string) error {
	if _, ok := v.index[name]; ok {
		return nil
	}
	return at(path, suggest.Unknown("service", name, v.serviceNames()))
}

func (s *Scenario) serviceNames() []string {
	names := make([]string, len(s.Services))
	for i, service := range s.Services {
		names[i] = service.Name
	}
	return names
}

func (s *Scenario) clientNames() []string {
	names := make([]string, len(s.Clients))
	for i, c := range s.Clients {
		names[i] = c.Name
	}
	return names
}

func (v validator) fault(path string, f Fault) error {
	shortest := time.Duration(1)
	if f.Kind == Flush {
		shortest = 0
	}
	err := cmp.Or(oneOf(path+".kind", "kind", f.Kind, faultKinds), timeWithin(path+".at", f.At, 0), timeWithin(path+".for", f.For, shortest))
	if err != nil {
		return err
	}
	takesShare, takesFactor := f.Kind == Errors || f.Kind == Lose, f.Kind == Slow || f.Kind == Surge
	switch {
	case f.At >= v.Duration:
		return invalid(path+".at", "%s is not before the end of the scenario, at %s", units.FormatDuration(f.At), units.FormatDuration(v.Duration))
	case !takesShare && f.Share != 0:
		return invalid(path+".share", "%s takes no share; errors and lose do", f.Kind)
	case !takesFactor && f.Factor != 0:
		return invalid(path+".factor", "%s takes no factor; slow and surge do", f.Kind)
	case !(f.Share >= 0 && f.Share <= 1):
		return shareWithin(path+".share", f.Share)
	case takesFactor && !(f.Factor > 0 && f.Factor <= maxFactor):
		return invalid(path+".factor", "%s needs a factor above 0 and at most %d, such as 3", f.Kind, maxFactor)
	case f.Kind == Surge:
		return v.surge(path, f)
	case f.Client != "" || f.Service == "":
		return invalid(path, "%s happens to a service; only surge happens to a client", f.Kind)
	}
	if err := v.knownService(path+".service", f.Service); err != nil {
		return err
	}
	switch replicas := v.Services[v.index[f.Service]].Replicas; {
	case f.Replica < 0 || f.Replica > replicas:
		return invalid(path+".replica", "%s has only %d", f.Service, replicas)
	case f.Kind == Flush && f.Replica != 0:
		return invalid(path+".replica", "flush takes no replica; a cache stands in front of them all")
	case f.Kind == Flush && !v.cached[f.Service]:
		return invalid(path+".service", "no call to %s has a cache to flush", f.Service)
	}
	return nil
}

func (v validator) surge(path string, f Fault) error {
	i := v.clientIndex(f.Client)
	switch {
	case f.Service != "" || f.Replica != 0 || f.Client == "":
		return invalid(path, "surge happens to a client, not to a service")
	case i < 0:
		return at(path+".client", suggest.Unknown("client", f.Client, v.clientNames()))
	case v.Clients[i].Rate == 0 && v.Clients[i].Think.Mean == 0:
		return invalid(path+".client", "a surge needs a client with a rate, or users who think")
	}
	return nil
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
	return invalid(path, "%s is not from %s to %s", units.FormatDuration(value), units.FormatDuration(least), units.FormatDuration(maxDuration))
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
