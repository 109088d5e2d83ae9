package service

import (
	"fmt"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// These limits bound the time and the memory of a run. docs/scenarios.md lists them for users.
const (
	maxDuration = 7 * 24 * time.Hour
	maxReplicas = 100_000 // over all services
	maxRoutes   = 1000    // over all services
	// maxGuards counts each instance and replica once for each of its calls, and more for some: see Call.weight.
	maxGuards = 10_000_000
	// maxRequests is the most attempts in a run, and maxPlanned the most that a scenario may plan before any retry.
	maxRequests = 500_000_000
	maxPlanned  = maxRequests / 5
	// maxQueued is the most requests in all queues. Some count as more than one: see Service.queueWeight.
	maxQueued = 50_000_000
	// eventsPerCheck is how many events are played between two checks of the limits.
	eventsPerCheck = 1 << 14
	// maxCallRecords stops a fan-out that outgrows the limit on open calls between two checks.
	maxCallRecords = 2 * simlimit.OpenCalls

	maxList    = 1000 // clients, services, faults, or calls in one list
	maxWorkers = 1_000_000_000
	maxRate    = 1e9
	maxFactor  = 1_000_000

	// Nothing is played past horizon, which keeps every sum of times from overflowing.
	horizon = 50 * 365 * 24 * time.Hour
)

// weight is the memory that each instance needs for the call, in sets of plain guards.
func (c Call) weight(rules *core.Rules, to *Service) int64 {
	weight := int64(1)
	if rules.HasOptionalGuards() {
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

// checkSize refuses a scenario that plans more than a run may hold. Its policies must be valid.
func (s *Scenario) checkSize() error {
	index := s.serviceIndex()
	var policies compiler
	var guards, replicas, startingJobs int64
	countGuards := func(instances int, calls []Call) {
		for _, c := range calls {
			guards += c.weight(policies.rulesOf(c.Policy), &s.Services[index[c.Service]]) * int64(instances)
		}
	}
	for _, c := range s.Clients {
		countGuards(c.Instances, c.Calls)
		startingJobs += int64(c.Users + c.Batch)
	}
	for _, service := range s.Services {
		for _, route := range service.AllRoutes() {
			countGuards(service.mostReplicas(), route.Calls)
		}
		replicas += int64(service.mostReplicas())
	}
	switch {
	case replicas > maxReplicas:
		return tooLarge("services", "%d replicas in all, and the most is %d", replicas, maxReplicas)
	case startingJobs > simlimit.OpenCalls:
		return tooLarge("clients", "%d users and batched calls in all, and the most is %d",
			startingJobs, simlimit.OpenCalls)
	case guards > maxGuards:
		return tooLarge("clients", "the instances need %d sets of guards, and the most is %d", guards, maxGuards)
	}
	return nil
}

// CheckRequests refuses a valid scenario that plans more requests than a run may make, as [Run] would.
// That is no part of [Scenario.Validate], since a slice of the scenario, or a shorter run, may still be played.
func (s *Scenario) CheckRequests() error { return s.withDefaults().checkRequests() }

func (s *Scenario) checkRequests() error {
	if requests := s.estimator().requests(); !(requests <= maxPlanned) { // written so that NaN fails too
		return fmt.Errorf("%w: about %.3g requests in a run, and the most is %d", sim.ErrLimit, requests, maxPlanned)
	}
	return nil
}

func tooLarge(path, format string, values ...any) error {
	return invalid(path, "%w: %s", sim.ErrLimit, fmt.Sprintf(format, values...))
}

// effort is what a run has cost so far.
type effort struct {
	requests        int64 // attempts, and whatever else takes about as long to play
	replicasScanned int64 // by balancers; see scansPerRequest
	overflowed      bool  // a call was not made, because there were maxCallRecords

	// These show whether the run is stuck.
	checkedAt       time.Duration // the simulated time of the last check
	atFirstCheck    int64         // the requests at the first check that saw that time
	atLastClientEnd int64         // the requests when a client's job last ended
}

// scansPerRequest is how many replicas a balancer can look at in the time that a request takes to play.
const scansPerRequest = 64

// stallLimit is how many requests may pass without progress before the run counts as stuck.
func (m *model) stallLimit() int64 { return 1_000_000 + 20*int64(max(m.jobs.peak, m.calls.peak)) }

// checkLimits stops a run that has outgrown its estimate, as retries can make it. The limits are divided by divisor.
func (m *model) checkLimits(divisor int) error {
	e := &m.effort
	if m.now != e.checkedAt {
		e.checkedAt, e.atFirstCheck = m.now, e.requests
	}
	queued, weighted, longest := m.countQueues()
	mostOpen := simlimit.OpenCalls / divisor
	switch {
	case weighted > maxQueued/divisor:
		return m.stopped("%d requests are queued, most of them at %s; "+
			"bound its queue, limit the attempts, or shorten the scenario", queued, longest.Name)
	case e.overflowed || max(m.jobs.live, m.calls.live) > mostOpen || m.events.size > 4*mostOpen:
		return m.stopped("too many calls are in progress at once (the most is %d); "+
			"give them a timeout or a deadline, or lower the load", mostOpen)
	case e.requests+e.replicasScanned/scansPerRequest > maxRequests/int64(divisor):
		return m.stopped("the run has done the work of %d requests; "+
			"limit the attempts, or shorten the scenario", maxRequests/divisor)
	case e.requests-e.atFirstCheck > m.stallLimit():
		return m.stopped("calls fail and start again in no time at all; " +
			"give the call a latency, the policy a wait, or the users time to think")
	}
	return nil
}

// countQueues returns the requests in all queues, the same weighted by their memory, and the server with the most.
func (m *model) countQueues() (queued, weighted int, longest *server) {
	longest = m.servers[0]
	for _, sv := range m.servers {
		queued += sv.queued
		weighted += sv.queued * sv.spec.queueWeight()
		if sv.queued > longest.queued {
			longest = sv
		}
	}
	return queued, weighted, longest
}

// stopped is the error of a run that has reached a limit.
func (m *model) stopped(format string, values ...any) error {
	why := fmt.Sprintf(format, values...)
	return fmt.Errorf("%w: stopped at %v of simulated time: %s", sim.ErrLimit, m.now.Round(time.Millisecond), why)
}
