package service

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
)

func oneFrom[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomScenario gives every call a timeout, so that all must end.
func randomScenario(t *testing.T, random *rand.Rand) *Scenario {
	const ms = time.Millisecond
	services := 1 + random.IntN(4)
	calls := func(from, n int) (list []Call) {
		for ; n > 0 && from < services; n-- {
			policy, err := ebb.ParsePolicy(oneFrom(random, "default", "none", "textbook", "curve=none attempts=4", "inflight=2", "within=300ms attempts=unlimited",
				"breaker=30% breaker.volume=3 breaker.open=300ms", "throttle=1.1", "rate=30/s", "timeout=adaptive", "jitter=decorrelated"))
			if err != nil {
				t.Fatal(err)
			}
			list = append(list, Call{
				Service: fmt.Sprint(from + random.IntN(services-from)), Policy: policy,
				Timeout: oneFrom(random, 20*ms, 500*ms), Latency: oneFrom(random, 0, 0, 3*ms),
				Parallel: random.IntN(2), Share: oneFrom(random, 0, 0.5), Times: oneFrom(random, 0, 0, 2), Optional: random.IntN(4) == 0,
				Pool: oneFrom(random, 0, 0, 2), Cache: oneFrom(random, nil, nil, &Cache{Hit: 0.5, TTL: time.Second}),
				Balance: oneFrom(random, "", "", LeastBusy, RoundRobin), Eject: oneFrom(random, nil, nil, &Eject{After: 2, For: 200 * ms, Max: 1, NoPanic: n == 1}),
			})
		}
		return list
	}
	s := &Scenario{Duration: 3 * time.Second}
	for i := range services {
		places := random.IntN(5)
		s.Services = append(s.Services, Service{
			Name: fmt.Sprint(i), Workers: 1 + random.IntN(4), Work: Distribution{Shape: Shape(random.IntN(2)), Mean: oneFrom(random, ms, 15*ms)},
			Queue: oneFrom(random, nil, &places), Order: oneFrom(random, orders...), DropExpired: random.IntN(2) == 0, RejectCost: oneFrom(random, 0, ms),
			Limit: oneFrom(random, 0.0, 0, 40), Replicas: random.IntN(4), Balance: oneFrom(random, balances...), Calls: calls(i+1, random.IntN(3)),
			Slowdown: oneFrom(random, Slowdown{}, Slowdown{Each: 0.01}), InheritDeadline: random.IntN(2) == 0, ReportTimeouts: random.IntN(2) == 0,
			Gate:      oneFrom(random, nil, nil, &ebb.GateSettings{}, &ebb.GateSettings{Max: 2, Queue: 3, Wait: 30 * ms}),
			Readiness: oneFrom(random, nil, nil, &Readiness{Every: 200 * ms, Timeout: 20 * ms}),
			Autoscale: oneFrom(random, nil, nil, &Autoscale{Min: 1, Max: 6, Startup: 300 * ms, Every: 200 * ms}),
		})
	}
	for i := range 1 + random.IntN(3) {
		c := oneFrom(random, Client{Rate: 60}, Client{Batch: 30}, Client{Users: 5, Think: Distribution{Mean: 50 * ms}})
		c.Name, c.Instances, c.Deadline, c.Calls = fmt.Sprint(i), random.IntN(4), oneFrom(random, 0, 200*ms), calls(0, 1+random.IntN(2))
		s.Clients = append(s.Clients, c)
	}
	for range random.IntN(4) {
		f := oneFrom(random, Fault{Kind: Pause}, Fault{Kind: Refuse}, Fault{Kind: Errors, Share: 0.5}, Fault{Kind: Lose, Share: 0.3}, Fault{Kind: Slow, Factor: 4})
		f.Service, f.Replica, f.At, f.For = fmt.Sprint(random.IntN(services)), random.IntN(2), time.Duration(random.IntN(2500))*ms, time.Duration(1+random.IntN(1500))*ms
		s.Faults = append(s.Faults, f)
	}
	if random.IntN(2) == 0 {
		addRoutes(s, random)
	}
	return s
}

// addRoutes gives each service a read, a write, and a route with no calls, on which its callees may call it back.
func addRoutes(s *Scenario, random *rand.Rand) {
	names := []string{"GET", "POST", "leaf"}
	for i := range s.Services {
		each := &s.Services[i]
		back := Call{Service: fmt.Sprint(random.IntN(i + 1)), Route: "leaf", Timeout: 100 * time.Millisecond}
		each.Routes = []Route{
			{Name: "GET", Work: each.Work, Calls: each.Calls, BypassWorkers: random.IntN(3) == 0},
			{Name: "POST", Work: each.Work, Calls: append(slices.Clone(each.Calls), back)},
			{Name: "leaf", Work: each.Work, BypassWorkers: random.IntN(3) == 0},
		}
		each.Work, each.Calls = Distribution{}, nil
		each.QueueTimeout = oneFrom(random, 0, 10*time.Millisecond)
	}
	for list := range s.callLists() {
		for i := range list.calls {
			c := &list.calls[i]
			c.Route = cmp.Or(c.Route, oneFrom(random, names...))
			c.RetryOn = oneFrom(random, nil, nil, &RetryOn{Timeout: true}, &RetryOn{Refused: true, Error: true})
		}
	}
	for i := range s.Faults {
		s.Faults[i].Route = oneFrom(random, "", oneFrom(random, names...))
	}
}

func TestEveryCallIsAccountedForExactlyOnce(t *testing.T) {
	for seed := range uint64(300) {
		s, err := randomScenario(t, rand.New(rand.NewPCG(seed, 0))).prepared()
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		// Play past the last client call, until even abandoned work is done. Probes and autoscalers never stop.
		e := newEngine(s, sim.Seed{Base: seed}, time.Second)
		e.openClientJobs++ // so that the run does not count as finished
		for !e.finished() && (e.now < 10*time.Second || e.jobs.live > 0 || slices.ContainsFunc(e.events.heap[:e.events.size], isWork)) {
			if next := e.events.nextTime(); next < e.now {
				t.Fatalf("seed %d: time ran back from %v to %v", seed, e.now, next)
			}
			e.play(1)
		}
		r := e.tally.result()
		if r.Calls == 0 || r.Unfinished != 0 || e.openClientJobs != 1 || e.jobs.live != 0 || e.calls.live != 0 {
			t.Errorf("seed %d: of %d calls, %d are unfinished and %d open, with %d jobs and %d calls left", seed, r.Calls, r.Unfinished, e.openClientJobs-1, e.jobs.live, e.calls.live)
		}
		for _, left := range leftovers(e) {
			t.Errorf("seed %d: %s", seed, left)
		}
	}
}

func isWork(ev event) bool {
	return !slices.Contains([]eventKind{probeDue, probeExpires, autoscalerDue}, ev.kind())
}

// leftovers names whatever is still held.
func leftovers(e *engine) (left []string) {
	expectNone := func(count int, what string) {
		if count != 0 {
			left = append(left, fmt.Sprint(count, " ", what))
		}
	}
	expectNone(e.gated.live, "at or past a gate")
	for _, sv := range e.servers {
		expectNone(sv.queued, "queued at "+sv.Name)
		expectNone(len(sv.atGate), "at a gate of "+sv.Name)
		for _, replica := range sv.replicas {
			expectNone(replica.load()+len(replica.frozen), "requests on a replica of "+sv.Name)
		}
	}
	for i, r := range e.edges {
		expectNone(r.awaitingPool, "waiting for a connection")
		for _, p := range r.pools {
			expectNone(p.inUse+p.waiters.size, "in a pool")
		}
		for _, b := range r.balancers {
			for _, record := range b.replicas {
				expectNone(int(record.inFlight), "in flight, as a balancer has it")
			}
		}
		for _, guards := range e.transports[i].guards {
			expectNone(guards.State(e.transports[i].rules, e.now).Retrying, "retrying, as a guard has it")
		}
	}
	return left
}
