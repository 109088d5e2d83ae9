package stability

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/sim"
)

func runs(t *testing.T, c Config, n int) []Result {
	t.Helper()
	var results []Result
	for run := range n {
		r, err := Run(t.Context(), c, sim.Seed{Base: 1, Run: run})
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, r)
	}
	return results
}

func backlog(r Result) float64 { return r.Backlog }

// The figures are a separate implementation's, from 3 runs of 10⁷ slots. Its larger
// entries depend on the length of the run, so they can test nothing.
func TestSmallBacklogs(t *testing.T) {
	t.Parallel()
	linear, quadratic := Rule{Polynomial, 1}, Rule{Polynomial, 2}
	for _, row := range []struct {
		stations   int
		rule       Rule
		load, want float64
	}{
		{2, linear, 0.2, 0.126}, {2, linear, 0.4, 1.44}, {2, linear, 0.6, 24.4},
		{2, quadratic, 0.2, 0.309}, {2, quadratic, 0.4, 6.56}, {2, quadratic, 0.6, 80},
		{2, Rule{Kind: Exponential}, 0.2, 0.20},
		{10, linear, 0.2, 0.300}, {10, quadratic, 0.2, 0.551},
	} {
		c := Config{Stations: row.stations, Load: row.load, Rule: row.rule, Slots: 100_000}
		results := runs(t, c, 10)
		// Twice the 95% interval is over four standard errors.
		got := sim.Summarize(results, backlog)
		if math.Abs(got.Mean-row.want) > 2*got.CI95 || got.CI95 > 0.15*row.want {
			t.Errorf("%+v: the backlog is %v", row, got)
		}
		if r := results[0]; math.Abs(r.Growth) > 0.01 || math.Abs(r.Throughput-row.load) > 0.01 {
			t.Errorf("%+v: %+v", row, r)
		}
	}
}

// Under this rule the backlog has a heavy tail, so a median of runs is steadier than their mean.
// The table has 0.60 to 0.65.
func TestSmallExponentialBacklog(t *testing.T) {
	t.Parallel()
	results := runs(t, Config{Stations: 10, Load: 0.2, Rule: Rule{Kind: Exponential}, Slots: 1_000_000}, 9)
	slices.SortFunc(results, func(a, b Result) int { return cmp.Compare(a.Backlog, b.Backlog) })
	low, high := results[1].Backlog, results[7].Backlog
	if low > 0.65 || high < 0.60 || high-low > 0.2 { // a 96% interval for the median
		t.Errorf("the median backlog is from %v to %v", low, high)
	}
}

func TestGrowthIsWhatIsNotCarried(t *testing.T) {
	// Linear backoff among ten carries about 0.344 of any heavier load, so the backlog is a straight line.
	c := Config{Stations: 10, Load: 0.6, Rule: Rule{Polynomial, 1}, Slots: 100_001, Trace: true}
	r := runs(t, c, 1)[0]
	if math.Abs(r.Growth-0.256) > 0.015 || math.Abs(r.Growth+r.Throughput-c.Load) > 0.015 ||
		math.Abs(r.Backlog/float64(r.Final)-0.5) > 0.02 || r.LastEmpty > 1000 {
		t.Errorf("growth %v, throughput %v, backlog %v, final %d, last empty %d",
			r.Growth, r.Throughput, r.Backlog, r.Final, r.LastEmpty)
	}
	middle, last := r.Trace[traceSamples/2], r.Trace[len(r.Trace)-1]
	if r.Trace[0] != (Sample{}) || last != (Sample{100_001, r.Final}) ||
		float64(last.Backlog-middle.Backlog)/50_001 != r.Growth {
		t.Errorf("the trace has %v, %v and %v, with growth %v", r.Trace[0], middle, last, r.Growth)
	}
}

func TestRulesSeeTheSameArrivals(t *testing.T) {
	arrived := func(rule Rule) float64 {
		r := runs(t, Config{Stations: 5, Load: 0.7, Rule: rule, Slots: 10_000}, 1)[0]
		return math.Round(r.Throughput*10_000) + float64(r.Final)
	}
	if a, b := arrived(Rule{Kind: Exponential}), arrived(Rule{Polynomial, 0.5}); a != b {
		t.Errorf("%v and %v frames arrived", a, b)
	}
}

func TestParseRule(t *testing.T) {
	for text, want := range map[string]string{
		"exponential": "exponential", "Polynomial : 1.5": "polynomial:1.5", "fixed:10%": "fixed:0.1",
		"FIXED:.25": "fixed:0.25",
	} {
		if rule, err := ParseRule(text); err != nil || rule.String() != want {
			t.Errorf("%q is %v, %v", text, rule, err)
		}
	}
	for text, want := range map[string]string{
		"exponental": `did you mean "exponential"`, "": "unknown rule", "exponential:2": "takes no number",
		"polynomial": "needs its power", "fixed": "needs its probability",
		"polynomial:0": "above 0", "polynomial:-1": "negative", "polynomial:NaN": "not a number", "fixed:1": "below 1",
		"fixed:0": "above 0", "fixed:5": "5%",
	} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	exponential := Rule{Kind: Exponential}
	for want, c := range map[string]Config{
		"two slots":           {Stations: 2, Load: 0.5, Rule: exponential, Slots: 1},
		"a station or more":   {Load: 0.5, Rule: exponential, Slots: 10},
		"the load is 2":       {Stations: 2, Load: 2, Rule: exponential, Slots: 10},
		"does not exist":      {Stations: 2, Load: 0.5, Slots: 10},
		"work limit: one run": {Stations: MaxStations, Load: 0.5, Rule: Rule{Fixed, 0.5}, Slots: 1_000_000},
	} {
		_, err := Run(t.Context(), c, sim.Seed{})
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.HasPrefix(want, "work limit") && !errors.Is(err, sim.ErrLimit) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := Config{Stations: 100, Load: 0.3, Rule: Rule{Fixed, 0.01}, Slots: 100_000_000}
	_, runErr := Run(ctx, c, sim.Seed{})
	if _, err := Solve(ctx, c); !errors.Is(err, context.Canceled) || !errors.Is(runErr, context.Canceled) {
		t.Errorf("when cancelled: %v and %v", runErr, err)
	}
}
