//go:build validate

// Package quota_test holds rate=adaptive to what docs/quotas.md promises, against servers that are drawn at random.
package quota_test

import (
	"slices"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/internal/core/coretest"
)

func anyLimiter(d sweep.Draw) world {
	return drawWorld(d, sweep.OneOf(d, "bucket", "fixed", "sliding"))
}

var servers = []struct {
	name string
	draw func(sweep.Draw) world
}{
	{"a token bucket", func(d sweep.Draw) world { return drawWorld(d, "bucket") }},
	{"a fixed window", func(d sweep.Draw) world { return drawWorld(d, "fixed") }},
	{"a sliding window", func(d sweep.Draw) world { return drawWorld(d, "sliding") }},
	{"one quota for separate clients", func(d sweep.Draw) world {
		w := anyLimiter(d)
		w.clients = int(d.Spread(2, 30))
		return w
	}},
	{"a quota that rises", func(d sweep.Draw) world {
		w := anyLimiter(d)
		w.change, w.load = d.Spread(2, 10), d.Spread(2, 10)
		return w
	}},
	{"a quota that falls", func(d sweep.Draw) world {
		w := anyLimiter(d)
		w.change = d.Spread(0.1, 0.5)
		return w
	}},
}

// This guards the hold and the pace. They must serve nearly as much as plain retries, be refused less by every kind of
// server, and be refused half as much over all.
//
// Quotas run from one a minute to 500 a second, and traffic comes from 1 to 200 workers, or at a steady rate from half
// the quota up. A shared quota has 2 to 30 separate clients. One that changes rises 2 to 10 times, or falls to between
// a half and a tenth. Plain retries make three attempts, and heed only their own Retry-After.
func TestSweepAnAdaptiveRateSparesTheServerAndUsesItsQuota(t *testing.T) {
	var misses sweep.Misses
	var allRefused, allPlainRefused float64
	for _, server := range servers {
		var ratios []float64
		var sum, refused, plainRefused float64
		for _, d := range sweep.Draws(60) {
			w := server.draw(d)
			w.drawTraffic(d)
			got, plain := w.play(coretest.Rules(t, "rate=adaptive")), w.play(coretest.Rules(t, "budget=off"))
			ratio := got.served / plain.served
			misses.Count(t, ratio >= 0.8, "%.2f of the calls were served in %+v", ratio, w)
			ratios = append(ratios, ratio)
			sum += ratio
			refused += got.refusedShare()
			plainRefused += plain.refusedShare()
		}
		n := float64(len(ratios))
		t.Logf("%s: served %.2f on average and %.2f at worst; refused %.0f%% against %.0f%%",
			server.name, sum/n, slices.Min(ratios), 100*refused/n, 100*plainRefused/n)
		if refused >= plainRefused {
			t.Errorf("%s refused as much as it did with plain retries", server.name)
		}
		allRefused += refused
		allPlainRefused += plainRefused
	}
	if allRefused > allPlainRefused/2 {
		t.Errorf("the servers refused %.2f as much as they did with plain retries", allRefused/allPlainRefused)
	}
	misses.AtMost(t, 0.1)
}
