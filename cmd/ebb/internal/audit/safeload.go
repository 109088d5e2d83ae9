package audit

import (
	"context"
	_ "embed" // the standard scenario
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// StandardScenario is the file of the pause that a safe load is measured on, unless the user gives another.
//
//go:embed standard.yaml
var StandardScenario []byte

// StandardAssumptions describes StandardScenario.
const StandardAssumptions = "3 replicas, each with its own unbounded queue and 10ms of work a request, pause for 10s and have 3.5 minutes " +
	"to recover. 10 clients each keep their own guards. An attempt times out after 1s, unless the policy says otherwise, and a call after 1m."

const (
	// LoadSteps is the number of loads into which capacity is divided.
	LoadSteps = 20
	// LoadRuns is the number of runs at one load that must all recover.
	LoadRuns = 3
	// limitDivisor keeps one run to seconds, whatever the policy.
	limitDivisor = 10
)

// Baselines are the safe loads to compare a policy's with.
type Baselines struct {
	None    *float64 `json:"none"`
	Default *float64 `json:"default"`
}

var noRetries = ebb.Policy{Attempts: 1, Budget: ebb.NoBudget}

// SafeLoads sets the SafeLoad of each policy that can be simulated: the highest
// share of capacity at which the scenario recovers. Equal policies share one search.
func SafeLoads(ctx context.Context, policies []*Policy, s *service.Scenario, progress func(done, total int)) (Baselines, error) {
	own := load(s)
	switch {
	case len(s.Faults) == 0:
		return Baselines{}, errors.New("the scenario has no fault to recover from")
	case slices.ContainsFunc(s.Faults, func(f service.Fault) bool { return f.At == 0 || f.At+f.For >= s.Duration }):
		return Baselines{}, errors.New("recovery needs some time before the scenario's first fault and after its last")
	case len(s.Policies()) == 0:
		return Baselines{}, errors.New("every call of the scenario is pinned, so there is none to give a policy to")
	case own == 0:
		return Baselines{}, errors.New("the scenario has no load to vary; it needs a client with a rate or users, and a service that takes time")
	}
	distinct := []ebb.Policy{noRetries, {}}
	position := map[ebb.Policy]int{noRetries: 0, {}: 1}
	for _, p := range policies {
		if _, seen := position[p.Policy]; !seen && p.Fit != Unfitted {
			position[p.Policy] = len(distinct)
			distinct = append(distinct, p.Policy)
		}
	}
	var done atomic.Int64
	loads, err := parallel.Map(ctx, len(distinct), func(ctx context.Context, i int) (*float64, error) {
		defer func() { progress(int(done.Add(1)), len(distinct)) }()
		share, err := safeLoad(ctx, s.WithPolicy(distinct[i]), own)
		if errors.Is(err, sim.ErrLimit) && distinct[i] != noRetries {
			return nil, nil // the policy's fault, not the scenario's
		}
		return &share, err
	})
	if err != nil {
		return Baselines{}, err
	}
	for _, p := range policies {
		if p.Fit == Unfitted {
			continue
		}
		if p.SafeLoad = loads[position[p.Policy]]; p.SafeLoad == nil {
			p.Notes = append(p.Notes, "It makes too many attempts to simulate, so it has no safe load.")
		}
	}
	return Baselines{loads[0], loads[1]}, nil
}

// safeLoad bisects, taking it that a load which is safe makes every lower one so.
func safeLoad(ctx context.Context, s *service.Scenario, own float64) (float64, error) {
	safe, unsafe := 0, LoadSteps
	for unsafe-safe > 1 {
		step := (safe + unsafe) / 2
		ok, err := recovers(ctx, scaled(s, float64(step)/LoadSteps/own))
		if err != nil {
			return 0, err
		}
		if ok {
			safe = step
		} else {
			unsafe = step
		}
	}
	return float64(safe) / LoadSteps, nil
}

func recovers(ctx context.Context, s *service.Scenario) (bool, error) {
	for run := range LoadRuns {
		r, err := service.Run(simlimit.Divide(ctx, limitDivisor), s, sim.Seed{Base: 1, Run: run})
		if err != nil || r.Recovered != 1 || !endsWell(r, s) {
			return false, err
		}
	}
	return true, nil
}

// endsWell requires that most calls succeed at the end. Recovery alone is measured
// against the time before the fault, and a short timeout can ruin that too.
func endsWell(r service.Result, s *service.Scenario) bool {
	last := r.Goodput[len(r.Goodput)*9/10:]
	goodput := sim.Summarize(last, func(rate float64) float64 { return rate }).Mean
	return goodput >= float64(r.Calls)/s.Duration.Seconds()/2
}

// scaled returns a copy with factor times the traffic.
func scaled(s *service.Scenario, factor float64) *service.Scenario {
	copied := *s
	copied.Clients = slices.Clone(s.Clients)
	for i := range copied.Clients {
		c := &copied.Clients[i]
		c.Rate *= factor
		if c.Users > 0 {
			c.Users = max(1, int(math.Round(float64(c.Users)*factor)))
		}
	}
	return &copied
}

// load is the share of its capacity that first attempts ask of the busiest service, if nothing queues.
func load(s *service.Scenario) float64 {
	services := map[string]service.Service{}
	for _, each := range s.Services {
		services[each.Name] = each
	}
	// A worker is held for its own work and for its calls. Order has each service after those it calls.
	held := map[string]float64{}
	var order []string
	var timeOf func(calls []service.Call) float64
	timeOf = func(calls []service.Call) (seconds float64) {
		for _, call := range calls {
			if _, known := held[call.Service]; !known {
				held[call.Service] = services[call.Service].Work.Mean.Seconds() + timeOf(services[call.Service].Calls)
				order = append(order, call.Service)
			}
			seconds += held[call.Service] + 2*call.Latency.Seconds()
		}
		return seconds
	}
	arrivals := map[string]float64{}
	send := func(rate float64, calls []service.Call) {
		for _, call := range calls {
			arrivals[call.Service] += rate
		}
	}
	for _, c := range s.Clients {
		cycle := c.Think.Mean.Seconds() + timeOf(c.Calls)
		if c.Users > 0 && cycle > 0 {
			send(float64(c.Users)/cycle, c.Calls)
		}
		send(c.Rate, c.Calls)
	}
	highest := 0.0
	for _, name := range slices.Backward(order) {
		each := services[name]
		send(arrivals[name], each.Calls)
		highest = max(highest, arrivals[name]*held[name]/float64(each.Workers*max(1, each.Replicas)))
		if each.Limit > 0 {
			highest = max(highest, arrivals[name]/each.Limit)
		}
	}
	return highest
}
