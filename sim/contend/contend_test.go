package contend

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
)

func config(t *testing.T, clients int, text string) Config {
	t.Helper()
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return Config{Clients: clients, Policy: policy}
}

func play(t *testing.T, c Config, run int) Result {
	t.Helper()
	r, err := Run(t.Context(), c, sim.Seed{Base: 1, Run: run})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// The figures are means of 400 trials of Brooker's own simulator (aws-samples/aws-arch-backoff-simulator, commit
// 66cb169), ported to Python 3.
func TestBrookersTable(t *testing.T) {
	// So many runs make 1.5% of the calls at least three standard errors, the table's included.
	crowds, runs := [3]int{10, 100, 190}, [3]int{1500, 60, 30}
	for text, want := range map[string]struct{ calls, ms [3]float64 }{
		"curve=none":                          {[3]float64{51.0, 2424.8, 8003.1}, [3]float64{380, 2029, 3539}},
		"base=10ms cap=2s jitter=none":        {[3]float64{51.3, 1853.6, 5156.3}, [3]float64{3673, 63529, 101264}},
		"base=10ms cap=2s jitter=equal":       {[3]float64{42.4, 812.1, 1760.5}, [3]float64{724, 6647, 9390}},
		"base=10ms cap=2s jitter=full":        {[3]float64{39.3, 796.0, 1771.9}, [3]float64{473, 4909, 7414}},
		"base=5ms cap=2s jitter=decorrelated": {[3]float64{37.8, 1000.1, 2437.4}, [3]float64{427, 4568, 7923}},
	} {
		for i, clients := range crowds {
			c := config(t, clients, text+" attempts=unlimited budget=off")
			var results []Result
			for run := range runs[i] {
				results = append(results, play(t, c, run))
			}
			calls := sim.Summarize(results, func(r Result) float64 { return float64(r.Calls) })
			if math.Abs(calls.Mean/want.calls[i]-1) > 0.015 {
				t.Errorf("%s, %d clients: %v calls, want %v", text, clients, calls, want.calls[i])
			}
			// Four standard errors of the difference; the table's runs vary as much as ours.
			ms := sim.Summarize(results, func(r Result) float64 { return float64(r.Time) / float64(time.Millisecond) })
			if math.Abs(ms.Mean-want.ms[i]) > 2*ms.CI95*math.Sqrt(1+float64(runs[i])/400) {
				t.Errorf("%s, %d clients: %v ms, want %v", text, clients, ms, want.ms[i])
			}
			if events := 2 * calls.Mean; events > 1.5*c.Events() || events < c.Events()/3 {
				t.Errorf("%s, %d clients: %v events, and %v were expected", text, clients, events, c.Events())
			}
		}
	}
}

func TestEveryClientEnds(t *testing.T) {
	for _, text := range []string{
		"none", "default", "base=1ms attempts=50 within=200ms", "curve=none rate=5/s attempts=unlimited",
		"base=1ms cap=50ms breaker=50% breaker.volume=2 breaker.open=100ms attempts=unlimited",
	} {
		c := config(t, 30, text)
		c.Trace = true
		r := play(t, c, 0)
		if r.Served+r.GaveUp != 30 || r.Served == 0 || len(r.Trace) != r.Served || r.Trace[r.Served-1].At >= r.Time ||
			strings.Contains(text, "unlimited") && r.GaveUp > 0 || text == "none" && r.Calls != 30 {
			t.Errorf("%s: %+v", text, r)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, c := range map[string]Config{
		"a client or more":        {},
		"policy: attempts":        {Clients: 1, Policy: ebb.Policy{Attempts: -1}},
		"work limit: 100001":      {Clients: MaxClients + 1},
		"work limit: one run":     config(t, MaxClients, "curve=none attempts=unlimited budget=off"),
		"work limit: stopped at ": config(t, 50, "base=2000000h jitter=none attempts=unlimited"),
	} {
		_, err := Run(t.Context(), c, sim.Seed{})
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.HasPrefix(want, "work limit") && !errors.Is(err, sim.ErrLimit) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, Config{Clients: 10}, sim.Seed{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run: %v", err)
	}
}
