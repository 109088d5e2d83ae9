package channel

import (
	"math"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/schedule"
)

// PureALOHA is Abramson's throughput at load g: g·e^(−2g).
func PureALOHA(g float64) float64 { return g * math.Exp(-2*g) }

// SlottedALOHA is Roberts's throughput at load g, for many stations: g·e^(−g).
func SlottedALOHA(g float64) float64 { return g * math.Exp(-g) }

// FiniteALOHA is slotted ALOHA's throughput for n stations: g·(1 − g/n)^(n−1).
func FiniteALOHA(g float64, n int) float64 { return g * math.Pow(1-g/float64(n), float64(n-1)) }

// MetcalfeBoggs is the efficiency of n busy stations under an ideal controller,
// which has each send in a slot with probability 1/n, for frames of so many slots.
func MetcalfeBoggs(n int, frameSlots float64) float64 {
	acquired := FiniteALOHA(1, n)
	return frameSlots / (frameSlots + (1-acquired)/acquired)
}

// Theory is the throughput that theory gives for these settings, or NaN if it
// gives none. For saturated Ethernet it is Metcalfe and Boggs's ideal controller,
// which is a yardstick and not a prediction. For saturated WiFi it is
// [Config.Bianchi] with frozen counters.
func (c Config) Theory() float64 {
	switch {
	case c.Protocol == Pure:
		return PureALOHA(c.Load)
	case c.Protocol == Slotted:
		return FiniteALOHA(c.Load, c.Stations)
	case c.Protocol == Ethernet && c.Traffic == Saturated:
		return c.Limit() * MetcalfeBoggs(c.Stations, c.FrameSlots())
	}
	_, frozen := c.Bianchi()
	return frozen
}

// Bianchi is the throughput of saturated WiFi at Bianchi's fixed point, for the
// policy's own windows and attempts. The first figure is the formula of 2000, in
// which a busy period counts as a slot. The second is corrected for frozen
// counters, as in ns-3's reference. Both are NaN unless every counter is uniform
// over its window and only the count of attempts ends a frame.
func (c Config) Bianchi() (original, frozen float64) {
	rules, err := c.compile()
	if err != nil || c.Protocol != WiFi || c.Traffic != Saturated || rules.Jitter != 1 || c.window(rules, 1) < 2 ||
		rules.Budget != core.NoBudget || rules.HoldsFirstAttempts() || rules.Within > 0 {
		return math.NaN(), math.NaN()
	}
	// τ falls as p rises, and p rises with τ, so there is one root.
	n, low, high := float64(c.Stations), 0.0, 1.0
	for range 60 {
		if tau := (low + high) / 2; tau < c.sendRate(rules, 1-math.Pow(1-tau, n-1)) {
			low = tau
		} else {
			high = tau
		}
	}
	t, tau := c.timing(), low
	idle, good := math.Pow(1-tau, n), n*tau*math.Pow(1-tau, n-1)
	wasted := idle*float64(t.slot) + (1-idle-good)*float64(t.collision)
	// Only the winner can send straight after a success, by drawing 0.
	streak := 1 / (1 - 1/float64(c.window(rules, 1)))
	return good * t.payload / (wasted + good*float64(t.success)),
		good * t.payload * streak / (wasted + good*(float64(t.success)*streak+float64(t.slot)))
}

// Windows is how a policy's waits come out in whole slots.
type Windows struct {
	First, Widest int64 // the ceilings of its first wait and its last
	Random        bool  // whether some wait can take more than one value
	Retries       bool  // whether a frame gets a second attempt
}

// Windows returns the windows of the policy's first and last waits.
func (c Config) Windows() Windows {
	rules, _ := c.compile()
	last := min(rules.Attempts, math.MaxInt32)
	if c.Protocol != WiFi { // which also waits before the first attempt
		last = max(1, last-1)
	}
	widest := c.window(rules, last)
	return Windows{
		First: c.window(rules, 1), Widest: widest,
		Random:  schedule.Slots(rules.Shortest(last), c.PolicySlot()) < widest,
		Retries: rules.Attempts > 1,
	}
}

func (c Config) window(rules *core.Rules, n int) int64 {
	return schedule.Slots(rules.Ceiling(n), c.PolicySlot())
}

// meanWait is the mean of the policy's wait n, in slots.
func (c Config) meanWait(rules *core.Rules, n int) float64 {
	return float64(schedule.Slots(rules.Shortest(n), c.PolicySlot()))/2 + float64(c.window(rules, n))/2
}

// sendRate is a busy station's attempts for each slot that it counts, if each collides with probability p.
func (c Config) sendRate(rules *core.Rules, p float64) float64 {
	const stages = 1000 // later waits are taken to be like the last of these
	var attempts, slots float64
	reached := 1.0
	for n := 1; n <= min(rules.Attempts, stages); n++ {
		if n == stages && p < 1 {
			reached *= (1 - math.Pow(p, float64(rules.Attempts-stages)+1)) / (1 - p)
		}
		attempts += reached
		slots += reached * c.meanWait(rules, n)
		reached *= p
	}
	return attempts / slots
}
