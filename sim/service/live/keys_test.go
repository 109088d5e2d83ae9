package live_test

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/service/live"
)

func calls(r service.Result) float64        { return float64(r.Calls) }
func successes(r service.Result) float64    { return float64(r.Endings[ebb.ReasonSuccess]) }
func firstSuccess(r service.Result) float64 { return r.Clients[0].Success }
func latency(r service.Result) float64      { return r.Latency.Mean }
func attempts(r service.Result) float64     { return float64(r.Services[0].Attempts) }
func timeouts(r service.Result) float64     { return float64(r.Services[0].TimedOut) }
func work(r service.Result) float64         { return r.Services[0].Work }
func peakQueue(r service.Result) float64    { return float64(r.Services[0].PeakQueue) }
func dbAttempts(r service.Result) float64   { return float64(r.Services[1].Attempts) }

// keyCase is a scenario with <<text>> or <<text|otherwise>> around the key, and a figure that the key changes.
// The service that clients call is api, which may call db.
type keyCase struct {
	clients, api, faults string
	figure               func(service.Result) float64
}

const (
	one       = "web: {batch: 1, calls: [{service: api, policy: none}]}"
	four      = "web: {batch: 4, calls: [{service: api, policy: none}]}"
	quick     = "workers: 1, work: 1ms"
	twoRoutes = "workers: 1, routes: {a: {work: 1ms}, b: {work: 300ms}}"
	paused    = "{service: api, kind: pause, at: 0s, for: 600ms}"
	broken    = "{service: api, kind: errors, share: 100%, at: 0s, for: 1h}"
	lame      = "{service: api, kind: refuse, replica: 1, at: 0s, for: 1h}"
)

var keyCases = map[string]keyCase{
	"client.rate":      {"web: {rate: <<50/s|1/s>>, calls: [api]}", quick, "", calls},
	"client.users":     {"web: {users: <<9|1>>, think: 700ms, calls: [api]}", quick, "", calls},
	"client.think":     {"web: {users: 1, <<think: 400ms,>> calls: [api]}", "workers: 1, work: 50ms", "", calls},
	"client.batch":     {"web: {batch: <<9|1>>, calls: [api]}", quick, "", calls},
	"client.deadline":  {"web: {batch: 1, <<deadline: 200ms,>> calls: [api]}", quick, paused, successes},
	"client.instances": {"web: {batch: 4, <<instances: 4,>> calls: [{service: api, pool: 1}]}", quick, paused, peakQueue},
	"client.calls":     {"web: {batch: 1, calls: [api <<, api>>]}", quick, "", attempts},

	"service.workers":       {four, "workers: <<4|1>>, work: 100ms", "", peakQueue},
	"service.work":          {four, "workers: 4, work: <<p50=50ms p99=60ms|1ms>>", "", work},
	"service.queue":         {four, quick + "<<, queue: 0>>", paused, successes},
	"service.gate":          {four, quick + "<<, gate: max=1 wait=100ms>>", paused, successes},
	"service.limit":         {four, quick + "<<, limit: 1/h>>", "", successes},
	"service.replicas":      {four, "workers: 1, work: 100ms, balance: round-robin <<, replicas: 4>>", "", peakQueue},
	"service.balance":       {"web: {batch: 9, calls: [api]}", "workers: 1, work: 100ms, replicas: 9 <<, balance: least-busy>>", "", peakQueue},
	"service.calls":         {one, quick + "<<, calls: [db]>>", "", dbAttempts},
	"service.reject_cost":   {four, quick + ", queue: 1 <<, reject_cost: 300ms>>", paused, latency},
	"service.slowdown":      {four, quick + "<<, slowdown: {each: 1000%}>>", paused, work},
	"service.drop_expired":  {"web: {batch: 4, calls: [{service: api, policy: none, timeout: 200ms}]}", quick + "<<, drop_expired: true>>", paused, work},
	"service.queue_timeout": {four, quick + "<<, queue_timeout: 100ms>>", paused, successes},
	"service.write":         {"web: {batch: 1, calls: [{service: api, policy: base=1ms}]}", quick + "<<, write: true>>", broken, attempts},
	"service.routes":        {one, "workers: 1, <<routes: {a: {work: 300ms}}|work: 1ms>>", "", work},
	"service.order": {
		one + ", late: {batch: 1, calls: [{service: api, policy: none, latency: 400ms}]}",
		quick + ", calls: [{service: once, policy: none}] <<, order: lifo>>", "{service: api, kind: pause, at: 0s, for: 900ms}", firstSuccess,
	},
	"service.inherit_deadline": {
		"web: {batch: 1, calls: [{service: api, policy: none, timeout: 200ms}]}", "workers: 1, work: 500ms, calls: [db] <<, inherit_deadline: true>>", "", dbAttempts,
	},
	"service.report_timeouts": {
		four, quick + ", calls: [{service: db, policy: none, timeout: 5ms}] <<, report_timeouts: true>>", "{service: db, kind: pause, at: 0s, for: 1h}", timeouts,
	},
	"service.readiness": {
		"web: {batch: 4, calls: [{service: api, policy: none, latency: 100ms}]}",
		quick + ", replicas: 2, balance: round-robin <<, readiness: {every: 20ms}>>", lame, successes,
	},
	"service.autoscale": {
		one + ", late: {batch: 4, calls: [{service: api, policy: none, latency: 600ms}]}",
		"workers: 1, work: 700ms, queue: 0, balance: least-busy <<, autoscale: {max: 5, target: 1%, every: 50ms, startup: 10ms}>>", "", successes,
	},

	"route.work":           {one, "workers: 1, routes: {a: {work: <<300ms|1ms>>}}", "", work},
	"route.calls":          {one, "workers: 1, routes: {a: {work: 1ms <<, calls: [db]>>}}", "", dbAttempts},
	"route.write":          {"web: {batch: 1, calls: [api]}", "workers: 1, routes: {a: {work: 1ms <<, write: true>>}}", broken, attempts},
	"route.bypass_workers": {four, "workers: 1, routes: {a: {work: 100ms <<, bypass_workers: true>>}}", "", latency},

	"call.route":    {"web: {batch: 1, calls: [{service: api, route: <<b|a>>}]}", twoRoutes, "", work},
	"call.retry_on": {"web: {batch: 1, calls: [{service: api <<, retry_on: timeout>>}]}", quick, broken, attempts},
	"fault.route": {
		"web: {batch: 1, calls: [{service: api, route: a}]}", twoRoutes,
		"{service: api, <<route: b,>> kind: pause, at: 0s, for: 600ms}", latency,
	},
	"call.service": {"web: {batch: 1, calls: [{service: <<db|api>>}]}", quick, "", dbAttempts},
	"call.policy":  {"web: {batch: 1, calls: [{service: api, policy: <<base=1ms|none>>}]}", quick, broken, attempts},
	"policy.hedge": {
		"web: {batch: 1, calls: [{service: api, balance: round-robin, pool: 2, times: 4, policy: <<hedge=50ms|default>>}]}",
		quick + ", replicas: 2", "{service: api, kind: pause, replica: 1, at: 0s, for: 800ms}", latency,
	},
	"call.timeout":  {"web: {batch: 1, calls: [{service: api, policy: none <<, timeout: 200ms>>}]}", quick, paused, successes},
	"call.latency":  {"web: {batch: 1, calls: [{service: api <<, latency: 300ms>>}]}", quick, "", latency},
	"call.share":    {"web: {batch: 40, calls: [{service: api <<, share: 10%>>}]}", quick, "", attempts},
	"call.times":    {"web: {batch: 1, calls: [{service: api <<, times: 5>>}]}", quick, "", attempts},
	"call.optional": {"web: {batch: 1, calls: [{service: api, policy: none <<, optional: true>>}]}", quick, broken, successes},
	"call.pool":     {"web: {batch: 4, calls: [{service: api <<, pool: 1>>}]}", quick, paused, peakQueue},
	"call.shared":   {"web: {batch: 4, instances: 4, calls: [{service: api, policy: rate=5/s <<, shared: true>>}]}", quick, "", latency},
	"call.cache":    {"web: {batch: 40, calls: [{service: api <<, cache: {hit: 90%, ttl: 1h}>>}]}", quick, "", attempts},
	"call.balance":  {"web: {batch: 9, calls: [{service: api <<, balance: least-busy>>}]}", "workers: 1, work: 100ms, replicas: 9", "", peakQueue},
	"call.eject": {
		"web: {batch: 1, calls: [{service: api, policy: none, times: 20, optional: true, balance: round-robin <<, eject: {after: 1, max: 50%}>>}]}", quick + ", replicas: 2", lame, work,
	},
	"parallel.parallel": {"web: {batch: 1, calls: <<{parallel: [api, api, api]}|[api, api, api]>>}", quick, paused, peakQueue},

	"kind.pause":  {one, quick, "<<" + paused + ">>", latency},
	"kind.errors": {one, quick, "<<" + broken + ">>", successes},
	"kind.refuse": {four, quick + ", replicas: 2, balance: round-robin", "<<" + lame + ">>", successes},
	"kind.lose":   {"web: {batch: 1, calls: [{service: api, policy: none, timeout: 200ms}]}", quick, "<<{service: api, kind: lose, share: 100%, at: 0s, for: 1h}>>", work},
	"kind.slow":   {one, quick, "<<{service: api, kind: slow, factor: 50, at: 0s, for: 1h}>>", work},
	"kind.surge":  {"web: {rate: 5/s, calls: [api]}", quick, "<<{client: web, kind: surge, factor: 10, at: 200ms, for: 1h}>>", calls},
	"kind.flush":  {"web: {batch: 40, calls: [{service: api, cache: {hit: 90%, ttl: 1h}}]}", quick, "<<{service: api, kind: flush, at: 0s, for: 1h}>>", attempts},
}

var marked = regexp.MustCompile(`<<([^|>]*)\|?([^>]*)>>`)

// It runs on a fake clock, with pipes for sockets, so that the live figure can be held to the simulated one.
func TestNoKeyIsIgnored(t *testing.T) {
	for key, c := range keyCases {
		t.Run(key, func(t *testing.T) {
			text := fmt.Sprintf(`
duration: 900ms
clients: {%s}
services: {api: {%s}, db: {workers: 9, work: 1ms}, once: {workers: 1, work: 1ms, limit: 1/h}}
faults: [%s]`, c.clients, c.api, c.faults)
			s := parse(t, marked.ReplaceAllString(text, "$1"))
			with, without := c.figure(simulate(t, s)), c.figure(simulate(t, parse(t, marked.ReplaceAllString(text, "$2"))))
			synctest.Test(t, func(t *testing.T) {
				played, err := live.RunOverPipes(t.Context(), s, sim.Seed{Base: 1})
				if err != nil {
					t.Fatal(err)
				}
				if got := c.figure(played.Result); !(math.Abs(got-with) < math.Abs(without-with)/4) {
					t.Errorf("live, the figure is %v; simulated, it is %v with the key and %v without", got, with, without)
				}
			})
		})
	}
}

func TestEveryKeyHasACase(t *testing.T) {
	var schema struct {
		Definitions map[string]struct {
			Properties map[string]struct{ Enum []string }
		}
	}
	if err := json.Unmarshal(examples.Schema, &schema); err != nil {
		t.Fatal(err)
	}
	var keys []string
	for _, part := range []string{"client", "service", "route", "call", "parallel"} {
		for key := range schema.Definitions[part].Properties {
			keys = append(keys, part+"."+key)
		}
	}
	for _, kind := range schema.Definitions["fault"].Properties["kind"].Enum {
		keys = append(keys, "kind."+kind)
	}
	// These act before a run, or on its verdict, and change nothing that is played.
	outsideARun := []string{
		"call.pinned", "call.tunable", "call.assumed", "service.assumed", "service.busiest", "client.background",
	}
	for _, key := range keys {
		if _, ok := keyCases[key]; !ok && !slices.Contains(outsideARun, key) {
			t.Errorf("%s has no case", key)
		}
	}
}
