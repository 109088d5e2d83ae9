package service

import (
	"fmt"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
)

// Limits on a scenario and on one run of it.
const (
	maxDuration = 7 * 24 * time.Hour
	maxReplicas = 100_000 // over all services
	// maxGuards counts each instance and replica once for each of its calls. A
	// set with a breaker, throttle, rate or adaptive timeout counts five times.
	maxGuards = 10_000_000
	// maxRequests is the most attempts in a run. A scenario may plan a fifth of them, before any retry.
	maxRequests = 500_000_000
	maxQueued   = 50_000_000 // over all queues

	maxList    = 1000 // clients, services, faults, or calls of one
	maxWorkers = 1_000_000_000
	maxRate    = 1e9
	maxFactor  = 1_000_000

	// Nothing is played past horizon, which keeps every sum of times from overflowing.
	horizon = 50 * 365 * 24 * time.Hour
)

func (s *Scenario) checkSize() error {
	var guards, replicas, callers int64
	count := func(instances int, calls []Call) {
		for _, c := range calls {
			weight := int64(1)
			if rules, err := core.Compile(c.Policy); err == nil && rules.HasOptionalGuards() {
				weight = 5
			}
			guards += weight * int64(max(1, instances))
		}
	}
	for _, c := range s.Clients {
		count(c.Instances, c.Calls)
		callers += int64(c.Users + c.Batch)
	}
	for _, service := range s.Services {
		count(service.Replicas, service.Calls)
		replicas += int64(max(1, service.Replicas))
	}
	switch requests := s.Requests(); {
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

// Requests estimates the requests in one run of a valid scenario, before any retry.
func (s *Scenario) Requests() float64 {
	index := s.serviceIndex()
	type cost struct{ requests, seconds, capacity float64 }
	known := map[string]cost{}
	var costOf func(calls []Call) cost
	costOf = func(calls []Call) cost {
		total := cost{capacity: maxRate}
		for _, call := range calls {
			c, ok := known[call.Service]
			if !ok {
				service := s.Services[index[call.Service]]
				c = costOf(service.Calls)
				c.requests++
				c.seconds += service.Work.Mean.Seconds()
				c.capacity = min(c.capacity, service.capacity())
				known[call.Service] = c
			}
			total = cost{total.requests + c.requests, total.seconds + c.seconds + 2*call.Latency.Seconds(), min(total.capacity, c.capacity)}
		}
		return total
	}
	var requests float64
	for _, client := range s.Clients {
		c, rate := costOf(client.Calls), client.Rate
		if client.Users > 0 {
			rate = min(float64(client.Users)/(client.Think.Mean.Seconds()+c.seconds), c.capacity)
		}
		seconds := s.Duration.Seconds()
		for _, f := range s.Faults {
			if f.Kind == Surge && f.Client == client.Name {
				seconds += max(0, f.Factor-1) * min(f.For, s.Duration-f.At).Seconds()
			}
		}
		requests += (rate*seconds + float64(client.Batch+client.Users)) * c.requests
	}
	return requests
}

// capacity is the requests a second that the service's own work allows.
func (s Service) capacity() float64 {
	return float64(s.Workers) * float64(max(1, s.Replicas)) / s.Work.Mean.Seconds()
}

func (e *engine) stopped(format string, values ...any) error {
	return fmt.Errorf("%w: stopped at %v of simulated time: %s", sim.ErrLimit, e.now.Round(time.Millisecond), fmt.Sprintf(format, values...))
}

// checkLimits stops a run that has outgrown its estimate, as retries can make it.
func (e *engine) checkLimits() error {
	if e.now != e.checkedAt {
		e.checkedAt, e.requestsBefore = e.now, e.requests
	}
	queued, longest := 0, e.stations[0]
	for _, s := range e.stations {
		if queued += s.queued; s.queued > longest.queued {
			longest = s
		}
	}
	switch {
	case queued > maxQueued/e.shrink:
		return e.stopped("%d requests are queued, most of them at %s; bound its queue, limit the attempts, or shorten the scenario", queued, longest.Name)
	case e.tasks.live > simlimit.OpenCalls/e.shrink || len(e.agenda) > 4*simlimit.OpenCalls/e.shrink:
		return e.stopped("too many calls are in progress at once (the most is %d); give them a timeout or a deadline, or lower the load", simlimit.OpenCalls/e.shrink)
	case e.requests+e.scanned/64 > maxRequests/int64(e.shrink):
		return e.stopped("the run has done the work of %d requests; limit the attempts, or shorten the scenario", maxRequests/e.shrink)
	case e.requests-e.requestsBefore > e.patience():
		return e.stopped("calls fail and start again in no time at all; give the call a latency, the policy a wait, or the users time to think")
	}
	return nil
}

// patience is how many requests may pass without progress before the run counts as stuck.
func (e *engine) patience() int64 { return 1_000_000 + 20*int64(e.tasks.peak) }
