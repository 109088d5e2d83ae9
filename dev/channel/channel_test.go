// Package channel_test compares sim/channel with plain baselines, for its results and its speed.
package channel_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/channel"
)

func preset(tb testing.TB, name string) ebb.Policy {
	policy, err := ebb.ParsePolicy(name)
	if err != nil {
		tb.Fatal(err)
	}
	return policy
}

func TestAgreesWithBaseline(t *testing.T) {
	baselines := map[channel.Protocol]func(channel.Config, *rand.Rand) channel.Result{
		channel.Backoff: backoffBaseline, channel.Ethernet: ethernetBaseline, channel.WiFi: wifiBaseline,
	}
	figures := map[string]func(channel.Result) float64{
		"attempts":  func(r channel.Result) float64 { return float64(r.Attempts) },
		"delivered": func(r channel.Result) float64 { return float64(r.Delivered) },
		"dropped":   func(r channel.Result) float64 { return float64(r.Dropped) },
	}
	ethernet := func(stations, payload int, propagation time.Duration) channel.Config {
		return channel.Config{
			Protocol: channel.Ethernet, Traffic: channel.Saturated, Stations: stations, Slots: 150,
			Policy: preset(t, "ethernet"),
			Link:   channel.Link{Bitrate: 10, Payload: payload, Propagation: propagation},
		}
	}
	for _, c := range []channel.Config{
		{Protocol: channel.Backoff, Stations: 20, Load: 0.3, Slots: 3000, Policy: preset(t, "ethernet")},
		{Protocol: channel.Backoff, Stations: 60, Load: 2, Slots: 6000, Policy: preset(t, "ethernet")},
		ethernet(3, 46, 25600*time.Nanosecond), ethernet(8, 46, 10*time.Microsecond), ethernet(5, 200, 0),
		{
			Protocol: channel.WiFi, Traffic: channel.Saturated, Stations: 30, Slots: 30_000, Policy: preset(t, "wifi"),
			Link: channel.Link{Bitrate: 54, Payload: 1500},
		},
	} {
		var ours, plain []channel.Result
		for run := range 60 {
			r, err := channel.Run(t.Context(), c, sim.Seed{Run: run})
			if err != nil {
				t.Fatal(err)
			}
			ours, plain = append(ours, r),
				append(plain, baselines[c.Protocol](c, rand.New(rand.NewPCG(1, uint64(run)))))
		}
		for name, figure := range figures {
			a, b := sim.Summarize(ours, figure), sim.Summarize(plain, figure)
			t.Logf("%s, %d stations, %s: %.1f, and the baseline has %.1f", c.Protocol, c.Stations, name, a, b)
			// Twice the 95% interval of the difference is four standard errors.
			if math.Abs(a.Mean-b.Mean) > 2*math.Hypot(a.CI95, b.CI95) {
				t.Errorf("%s with %d stations differs in %s", c.Protocol, c.Stations, name)
			}
		}
	}
}

// BenchmarkChannel shows that cost follows transmissions, and not stations × slots.
func BenchmarkChannel(b *testing.B) {
	for _, stations := range []int{20, 1000, 2000} {
		c := channel.Config{
			Protocol: channel.Backoff, Stations: stations, Load: 0.2, Slots: 200_000, Policy: preset(b, "ethernet"),
		}
		b.Run(fmt.Sprintf("stations=%d/impl=baseline", stations), func(b *testing.B) {
			for b.Loop() {
				backoffBaseline(c, rand.New(rand.NewPCG(1, 2)))
			}
		})
		b.Run(fmt.Sprintf("stations=%d/impl=ebb", stations), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := channel.Run(b.Context(), c, sim.Seed{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
