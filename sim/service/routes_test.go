package service_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

// calling is a client that begins one call of a route of api, so many seconds into the run.
func calling(name, route string, second float64) string {
	const format = "%s: {batch: 1, calls: [{service: api, route: %s, policy: none, latency: %vs}]}, "
	return fmt.Sprintf(format, name, route, second)
}

// latencies lists how long each client's call took at the service, or "fails".
func latencies(s *service.Scenario, r service.Result) string {
	var list []string
	for i, c := range r.Clients {
		took := c.Latency.Mean - 2*s.Clients[i].Calls[0].Latency.Seconds()
		list = append(list, strings.Replace(fmt.Sprintf("%.4g", math.Round(took*1e3)/1e3), "NaN", "fails", 1))
	}
	return strings.Join(list, " ")
}

// Small cases with no chance in them, worked out by hand. A call of slow comes at 1s, and one of the given route at 2s.
func TestRoutesShareTheWorkers(t *testing.T) {
	const fault = "{service: api, at: 0s, for: 10s, "
	for _, c := range []struct{ name, route, keys, fault, want string }{
		{"one waits behind another", "quick", "workers: 1", "", "4 4"},
		{"unless a worker is free", "quick", "workers: 2", "", "4 1"},
		{"or it needs none", "cached", "workers: 1", "", "4 1"},
		{"the queue is shared too", "quick", "workers: 1, queue: 0", "", "4 fails"},
		{"but a bypass needs no place in it", "cached", "workers: 1, queue: 0", "", "4 1"},
		{"and is not slowed by load", "cached", "workers: 1, slowdown: {each: 100%}", "", "4 1"},
		{"a limit counts it", "cached", "workers: 1, limit: 1/h", "", "4 fails"},
		{"and so does a gate", "cached", "workers: 1, gate: max=1 wait=1s", "", "4 fails"},
		{"a pause of the service holds it", "cached", "workers: 1", fault + "kind: pause}", "13 9"},
		{"a call back needs a worker", "back", "workers: 2", "", "4 4"},
		{"and with none, waits for its caller to give up", "back", "workers: 1", "", "4 fails"},

		{"a paused route keeps its worker", "quick", "workers: 1", fault + "route: slow, kind: pause}", "13 13"},
		{"and no other", "quick", "workers: 2", fault + "route: slow, kind: pause}", "13 1"},
		{"a slow route", "quick", "workers: 2", fault + "route: quick, kind: slow, factor: 3}", "4 3"},
		{"in a slow service", "quick", "workers: 2",
			fault + "route: quick, kind: slow, factor: 3}, " + fault + "kind: slow, factor: 2}", "8 6"},
		{"a failing route", "quick", "workers: 2", fault + "route: slow, kind: errors, share: 100%}", "fails 1"},
		{"a lost one takes no worker", "quick", "workers: 1", fault + "route: slow, kind: lose, share: 100%}", "fails 1"},
		{"nor a refused one", "quick", "workers: 1", fault + "route: slow, kind: refuse}", "fails 1"},
		{"a route of one replica", "slow", "workers: 1, replicas: 2, balance: round-robin",
			fault + "route: slow, replica: 1, kind: slow, factor: 2}", "4 8"},

		{"a wait within the longest", "quick", "workers: 1, queue_timeout: 3001ms", "", "4 4"},
		{"and past it", "quick", "workers: 1, queue_timeout: 2999ms", "", "4 fails"},
	} {
		s := parse(t, fmt.Sprintf(`
duration: 20s
clients: {%s}
services:
  api:
    <<: {%s}
    routes:
      slow: {work: 4s}
      quick: {work: 1s}
      cached: {work: 1s, bypass_workers: true}
      back: {work: 0s, calls: [{service: api, route: quick, policy: none, timeout: 9s}]}
faults: [%s]`, calling("first", "slow", 1)+calling("second", c.route, 2), c.keys, c.fault))
		if got := latencies(s, play(t, s, 1)[0]); got != c.want {
			t.Errorf("%s: the calls take %s, want %s", c.name, got, c.want)
		}
	}
}

func TestQueueTimeoutAnswersEachRequestAtItsOwnTime(t *testing.T) {
	// Calls come at 1s, 2s, 3s and 4s, and each takes 3.5s.
	for order, want := range map[string]string{"fifo": "3.5 2 5 2", "lifo": "3.5 2 2 4"} {
		clients := ""
		for i := range 4 {
			clients += calling(fmt.Sprint("c", i), "r", float64(i+1))
		}
		clients = strings.ReplaceAll(clients, "policy:", "optional: true, policy:") // so that each has a latency
		s := parse(t, fmt.Sprintf(`
duration: 20s
clients: {%s}
services: {api: {workers: 1, queue_timeout: 2s, order: %s, routes: {r: {work: 3500ms}}}}`, clients, order))
		r := play(t, s, 1)[0]
		if got := latencies(s, r); got != want || r.Services[0].QueueTimeouts != 2 {
			t.Errorf("%s: the answers take %s, want %s; %d timed out", order, got, want, r.Services[0].QueueTimeouts)
		}
	}
}

func TestQueueTimeoutFailsAProbe(t *testing.T) {
	// The pause is shorter than the probe's own timeout, so only the queue can fail it.
	for keys, want := range map[string]float64{"": 1, "queue_timeout: 100ms,": 0} {
		r := once(t, `
duration: 30s
clients: {web: {batch: 1, calls: [{service: api, policy: none, latency: 25s}]}}
services: {api: {`+keys+` workers: 1, work: 0s, readiness: {every: 10s, timeout: 10s, failures: 1, successes: 9}}}
faults: [{service: api, kind: pause, at: 0s, for: 9999ms}]`)
		if r.Success() != want {
			t.Errorf("with %q, success is %v, want %v", keys, r.Success(), want)
		}
	}
}

func TestFiguresOfEachRoute(t *testing.T) {
	r := once(t, `
duration: 20s
clients:
  a: {batch: 3, calls: [{service: api, route: good}]}
  b: {batch: 2, calls: [{service: api, route: late, timeout: 1s, policy: textbook attempts=2}]}
services:
  api: {workers: 9, routes: {good: {work: 1s}, late: {work: 2s}, idle: {work: 1s}}}
  plain: {workers: 1, work: 1s}`)
	var got []string
	for _, u := range r.Services[0].Routes {
		got = append(got, fmt.Sprintf("%s: %d calls, %v succeed in %v, peak %v/s; "+
			"%d attempts, %d time out; work %.3g, wasted %.3g", u.Name, u.Calls, u.Success, u.Latency.Mean,
			slices.Max(u.Goodput), u.Attempts, u.TimedOut, u.Work, u.Wasted))
	}
	want := []string{
		"good: 3 calls, 1 succeed in 1, peak 30/s; 3 attempts, 0 time out; work 3, wasted 0",
		"late: 2 calls, 0 succeed in NaN, peak 0/s; 4 attempts, 4 time out; work 8, wasted 8",
		"idle: 0 calls, NaN succeed in NaN, peak 0/s; 0 attempts, 0 time out; work 0, wasted 0",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if api := r.Services[0]; api.Attempts != 7 || api.TimedOut != 4 || api.Work != 11 || r.Services[1].Routes != nil {
		t.Errorf("the services have %+v", r.Services)
	}
}

func TestAFlushOfOneRouteSparesTheOthers(t *testing.T) {
	r := once(t, `
duration: 10s
clients:
  web:
    rate: 100/s
    calls:
      - {service: db, route: a, cache: {hit: 90%, ttl: 1h}}
      - {service: db, route: b, cache: {hit: 90%, ttl: 1h}}
services: {db: {workers: 9, routes: {a: {work: 1ms}, b: {work: 1ms}}}}
faults: [{service: db, route: a, kind: flush, at: 0s, for: 1h}]`)
	a, b := r.PerCall(r.Services[0].Routes[0].Calls), r.PerCall(r.Services[0].Routes[1].Calls)
	if a != 1 || math.Abs(b-0.1) > 4*math.Sqrt(0.1*0.9/float64(r.Calls)) {
		t.Errorf("the shares of lookups that miss are %v and %v", a, b)
	}
}

// Two routes of api each call db at once. What the first call does to their common state shows in the second.
func TestCallsToOneServiceShareWhatAProcessKeepsForAHost(t *testing.T) {
	for _, c := range []struct {
		first, second string
		seconds       float64
	}{
		{"pool: 1", "pool: 1", 2},
		{"pool: 1", "pool: 2", 1},
		{"policy: rate=1/4s", "policy: rate=1/4s", 5},
		{"policy: rate=1/4s", "policy: rate=1/4s attempts=9", 1},
		{"policy: rate=1/4s, shared: true", "policy: rate=1/4s, shared: true", 5},
	} {
		r := once(t, fmt.Sprintf(`
duration: 20s
clients: {web: {batch: 1, calls: {parallel: [{service: api, route: a}, {service: api, route: b}]}}}
services:
  api: {workers: 2, routes: {a: {work: 0s, calls: [{service: db, %s}]}, b: {work: 0s, calls: [{service: db, %s}]}}}
  db: {workers: 2, work: 1s}`, c.first, c.second))
		if !(math.Abs(r.Latency.Mean-c.seconds) < 0.1) {
			t.Errorf("%+v: it takes %vs", c, r.Latency.Mean)
		}
	}
	r := once(t, `
duration: 20s
clients:
  web:
    batch: 1
    calls:
      - {service: db, route: a, times: 2, optional: true, policy: none, eject: &eject {after: 1, max: 50%}}
      - {service: db, route: b, times: 8, optional: true, policy: none, eject: *eject}
services: {db: {workers: 1, replicas: 2, balance: round-robin, routes: {a: {work: 1ms}, b: {work: 1ms}}}}
faults: [{service: db, replica: 1, kind: refuse, at: 0s, for: 1h}]`)
	if routes := r.Services[0].Routes; routes[0].Success != 0.5 || routes[1].Success != 1 {
		t.Errorf("a replica that one route has ejected is still used: %+v", routes)
	}
}

func TestASharedPoolIsReportedOnce(t *testing.T) {
	r := once(t, `
duration: 1s
clients: {web: {batch: 3, calls: {parallel: [{service: db, route: a, pool: 2}, {service: db, route: b, pool: 2}]}}}
services: {db: {workers: 9, routes: {a: {work: 1m}, b: {work: 1m}}}}`)
	if want := []service.PoolUsage{{Caller: "web", Service: "db", Waiting: 4}}; !slices.Equal(r.Pools, want) {
		t.Errorf("got %+v, want %+v", r.Pools, want)
	}
	if routes := r.Services[0].Routes; routes[0].Attempts != 3 || routes[1].Attempts != 3 {
		t.Errorf("the routes have %+v", routes)
	}
}

func TestOneRouteStarvesAnother(t *testing.T) {
	const trackers = 2
	for _, r := range play(t, example(t, "starved-route"), 4) {
		if c := r.Clients[trackers]; c.Before.Success != 1 || c.AtEnd.Success != 0 {
			t.Errorf("%s go from a success of %v to %v", c.Name, c.Before.Success, c.AtEnd.Success)
		}
	}
	data, _ := examples.Read("starved-route")
	cured := play(t, parse(t, edited(t, string(data), "workers: 2", "workers: 2\n    queue_timeout: 500ms")), 4)
	near(t, "recovered with a queue timeout", cured, recovered, 1)
}

func TestUtilizationSumsTheRoutesThatTakeAWorker(t *testing.T) {
	s := parse(t, `
duration: 10s
clients:
  web: {rate: 10/s, calls: [{service: api, route: a}, {service: api, route: cached}]}
services:
  api:
    workers: 4
    routes:
      a: {work: 100ms, calls: [{service: api, route: b}]}
      b: {work: 50ms}
      cached: {work: 1s, bypass_workers: true}`)
	if got := fmt.Sprintf("%.4g %.4g", s.Utilization(), s.Requests()); got != "0.5 300" {
		t.Errorf("the utilization and the requests are %s", got)
	}
}

func TestCallsAreNamedByTheRoutesThatTellThemApart(t *testing.T) {
	s := parse(t, routeKeys)
	var names []string
	for _, c := range s.Calls() {
		names = append(names, c.Name)
	}
	want := []string{
		"web.orders[GET /orders/:id]", "web.orders[POST /orders]", "orders[GET /orders/:id].db",
		"orders.inventory", "orders[POST /orders].db#1", "orders[POST /orders].db#2", "inventory.orders",
	}
	if !slices.Equal(names, want) {
		t.Fatalf("got  %q\nwant %q", names, want)
	}
	changed := func(name string) (places []int) {
		with, err := s.WithCallPolicy(name, ebb.Policy{Attempts: 7})
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range with.Calls() {
			if c.Policy.Attempts == 7 {
				places = append(places, i)
			}
		}
		return places
	}
	for i, name := range names {
		if got := changed(name); !slices.Equal(got, []int{i}) {
			t.Errorf("%s changes the calls %v", name, got)
		}
	}
	for name, want := range map[string][]int{
		"orders.db": {2, 4, 5}, "orders.db#2": {4}, "Orders[post /orders].db": {4, 5}, "web.orders": {0, 1},
		"orders[POST /orders].inventory[GET /stock/:id]": {3},
	} {
		if got := changed(name); !slices.Equal(got, want) {
			t.Errorf("%s changes the calls %v, want %v", name, got, want)
		}
	}
	if slices.ContainsFunc(s.Calls(), func(c service.NamedCall) bool { return c.Policy.Attempts == 7 }) {
		t.Error("the original has changed")
	}
}

func TestRewriteFindsTheCallsOfRoutes(t *testing.T) {
	s := parse(t, routeKeys)
	for _, c := range s.Calls() {
		changed, _ := s.WithCallPolicy(c.Name, ebb.Policy{Attempts: 7})
		data, err := service.Rewrite([]byte(routeKeys), changed)
		if err != nil {
			t.Fatal(err)
		}
		samePolicy := func(a, b service.NamedCall) bool { return a.Name == b.Name && a.Policy == b.Policy }
		if !slices.EqualFunc(parse(t, string(data)).Calls(), changed.Calls(), samePolicy) {
			t.Errorf("with another policy for %s, the file is:\n%s", c.Name, data)
		}
	}
}
