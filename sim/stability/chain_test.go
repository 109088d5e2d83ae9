package stability

import (
	"errors"
	"math"
	"testing"

	"github.com/ebbretry/ebb/sim"
)

func solve(t *testing.T, stations int, load, p float64) Chain {
	t.Helper()
	chain, err := Solve(t.Context(), Config{Stations: stations, Load: load, Rule: Rule{Fixed, p}})
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

// Two stations that each gain a frame, or retry, with probability ½ can be solved by hand:
// 0→2 has probability ¼; 1→0 and 1→2 have ¼ each; and 2→1 has ½.
func TestChainByHand(t *testing.T) {
	c := solve(t, 2, 1, 0.5)
	for name, pair := range map[string][2]float64{
		"empty": {c.Stationary[0], 1.0 / 3}, "full": {c.Stationary[2], 1.0 / 3}, "backlog": {c.Backlog, 1},
		"throughput": {c.Throughput, 0.5},
		"return":     {c.ReturnTime, 3}, "drain": {c.DrainTime, 8}, "drift when empty": {c.Drift[0], 0.5},
		"drift when full": {c.Drift[2], -0.5},
		"equilibrium":     {c.Equilibria[0].Backlog, 1},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-12 {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestChainAgreesWithItsSimulation(t *testing.T) {
	t.Parallel()
	for _, c := range []Config{
		{Stations: 10, Load: 0.3, Rule: Rule{Fixed, 0.2}},
		{Stations: 30, Load: 0.4, Rule: Rule{Fixed, 0.03}},
		{Stations: 10, Load: 0.25, Rule: Rule{Fixed, 0.45}},
		{Stations: 1, Load: 0.5, Rule: Rule{Fixed, 0.5}},
	} {
		c.Slots, c.Trace = 50_000, true
		chain, results := solve(t, c.Stations, c.Load, c.Rule.Value), runs(t, c, 12)
		check := func(name string, want float64, figure func(Result) float64) {
			if got := sim.Summarize(results, figure); !(math.Abs(got.Mean-want) <= 2*got.CI95+1e-9) {
				t.Errorf("%+v: %s is %v, and the chain has %v", c, name, got, want)
			}
		}
		check("backlog", chain.Backlog, backlog)
		check("throughput", chain.Throughput, func(r Result) float64 { return r.Throughput })
		check("empty", 1/chain.ReturnTime, func(r Result) float64 { return r.Empty })
		for n, share := range chain.Stationary {
			if share > 0.01 {
				check("a backlog's share", share, func(r Result) float64 { return r.Occupancy[n] })
			}
		}
	}
}

func TestBistableChain(t *testing.T) {
	e := solve(t, 100, 0.3, 0.06).Equilibria
	if len(e) != 3 || !e[0].Stable || e[1].Stable || !e[2].Stable || e[0].Backlog > 5 || e[2].Backlog < 80 {
		t.Errorf("got %+v", e)
	}
}

// In the long run the drift averages to nothing, even where the probabilities are far below a float's range.
func TestChainAtTheExtremes(t *testing.T) {
	for _, c := range []struct {
		stations int
		load, p  float64
	}{{500, 0.3, 0.999}, {500, 1e-6, 1e-9}, {500, 10, 0.002}, {2, 1.999999, 0.5}, {300, 0.36, 0.005}} {
		chain := solve(t, c.stations, c.load, c.p)
		var total, drift float64
		for n, share := range chain.Stationary {
			total, drift = total+share, drift+share*chain.Drift[n]
		}
		if !(math.Abs(total-1) < 1e-9 && math.Abs(drift) < 1e-9 && chain.ReturnTime >= 1 &&
			chain.DrainTime >= float64(c.stations)) || len(chain.Equilibria)%2 == 0 {
			t.Errorf("%+v: total %v, drift %v, times %v and %v, equilibria %v",
				c, total, drift, chain.ReturnTime, chain.DrainTime, chain.Equilibria)
		}
	}
	if _, err := Solve(t.Context(),
		Config{Stations: MaxChainStations + 1, Load: 0.3, Rule: Rule{Fixed, 0.1}}); !errors.Is(err, sim.ErrLimit) {
		t.Errorf("too many stations: %v", err)
	}
}
