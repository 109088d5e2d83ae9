package service_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/sim/service"
)

// routeKeys is a stored file too, with the keys of routes.
const routeKeys = `duration: 2m
clients:
  web:
    rate: 5/s
    calls:
      - {service: orders, route: GET /orders/:id}
      - {service: orders, route: POST /orders}
services:
  orders:
    workers: 4
    queue_timeout: 500ms
    routes:
      GET /orders/:id: {work: 20ms, calls: [db]}
      POST /orders:
        work: 30ms
        calls:
          - {service: inventory, retry_on: [refused, timeout]}
          - parallel: [db, db]
      GET /prices: {work: 1ms, bypass_workers: true, write: true}
  inventory:
    workers: 2
    routes:
      GET /stock/:id: {work: 5ms, calls: [{service: orders, route: GET /prices}]}
  db: {workers: 9, work: 2ms, write: true}
faults:
  - {service: orders, route: POST /orders, kind: pause, at: 10s, for: 5s}
`

func TestRouteKeys(t *testing.T) {
	const ms = time.Millisecond
	got, yes := parse(t, routeKeys), true
	db := func(group int) service.Call { return service.Call{Service: "db", Share: 1, Times: 1, Parallel: group} }
	want := []service.Route{
		{Name: "GET /orders/:id", Work: service.Distribution{Mean: 20 * ms}, Calls: []service.Call{db(0)}},
		{Name: "POST /orders", Work: service.Distribution{Mean: 30 * ms}, Calls: []service.Call{
			{Service: "inventory", Share: 1, Times: 1, RetryOn: &service.RetryOn{Refused: true, Timeout: true}},
			db(1), db(1),
		}},
		{Name: "GET /prices", Work: service.Distribution{Mean: ms}, Write: &yes, BypassWorkers: true},
	}
	if !reflect.DeepEqual(got.Services[0].Routes, want) {
		t.Errorf("got  %+v\nwant %+v", got.Services[0].Routes, want)
	}
	if got.Services[0].QueueTimeout != 500*ms || !got.Services[2].Write || got.Faults[0].Route != "POST /orders" {
		t.Errorf("got %+v", got)
	}
}

func TestWhichRoutesAreWrites(t *testing.T) {
	for name, want := range map[string]bool{
		"POST /a": true, "PATCH /a": true, "post /a": true, "POST": true, "POST:/a": true,
		"GET /post": false, "PUT /a": false, "DELETE /a": false, "postgres": false, "Posts/List": false,
	} {
		other := !want
		if (service.Route{Name: name}).IsWrite() != want || (service.Route{Name: name, Write: &other}).IsWrite() == want {
			t.Errorf("%s should be a write by default: %v", name, want)
		}
	}
}

func TestRouteKeysAsPeopleTypeThem(t *testing.T) {
	want := parse(t, routeKeys)
	for _, edit := range [][2]string{
		{"[refused, timeout]", "[Timeout, refused, timeout]"}, {"[refused, timeout]", "refused timeout"},
		{"[refused, timeout]", `"refused,timeout"`}, {"retry_on", "retryOn"}, {"retry_on", "retry-on"},
		{"route: POST /orders}", "route: post /orders}"}, {"route: POST /orders,", `route: " Post /Orders ",`},
		{"route: POST /orders}", "route: POST  /orders}"}, {"POST /orders:\n", "POST   /orders:\n"},
		{"bypass_workers: true", "bypassWorkers: yes"}, {"queue_timeout: 500ms", "Queue-Timeout: 0.5 s"},
	} {
		got, err := service.Parse([]byte(edited(t, routeKeys, edit[0], edit[1])))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: %v, %+v", edit[1], err, got)
		}
	}
	for _, nothing := range []string{"[]", "none"} {
		s := parse(t, edited(t, routeKeys, "[refused, timeout]", nothing))
		if got := s.Services[0].Routes[1].Calls[0].RetryOn; got == nil || got.Words() != nil {
			t.Errorf("%s gives %v", nothing, got)
		}
	}
}

func TestRouteKeysRefuseBadValues(t *testing.T) {
	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, "      r%d: {work: 1ms}\n", i)
	}
	const post = "services.orders.routes.POST /orders"
	for _, c := range []struct{ from, to, want string }{
		{", route: POST /orders}", "}", `line 7: clients.web.calls[1]: orders has 3 routes, ` +
			`so say which is called, as in {service: orders, route: "GET /orders/:id"}`},
		{"POST /orders}", "POST /order}",
			`line 7: clients.web.calls[1].route: unknown route "POST /order"; did you mean "POST /orders"?`},
		{"POST /orders}", "checkout}",
			`line 7: clients.web.calls[1].route: unknown route "checkout"; use one of: GET /orders/:id, POST /orders,`},
		{"calls: [db]", "calls: [{service: db, route: x}]",
			`line 13: services.orders.routes.GET /orders/:id.calls[0].route: db has no routes`},
		{"workers: 4", "workers: 4\n    work: 0s", `line 11: services.orders.work: a service with routes has no work`},
		{"workers: 4", "workers: 4\n    calls: db", `line 11: services.orders.calls: a service with routes has no`},
		{"workers: 4", "workers: 4\n    write: no", `line 11: services.orders.write: a service with routes has no`},
		{"work: 2ms, write: true", "routes: {}", `line 24: services.db.routes: there must be at least one`},
		{"work: 2ms, write: true", "routes: [a, b]", `line 24: services.db.routes: this is a list, and should be a mapping`},
		{"work: 2ms, ", "", `line 24: services.db: work is missing`},
		{"work: 30ms", "write: no", `line 14: ` + post + `: work is missing`},
		{"work: 30ms", "work: 30", `line 15: ` + post + `.work: "30" has no unit`},
		{"work: 30ms", "work: lognormal 30ms", `line 15: ` + post + `.work: lognormal needs`},
		{"work: 30ms", "work: 30ms\n        workers: 2", `line 14: ` + post + `: workers belongs to the service`},
		{"bypass_workers", "bypass", `line 19: services.orders.routes.GET /prices: unknown key "bypass"; did you mean`},
		{"GET /prices: {", "POST  /orders: {", `line 14: ` + post + `: two routes have this name`},
		{"GET /prices: {", `" ": {`, `line 12: services.orders.routes: a route needs a name`},
		{"refused, timeout", "refused, timeouts",
			`line 17: ` + post + `.calls[0].retry_on: unknown failure "timeouts"; did you mean "timeout"?`},
		{"refused, timeout", "5xx",
			`line 17: ` + post + `.calls[0].retry_on: unknown failure "5xx"; use one of: refused, timeout, error, limited`},
		{"[refused, timeout]", "", `line 17: ` + post + `.calls[0].retry_on: there is no value`},
		{"[refused, timeout]", `""`, `line 17: ` + post + `.calls[0].retry_on: there is no value`},
		{"[refused, timeout]", "{timeout: true}", `line 17: ` + post + `.calls[0].retry_on[0]: this is a mapping`},
		{"route: GET /prices", "route: POST /orders", `line 23: services.inventory.routes.GET /stock/:id.calls[0].service: ` +
			`the calls form a cycle: orders[POST /orders] → inventory[GET /stock/:id] → orders[POST /orders]`},
		{"queue_timeout: 500ms", "queue_timeout: 0s", `line 11: services.orders.queue_timeout: "0s" must be above zero`},
		{"POST /orders, kind", "POST /oders, kind", `line 26: faults[0].route: unknown route "POST /oders"; did you mean`},
		{"kind: pause", "kind: flush", `line 26: faults[0].service: no call to orders[POST /orders] has a cache`},
		{"service: orders, route: POST /orders, kind: pause", "client: web, route: x, kind: surge, factor: 2",
			`line 26: faults[0]: surge happens to a client`},
		{"      GET /prices:", many.String() + "      GET /prices:", `line 8: services: work limit: 1004 routes in all`},
	} {
		_, err := service.Parse([]byte(edited(t, routeKeys, c.from, c.to)))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("with %.40q:\n got %v\nwant %s", c.to, err, c.want)
		}
	}
}

func TestAServiceBuiltInGoCannotHaveBothRoutesAndWork(t *testing.T) {
	s := parse(t, routeKeys)
	s.Services[0].Work.Mean = time.Second
	if err := s.Validate(); err == nil || !strings.Contains(err.Error(), "a service with routes has no work") {
		t.Errorf("got %v", err)
	}
}
