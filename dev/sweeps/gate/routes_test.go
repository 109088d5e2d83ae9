//go:build validate

package gate_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/servers"
	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/ebbhttp"
)

// These play HTTP servers with many routes through the real middleware, each beside the same server with no gate.

const serversOfAKind = 20

// played is one server's outcomes.
type played struct {
	*servers.Server
	gated, ungated servers.Outcomes
}

// playKind also counts each server on which a route with room served under 99.5% of what it did with no gate.
func playKind(t *testing.T, kind servers.Kind, harmed *sweep.Misses, each func(played)) {
	var shares []float64
	for n, draw := range sweep.Draws(serversOfAKind) {
		s := kind.Draw(draw)
		p := played{s, s.Play(t, new(ebbhttp.Gate).Wrap), s.Play(t, func(h http.Handler) http.Handler { return h })}
		share, route := s.Harm(p.gated, p.ungated)
		harmed.Count(t, share >= 0.995, "%s, in draw %d: %v", route, n, s)
		shares = append(shares, share)
		each(p)
	}
	t.Logf("the worst-served route with room kept %.3f", slices.Min(shares))
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// This guards the rule that a limit needs evidence of a queue, and that one which is set too low gives way.
func TestSweepRoutesWithRoomAreNotHarmed(t *testing.T) {
	var harmed sweep.Misses
	for _, kind := range servers.WithRoom {
		t.Run(kind.Name, func(t *testing.T) { playKind(t, kind, &harmed, func(played) {}) })
	}
	harmed.AtMost(t, 0.01)
}

// This guards the rules that a caller who leaves early is no evidence, and that one who stays is not refused.
// docs/gate.md says which long polls and calls to the same server can still be harmed.
func TestSweepRoutesWithEverydayTrafficAreNotHarmed(t *testing.T) {
	var harmed sweep.Misses
	for _, kind := range servers.Everyday {
		t.Run(kind.Name, func(t *testing.T) { playKind(t, kind, &harmed, func(played) {}) })
	}
	harmed.AtMost(t, 0.05)
}

// Goodput is counted from the onset, so it includes the time that the gate takes to find the overload.
func TestSweepRoutesKeepGoodputUnderOverload(t *testing.T) {
	var harmed, low sweep.Misses
	for _, kind := range servers.Overloads {
		t.Run(kind.Name, func(t *testing.T) {
			var gated, ungated, late, slowdowns []float64
			playKind(t, kind, &harmed, func(p played) {
				goodput := p.Goodput(p.gated, p.Onset)
				low.Count(t, goodput >= 0.85, "goodput is %.2f: %v", goodput, p.Server)
				gated, ungated = append(gated, goodput), append(ungated, p.Goodput(p.ungated, p.Onset))
				late = append(late, p.Goodput(p.gated, (p.Onset+p.End)/2))
				slowdowns = append(slowdowns, p.Slowdown(p.gated))
			})
			t.Logf("goodput is %.3f (at worst %.2f), %.3f in the second half, and %.3f with no gate; latency is %.1f times the work",
				mean(gated), slices.Min(gated), mean(late), mean(ungated), median(slowdowns))
			if mean(gated) < 0.85 {
				t.Error("the mean goodput is under 85%")
			}
		})
	}
	harmed.AtMost(t, 0.025)
	low.AtMost(t, 0.25)
}

// This guards the rule that lost callers are evidence.
func TestSweepRoutesRecoverFromAPause(t *testing.T) {
	var harmed, slow, ungated sweep.Misses
	var times []float64
	playKind(t, servers.Pause, &harmed, func(p played) {
		recovery := p.Recovery(p.gated)
		slow.Count(t, recovery <= 10, "it took %.0f s: %v", recovery, p.Server)
		ungated.Count(t, p.Recovery(p.ungated) <= 10, "with no gate")
		times = append(times, recovery)
	})
	t.Logf("recovery takes %.1f s on average, and %.0f s at worst; with no gate %v", mean(times), slices.Max(times), &ungated)
	harmed.AtMost(t, 0.025)
	slow.AtMost(t, 0.05)
}
