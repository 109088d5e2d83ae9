package service_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Small cases with no chance in them, worked out by hand. Work takes 1s at a and 2s at b; bad fails after 1s.
func TestExactCalls(t *testing.T) {
	for _, c := range []struct{ name, client, api, want string }{
		{"parallel waits for the slowest", "batch: 1, calls: [{parallel: [a, b]}, a]", "", "1.00 in 3s, attempts [0 2 1 0]"},
		{"groups follow one another", "batch: 1, calls: [{parallel: [a, a]}, {parallel: [b, b]}]", "", "1.00 in 3s, attempts [0 2 2 0]"},
		{"a failure in a group ends what follows", "batch: 1, calls: [{parallel: [bad, b]}, a]", "", "0.00 in NaNs, attempts [0 0 1 1]"},
		{"times are made in turn", "batch: 1, calls: [{service: a, times: 3}, b]", "", "1.00 in 5s, attempts [0 3 1 0]"},
		{"or at once", "batch: 1, calls: [{parallel: [{service: a, times: 3}]}]", "", "1.00 in 1s, attempts [0 3 0 0]"},
		{"the first failure ends them", "batch: 1, calls: [{service: bad, times: 3}]", "", "0.00 in NaNs, attempts [0 0 0 1]"},
		{"an optional call is waited for", "batch: 1, calls: [{service: bad, optional: true}, a]", "", "1.00 in 2s, attempts [0 1 0 1]"},
		{"a pool makes calls wait", "batch: 4, calls: [{service: a, pool: 2}]", "", "1.00 in 1.5s, attempts [0 4 0 0]"},
		{"each instance has its own", "batch: 4, instances: 2, calls: [{service: a, pool: 2}]", "", "1.00 in 1s, attempts [0 4 0 0]"},
		{"the wait is inside the timeout", "batch: 4, calls: [{service: a, pool: 1, timeout: 1500ms}]", "", "0.25 in 1s, attempts [0 2 0 0]"},
		{"a worker is held until a whole group ends", "batch: 2, calls: [{service: api, optional: true}]", "calls: {parallel: [bad, b]}", "1.00 in 3s, attempts [2 0 2 2]"},
		{"abandoned calls go on", "batch: 1, calls: [{service: api, timeout: 2500ms}, a]", "calls: [{service: a, times: 9}]", "0.00 in NaNs, attempts [1 9 0 0]"},
		{"unless the deadline is inherited", "batch: 1, calls: [{service: api, timeout: 2500ms}]", "inherit_deadline: true, calls: [{service: a, times: 9}]", "0.00 in NaNs, attempts [1 3 0 0]"},
		{"as is a client's", "batch: 2, deadline: 2500ms, calls: [api]", "inherit_deadline: true, calls: [{service: a, times: 9}]", "0.00 in NaNs, attempts [2 3 0 0]"},
		{"load slows work", "batch: 3, calls: [slowing]", "", "1.00 in 1.167s, attempts [0 0 0 0]"},
	} {
		r := play(t, under(t, parse(t, fmt.Sprintf(`
duration: 20s
clients: {job: {%s}}
services:
  api: {workers: 1, work: 0s, %s}
  a: {workers: 9, work: 1s}
  b: {workers: 9, work: 2s}
  bad: {workers: 9, work: 1s}
  slowing: {workers: 9, work: 1s, slowdown: {each: 50%%, above: 1}}
faults: [{service: bad, kind: errors, share: 100%%, at: 0s, for: 1h}]`, c.client, c.api)), "none"), 1)[0]
		var attempts []int
		for _, s := range r.Services[:4] {
			attempts = append(attempts, s.Attempts)
		}
		if got := fmt.Sprintf("%.2f in %.4gs, attempts %v", r.Success(), r.Latency.Mean, attempts); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestOnlyATimeoutIsReportedAsOne(t *testing.T) {
	for _, c := range []struct {
		reports bool
		fault   string
		want    int
	}{{true, "pause", 2}, {false, "pause", 0}, {true, "refuse", 0}} {
		r := once(t, fmt.Sprintf(`
duration: 1s
clients: {web: {batch: 1, calls: [{service: edge, policy: textbook attempts=2}]}}
services:
  edge: {workers: 1, work: 0s, report_timeouts: true, calls: [{service: gateway, policy: none}]}
  gateway: {workers: 1, work: 0s, report_timeouts: %v, calls: [{service: db, timeout: 50ms, policy: none}]}
  db: {workers: 1, work: 1ms}
faults: [{service: db, kind: %s, at: 0s, for: 1h}]`, c.reports, c.fault))
		if edge := r.Services[0]; edge.Attempts != 2 || edge.TimedOut != c.want {
			t.Errorf("%+v: %d of %d attempts timed out", c, edge.TimedOut, edge.Attempts)
		}
	}
}

// failingSeconds lists the steps of one second in which a caller, which calls ten times a second, had a failure.
func failingSeconds(t *testing.T, call, api, faults string) (seconds []int) {
	t.Helper()
	r := once(t, fmt.Sprintf(`
duration: 300s
clients: {web: {users: 1, think: 100ms, calls: [{service: api, policy: none, %s}]}}
services: {api: {workers: 9, work: 0s, balance: round-robin, %s}}
faults: [%s]`, call, api, faults))
	for second, goodput := range r.Goodput {
		if goodput < 10 {
			seconds = append(seconds, second)
		}
	}
	return seconds
}

func TestEjection(t *testing.T) {
	const one, two = "{service: api, kind: refuse, replica: 1, at: 0s, for: 1h}", ", {service: api, kind: refuse, replica: 2, at: 0s, for: 1h}"
	const alwaysOne = "eject: {after: 1, always_one: true}"
	// Out for 30s, 60s, 90s and 120s.
	if got := failingSeconds(t, alwaysOne, "replicas: 2", one); !slices.Equal(got, []int{0, 30, 90, 180}) {
		t.Errorf("one of two replicas is down, and there are failures at %v", got)
	}
	// A minute in use forgives it.
	twice := "{service: api, kind: refuse, replica: 1, at: 0s, for: 1s}, {service: api, kind: refuse, replica: 1, at: 100s, for: 40s}"
	if got := failingSeconds(t, alwaysOne, "replicas: 2", twice); !slices.Equal(got, []int{0, 100, 130}) {
		t.Errorf("it is down twice, and there are failures at %v", got)
	}
	for _, c := range []struct {
		eject, replicas string
		protects        bool
	}{
		{"{after: 1, always_one: true}", "4", false}, // only one may be ejected
		{"{after: 1, max: 50%}", "4", true},
		{"{after: 1, max: 100%}", "3", false}, // under half are left
		{"{after: 1, max: 100%, panic: false}", "3", true},
	} {
		if got := failingSeconds(t, "eject: "+c.eject, "replicas: "+c.replicas, one+two); (len(got) < 10) != c.protects {
			t.Errorf("two of %s replicas are down, and with %s there are failures in %d seconds", c.replicas, c.eject, len(got))
		}
	}
}

func TestEjectionAtTenPercentNeedsTenReplicas(t *testing.T) {
	for _, c := range []struct {
		replicas int
		eject    string
		want     float64
	}{{4, "on", 0.75}, {9, "on", 8.0 / 9}, {10, "on", 1}, {4, "{always_one: true}", 1}, {4, "{max: 25%}", 1}} {
		r := once(t, fmt.Sprintf(`
duration: 20s
clients: {web: {rate: 500/s, calls: [{service: api, policy: none, eject: %s}]}}
services: {api: {workers: 9, work: 0s, replicas: %d, balance: round-robin}}
faults: [{service: api, kind: refuse, replica: 1, at: 0s, for: 1h}]`, c.eject, c.replicas))
		if math.Abs(r.Success()-c.want) > 0.001 { // it takes five failures to eject one
			t.Errorf("%+v: success is %.4f", c, r.Success())
		}
	}
}

func TestReadinessTakesItsTimeBothWays(t *testing.T) {
	// The third failed probe comes 20s to 30s after the fault begins.
	got := failingSeconds(t, "", "replicas: 2, readiness: true", "{service: api, kind: refuse, replica: 1, at: 50s, for: 100s}")
	if last := got[len(got)-1]; got[0] != 50 || last < 69 || last > 79 {
		t.Errorf("one replica is down, and there are failures at %v", got)
	}
	// The second good one comes 10s to 20s after it ends. Until then there is no replica.
	got = failingSeconds(t, "", "readiness: {successes: 2}", "{service: api, kind: refuse, at: 50s, for: 100s}")
	if last := got[len(got)-1]; last < 159 || last > 169 {
		t.Errorf("the only replica is down, and there are failures until %d", last)
	}
}

func TestAutoscalerFollowsKubernetesRules(t *testing.T) {
	// Goodput is ten a second for each replica. Decisions come every 15s, and take effect 5s later.
	for behavior, replicas := range map[bool][4]float64{false: {1, 4, 8, 12}, true: {1, 5, 10, 12}} {
		r := once(t, fmt.Sprintf(`
duration: 100s
clients: {web: {users: 100, calls: [api]}}
services:
  api: {workers: 1, work: 100ms, balance: least-busy, autoscale: {max: 12, target: 10%%, startup: 5s, behavior: %v}}`,
			behavior))
		for i, second := range []int{19, 33, 48, 99} {
			if got := r.Goodput[2*second]; got != 10*replicas[i] {
				t.Errorf("with behavior %v, goodput at %ds is %v, want %v", behavior, second, got, 10*replicas[i])
			}
		}
	}
	// One busy quarter of a minute asks for ten replicas. Only with no behavior does it go on to them after that.
	for behavior, want := range map[bool]float64{false: 1, true: 1.5} {
		r := once(t, fmt.Sprintf(`
duration: 2m
clients:
  peak: {batch: 15, calls: [api]}
  late: {batch: 10, calls: [clock, api]}
services:
  clock: {workers: 10, work: 100s}
  api: {workers: 1, work: 1s, balance: round-robin, autoscale: {max: 10, target: 10%%, startup: 1s, behavior: %v}}`,
			behavior))
		if got := r.Clients[1].Latency.Mean - 100; math.Abs(got-want) > 1e-6 {
			t.Errorf("with behavior %v, ten calls after a peak take %vs, want %vs", behavior, got, want)
		}
	}
	// An idle service keeps its replicas for five minutes, and then has too few for a burst.
	for at, want := range map[string]float64{"280s": 1, "320s": 2.5} {
		r := once(t, fmt.Sprintf(`
duration: 10m
clients: {job: {batch: 4, calls: [clock, api]}}
services:
  clock: {workers: 4, work: %s}
  api: {workers: 1, work: 1s, replicas: 4, balance: round-robin, autoscale: {min: 1, max: 4, startup: 1m}}`, at))
		if wait, _ := time.ParseDuration(at); math.Abs(r.Latency.Mean-wait.Seconds()-want) > 1e-6 {
			t.Errorf("a burst at %s takes %v, want %vs more", at, r.Latency.Mean, want)
		}
	}
}

// Each example says in its comment what is to blame.
func TestExamplesShowTheirCause(t *testing.T) {
	for _, c := range []struct{ example, policy, cause, cure string }{
		{"cache-flush", "none", "workers: 3", "workers: 3\n    queue: 100"},
		{"pool", "textbook", "pool: 5", "pool: 50"},
		{"slow-optional", "none", "timeout: 2s", "timeout: 100ms"},
		{"sinkhole", "none", "balance: least-busy", ""},
		{"health-checks", "none", "readiness: true", ""},
		{"ejection", "none", "eject: {max: 100%, panic: false}", ""},
		{"autoscaler", "none", "autoscale: {max: 20, target: 40%, startup: 10s}", ""},
	} {
		data, _ := examples.Read(c.example)
		ill := play(t, under(t, example(t, c.example), c.policy), 1)[0]
		cured := play(t, under(t, parse(t, edited(t, string(data), c.cause, c.cure)), c.policy), 1)[0]
		if cured.Recovered != 1 || cured.Success() < ill.Success()+0.1 {
			t.Errorf("%s: success is %.2f, and %.2f once cured, when recovered is %v", c.example, ill.Success(), cured.Success(), cured.Recovered)
		}
	}
}

func TestNewWaysToGrowAreStopped(t *testing.T) {
	for want, calls := range map[string]string{
		"in progress at once": "rate: 1/s, calls: {parallel: {service: db, times: 1000}}",
		"in no time at all":   "users: 1, calls: {service: db, share: 1e-12}",
	} {
		s := parse(t, fmt.Sprintf("duration: 1ms\nclients: {web: {%s}}\nservices: {db: {workers: 1, work: 1h}}", calls))
		if s.Clients[0].Rate > 0 {
			s.Duration = time.Hour
		}
		if _, err := service.Run(simlimit.Divide(t.Context(), 100), s, sim.Seed{}); !errors.Is(err, sim.ErrLimit) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a limit with %q", err, want)
		}
	}
	// Probes go on for ever, and must not keep a run going for the sake of a call that hangs.
	r := once(t, "duration: 1s\nclients: {web: {batch: 1, calls: db}}\nservices: {db: {workers: 1, work: 1ms, readiness: true}}\nfaults: {service: db, kind: lose, share: 100%, at: 0s, for: 1s}")
	if r.Unfinished != 1 {
		t.Errorf("%d calls are unfinished", r.Unfinished)
	}
}

func TestNamedCalls(t *testing.T) {
	s := parse(t, outageKeys)
	attempts := func(s *service.Scenario) (list []string) {
		for _, c := range s.Calls() {
			list = append(list, fmt.Sprint(c.Name, "=", c.Policy.Attempts))
		}
		return list
	}
	for name, want := range map[string]string{
		"api.db#2": "[web.api=0 api.db#1=0 api.db#2=7 api.ads=0 ads.db=0]",
		"API.db":   "[web.api=0 api.db#1=7 api.db#2=7 api.ads=0 ads.db=0]",
		"web.api":  "[web.api=7 api.db#1=0 api.db#2=0 api.ads=0 ads.db=0]",
	} {
		changed, err := s.WithCallPolicy(name, ebb.Policy{Attempts: 7})
		if err != nil || fmt.Sprint(attempts(changed)) != want {
			t.Errorf("%s: got %v, %v; want %s", name, attempts(changed), err, want)
		}
	}
	if path := s.Calls()[3].Path; path != "services.api.calls[1].parallel[1]" {
		t.Errorf("the path is %s", path)
	}
}

func TestWithLoad(t *testing.T) {
	s := parse(t, everyKey)
	for factor, want := range map[float64]string{2.5: "175 25 50", 0.01: "0.7 1 1"} {
		c := s.WithLoad(factor).Clients
		if got := fmt.Sprintf("%.4g %d %d", c[0].Rate, c[1].Users, c[2].Batch); got != want || c[0].Users != 0 {
			t.Errorf("at %v times the load: got %s, want %s", factor, got, want)
		}
	}
}
