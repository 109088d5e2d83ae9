package live_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/service/live"
)

// failure is a way for the first attempt of a call to fail, at 100ms. A retry would come a second later, and succeed.
type failure struct {
	name, word      string // its word is what retry_on calls it
	api, call, with string // keys of the service and of the call, and a fault
	reads, writes   bool   // whether ebbhttp retries it
}

const (
	early      = ", at: 0s, for: 800ms}"
	otherHangs = "{service: api, route: other, kind: pause" + early
	blocked    = "{service: api, kind: pause" + early
)

var failures = []failure{
	{"a refused connection", "refused", "", "", "{service: api, kind: refuse" + early, true, true},
	{"an error", "error", "", "", "{service: api, kind: errors, share: 100%" + early, true, false},
	{"no answer", "timeout", "", "", "{service: api, kind: lose, share: 100%" + early, true, false},
	{"a 504", "timeout", "report_timeouts: true", "", "{service: db, kind: pause" + early, true, false},
	{"a rate limit", "limited", "limit: 1/s", "", "", true, true},
	{"a full queue", "error", "queue: 0", "", blocked, true, false},
	{"a queue's timeout", "error", "queue_timeout: 50ms", "", blocked, true, false},
	{"a gate's refusal", "error", "gate: max=1 wait=50ms", "", blocked, true, true},
	{"a gate's advice not to retry", "error", "gate: on", "", "{service: db, kind: refuse" + early, false, false},
	{"no connection from the pool", "timeout", "", "pool: 1", otherHangs, true, true},
}

// scenario has a call of the route meet the failure. Another route's call goes first, to use up a limit or a pool.
func (f failure) scenario(t *testing.T, route, retryOn string) *service.Scenario {
	return parse(t, fmt.Sprintf(`
duration: 1s
clients:
  first: {batch: 1, calls: [{service: front, route: first, policy: none, optional: true}]}
  second: {batch: 1, calls: [{service: front, route: second, policy: none}]}
services:
  api:
    <<: {%[2]s}
    workers: 2
    routes:
      other: {work: 0s}
      %[3]s: {work: 1ms, calls: [{service: db, timeout: 50ms, policy: attempts=2 curve=none}]}
  db: {workers: 1, work: 0s}
  front:
    workers: 2
    routes:
      first: {work: 0s, calls: [{<<: {%[1]s}, service: api, route: other, policy: none, timeout: 900ms}]}
      second:
        work: 100ms
        calls:
          - <<: [{%[1]s}, {%[5]s}]
            service: api
            route: %[3]s
            policy: attempts=2 base=1s jitter=none timeout=500ms
faults: [%[4]s]`, f.call, f.api, route, f.with, retryOn))
}

// playBoth fails the test unless ebbhttp, in a live run, makes the same attempts and ends calls as the simulator does.
func playBoth(t *testing.T, s *service.Scenario) service.Result {
	t.Helper()
	want := simulate(t, s)
	synctest.Test(t, func(t *testing.T) {
		got, err := live.RunOverPipes(t.Context(), s, sim.Seed{Base: 1})
		if err != nil {
			t.Fatal(err)
		}
		sameAttempts := func(a, b service.Usage) bool { return a.Attempts == b.Attempts }
		if !maps.Equal(got.Endings, want.Endings) || !slices.EqualFunc(got.Services, want.Services, sameAttempts) {
			t.Errorf("live, calls end in %v after %d attempts; simulated, in %v after %d",
				got.Endings, got.Services[0].Attempts, want.Endings, want.Services[0].Attempts)
		}
	})
	return want
}

func TestWhatIsRetried(t *testing.T) {
	words := []string{"refused", "timeout", "error", "limited"}
	for _, f := range failures {
		others := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == f.word })
		only, allBut := "retry_on: "+f.word, "retry_on: ["+strings.Join(others, ", ")+"]"
		for _, c := range []struct {
			route, retryOn string
			retried        bool
		}{
			{"GET /a", "", f.reads}, {"POST /a", "", f.writes},
			{"GET /a", only, true}, {"POST /a", only, true},
			{"GET /a", allBut, false}, {"POST /a", allBut, false},
		} {
			t.Run(f.name+"/"+c.route+"/"+c.retryOn, func(t *testing.T) {
				r := playBoth(t, f.scenario(t, c.route, c.retryOn))
				if retried := r.Success() == 1; retried != c.retried {
					t.Errorf("retried is %v, and the calls end in %v", retried, r.Endings)
				}
			})
		}
	}
}

func TestAFailureThatMayNotBeRetriedIsPermanent(t *testing.T) {
	for _, keys := range [][2]string{{"write: true", ""}, {"", "retry_on: none"}} {
		for _, kind := range []string{"errors", "lose"} {
			r := playBoth(t, parse(t, fmt.Sprintf(`
duration: 1s
clients: {web: {batch: 1, calls: [{service: api, timeout: 1s, %s}]}}
services: {api: {workers: 1, work: 1ms, %s}}
faults: [{service: api, kind: %s, share: 100%%, at: 0s, for: 1h}]`, keys[1], keys[0], kind)))
			if r.Endings[ebb.ReasonPermanent] != 1 {
				t.Errorf("with %q and %s, the call ends in %v", keys, kind, r.Endings)
			}
		}
	}
}

func TestAWriteIsHedgedOnlyByAnotherClient(t *testing.T) {
	for _, c := range []struct {
		write    bool
		retryOn  string
		attempts int
	}{{false, "", 2}, {true, "", 1}, {true, "retry_on: timeout", 2}} {
		r := playBoth(t, parse(t, fmt.Sprintf(`
duration: 1s
clients: {web: {batch: 1, calls: [{service: api, policy: hedge=50ms, %s}]}}
services: {api: {workers: 2, work: 200ms, write: %v}}`, c.retryOn, c.write)))
		if got := r.Services[0].Attempts; got != c.attempts {
			t.Errorf("%+v: %d attempts", c, got)
		}
	}
}

// The library tells a gate of a write that it would not repeat, so that no caller above repeats it either.
func TestAGateForbidsARetryAboveAWriteInDoubt(t *testing.T) {
	for write, want := range map[bool]int{false: 2, true: 1} {
		r := playBoth(t, parse(t, fmt.Sprintf(`
duration: 1s
clients: {web: {batch: 1, calls: [{service: api, policy: attempts=2}]}}
services:
  api: {workers: 1, work: 1ms, gate: on, calls: [{service: db, policy: none}]}
  db: {workers: 1, work: 1ms, write: %v}
faults: [{service: db, kind: errors, share: 100%%, at: 0s, for: 1h}]`, write)))
		if got := r.Services[0].Attempts; got != want {
			t.Errorf("with write %v, api gets %d attempts, want %d", write, got, want)
		}
	}
}

func TestRoutesShareTheirCallersGuards(t *testing.T) {
	r := playBoth(t, parse(t, `
duration: 1s
clients:
  web:
    batch: 1
    deadline: 1s
    calls: [{service: api, route: a, policy: rate=1/h}, {service: api, route: b, policy: rate=1/h}]
services: {api: {workers: 1, routes: {a: {work: 1ms}, b: {work: 1ms}}}}`))
	if got := r.Services[0].Attempts; got != 1 {
		t.Errorf("%d attempts, under a rate that allows one", got)
	}
}
