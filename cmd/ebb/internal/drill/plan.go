package drill

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// ErrNoSteadyTraffic is why a scenario of batches has no plan.
var ErrNoSteadyTraffic = errors.New(
	"a drill needs steady traffic, and every client is a batch or in the background; give one a rate or users")

// Timing is the course of every run of a drill. It does not depend on the traffic, so that systems and loads compare.
type Timing struct {
	Start        time.Duration // when the fault begins
	Pause, Fault time.Duration // how long a pause lasts, and any other fault
	Length       time.Duration // of the simulation that gives the figures
	Watch        time.Duration // the longest wait for recovery, after the fault has ended
}

// Plan is the drill of one scenario. It also serves for that scenario under other policies and loads.
type Plan struct {
	Timing
	// Cases starts with the calm one.
	Cases []Case
	// Lasting is no part of the drill itself. Its cases are for comparing policies.
	Lasting []Case
	// Played, if set, is called from any goroutine after each case that is played.
	Played func()

	// These short cuts end the watch early: for a system that is not improving, and for one that has recovered.
	failsEarly, passesEarly bool

	requestRate float64         // a second, before any retry
	busiestRate float64         // the calls a second of the client that makes most
	leadIns     []time.Duration // by client; see quiet.go
	nodes       int             // the services, routes and clients
}

const (
	// A drill takes short cuts if watching every case to the end would plan more than patientRequests.
	patientRequests = 20e6
	// A case gets usualRuns, or as many as fit in usualRequests over the whole grid.
	usualRuns, usualRequests = 4, 25e6
	// A system with little traffic gets up to mostRuns, so that a cell's share rests on about callsPerCell.
	mostRuns, callsPerCell = 32, 200
	// mostKept bounds the results that are held at once, as runs times services, routes and clients.
	mostKept = 100_000
)

// NewPlan fits the drill to the scenario. A watch of 0 leaves that to the plan too.
func NewPlan(s *service.Scenario, watch time.Duration) (*Plan, error) {
	if !slices.ContainsFunc(s.Clients, isJudged) {
		return nil, ErrNoSteadyTraffic
	}
	p := &Plan{requestRate: requestRate(s), nodes: len(s.Services) + len(scenario.Routes(s)) + len(s.Clients)}
	p.leadIns = leadIns(s, p.requestRate)
	for _, c := range s.Clients {
		p.busiestRate = max(p.busiestRate, callRate(c))
	}
	unit := timeUnit(s)
	p.Timing = Timing{Start: 10 * unit, Pause: 10 * unit, Fault: 30 * unit, Length: 80 * unit, Watch: 300 * unit}
	p.Cases = standardCases(s, p.Timing)
	if watch > 0 {
		p.Watch = max(watch, p.Length-p.Start-p.Fault)
	} else {
		p.failsEarly = p.requestRate*p.Watch.Seconds()*float64(len(p.Cases)) > patientRequests
		p.passesEarly = p.failsEarly && !remembersFaults(s)
	}
	p.Lasting = lastingCases(p.Cases, p.Timing)
	// The last case is a surge, if there is one, and so plans the most requests.
	for _, c := range []Case{p.Cases[0], p.Cases[len(p.Cases)-1]} {
		if err := c.in(s, p.watchEnd(c)).Validate(); err != nil {
			return nil, fmt.Errorf("the drill sets its own duration, of %s with its watch: %w",
				units.FormatDuration(p.watchEnd(c)), err)
		}
	}
	return p, nil
}

// timeUnit is what a drill's times are counted in. It is a second, or the
// slowest route's work, so that a fault outlasts the work that it should disturb.
func timeUnit(s *service.Scenario) time.Duration {
	unit := time.Second
	for _, each := range s.Services {
		for _, route := range each.AllRoutes() {
			unit = max(unit, route.Work.Mean.Round(time.Second))
		}
	}
	return unit
}

// remembersFaults reports whether a system can look well, and fail minutes later from the same fault.
func remembersFaults(s *service.Scenario) bool {
	return slices.ContainsFunc(s.Services, func(each service.Service) bool { return each.Autoscale != nil }) ||
		slices.ContainsFunc(s.Calls(), func(c service.NamedCall) bool { return c.Cache != nil || c.Eject != nil })
}

// requestRate returns the requests a second at all services together, with no fault and no retry.
func requestRate(s *service.Scenario) float64 {
	calm := *s
	calm.Faults, calm.Duration = nil, time.Minute
	return calm.Requests() / calm.Duration.Seconds()
}

// Hasty returns a plan that takes every short cut, for a search whose result the whole drill will check.
func (p *Plan) Hasty() *Plan {
	hasty := *p
	hasty.failsEarly, hasty.passesEarly = true, true
	hasty.Played = nil
	return &hasty
}

func (p *Plan) watchEnd(c Case) time.Duration { return c.end() + p.Watch }

// simulatedTime returns how much is simulated for a case that recovers at once.
func (p *Plan) simulatedTime() time.Duration {
	if p.passesEarly {
		return p.Length
	}
	return p.Length + p.watchEnd(p.Cases[0])
}

// gridRequests returns what one run of every case plans, if each recovers at once and nothing is retried.
func (p *Plan) gridRequests() float64 {
	return p.requestRate * p.simulatedTime().Seconds() * float64(len(p.Cases))
}

// UsualRuns returns the runs of each case that suit the system's size.
func (p *Plan) UsualRuns() int {
	affordable := int(max(1, min(usualRuns, usualRequests/p.gridRequests())))
	if affordable < usualRuns {
		return affordable
	}
	wanted := int(min(math.Ceil(callsPerCell/(p.busiestRate*p.Length.Seconds())), mostRuns))
	// Runs past the usual take only a tenth of the room, which leaves enough for several policies.
	return max(usualRuns, min(wanted, mostKept/10/(len(p.Cases)*p.nodes)))
}

// Work counts the runs of each case that a command will make.
type Work struct {
	Kept   int // those whose results are held until the end
	Played int // those that follow the plan, the kept ones included
	Hasty  int // those that follow its [Plan.Hasty] form
}

// CheckSize refuses work that would take too long, or too much memory.
func (p *Plan) CheckSize(j *study.Job, s *service.Scenario, w Work) error {
	cost := func(p *Plan, runs int) float64 {
		calm := *s
		calm.Faults, calm.Duration = nil, p.simulatedTime()
		return scenario.RunCost(&calm) * float64(runs*len(p.Cases))
	}
	kept := w.Kept * len(p.Cases) * p.nodes
	if cost(p, w.Played)+cost(p.Hasty(), w.Hasty) > scenario.MostRequests || kept > mostKept {
		return fmt.Errorf("%w: about %d runs of %d standard faults are too many at this size; lower %s, "+
			"drill fewer services, or scale down the load and the workers together",
			sim.ErrLimit, w.Played+w.Hasty, len(p.Cases)-1, j.Flag("runs"))
	}
	return nil
}
