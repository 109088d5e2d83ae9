package channel

import (
	"math"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
)

var (
	ethernetLink = Link{Bitrate: 10, Payload: 1500, Propagation: 10 * time.Microsecond}
	wifiLink     = Link{Bitrate: 54, Payload: 1500}
	bianchiLink  = Link{Bitrate: 1, Payload: 1023, FHSS: true}
)

const (
	unlimitedWiFi = "wifi attempts=unlimited"
	bianchiPolicy = "wifi base=288us cap=2.304ms attempts=unlimited"
)

func policy(t testing.TB, text string) ebb.Policy {
	t.Helper()
	p, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func play(t testing.TB, c Config, run int) Result {
	t.Helper()
	r, err := Run(t.Context(), c, sim.Seed{Base: 1, Run: run})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func meanOf(t testing.TB, c Config, runs int, figure func(Result) float64) float64 {
	t.Helper()
	var sum float64
	for run := range runs {
		sum += figure(play(t, c, run))
	}
	return sum / float64(runs)
}

func throughput(r Result) float64 { return r.Throughput }

func near(t testing.TB, what string, at any, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s at %v is %.5f, want %.5f ±%.2g", what, at, got, want, tolerance)
	}
}

// A slot's standard deviation is under 0.49, so in 600,000 slots 0.002 is over three standard errors.
func TestALOHACurves(t *testing.T) {
	t.Parallel()
	for _, g := range []float64{0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.5, 2} {
		pure := play(t, Config{Protocol: Pure, Stations: 20, Load: g, Slots: 600_000}, 0)
		near(t, "pure throughput", g, pure.Throughput, g*math.Exp(-2*g), 0.002)
		near(t, "pure idle", g, pure.Idle, math.Exp(-g), 0.002)
		near(t, "pure attempts", g, pure.AttemptsPerFrame()/math.Exp(2*g), 1, 0.03)
		slotted := play(t, Config{Protocol: Slotted, Stations: 20, Load: g, Slots: 600_000}, 0)
		near(t, "slotted throughput", g, slotted.Throughput, g*math.Pow(1-g/20, 19), 0.002)
		near(t, "slotted idle", g, slotted.Idle, math.Pow(1-g/20, 20), 0.002)
	}
}

func TestALOHAPeaks(t *testing.T) {
	t.Parallel()
	for protocol, peak := range map[Protocol]struct{ load, throughput float64 }{
		Pure: {0.5, 1 / (2 * math.E)}, Slotted: {1, 1 / math.E},
	} {
		c := Config{Protocol: protocol, Stations: 10_000, Load: peak.load, Slots: 600_000}
		near(t, "the peak", protocol, play(t, c, 0).Throughput, peak.throughput, 0.002)
		near(t, "its theory", protocol, c.Theory(), peak.throughput, 0.0001)
	}
	near(t, "the peak", "20 stations", FiniteALOHA(1, 20), 0.377, 0.0005)
}

// The figures are a separate implementation's, from 8 runs of 200,000 slots.
func TestBackoffTable(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ load, throughput, collisions, unjittered float64 }{
		{0.1, 0.0999, 0.009, 0.040}, {0.3, 0.2779, 0.111, 0.046}, {0.5, 0.3356, 0.216, 0.045},
		{1, 0.3581, 0.274, 0.037}, {2, 0.3745, 0.296, 0.040},
	} {
		c := Config{Protocol: Backoff, Stations: 20, Load: row.load, Slots: 200_000, Policy: policy(t, "ethernet")}
		runs := []Result{play(t, c, 0), play(t, c, 1), play(t, c, 2)}
		near(t, "throughput", row.load, sim.Summarize(runs, throughput).Mean, row.throughput, 0.002)
		near(t, "collisions", row.load, sim.Summarize(runs, func(r Result) float64 { return r.Collisions }).Mean,
			row.collisions, 0.004)
		// Single runs without jitter range from 0.03 to 0.06.
		c.Policy = policy(t, "ethernet jitter=none")
		near(t, "throughput without jitter", row.load, meanOf(t, c, 3, throughput), row.unjittered, 0.012)
	}
}

func TestBurstAttemptsGrowLikeLog(t *testing.T) {
	attempts := func(stations int) float64 {
		c := Config{
			Protocol: Backoff, Traffic: Burst, Stations: stations,
			Policy: policy(t, "ethernet cap=off attempts=unlimited"),
		}
		return meanOf(t, c, 4+2000/stations, Result.AttemptsPerFrame)
	}
	before := attempts(16)
	for stations := 64; stations <= 4096; stations *= 4 {
		after := attempts(stations)
		near(t, "the attempts added by two doublings", stations, after-before, 2, 0.2)
		before = after
	}
}

// ns-3's reference figures for 802.11a with DIFS, in Mbit/s, for 5, 10, … 50 stations.
var ns3 = map[float64][]float64{
	6:  {4.7087, 4.3453, 4.1397, 3.9899, 3.8802, 3.7824, 3.6961, 3.6276, 3.5712, 3.5071},
	54: {29.8324, 28.1519, 27.0948, 26.2925, 25.6896, 25.1434, 24.6539, 24.2613, 23.9353, 23.5618},
}

func saturatedWiFi(t *testing.T, link Link, text string, stations int) Config {
	c := Config{Protocol: WiFi, Traffic: Saturated, Stations: stations, Link: link, Policy: policy(t, text)}
	c.Slots = int(40_000 * c.FrameSlots()) // for a standard error of about 0.25%
	return c
}

func TestWiFiMatchesNS3(t *testing.T) {
	t.Parallel()
	for rate, row := range ns3 {
		for i, want := range row {
			c := saturatedWiFi(t, Link{Bitrate: rate, Payload: 1500}, unlimitedWiFi, 5+5*i)
			at, got := []any{rate, c.Stations}, play(t, c, 0).Throughput
			near(t, "Mbit/s", at, got*rate, want, 0.015*want)
			near(t, "throughput against the theory", at, got, c.Theory(), 0.015*c.Theory())
			// ns-3 finds the fixed point on a grid, which costs it up to 0.23%.
			near(t, "the theory", at, c.Theory()*rate, want, 0.0025*want)
		}
	}
}

func TestWiFiMatchesBianchi(t *testing.T) {
	t.Parallel()
	for stations, want := range map[int]float64{2: 0.8473, 3: 0.8368, 5: 0.8097, 10: 0.7532, 20: 0.6788, 50: 0.5529} {
		c := saturatedWiFi(t, bianchiLink, bianchiPolicy, stations)
		original, _ := c.Bianchi()
		near(t, "the formula", stations, original, want, 0.00005)
		near(t, "throughput", stations, play(t, c, 0).Throughput, want, 0.015*want)
	}
}

func TestBianchiFollowsThePolicy(t *testing.T) {
	for _, text := range []string{"wifi", "wifi curve=linear", "wifi curve=constant base=900us"} {
		c := saturatedWiFi(t, wifiLink, text, 20)
		near(t, "throughput", text, play(t, c, 0).Throughput, c.Theory(), 0.015*c.Theory())
	}
	for _, text := range []string{
		"wifi jitter=none", "wifi jitter=decorrelated", "wifi curve=none", "wifi budget=10%", "wifi within=1ms",
	} {
		if theory := saturatedWiFi(t, wifiLink, text, 20).Theory(); !math.IsNaN(theory) {
			t.Errorf("%s is outside the model, and has a theory of %v", text, theory)
		}
	}
}

func TestMetcalfeBoggs(t *testing.T) {
	const slotBits = 48 // 16µs at 3 Mbit/s
	for _, row := range []struct {
		bits     float64
		stations int
		want     float64
	}{{4096, 1, 1}, {4096, 2, 0.9884}, {1024, 10, 0.9310}, {512, 64, 0.8627}, {48, 256, 0.3686}} {
		near(t, "efficiency", row, MetcalfeBoggs(row.stations, row.bits/slotBits), row.want, 0.00005)
	}
}

func TestOneEthernetSender(t *testing.T) {
	for _, row := range []struct {
		link Link
		want float64
	}{
		{ethernetLink, 1500.0 / 1538}, // 97.53%
		{Link{Bitrate: 100, Payload: 1500}, 1500.0 / 1538},
		{Link{Bitrate: 10, Payload: 1}, 1.0 / 84}, // padded to 64 bytes
	} {
		r := play(t, Config{
			Protocol: Ethernet, Traffic: Saturated, Stations: 1, Slots: 10_000, Link: row.link,
			Policy: policy(t, "ethernet"),
		}, 0)
		near(t, "throughput", row.link, r.Throughput, row.want, 1e-12)
		near(t, "attempts", row.link, r.AttemptsPerFrame(), 1, 0)
	}
}

func TestEthernetCapturesAndWiFiDoesNot(t *testing.T) {
	c := Config{
		Protocol: Ethernet, Traffic: Saturated, Stations: 2, Slots: 500_000, Link: ethernetLink,
		Policy: policy(t, "ethernet"),
	}
	if r := play(t, c, 0); r.LongestStreak < 100 || r.ShortFairness > 0.6 || r.Fairness < 0.95 || r.Dropped == 0 {
		t.Errorf("Ethernet shows no capture: %+v", r)
	}
	if r := play(t, saturatedWiFi(t, wifiLink, "wifi", 2), 0); r.LongestStreak > 100 || r.ShortFairness < 0.85 {
		t.Errorf("Wi-Fi shows capture: %+v", r)
	}
}
