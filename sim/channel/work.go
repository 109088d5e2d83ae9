package channel

import (
	"math"

	"github.com/ebbretry/ebb/internal/core"
)

// Events is a rough estimate, on the high side, of the arrivals and attempts in a run.
func (c Config) Events() float64 {
	t, stations, slots := c.timing(), float64(c.Stations), float64(c.Slots)
	arrivals := c.Load * slots * float64(t.slot) / t.payload
	if !c.Protocol.TakesPolicy() {
		return stations + arrivals
	}
	rules, _ := c.compile()
	crowd, frames := stations*c.jammedRate(rules), slots/c.FrameSlots()
	attempts := 3*frames + crowd*slots
	if c.Protocol == WiFi {
		attempts = (2 + crowd) * frames // a crowd leaves few slots idle
	}
	if rules.HoldsFirstAttempts() {
		attempts += stations * frames // refusals
	}
	switch c.Traffic {
	case Burst:
		// A crowd that outnumbers the widest window drains slowly: without carrier sense, exponentially so.
		excess := stations / c.meanWait(rules, math.MaxInt32)
		stuck := 4 * excess * excess
		if c.Protocol == Backoff {
			stuck = math.Expm1(min(excess, 100)) / excess
		}
		return stations * min(float64(rules.Attempts), 10+2*math.Log2(stations)+crowd+stuck)
	case Saturated:
		return stations + attempts
	}
	return stations + arrivals + min(attempts, arrivals*float64(rules.Attempts))
}

// jammedRate is a busy station's attempts in a slot, if every one collides.
func (c Config) jammedRate(rules *core.Rules) float64 {
	most := min(rules.Attempts, 200)
	if rules.Budget != core.NoBudget && rules.Attempts != core.Unlimited {
		most = 1 // the budget soon runs out, and then each frame gets one attempt
	}
	collision := 1.0
	switch c.Protocol {
	case Ethernet:
		collision = float64(ethernetPreamble+ethernetJam+ethernetGap) / ethernetSlot
	case WiFi:
		return max(c.sendRate(rules, 1), 1/c.meanWait(rules, most))
	}
	attempts, slots := 1, collision
	for ; attempts < most; attempts++ {
		next := slots + collision + c.meanWait(rules, attempts) - 1
		if rules.Within > 0 && next > float64(rules.Within/c.PolicySlot()) {
			break
		}
		slots = next
	}
	return float64(attempts) / slots
}
