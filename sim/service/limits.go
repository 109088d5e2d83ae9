package service

import (
	"fmt"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Limits on a scenario and on one run of it.
const (
	maxDuration = 7 * 24 * time.Hour
	maxReplicas = 100_000 // over all services
	// maxGuards counts each instance and replica once for each of its calls; see Call.weight.
	maxGuards = 10_000_000
	// maxRequests is the most attempts in a run. A scenario may plan a fifth of them, before any retry.
	maxRequests = 500_000_000
	maxQueued   = 50_000_000 // over all queues; one that keeps its deadline counts twice
	// mostCallsHeld stops a fan-out that outgrows the limit on open calls between two checks.
	mostCallsHeld  = 2 * simlimit.OpenCalls
	eventsPerCheck = 1 << 14

	maxList    = 1000 // clients, services, faults, or calls of one
	maxWorkers = 1_000_000_000
	maxRate    = 1e9
	maxFactor  = 1_000_000

	// Nothing is played past horizon, which keeps every sum of times from overflowing.
	horizon = 50 * 365 * 24 * time.Hour
)

// weight is the memory that each instance needs for the call, in sets of plain guards.
func (c Call) weight(to *Service) int64 {
	weight := int64(1)
	if rules, err := core.Compile(c.Policy); err == nil && rules.HasOptionalGuards() {
		weight = 5
	}
	if c.Shared {
		weight += 8
	}
	if c.Pool > 0 {
		weight++
	}
	if c.picksReplica() {
		weight += int64(to.mostReplicas())
	}
	return weight
}

func (s *Scenario) checkSize() error {
	var guards, replicas, callers int64
	f := s.flow()
	count := func(instances int, calls []Call) {
		for _, c := range calls {
			guards += c.weight(&s.Services[f.index[c.Service]]) * int64(instances)
		}
	}
	for _, c := range s.Clients {
		count(c.Instances, c.Calls)
		callers += int64(c.Users + c.Batch)
	}
	for _, service := range s.Services {
		count(service.mostReplicas(), service.Calls)
		replicas += int64(service.mostReplicas())
	}
	switch requests := f.requests(); {
	case replicas > maxReplicas:
		return invalid("services", "%w: %d replicas in all, and the most is %d", sim.ErrLimit, replicas, maxReplicas)
	case callers > simlimit.OpenCalls:
		return invalid("clients", "%w: %d users and batched calls in all, and the most is %d", sim.ErrLimit, callers, simlimit.OpenCalls)
	case guards > maxGuards:
		return invalid("clients", "%w: the instances need %d sets of guards, and the most is %d", sim.ErrLimit, guards, maxGuards)
	case !(requests <= maxRequests/5):
		return invalid("duration", "%w: about %.3g requests in a run, and the most is %d; shorten it, or scale down the load and the workers together",
			sim.ErrLimit, requests, maxRequests/5)
	}
	return nil
}

// effort is what a run has cost so far.
type effort struct {
	requests   int64 // attempts, and whatever takes about as long to play
	scanned    int64 // replicas that balancers have looked at
	overflowed bool  // a call was not made, for want of room

	checkedAt    time.Duration
	atLastCheck  int64 // the requests when checkedAt was first seen
	atLastEnding int64 // the requests when a client's call last ended
}

func (m *model) stopped(format string, values ...any) error {
	return fmt.Errorf("%w: stopped at %v of simulated time: %s", sim.ErrLimit, m.now.Round(time.Millisecond), fmt.Sprintf(format, values...))
}

// checkLimits stops a run that has outgrown its estimate, as retries can make it. The limits are divided by divisor.
func (m *model) checkLimits(divisor int) error {
	e := &m.effort
	if m.now != e.checkedAt {
		e.checkedAt, e.atLastCheck = m.now, e.requests
	}
	queued, withDeadlines, longest := 0, 0, m.servers[0]
	for _, s := range m.servers {
		withDeadlines += s.queued * bit(s.spec.InheritDeadline)
		if queued += s.queued; s.queued > longest.queued {
			longest = s
		}
	}
	switch mostOpen := simlimit.OpenCalls / divisor; {
	case queued+withDeadlines > maxQueued/divisor:
		return m.stopped("%d requests are queued, most of them at %s; bound its queue, limit the attempts, or shorten the scenario", queued, longest.Name)
	case e.overflowed || max(m.jobs.live, m.calls.live) > mostOpen || m.events.size > 4*mostOpen:
		return m.stopped("too many calls are in progress at once (the most is %d); give them a timeout or a deadline, or lower the load", mostOpen)
	case e.requests+e.scanned/64 > maxRequests/int64(divisor):
		return m.stopped("the run has done the work of %d requests; limit the attempts, or shorten the scenario", maxRequests/divisor)
	case e.requests-e.atLastCheck > m.patience():
		return m.stopped("calls fail and start again in no time at all; give the call a latency, the policy a wait, or the users time to think")
	}
	return nil
}

// patience is how many requests may pass without progress before the run counts as stuck.
func (m *model) patience() int64 { return 1_000_000 + 20*int64(max(m.jobs.peak, m.calls.peak)) }
