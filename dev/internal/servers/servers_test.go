package servers_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/servers"
	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/ebbhttp"
)

func noGate(handler http.Handler) http.Handler { return handler }

// One server of each kind. The sweeps in dev/sweeps/gate draw many.
func TestTheGateDoesNoHarmAndKeepsGoodput(t *testing.T) {
	for _, kind := range slices.Concat(servers.WithRoom, servers.Everyday, servers.Overloads, []servers.Kind{servers.Pause}) {
		t.Run(kind.Name, func(t *testing.T) {
			s := kind.Draw(sweep.Draws(1)[0])
			gated := s.Play(t, new(ebbhttp.Gate).Wrap)
			if share, route := s.Harm(gated, s.Play(t, noGate)); share < 0.995 {
				t.Errorf("%s: %v", route, s)
			}
			if goodput := s.Goodput(gated, (s.Onset+s.End)/2); goodput < 0.85 {
				t.Errorf("goodput is %.2f: %v", goodput, s)
			}
			if s.Attempts > 1 && s.Recovery(gated) > 10 {
				t.Errorf("recovery takes %.0f s: %v", s.Recovery(gated), s)
			}
		})
	}
}

// The measures can fail: a fixed limit harms, and with no gate an overload serves little.
func TestTheMeasuresSeeHarmAndCollapse(t *testing.T) {
	s := servers.Overloads[0].Draw(sweep.Draws(1)[0])
	fixed := new(ebbhttp.Gate)
	fixed.Settings.Max = 1
	ungated := s.Play(t, noGate)
	if share, _ := s.Harm(s.Play(t, fixed.Wrap), ungated); share > 0.9 {
		t.Errorf("under max=1, each route with room keeps %.2f", share)
	}
	if goodput := s.Goodput(ungated, (s.Onset+s.End)/2); goodput > 0.5 {
		t.Errorf("with no gate, goodput is %.2f: %v", goodput, s)
	}
}
