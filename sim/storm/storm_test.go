package storm_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebbretry/ebb"
	_ "github.com/ebbretry/ebb/internal/seeded"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/storm"
)

func usual(t rapid.TB, policy string) storm.Config {
	t.Helper()
	p, err := ebb.ParsePolicy(policy)
	if err != nil {
		t.Fatal(err)
	}
	return storm.Config{Clients: 200, Capacity: 20, Down: 6, Tick: 100 * time.Millisecond, Policy: p}
}

func run(t rapid.TB, c storm.Config, n int) storm.Result {
	t.Helper()
	r, err := storm.Run(context.Background(), c, sim.Seed{Run: n})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// The reference is a separate implementation: means and deviations of 20,000 runs, to one decimal.
func TestReferenceTable(t *testing.T) {
	const runs, referenceRuns = 500, 20_000
	type figure struct{ mean, deviation float64 }
	for policy, want := range map[string][4]figure{
		"curve=none":                     {{1880, 0}, {80, 0}, {120, 0}, {10, 0}},
		"base=200ms jitter=none":         {{1440, 0}, {160, 0}, {40, 0}, {319, 0}},
		"base=200ms jitter=full":         {{867.3, 6.9}, {200, 0}, {0, 0}, {39.1, 7.8}},
		"base=200ms jitter=equal":        {{862.0, 2.5}, {200, 0}, {0, 0}, {30.2, 1.6}},
		"base=100ms jitter=decorrelated": {{784.6, 9.5}, {200, 0}, {0, 0}, {29.6, 2.7}},
	} {
		c := usual(t, policy+" attempts=10 cap=6.4s")
		var sums [4]float64
		for n := range runs {
			r := run(t, c, n)
			for i, x := range []int{r.Requests, r.Served, r.GaveUp, int(r.Ticks)} {
				sums[i] += float64(x)
			}
		}
		for i, name := range []string{"requests", "served", "gave up", "ticks"} {
			tolerance := 0.0
			if want[i].deviation > 0 {
				tolerance = 0.05 + 4*want[i].deviation*math.Sqrt(1.0/runs+1.0/referenceRuns)
			}
			if got := sums[i] / runs; math.Abs(got-want[i].mean) > tolerance {
				t.Errorf("%s: %s is %v, want %v ± %.2f", policy, name, got, want[i].mean, tolerance)
			}
		}
	}
}

func TestHerdCostsTheSquareOfTheCrowd(t *testing.T) {
	for _, size := range []struct{ m, c, requests, ticks int }{
		{200, 20, 200 * 220 / 40, 10}, // m(m+c)/(2c), and m/c
		{10_000, 100, 10_000 * 10_100 / 200, 100},
		{25, 10, 25 + 15 + 5, 3},
		{5, math.MaxInt, 5, 1},
	} {
		c := usual(t, "curve=none attempts=unlimited")
		c.Clients, c.Capacity = size.m, size.c
		r := run(t, c, 0)
		if r.Requests-r.WhileDown != size.requests || r.WhileDown != c.Down*size.m ||
			int(r.Ticks) != c.Down+size.ticks {
			t.Errorf("%+v: got %+v", size, r)
		}
		if c.HerdRequests() != float64(size.requests) || c.FewestTicks() != size.ticks {
			t.Errorf("%+v: theory says %v requests in %d ticks", size, c.HerdRequests(), c.FewestTicks())
		}
	}
}

func TestDoublings(t *testing.T) {
	crowded, roomy := (storm.Config{Clients: 160, Capacity: 20}), (storm.Config{Clients: 1, Capacity: 20})
	if crowded.Doublings() != 3 || roomy.Doublings() != 0 {
		t.Errorf("got %v and %v", crowded.Doublings(), roomy.Doublings())
	}
}

func TestEveryStormAddsUp(t *testing.T) {
	policies := []string{
		"default", "none", "ethernet", "curve=none attempts=7", "attempts=unlimited",
		"jitter=decorrelated attempts=20 within=3s",
		"attempts=20 rate=1/s", "attempts=9 breaker=on breaker.volume=1 throttle=on timeout=adaptive",
		"base=1h attempts=5",
	}
	rapid.Check(t, func(t *rapid.T) {
		c := usual(t, rapid.SampledFrom(policies).Draw(t, "policy"))
		c.Clients, c.Capacity, c.Down = rapid.IntRange(1, 700).Draw(t, "clients"),
			rapid.IntRange(1, 50).Draw(t, "capacity"), rapid.IntRange(0, 20).Draw(t, "down")
		c.Tick, c.Trace = rapid.SampledFrom([]time.Duration{
			time.Microsecond, 100 * time.Millisecond, time.Minute,
		}).Draw(t, "tick"), true
		r := run(t, c, 0)
		if !reflect.DeepEqual(r, run(t, c, 0)) {
			t.Fatal("the same seed gives another result")
		}
		if r.Served+r.GaveUp != c.Clients || r.Peak != c.Clients || r.Served > c.Capacity*max(0, int(r.Ticks)-c.Down) {
			t.Fatalf("got %+v", r)
		}
		var requests, served, whileDown, peakAfter int
		last := int64(-1)
		for _, tick := range r.Trace {
			room := 0
			if tick.At < int64(c.Down) {
				whileDown += tick.Requests
			} else {
				room, peakAfter = c.Capacity, max(peakAfter, tick.Requests)
			}
			if tick.At <= last || tick.Requests == 0 || tick.Served != min(room, tick.Requests) ||
				c.Policy.Within > 0 && time.Duration(tick.At)*c.Tick > c.Policy.Within {
				t.Fatalf("%+v follows tick %d", tick, last)
			}
			requests, served, last = requests+tick.Requests, served+tick.Served, tick.At
		}
		if r.Requests != requests || r.Served != served || r.WhileDown != whileDown || r.PeakAfter != peakAfter ||
			r.Ticks != last+1 {
			t.Fatalf("the trace does not add up to %+v", r)
		}
	})
}

// A limit that is never reached takes a policy out of lockstep, so that every client is played alone.
func TestGroupsAgreeWithSingleClients(t *testing.T) {
	for _, policy := range []string{
		"base=200ms attempts=4", "base=20s cap=1m jitter=equal", "curve=linear jitter=none attempts=6",
	} {
		var runs [2][]storm.Result
		for i, text := range []string{policy, policy + " within=1000h"} {
			c := usual(t, text)
			c.Capacity = 5
			for n := range 300 {
				runs[i] = append(runs[i], run(t, c, n))
			}
		}
		for name, figure := range map[string]func(storm.Result) float64{
			"requests": func(r storm.Result) float64 { return float64(r.Requests) },
			"served":   func(r storm.Result) float64 { return float64(r.Served) },
			"peak":     func(r storm.Result) float64 { return float64(r.PeakAfter) },
			"ticks":    func(r storm.Result) float64 { return float64(r.Ticks) },
		} {
			// Twice the 95% interval of the difference is four standard errors.
			a, b := sim.Summarize(runs[0], figure), sim.Summarize(runs[1], figure)
			if math.Abs(a.Mean-b.Mean) > 2*math.Hypot(a.CI95, b.CI95) {
				t.Errorf("%s, %s: %v in groups, and %v alone", policy, name, a, b)
			}
		}
	}
}

func TestSendRateHoldsAClientBack(t *testing.T) {
	c := usual(t, "curve=none rate=1/s attempts=5")
	c.Clients, c.Down = 1, 15
	if r := run(t, c, 0); r.Requests != 3 || r.Ticks != 21 {
		t.Errorf("got %+v, want requests at ticks 0, 10 and 20", r)
	}
}

func TestRefusals(t *testing.T) {
	const forEver = 1 << 30
	endless, guarded := usual(t, "curve=none attempts=unlimited").Policy, usual(t, "breaker=on").Policy
	for _, test := range []struct {
		config  storm.Config
		isLimit bool
		want    string
	}{
		{storm.Config{Capacity: 1, Tick: 1}, false, "above zero"},
		{storm.Config{Clients: 1, Capacity: -1, Tick: 1}, false, "above zero"},
		{storm.Config{Clients: 1, Capacity: 1}, false, "above zero"},
		{storm.Config{Clients: 1, Capacity: 1, Tick: 1, Down: -1}, false, "zero or more"},
		{storm.Config{Clients: 1, Capacity: 1, Tick: 1, Policy: ebb.Policy{Base: -1}}, false, "policy: base"},
		{storm.Config{Clients: math.MaxInt, Capacity: 1, Tick: 1}, true, "the most is"},
		{
			storm.Config{Clients: storm.MaxClients, Capacity: 1, Tick: 1, Policy: guarded}, true,
			"the most with a breaker",
		},
		{
			storm.Config{Clients: 10, Capacity: 1, Tick: 1, Down: forEver, Policy: endless, RequestLimit: 1000}, true,
			"1000 requests in one run, with 10 clients still waiting",
		},
		{storm.Config{Clients: 1, Capacity: 1, Tick: 1, Down: forEver, Policy: endless}, true, "busy ticks"},
		{
			storm.Config{
				Clients: 1, Capacity: 1, Tick: 1, Down: 1, Policy: ebb.Policy{
					Base: 200 * 365 * 24 * time.Hour, Jitter: ebb.NoJitter,
				},
			}, true, "a century",
		},
	} {
		_, err := storm.Run(t.Context(), test.config, sim.Seed{})
		if err == nil || errors.Is(err, sim.ErrLimit) != test.isLimit || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := storm.Run(ctx, usual(t, ""), sim.Seed{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMemoryForEachClient(t *testing.T) {
	for policy, tick := range map[string]time.Duration{
		"": 100 * time.Millisecond, "jitter=equal": time.Microsecond, "jitter=decorrelated": 100 * time.Millisecond,
	} {
		c := usual(t, "base=200ms cap=6.4s attempts=10 "+policy)
		c.Clients, c.Capacity, c.Tick = 100_000, 10_000, tick
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run(t, c, 0)
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / uint64(c.Clients); each >= 100 {
			t.Errorf("%q with ticks of %v: %d bytes are allocated for each client", policy, tick, each)
		}
	}
}
