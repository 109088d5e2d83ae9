package drill

import (
	"slices"
	"time"

	"github.com/ebbretry/ebb/sim/service"
)

// Case is one standard fault, at one service or client.
type Case struct {
	Target string // empty for the case with no fault
	Name   string // one of Names
	Fault  service.Fault
}

// Calm names the case with no fault.
const Calm = "no fault"

// Names lists the standard faults.
var Names = []string{"pause", "slow", "errors", "dead", "hung", "flush", "surge"}

// The strength of the standard faults.
const (
	SlowFactor  = 3
	ErrorShare  = 0.5
	SurgeFactor = 2
)

func (c Case) String() string {
	if c.Name == Calm {
		return Calm
	}
	return c.Target + " " + c.Name
}

// standardCases starts with the calm one.
func standardCases(s *service.Scenario, t Timing) []Case {
	var cases []Case
	add := func(target, name string, length time.Duration, f service.Fault) {
		f.At, f.For = t.Start, length
		cases = append(cases, Case{target, name, f})
	}
	// A fault that does nothing has the run judged as the others are, so that a backlog that grows by itself is seen.
	add("", Calm, t.Fault, service.Fault{Service: s.Services[0].Name, Kind: service.Slow, Factor: 1})
	calls := s.Calls()
	for _, each := range s.Services {
		name := each.Name
		add(name, "pause", t.Pause, service.Fault{Service: name, Kind: service.Pause})
		add(name, "slow", t.Fault, service.Fault{Service: name, Kind: service.Slow, Factor: SlowFactor})
		add(name, "errors", t.Fault, service.Fault{Service: name, Kind: service.Errors, Share: ErrorShare})
		add(name, "dead", t.Fault, service.Fault{Service: name, Kind: service.Refuse, Replica: 1})
		add(name, "hung", t.Fault, service.Fault{Service: name, Kind: service.Pause, Replica: 1})
		if slices.ContainsFunc(calls, func(c service.NamedCall) bool { return c.Service == name && c.Cache != nil }) {
			add(name, "flush", 0, service.Fault{Service: name, Kind: service.Flush})
		}
	}
	for _, c := range s.Clients {
		if c.Rate > 0 || c.Think.Mean > 0 {
			add(c.Name, "surge", t.Fault, service.Fault{Client: c.Name, Kind: service.Surge, Factor: SurgeFactor})
		}
	}
	return cases
}
