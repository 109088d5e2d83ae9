package drill

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

var oneSeed = []sim.Seed{{Base: 1}}

func planned(t *testing.T, text string) (*service.Scenario, *Plan) {
	t.Helper()
	s, err := service.Parse([]byte("duration: 1s\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	p, err := NewPlan(s, 0, scenario.Size{})
	if err != nil {
		t.Fatal(err)
	}
	return s, p
}

func caseNamed(p *Plan, name string) Case {
	return p.Cases[slices.IndexFunc(p.Cases, func(c Case) bool { return c.String() == name })]
}

func played(t *testing.T, p *Plan, s *service.Scenario, name string) Run {
	t.Helper()
	run, err := p.Play(t.Context(), s, caseNamed(p, name), oneSeed[0])
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestEveryServiceGetsEveryFaultThatItCanHave(t *testing.T) {
	_, p := planned(t, `
clients: {web: {rate: 9/s, calls: [a]}, eager: {users: 1, calls: [a]}, idle: {users: 9, think: 1s, calls: [a]}, job: {batch: 1, calls: [a]}}
services: {a: {workers: 1, work: 1ms, calls: [{service: b, cache: {hit: 50%, ttl: 1s}}]}, b: {workers: 1, work: 1ms}}`)
	var names []string
	for _, c := range p.Cases {
		names = append(names, c.String())
	}
	const want = "no fault, a pause, a slow, a errors, a dead, a hung, b pause, b slow, b errors, b dead, b hung, b flush, web surge, idle surge"
	if got := strings.Join(names, ", "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestTimesStretchForSlowWork(t *testing.T) {
	for _, a := range []string{"work: 20s", "routes: {quick: {work: 1ms}, slow: {work: 20s}}"} {
		_, p := planned(t, "clients: {web: {rate: 10/s, calls: [b]}}\nservices: {a: {workers: 999, "+a+"}, b: {workers: 1, work: 1ms}}")
		if p.Pause != 200*time.Second || p.Start != 200*time.Second {
			t.Errorf("with %s: %+v", a, p.Timing)
		}
	}
}

// With no retries, a hang of 30 s at utilization u drains in 30u/(1−u) s, which is the 300 s watch at u = 0.91.
func TestHighestLoadIsWhereTheBacklogJustDrains(t *testing.T) {
	s, p := planned(t, "clients: {web: {rate: 30/s, calls: [{service: db, timeout: 1s, policy: none}]}}\nservices: {db: {workers: 1, work: 20ms}}")
	for _, from := range []float64{1, 1.6} { // from below, and from above
		found, err := p.investigate(t.Context(), s.WithLoad(from), s, oneSeed)
		if safe, unsafe := 0.6*from*found.headroom.safe, 0.6*from*found.headroom.unsafe; err != nil || !(safe > 0.8 && safe < 0.93 && unsafe > 0.89 && unsafe < 1) {
			t.Fatalf("from %v: safe at a utilization of %v, and not at %v; error %v", from, safe, unsafe, err)
		}
		for _, cell := range found.cells {
			if len(cell.blamed) > 0 || !played(t, p, s.WithLoad(from*found.headroom.safe), cell.String()).Passed {
				t.Errorf("from %v: %v fails at the safe load, or is blamed on %v", from, cell, cell.blamed)
			}
		}
		if played(t, p, s.WithLoad(from*found.headroom.unsafe), found.headroom.limiting.String()).Passed {
			t.Errorf("from %v: %v is said to fail at %v, and does not", from, found.headroom.limiting, found.headroom.unsafe)
		}
	}
}

const layers = `
clients: {web: {rate: 20/s, calls: [{service: mail, policy: textbook}, {service: api, policy: OUTER}]}}
services:
  mail: {workers: 99, work: 1ms}
  api: {workers: 9999, work: 1ms, calls: [{service: db, timeout: 500ms, policy: INNER, pinned: true}]}
  db: {workers: 1, work: 20ms}`

// The database is at 40%, so it drains under two attempts a call and never under three.
func TestBlame(t *testing.T) {
	for _, row := range []struct{ outer, inner, want string }{
		{"none", "textbook", "api.db"},
		{"none", "textbook attempts=5 hedge=400ms", "api.db"},
		{"textbook", "none", "web.api"},
		{"textbook", "textbook", "api.db web.api"},
		{"textbook attempts=2", "textbook", "api.db"},
		{"textbook", "textbook attempts=2", "web.api"},
	} {
		s, p := planned(t, strings.NewReplacer("OUTER", row.outer, "INNER", row.inner).Replace(layers))
		failed := played(t, p, s, "db pause")
		calls, err := p.blame(t.Context(), s, caseNamed(p, "db pause"), failed, played(t, p, s, noFault), oneSeed[0], nil)
		var names []string
		for _, call := range calls {
			names = append(names, call.Name)
		}
		if got := strings.Join(names, " "); failed.Passed || got != row.want || err != nil {
			t.Errorf("%+v: passed is %v, and it blames %q; error %v", row, failed.Passed, got, err)
		}
	}
}

func TestADrillGivesUpOnlyOnWhatIsNotImproving(t *testing.T) {
	s, p := planned(t, "clients: {web: {rate: 400/s, calls: [{service: db, timeout: 1s, policy: none}]}}\nservices: {db: {workers: 10, work: 20ms}}")
	if run := played(t, p, s, "db hung"); !run.Passed || math.Abs(run.Watched.Recovery-120) > 40 || run.Duration != p.Length {
		t.Errorf("a backlog that drains in about 120 s: passed is %v, after %v s", run.Passed, run.Watched.Recovery)
	}
	storm := s.WithPolicy(ebb.Policy{Budget: ebb.NoBudget})
	if run := played(t, p, storm, "db hung"); run.Passed || run.Watched.Duration != p.Length {
		t.Errorf("a storm: passed is %v, after %v", run.Passed, run.Watched.Duration)
	}
	p.Size.Whole = true
	if run := played(t, p, storm, "db hung"); run.Passed || run.Watched.Duration != p.Start+p.Fault+p.Watch {
		t.Errorf("a storm, played whole: passed is %v, after %v", run.Passed, run.Watched.Duration)
	}
}

// The queue at the front goes on growing for as long as the one at the hung replica drains, and then it drains too.
func TestAJamIsNotStuckWhileAQueueBehindItDrains(t *testing.T) {
	text := "clients: {web: {rate: 800/s, instances: 20, calls: [{service: s0, timeout: 2s}]}}\nservices:\n"
	for i, callees := range [10][]int{{1, 2, 3}, {4, 5}, {6, 7}, {8, 9}} {
		spec := "replicas: 2, workers: 4, work: exponential 3.2ms"
		if callees != nil {
			spec = "replicas: 3, workers: 200, work: exponential 2ms, calls: ["
			for _, callee := range callees {
				spec += fmt.Sprintf("{service: s%d, timeout: 1s}, ", callee)
			}
			spec += "]"
		}
		text += fmt.Sprintf("  s%d: {%s}\n", i, spec)
	}
	s, p := planned(t, text)
	if passed, err := p.recovers(t.Context(), s, caseNamed(p, "s7 hung"), oneSeed[0]); !passed || err != nil {
		t.Errorf("it is said not to recover; error %v", err)
	}
}

// The flush is over in a minute. What refilled the cache then expires together, 150 s later.
func TestAWatchWaitsForACacheToExpire(t *testing.T) {
	s, p := planned(t, `
clients: {web: {rate: 100/s, calls: [{service: api, policy: none}]}}
services: {api: {workers: 9, queue: 20, work: 1ms, calls: [{service: db, policy: none, cache: {hit: 95%, ttl: 150s}}]}, db: {workers: 4, work: 300ms}}`)
	if run := played(t, p, s, "db flush"); run.Watched.Duration != p.Start+p.Watch || !(run.Watched.Recovery > 150) {
		t.Errorf("after %v, recovery is said to take %v s", run.Watched.Duration, run.Watched.Recovery)
	}
	if run := played(t, p, s, "api slow"); !run.Passed || run.Watched.Duration != p.Length {
		t.Errorf("a fault that leaves the cache alone: passed is %v, after %v", run.Passed, run.Watched.Duration)
	}
}

func TestFewestDropsManyNeedlessCallsInFewRuns(t *testing.T) {
	all := make([]service.NamedCall, 200)
	for i := range all {
		all[i].Name = fmt.Sprint(i)
	}
	runs := 0
	found, err := fewest(func(calls []service.NamedCall) (bool, error) {
		runs++
		return slices.Contains(calls, all[120]) && slices.Contains(calls, all[199]), nil
	}, nil, all)
	if !slices.Equal(found, []service.NamedCall{all[120], all[199]}) || runs > len(all)/3 || err != nil {
		t.Errorf("found %d calls in %d runs; error %v", len(found), runs, err)
	}
}

func TestALastingFaultCountsOnlyWhatSucceedsWhileItLasts(t *testing.T) {
	s, p := planned(t, "clients: {web: {rate: 20/s, calls: [{service: db, policy: textbook attempts=9 timeout=1s}]}}\nservices: {db: {replicas: 2, workers: 99, work: 1ms}}")
	c := p.Lasting[slices.IndexFunc(p.Lasting, func(c Case) bool { return c.String() == "db hung for 5m" })]
	before, err := p.Play(t.Context(), s, c, oneSeed[0])
	after, err2 := p.Play(t.Context(), s.WithPolicy(ebb.Policy{Attempts: 1}), c, oneSeed[0])
	// With no timeout, half of 6,000 calls wait for the replica to come back. The standard error is 0.007.
	harm := p.FindHarm(c, []Run{before}, []Run{after}, MuchWorse)
	if harm == nil || math.Abs(harm.Before-harm.After-0.5) > 0.04 || err != nil || err2 != nil {
		t.Errorf("the harm is %v; errors %v, %v", harm, err, err2)
	}
}
