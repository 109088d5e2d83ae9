package service

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/simlimit"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// Parse reads a scenario from YAML or JSON, fills in its defaults and validates it. Any error is an [*Error].
func Parse(data []byte) (*Scenario, error) {
	s, err := parse(data)
	// A no-break space is the likeliest cause of any mistake, and the one that no editor shows.
	var space *yamldoc.Error
	if err != nil && len(data) <= simlimit.FileSize && errors.As(yamldoc.CheckSpaces(data), &space) {
		return nil, &Error{Line: space.Line, Err: errors.New(space.Message)}
	}
	return s, err
}

func parse(data []byte) (*Scenario, error) {
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	p := &parser{lines: map[string]int{}, replicaZero: map[int]bool{}}
	s := p.scenario(value{parser: p, node: root, line: root.Line})
	if p.err != nil {
		return nil, p.err
	}
	s = s.withDefaults()
	s.matchNames()
	if err := p.numberReplicas(s); err != nil {
		return nil, p.locate(err)
	}
	if err := s.validate(); err != nil {
		return nil, p.locate(err)
	}
	return s, nil
}

// onlyDocument reads the syntax of a file, which must hold exactly one document.
func onlyDocument(data []byte) (*yamldoc.Node, error) {
	if len(data) > simlimit.FileSize {
		return nil, tooLarge("", "the file is over %d MiB", simlimit.FileSize>>20)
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
		second := errors.New("a second document starts here; a file holds one scenario")
		return nil, &Error{Line: documents[1].Line, Err: second}
	}
	return documents[0], nil
}

// parser keeps the first error that it meets, so that the code which reads each part can look like a list of its keys.
type parser struct {
	err         error
	lines       map[string]int // the line of each path that has been read
	replicaZero map[int]bool   // the faults that say "replica: 0"
}

// locate gives a validation error the line of its key, or of the nearest one that encloses it.
func (p *parser) locate(err error) error {
	var e *Error
	if !errors.As(err, &e) {
		return err
	}
	for path := e.Path; e.Line == 0 && path != ""; {
		e.Line = p.lines[path]
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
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
		optional("background", into(&c.Background, asBool)),
		required("calls", func(v value) { c.Calls = readCalls(v) }),
	)
	return c
}

func readService(name string, v value) Service {
	s := Service{Name: name}
	v.fields(
		required("workers", into(&s.Workers, aboveZero(units.Count))),
		optional("work", into(&s.Work, ParseDistribution)),
		optional("routes", func(v value) { s.Routes = readRoutes(v) }),
		optional("write", into(&s.Write, asBool)),
		optional("assumed", into(&s.Assumed, asBool)),
		optional("busiest", into(&s.Busiest, aboveZero(units.Count))),
		optional("queue", into(&s.Queue, asQueue)),
		optional("queue_timeout", into(&s.QueueTimeout, aboveZero(units.Duration))),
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
	if !v.has("routes") && !v.has("work") {
		v.fail(errors.New("work is missing"))
	}
	for _, key := range []string{"work", "calls", "write"} {
		if v.has("routes") && v.has(key) {
			v.failAt(key, errOwnRoute)
		}
	}
	return s
}

// sharedByRoutes lists the keys of a service that people are likely to try on a route.
var sharedByRoutes = []string{"workers", "replicas", "queue", "queue_timeout", "limit", "gate"}

func readRoutes(v value) (routes []Route) {
	v.named(func(name string, v value) {
		r := Route{Name: oneSpaced(name)}
		for _, key := range sharedByRoutes {
			if v.hasKey(key) {
				v.fail(fmt.Errorf("%s belongs to the service, whose routes all share it", key))
			}
		}
		v.fields(
			required("work", into(&r.Work, ParseDistribution)),
			optional("calls", func(v value) { r.Calls = readCalls(v) }),
			optional("write", func(v value) {
				r.Write = new(bool)
				into(r.Write, asBool)(v)
			}),
			optional("bypass_workers", into(&r.BypassWorkers, asBool)),
		)
		routes = append(routes, r)
	})
	if len(routes) == 0 {
		v.fail(errors.New("there must be at least one"))
	}
	return routes
}

func (s *Slowdown) read(v value) {
	v.fields(
		required("each", into(&s.Each, aboveZero(units.Share))),
		optional("above", into(&s.Above, units.Count)),
	)
}

func readReadiness(v value) *Readiness {
	r := new(Readiness)
	on := v.onOrFields(
		optional("every", into(&r.Every, aboveZero(units.Duration))),
		optional("timeout", into(&r.Timeout, aboveZero(units.Duration))),
		optional("failures", into(&r.Failures, aboveZero(units.Count))),
		optional("successes", into(&r.Successes, aboveZero(units.Count))),
	)
	if !on {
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
		optional("behavior", into(&a.Behavior, asBool)),
	)
	return a
}

func (p *parser) fault(index int, v value) Fault {
	var f Fault
	v.fields(
		optional("service", into(&f.Service, asText)),
		optional("route", into(&f.Route, asRoute)),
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
		p.replicaZero[index] = true
	}
	return f
}

func asPolicy(text string) (ebb.Policy, error) {
	policy, err := ebb.ParsePolicy(text)
	var policyErr *ebb.PolicyError
	if errors.As(err, &policyErr) {
		err = policyErr.Err // the path already says "policy"
	}
	return policy, err
}

// asGate reads on, off, or the text of a gate's settings. It returns nil for off.
func asGate(text string) (*ebb.GateSettings, error) {
	if on, err := asBool(text); err == nil {
		if !on {
			return nil, nil
		}
		text = ""
	}
	settings, err := ebb.ParseGateSettings(text)
	return &settings, withoutGatePrefix(err)
}

// withoutGatePrefix is for an error whose path already says "gate".
func withoutGatePrefix(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(err.Error(), "gate: "))
}

// asQueue reads a number of places. It returns nil for a queue with no bound.
func asQueue(text string) (*int, error) {
	if w := word(text); w == "unbounded" || w == "unlimited" {
		return nil, nil
	}
	places, err := units.Count(text)
	return &places, err
}

// oneSpaced makes "GET  /a" and "GET /a" one route, since people line up their methods and paths.
func oneSpaced(name string) string { return strings.Join(strings.Fields(name), " ") }

func asRoute(text string) (string, error) { return oneSpaced(text), nil }

// asFactor reads 3, or 3x.
func asFactor(text string) (float64, error) {
	return units.Number(strings.TrimRight(text, "xX×"))
}
