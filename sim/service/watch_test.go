package service_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// paused is a database at half of its capacity, which pauses from 10 s to 20 s.
func paused(t *testing.T, client, call, db string) *service.Scenario {
	t.Helper()
	return parse(t, fmt.Sprintf(`
duration: 5m
clients: {web: {%s, calls: [{service: db, timeout: 1s, %s}]}}
services: {db: {workers: 4, work: exponential 10ms%s}}
faults: [{service: db, kind: pause, at: 10s, for: 10s}]`, client, call, db))
}

func watch(t *testing.T, s *service.Scenario, patience service.Patience) service.Result {
	t.Helper()
	r, err := service.Watch(t.Context(), s, sim.Seed{Base: 1}, patience)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAWatchEndsOnlyOnceTheVerdictIsCertain(t *testing.T) {
	const rate, once = "rate: 200/s", "policy: none"
	for name, row := range map[string]struct {
		client, call, db string
		recovered        float64
		from, to         int // the seconds between which it must end
	}{
		"calm":                {rate, once, "", 1, 30, 44},
		"a storm":             {rate, "policy: textbook", "", 0, 40, 50},
		"a slow drain":        {"rate: 360/s", once, "", 1, 80, 200},
		"little traffic":      {"rate: 5/s", once, "", 1, 100, 150},
		"an open breaker":     {rate, "policy: attempts=1 breaker=50% breaker.open=100s", "", 1, 100, 200},
		"retries that wait":   {rate, "policy: attempts=2 curve=constant base=90s cap=90s jitter=none budget=off", "", 1, 110, 150},
		"users who think":     {"users: 12000, think: 60s", once, "", 1, 140, 300},
		"an ejected replica":  {rate, once + ", eject: {for: 100s, max: 50%}", ", replicas: 2", 1, 110, 150},
		"replicas to come":    {rate, "policy: textbook", ", autoscale: {max: 8, startup: 90s}", 1, 300, 300},
		"a cache that is hit": {rate, once + ", cache: {hit: 90%, ttl: 60s}", "", 1, 80, 300},
	} {
		s := paused(t, row.client, row.call, row.db)
		r, whole := watch(t, s, service.Patience{}), play(t, s, 1)[0]
		if ended := int(r.Duration.Seconds()); r.Recovered != row.recovered || ended < row.from || ended > row.to {
			t.Errorf("%s: recovered is %v after %d s", name, r.Recovered, ended)
		}
		if whole.Recovered != row.recovered {
			t.Errorf("%s: recovered is %v after the whole run", name, whole.Recovered)
		}
	}
}

func TestAWatchHasTheFiguresOfARunThatLong(t *testing.T) {
	for _, client := range []string{"rate: 200/s", "users: 200, think: exponential 1s"} {
		for _, policy := range []string{"policy: none", "policy: textbook"} {
			s := paused(t, client, policy, "")
			got := watch(t, s, service.Patience{Calm: 80 * time.Second, Stuck: 80 * time.Second})
			s.Duration = 80 * time.Second
			want := play(t, s, 1)[0]
			if got.Duration != s.Duration || !maps.Equal(got.Endings, want.Endings) || got.Latency != want.Latency ||
				got.Services[0].Attempts != want.Services[0].Attempts || got.Recovered != want.Recovered {
				t.Errorf("%s, %s: after %v the endings are %v, want %v", client, policy, got.Duration, got.Endings, want.Endings)
			}
		}
	}
}

func TestThePolicyOfAnUntroubledCallPlaysNoPart(t *testing.T) {
	const system = `
duration: 30s
clients: {web: {rate: 100/s, calls: [{service: a, policy: %s}, {service: b, timeout: 1s}]}}
services: {a: {workers: 9, work: exponential 50ms}, b: {workers: 2, work: exponential 10ms}}
faults: [{service: b, kind: pause, at: 5s, for: 5s}]`
	want := once(t, fmt.Sprintf(system, "none"))
	if want.Troubled[0] || !want.Troubled[1] {
		t.Fatalf("troubled is %v", want.Troubled)
	}
	for _, policy := range []string{"default", "textbook attempts=9", "inflight=1", "breaker=50%", "throttle=1.2"} {
		if got := once(t, fmt.Sprintf(system, policy)); !maps.Equal(got.Endings, want.Endings) || got.Latency != want.Latency {
			t.Errorf("under %s the endings are %v, want %v", policy, got.Endings, want.Endings)
		}
	}
}

func TestABriefWatchDiffersOnlyInItsRoutesAndLatencies(t *testing.T) {
	s := parse(t, `
duration: 5m
clients: {web: {rate: 200/s, calls: [{service: db, route: read, timeout: 1s, policy: none}]}}
services: {db: {workers: 4, routes: {read: {work: exponential 10ms}, write: {work: 1s}}}}
faults: [{service: db, kind: pause, at: 10s, for: 10s}]`)
	want := watch(t, s, service.Patience{})
	got, err := service.WatchBriefly(t.Context(), s, sim.Seed{Base: 1}, service.Patience{})
	if err != nil || len(want.Services[0].Routes) != 2 {
		t.Fatal(err, want.Services[0].Routes)
	}
	want.Services[0].Routes = nil
	want.Latency, want.Clients[0].Latency = got.Latency, got.Latency
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
