//go:build validate

package drill

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

var (
	firstDraw = flag.Uint64("seed", 0, "the first draw of the agreement sweep")
	draws     = flag.Uint64("draws", 15, "the systems that the agreement sweep draws")
	busyRate  = flag.Float64("rate", 0, "if set, every system of the agreement sweep has up to so many calls a second")
)

func oneOf[T any](random *sim.Random, choices ...T) T { return choices[random.IntN(len(choices))] }

// rarely returns the text once in so many draws.
func rarely(random *sim.Random, once int, text string) string {
	if random.IntN(once) == 0 {
		return text
	}
	return ""
}

// randomSystem is a tree of two to five services, with about so many calls a second at its root.
func randomSystem(random *sim.Random, rate float64) string {
	count := 2 + random.IntN(4)
	policies := []string{
		"default", "textbook", "textbook", "textbook", "textbook attempts=2", "none", "breaker=50% budget=off",
		"throttle=2 budget=off", "inflight=30 budget=off", "textbook attempts=5 base=1s",
	}
	usual := oneOf(random, policies...)
	policy := func() string { return oneOf(random, usual, usual, oneOf(random, policies...)) }

	// add writes a service and those below it, and returns how long a request to it takes.
	var services []string
	parents := make([]int, count)
	for i := 1; i < count; i++ {
		parents[i] = random.IntN(i)
	}
	var add func(id int, rate float64) float64
	add = func(id int, rate float64) float64 {
		work := oneOf(random, 0.002, 0.005, 0.01, 0.03)
		seconds := work
		var calls []string
		for callee := id + 1; callee < count; callee++ {
			if parents[callee] != id {
				continue
			}
			share, hit := oneOf(random, 1, 1, 0.5, 0.1), oneOf(random, 0, 0, 0, 0, 0.5, 0.9)
			took := add(callee, rate*share*(1-hit))
			seconds += share * (1 - hit) * took
			call := fmt.Sprintf("service: s%d, share: %g%%, timeout: %.0fms, policy: %s",
				callee, 100*share, 1000*max(0.1, took*oneOf(random, 8.0, 20, 100)), policy())
			if hit > 0 {
				call += fmt.Sprintf(", cache: {hit: %g%%, ttl: %s}", 100*hit, oneOf(random, "20s", "2m"))
			}
			call += rarely(random, 6, ", optional: true") + rarely(random, 8, ", eject: {max: 50%}") +
				rarely(random, 8, ", pool: 200")
			calls = append(calls, "{"+call+"}")
		}
		replicas, utilization := oneOf(random, 1, 2, 3, 6, 24), 0.25+0.6*random.Float64()
		if calls != nil {
			utilization /= oneOf(random, 1.5, 4, 20, 100)
		}
		workers := 2 * math.Ceil(rate*seconds/utilization/float64(replicas)/2)
		services = append(services, fmt.Sprintf("  s%d: {replicas: %d, workers: %.0f, work: %s, calls: [%s]%s}\n",
			id, replicas, workers,
			fmt.Sprintf(oneOf(random, "exponential %[1]gms", "lognormal %[1]gms p99=%[2]gms"), 1000*work, 4000*work),
			strings.Join(calls, ", "),
			cmp.Or(rarely(random, 8, fmt.Sprintf(", queue: %.0f", 50*workers)), rarely(random, 10, ", order: lifo"),
				rarely(random, 10, ", drop_expired: true"), rarely(random, 12, ", gate: on"))+
				cmp.Or(rarely(random, 8, ", readiness: on"),
					rarely(random, 10, fmt.Sprintf(", autoscale: {max: %d, startup: 40s}", 3*replicas)))))
		return seconds
	}
	call := fmt.Sprintf("calls: [{service: s0, timeout: %.0fms, policy: %s}]",
		1000*max(0.5, add(0, rate)*oneOf(random, 15.0, 50)), policy())
	load := cmp.Or(rarely(random, 6, fmt.Sprintf("users: %.0f, think: exponential 4s", 4*rate)), fmt.Sprintf("rate: %.0f/s", rate))
	return fmt.Sprintf("clients:\n  web: {%s, instances: %d, %s}\n%sservices:\n%s", load, oneOf(random, 1, 10, 200), call,
		rarely(random, 4, "  admin: {rate: 1/s, "+call+"}\n"), strings.Join(services, ""))
}

// agreement counts the cells of a sweep.
type agreement struct{ cells, agreed, sliced, slicedAgreed, down int }

// compare plays a case quickly and whole, and reports whether both passed.
func (a *agreement) compare(t *testing.T, quick *Plan, s *service.Scenario, c Case, draw uint64) bool {
	t.Helper()
	whole := *quick
	whole.Size = scenario.Size{Whole: true}
	judge := func(p *Plan, run int) Run {
		judged, err := p.judge(t.Context(), s, c, sim.Seed{Base: draw, Run: run})
		if err != nil {
			t.Fatal(err)
		}
		return judged
	}
	// The grid watches for at least its Length. The searches may stop sooner, so theirs is the verdict at most risk.
	got, want := judge(quick, 0), judge(&whole, 0)
	count := func(total *int, holds bool) {
		if holds {
			*total++
		}
	}
	a.cells++
	count(&a.agreed, got.Passed == want.Passed)
	count(&a.sliced, got.Slice > 1)
	count(&a.slicedAgreed, got.Slice > 1 && got.Passed == want.Passed)
	count(&a.down, !want.Passed)
	if got.Passed != want.Passed {
		t.Logf("draw %d, %v: passed is %v after %v at 1/%d, and %v whole, recovering in %.0f s",
			draw, c, got.Passed, got.Watched.Duration, got.Slice, want.Passed, want.Watched.Recovery)
	}
	if got.Passed && !want.Passed && !judge(&whole, 1).Passed && !judge(&whole, 2).Passed && !judge(&whole, 3).Passed {
		t.Errorf("draw %d, %v: it passes, though it is down in all of four whole runs", draw, c)
	}
	return got.Passed && want.Passed
}

// Every third system is large enough to slice. The others can only end early.
func TestSweepTheQuickVerdictIsTheWholeOne(t *testing.T) {
	var a agreement
	for draw := *firstDraw; draw < *firstDraw+*draws; draw++ {
		random := sim.Seed{Base: draw}.Stream(99)
		rate := 50 + 150*random.Float64()
		if draw%3 == 0 {
			rate = 1500 + 2000*random.Float64()
		}
		if *busyRate > 0 {
			rate = *busyRate * (1 + random.Float64()) / 2
		}
		s, plan := planned(t, randomSystem(random, rate))
		if !a.compare(t, plan, s, plan.Cases[0], draw) {
			continue // a drill tries no fault on a system that is not healthy
		}
		// Most faults are mild, and agree easily. So half of those that are drawn are pauses.
		cases := slices.Clone(plan.Cases[1:])
		random.Shuffle(len(cases), func(i, k int) { cases[i], cases[k] = cases[k], cases[i] })
		isPause := func(c Case) bool { return c.Name == "pause" }
		pauses := slices.DeleteFunc(slices.Clone(cases), func(c Case) bool { return !isPause(c) })
		for _, c := range slices.Concat(pauses[:2], slices.DeleteFunc(cases, isPause)[:2]) {
			a.compare(t, plan, s, c, draw)
		}
	}
	t.Logf("%d of %d cells agree, and %d of the %d that were sliced; %d are down when played whole",
		a.agreed, a.cells, a.slicedAgreed, a.sliced, a.down)
	if float64(a.agreed) < 0.97*float64(a.cells) || a.sliced == 0 || a.down == 0 {
		t.Error("97% must agree, among cells of every kind")
	}
}
