package service

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/simlimit"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// Parse reads a scenario from YAML or JSON, fills in its defaults and validates it. Any error is an [*Error].
func Parse(data []byte) (*Scenario, error) {
	if len(data) > simlimit.FileSize {
		return nil, invalid("", "%w: the file is over %d MiB", sim.ErrLimit, simlimit.FileSize>>20)
	}
	documents, err := yamldoc.Parse(data)
	var syntax *yamldoc.Error
	switch {
	case errors.As(err, &syntax):
		return nil, &Error{Line: syntax.Line, Err: errors.New(syntax.Message)}
	case err != nil:
		return nil, at("", err)
	case len(documents) == 0:
		return nil, invalid("", "the file is empty; a scenario needs duration, clients and services")
	case len(documents) > 1:
		return nil, &Error{Line: documents[1].Line, Err: errors.New("a second document starts here; a file holds one scenario")}
	}

	p := &parser{lines: map[string]int{}}
	s := p.scenario(value{parser: p, node: documents[0], line: documents[0].Line})
	if p.err != nil {
		return nil, p.err
	}
	s = s.withDefaults()
	p.matchNames(s)
	if err := p.numberReplicas(s); err != nil {
		return nil, p.locate(err)
	}
	if err := s.validate(); err != nil {
		return nil, p.locate(err)
	}
	return s, nil
}

// parser keeps the first error, so that the code below can read like the format.
type parser struct {
	err         error
	lines       map[string]int // by path
	replicaZero map[int]bool   // the faults that say "replica: 0"
}

// locate gives a validation error the line of its key, or of the nearest one that encloses it.
func (p *parser) locate(err error) error {
	var e *Error
	if errors.As(err, &e) {
		for path := e.Path; e.Line == 0 && path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
			e.Line = p.lines[path]
		}
	}
	return err
}

func (p *parser) scenario(v value) *Scenario {
	s := new(Scenario)
	v.fields(
		optional("name", func(v value) {
			if v.node.Kind != yamldoc.Null { // an empty title, unlike an empty setting, can mean only one thing
				into(&s.Name, asText)(v)
			}
		}),
		required("duration", into(&s.Duration, units.Duration)),
		required("clients", func(v value) {
			v.named(func(name string, v value) { s.Clients = append(s.Clients, readClient(name, v)) })
		}),
		required("services", func(v value) {
			v.named(func(name string, v value) { s.Services = append(s.Services, readService(name, v)) })
		}),
		optional("faults", func(v value) {
			v.items(func(v value) { s.Faults = append(s.Faults, p.fault(len(s.Faults), v)) })
		}),
		optional("$schema", func(value) {}),
	)
	return s
}

func readClient(name string, v value) Client {
	c := Client{Name: name}
	v.fields(
		optional("rate", into(&c.Rate, aboveZero(units.Rate))),
		optional("users", into(&c.Users, aboveZero(units.Count))),
		optional("think", into(&c.Think, ParseDistribution)),
		optional("batch", into(&c.Batch, aboveZero(units.Count))),
		optional("deadline", into(&c.Deadline, aboveZero(units.Duration))),
		optional("instances", into(&c.Instances, aboveZero(units.Count))),
		required("calls", func(v value) { c.Calls = readCalls(v) }),
	)
	return c
}

func readService(name string, v value) Service {
	s := Service{Name: name}
	v.fields(
		required("workers", into(&s.Workers, aboveZero(units.Count))),
		required("work", into(&s.Work, ParseDistribution)),
		optional("assumed", into(&s.Assumed, asBool)),
		optional("queue", into(&s.Queue, asQueue)),
		optional("order", into(&s.Order, asWord[Order])),
		optional("drop_expired", into(&s.DropExpired, asBool)),
		optional("reject_cost", into(&s.RejectCost, units.Duration)),
		optional("limit", into(&s.Limit, aboveZero(units.Rate))),
		optional("replicas", into(&s.Replicas, aboveZero(units.Count))),
		optional("balance", into(&s.Balance, asWord[Balance])),
		optional("calls", func(v value) { s.Calls = readCalls(v) }),
		optional("gate", into(&s.Gate, asGate)),
		optional("slowdown", s.Slowdown.read),
		optional("inherit_deadline", into(&s.InheritDeadline, asBool)),
		optional("report_timeouts", into(&s.ReportTimeouts, asBool)),
		optional("readiness", func(v value) { s.Readiness = readReadiness(v) }),
		optional("autoscale", func(v value) { s.Autoscale = readAutoscale(v) }),
	)
	return s
}

func (s *Slowdown) read(v value) {
	v.fields(
		required("each", into(&s.Each, aboveZero(units.Share))),
		optional("above", into(&s.Above, units.Count)),
	)
}

func readReadiness(v value) *Readiness {
	r := new(Readiness)
	if !v.isOn(
		optional("every", into(&r.Every, aboveZero(units.Duration))),
		optional("timeout", into(&r.Timeout, aboveZero(units.Duration))),
		optional("failures", into(&r.Failures, aboveZero(units.Count))),
		optional("successes", into(&r.Successes, aboveZero(units.Count))),
	) {
		return nil
	}
	return r
}

func readAutoscale(v value) *Autoscale {
	a := new(Autoscale)
	v.fields(
		required("max", into(&a.Max, aboveZero(units.Count))),
		required("startup", into(&a.Startup, units.Duration)),
		optional("target", into(&a.Target, aboveZero(units.Share))),
		optional("min", into(&a.Min, aboveZero(units.Count))),
		optional("every", into(&a.Every, aboveZero(units.Duration))),
	)
	return a
}

func (p *parser) fault(index int, v value) Fault {
	var f Fault
	v.fields(
		optional("service", into(&f.Service, asText)),
		optional("replica", into(&f.Replica, units.Count)),
		optional("client", into(&f.Client, asText)),
		required("kind", into(&f.Kind, asWord[FaultKind])),
		required("at", into(&f.At, units.Duration)),
		optional("for", into(&f.For, aboveZero(units.Duration))),
		optional("share", into(&f.Share, units.Share)),
		optional("factor", into(&f.Factor, asFactor)),
	)
	if f.Kind != Flush && !v.has("for") {
		v.fail(errors.New("for is missing"))
	}
	if (f.Kind == Errors || f.Kind == Lose) && !v.has("share") {
		v.fail(fmt.Errorf("%s needs a share, such as 5%% or 100%%", f.Kind))
	}
	if f.Replica == 0 && v.has("replica") {
		if p.replicaZero == nil {
			p.replicaZero = map[int]bool{}
		}
		p.replicaZero[index] = true
	}
	return f
}

// matchNames lets a reference differ from its name in letter case.
func (p *parser) matchNames(s *Scenario) {
	service, client := nameMatcher(s.serviceNames()), nameMatcher(s.clientNames())
	for _, calls := range s.callers() {
		for i := range calls {
			service(&calls[i].Service)
		}
	}
	for i := range s.Faults {
		service(&s.Faults[i].Service)
		client(&s.Faults[i].Client)
	}
}

// nameMatcher leaves a reference alone if two names differ only in case.
func nameMatcher(names []string) func(*string) {
	byFold := map[string][]string{}
	for _, name := range names {
		byFold[strings.ToLower(name)] = append(byFold[strings.ToLower(name)], name)
	}
	return func(reference *string) {
		if matches := byFold[strings.ToLower(*reference)]; len(matches) == 1 {
			*reference = matches[0]
		}
	}
}

// numberReplicas lets a file count from 0 or from 1. Replicas are alike, so 0 can stand for the last.
func (p *parser) numberReplicas(s *Scenario) error {
	index := s.serviceIndex()
	last := func(f Fault) int {
		if i, ok := index[f.Service]; ok {
			return s.Services[i].Replicas
		}
		return 1
	}
	fromZero := map[string]bool{}
	for i := range p.replicaZero {
		fromZero[s.Faults[i].Service] = true
	}
	for i, f := range s.Faults {
		if p.replicaZero[i] {
			s.Faults[i].Replica = last(f)
		} else if fromZero[f.Service] && f.Replica == last(f) {
			return invalid(fmt.Sprintf("faults[%d].replica", i), "another fault counts the replicas of %s from 0, so the last is %d", f.Service, last(f)-1)
		}
	}
	return nil
}

func asPolicy(text string) (ebb.Policy, error) {
	policy, err := ebb.ParsePolicy(text)
	if invalid := new(ebb.PolicyError); errors.As(err, &invalid) {
		err = invalid.Err // the path already says "policy"
	}
	return policy, err
}

func asQueue(text string) (*int, error) {
	if w := word(text); w == "unbounded" || w == "unlimited" {
		return nil, nil
	}
	places, err := units.Count(text)
	return &places, err
}

func asFactor(text string) (float64, error) {
	return units.Number(strings.TrimRight(text, "xX×"))
}
