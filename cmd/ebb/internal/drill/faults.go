package drill

import (
	"slices"
	"time"

	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/service"
)

// Case is one standard fault, at one service or client.
type Case struct {
	Target string // empty for the calm case
	Name   string // one of faultNames, or noFault
	Fault  service.Fault
	// Lasting is set if the fault goes on for the whole watch, so that there is no recovery to judge.
	Lasting bool
}

// noFault names the calm case.
const noFault = "no fault"

// faultNames lists the standard faults, in the order of the grid's columns.
var faultNames = []string{"pause", "slow", "errors", "dead", "hung", "flush", "surge"}

// The strength of the standard faults.
const (
	slowFactor  = 3
	errorShare  = 0.5
	surgeFactor = 2
)

func (c Case) isCalm() bool { return c.Name == noFault }

func (c Case) String() string {
	switch {
	case c.isCalm():
		return noFault
	case c.Lasting:
		return c.Target + " " + c.Name + " for " + units.FormatDuration(c.Fault.For)
	}
	return c.Target + " " + c.Name
}

// standardCases lists the calm case, then the faults of each service, and then those of each client.
func standardCases(s *service.Scenario, t Timing) []Case {
	var cases []Case
	add := func(target, name string, length time.Duration, f service.Fault) {
		f.At, f.For = t.Start, length
		cases = append(cases, Case{Target: target, Name: name, Fault: f})
	}
	// A fault that does nothing has the run judged as the others are, so that a backlog that grows by itself is seen.
	add("", noFault, t.Fault, service.Fault{Service: s.Services[0].Name, Kind: service.Slow, Factor: 1})
	calls := s.Calls()
	for _, each := range s.Services {
		name := each.Name
		add(name, "pause", t.Pause, service.Fault{Service: name, Kind: service.Pause})
		add(name, "slow", t.Fault, service.Fault{Service: name, Kind: service.Slow, Factor: slowFactor})
		add(name, "errors", t.Fault, service.Fault{Service: name, Kind: service.Errors, Share: errorShare})
		add(name, "dead", t.Fault, service.Fault{Service: name, Kind: service.Refuse, Replica: 1})
		add(name, "hung", t.Fault, service.Fault{Service: name, Kind: service.Pause, Replica: 1})
		if slices.ContainsFunc(calls, func(c service.NamedCall) bool { return c.Service == name && c.Cache != nil }) {
			add(name, "flush", 0, service.Fault{Service: name, Kind: service.Flush})
		}
	}
	for _, c := range s.Clients {
		if !c.Background && (c.Rate > 0 || c.Think.Mean > 0) {
			add(c.Name, "surge", t.Fault, service.Fault{Client: c.Name, Kind: service.Surge, Factor: surgeFactor})
		}
	}
	return cases
}

// lastingCases draws out the cases that can go on for the whole watch. They are for
// comparing policies: one that wins a short fault by a quick recovery can lose a long one.
func lastingCases(cases []Case, t Timing) []Case {
	var lasting []Case
	for _, c := range cases {
		if !c.isCalm() && c.Fault.For == t.Fault {
			c.Fault.For, c.Lasting = t.Watch, true
			lasting = append(lasting, c)
		}
	}
	return lasting
}

// in returns the scenario with this case's fault in place of its own, and with the given duration.
func (c Case) in(s *service.Scenario, duration time.Duration) *service.Scenario {
	faulty := *s
	faulty.Faults, faulty.Duration = []service.Fault{c.Fault}, duration
	return &faulty
}

// end is when the fault is over.
func (c Case) end() time.Duration { return c.Fault.At + c.Fault.For }
