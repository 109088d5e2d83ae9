package channel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
)

// eachKind calls test with small runs of every protocol and traffic, under policies that reach every decision.
func eachKind(t *testing.T, test func(*testing.T, Config)) {
	random := sim.Seed{}.Stream(0)
	for _, protocol := range []Protocol{Pure, Slotted, Backoff, Ethernet, WiFi} {
		for _, traffic := range []Traffic{Steady, Saturated, Burst} {
			for _, text := range []string{
				"ethernet", "wifi", "ethernet jitter=none", "ethernet curve=polynomial", "ethernet jitter=decorrelated",
				"ethernet curve=none", "none", "default",
				"ethernet cap=off attempts=unlimited", "ethernet within=1ms", "ethernet budget=10% budget.reserve=2",
				"ethernet rate=200/s",
				"ethernet breaker=30% breaker.volume=3 breaker.open=5ms", "ethernet throttle=1.1 attempts=unlimited",
			} {
				if traffic != Steady && !protocol.TakesPolicy() {
					continue
				}
				c := Config{
					Protocol: protocol, Traffic: traffic, Stations: 2 + random.IntN(12), Load: 2 * random.Float64(),
					Slots: 1 + random.IntN(1500), Policy: policy(t, text),
				}
				c.Link = Link{
					Bitrate: 12, Payload: 1 + random.IntN(300), Propagation: time.Duration(random.IntN(21_000)),
				}
				t.Run(fmt.Sprint(protocol, " ", traffic, " ", text), func(t *testing.T) { test(t, c) })
			}
		}
	}
}

func TestEveryRunAddsUp(t *testing.T) {
	eachKind(t, func(t *testing.T, c Config) {
		r := play(t, c, 0)
		near(t, "the shares", c, r.Throughput+r.Overhead+r.Collisions+r.Idle, 1, 1e-9)
		if r.Throughput > c.Limit() || min(r.Throughput, r.Overhead, r.Collisions, r.Idle) < 0 {
			t.Errorf("a share is out of range, with a limit of %v: %+v", c.Limit(), r)
		}
		// The limit comes from whole frames too, not only from how the time is counted.
		if most := math.Ceil(r.Slots / c.FrameSlots()); float64(r.Delivered) > most {
			t.Errorf("%d frames were delivered in the time of %v", r.Delivered, most)
		}
		if c.Traffic == Burst && r.Delivered+r.Dropped != int64(c.Stations) ||
			c.Traffic == Saturated && r.Waiting != int64(c.Stations) {
			t.Errorf("frames were lost or made up, among %d stations: %+v", c.Stations, r)
		}
		if work := float64(r.Attempts + r.Blocked + r.Waiting); work > 2*c.Events() {
			t.Errorf("the run took %v events, and %v were expected", work, c.Events())
		}
		if again := play(t, c, 0); fmt.Sprint(again) != fmt.Sprint(r) {
			t.Errorf("the same seed gave %+v, then %+v", r, again)
		}
	})
}

func TestPoliciesSeeTheSameArrivals(t *testing.T) {
	for _, protocol := range []Protocol{Backoff, Ethernet} {
		offered := func(text string, run int) int64 {
			r := play(t, Config{
				Protocol: protocol, Stations: 20, Load: 0.6, Slots: 20_000, Link: ethernetLink, Policy: policy(t, text),
			}, run)
			return r.Delivered + r.Dropped + r.Blocked + r.Waiting
		}
		a, b, other := offered("ethernet", 0), offered("ethernet jitter=none attempts=3", 0), offered("ethernet", 1)
		if a != b || a == other {
			t.Errorf("%s: two policies were offered %d and %d frames, and another run %d", protocol, a, b, other)
		}
	}
}

func TestStationsInStepCollideUntilTheyGiveUp(t *testing.T) {
	r := play(t, Config{Protocol: Backoff, Traffic: Burst, Stations: 2, Policy: policy(t, "ethernet jitter=none")}, 0)
	// They wait 2, 4, … 1024 slots, and then 1024 five times more.
	if r.Attempts != 32 || r.Dropped != 2 || r.Slots != 2046+5*1024+1 || !math.IsNaN(r.Delay.P50) ||
		r.Strip != strings.Repeat(".", 63)+"x" {
		t.Errorf("got %+v", r)
	}
}

func TestSlowBurstIsNotTakenForAStuckOne(t *testing.T) {
	c := Config{
		Protocol: Backoff, Traffic: Burst, Stations: 2500,
		Policy: policy(t, "ethernet curve=linear base=25us cap=off attempts=unlimited"),
	}
	if r := play(t, c, 0); r.Delivered != 2500 || r.Attempts < 2_000_000 {
		t.Errorf("got %+v", r)
	}
}

func TestDelayOfALoneStation(t *testing.T) {
	c := Config{Protocol: Backoff, Stations: 1, Load: 1, Slots: 100, Policy: policy(t, "ethernet")}
	if r := play(t, c, 0); r.Delay != (Percentiles{1, 1, 1}) || r.Throughput != 1 ||
		r.Strip != strings.Repeat("#", 64) {
		t.Errorf("got %+v", r)
	}
	// Wi-Fi first counts down 0 to 15 slots, and then takes 326µs.
	r := play(t, saturatedWiFi(t, wifiLink, "wifi", 1), 0)
	near(t, "delay", "p90", r.Delay.P90, 14+326.0/9, 0.05)
	near(t, "delay", "p99", r.Delay.P99, 15+326.0/9, 0.05)
	near(t, "throughput", 1, r.Throughput, 12000/54.0/(326+7.5*9), 0.002)
}

func TestBadConfig(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"does not exist":              func(c *Config) { c.Protocol = "token ring" },
		"cannot be saturated":         func(c *Config) { c.Protocol, c.Traffic = Pure, Saturated },
		"a station or more":           func(c *Config) { c.Stations = 0 },
		"a slot or more":              func(c *Config) { c.Slots = 0 },
		"the load is NaN":             func(c *Config) { c.Load = math.NaN() },
		"at most the number":          func(c *Config) { c.Protocol, c.Load = Slotted, 3 },
		"a slot is -1ns":              func(c *Config) { c.SlotTime = -1 },
		"a trace of":                  func(c *Config) { c.Trace = MaxTraceSlots + 1 },
		"policy: attempts":            func(c *Config) { c.Policy = ebb.Policy{Attempts: -1} },
		"512-bit slot":                func(c *Config) { c.Link = Link{} },
		"Ethernet carries":            func(c *Config) { c.Link.Payload = 1501 },
		"half a slot, 2.56µs":         func(c *Config) { c.Link.Bitrate = 100 },
		"802.11a has":                 func(c *Config) { c.Protocol = WiFi },
		"work limit: 100001 stations": func(c *Config) { c.Stations = MaxStations + 1 },
		"work limit: one run would":   func(c *Config) { c.Slots, c.Load = MaxSlots, MaxLoad },
		"work limit: the burst had no": func(c *Config) {
			c.Traffic, c.Policy = Burst, policy(t, "ethernet curve=none attempts=unlimited")
		},
		"not drained in 2000000000": func(c *Config) {
			c.Traffic, c.Policy = Burst, policy(t, "base=1000h jitter=none")
		},
	} {
		c := Config{Protocol: Ethernet, Stations: 2, Load: 0.5, Slots: 100, Link: ethernetLink}
		change(&c)
		_, err := Run(t.Context(), c, sim.Seed{})
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.HasPrefix(want, "work limit") && !errors.Is(err, sim.ErrLimit) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, protocol := range []Protocol{Pure, Slotted, Backoff, Ethernet, WiFi} {
		c := Config{Protocol: protocol, Stations: 20, Load: 1, Slots: 100_000_000, Link: Link{Bitrate: 6, Payload: 100}}
		if _, err := Run(ctx, c, sim.Seed{}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", protocol, err)
		}
	}
}

func TestSilentChannel(t *testing.T) {
	for _, protocol := range []Protocol{Pure, Slotted, Backoff, Ethernet, WiFi} {
		r := play(t, Config{
			Protocol: protocol, Stations: 3, Slots: MaxSlots, Link: Link{Bitrate: 6, Payload: 100}, Trace: 4,
		}, 0)
		if r.Idle != 1 || !math.IsNaN(r.Fairness) || r.Trace.Outcomes != "...." ||
			!reflect.DeepEqual(r.Trace.Events, []Event{}) {
			t.Errorf("%s: %+v, %+v", protocol, r, r.Trace)
		}
	}
}
