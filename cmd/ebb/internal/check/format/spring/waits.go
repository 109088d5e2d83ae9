package spring

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// This file follows resilience4j's CommonRetryConfigurationProperties. That builds the waits anew for an entry with a
// waitDuration of its own, leaves any other entry with its parent's, and drops some settings unless others are set too.

// resetWaits gives the config resilience4j's default waits, which are all the same.
func (c *retryConfig) resetWaits() {
	c.draft.Base = reader.Default(defaultWait)
	c.draft.Cap = reader.Default(reader.Off)
	c.draft.Factor = reader.Default(1.0)
	c.draft.Spread = reader.Default(0.0)
	c.draft.Notes = nil
}

// reportUnusedWaitSettings reports the settings that do nothing in an entry with no waitDuration.
func (c *retryConfig) reportUnusedWaitSettings(e entry, isParent bool) {
	waitsAreConstant := c.draft.Factor.Value == 1 && c.draft.Spread.Value == 0
	for _, name := range []string{
		"enableExponentialBackoff", "exponentialBackoffMultiplier", "exponentialMaxWaitDuration",
		"enableRandomizedWait", "randomizedWaitFactor",
	} {
		v := e.get(name)
		isForChildren := isParent && name != "randomizedWaitFactor"
		isHarmless := v.Text() == "false" && waitsAreConstant
		if v.IsSet() && !isForChildren && !isHarmless {
			v.Ignored("`"+name+"` has no effect, because this entry has no `waitDuration` of its own.",
				"Add `waitDuration` beside it.")
		}
	}
}

// readWaits builds the waits of an entry that has a waitDuration.
func (c *retryConfig) readWaits(e entry) {
	d, wait := &c.draft, e.get("waitDuration")
	c.resetWaits()
	d.Base = reader.Assumed(defaultWait) // this stands only if the wait cannot be read
	d.Base.Override(wait.Duration(0))
	d.Base.Value = d.Base.Value.Truncate(time.Millisecond)

	exponentialFlag, randomizedFlag := c.properties["enableExponentialBackoff"], c.properties["enableRandomizedWait"]
	multiplier, maxWait := c.properties["exponentialBackoffMultiplier"], c.properties["exponentialMaxWaitDuration"]
	randomFactor := e.get("randomizedWaitFactor") // this alone is not inherited
	exponential, _ := exponentialFlag.Bool()
	randomized, _ := randomizedFlag.Bool()
	if (exponential || randomized) && d.Base == reader.Stated(reader.Off) {
		wait.Rejected("A wait that grows or varies must start from 1ms or more",
			"Raise `waitDuration`, or turn off `enableExponentialBackoff` and `enableRandomizedWait`.")
	}

	// A flag that is set to false shows that its settings are off on purpose, so only a missing flag is reported.
	if exponential {
		d.Factor = reader.Default(1.5)
		d.Factor.Override(multiplier.Positive())
	} else if !exponentialFlag.IsSet() {
		reportUnusedWithout(e.get("exponentialBackoffMultiplier"), "`enableExponentialBackoff: true`")
		reportUnusedWithout(e.get("exponentialMaxWaitDuration"), "`enableExponentialBackoff: true`")
	}
	if randomized {
		c.readSpread(e, exponential && !multiplier.IsSet())
	} else if !randomizedFlag.IsSet() {
		reportUnusedWithout(randomFactor, "`enableRandomizedWait: true`")
	}

	switch {
	case !exponential || !maxWait.IsSet():
	case !multiplier.IsSet():
		reportUnusedWithout(maxWait, "an `exponentialBackoffMultiplier`")
	case randomized && !randomFactor.IsSet():
		reportUnusedWithout(maxWait, "a `randomizedWaitFactor` beside `waitDuration`")
	default:
		d.Cap.Override(maxWait.Duration(time.Millisecond))
		if d.Spread.Value > 0 {
			d.Notef("resilience4j applies its cap after the jitter, so waits at the cap are all exactly that. " +
				"Here they still spread below it.")
		}
	}
}

// readSpread reads the jitter of an entry that has it turned on.
// Waits that grow by the default multiplier also get the default jitter, whatever the entry says.
func (c *retryConfig) readSpread(e entry, hasDefaultMultiplier bool) {
	c.draft.Spread = reader.Default(0.5)
	randomFactor := e.get("randomizedWaitFactor")
	if hasDefaultMultiplier {
		reportUnusedWithout(randomFactor, "an `exponentialBackoffMultiplier`")
	} else {
		belowOne := func(n float64) bool { return n < 1 }
		c.draft.Spread.Override(randomFactor.Number("a number from 0 up to, but not, 1", belowOne))
	}
	if c.properties["randomizedWaitFactor"].IsSet() && !randomFactor.IsSet() {
		e.at.Ignored(
			"This entry has its own `waitDuration`, so it does not inherit `randomizedWaitFactor`, and gets 0.5.",
			"Repeat `randomizedWaitFactor` here.")
	}
}

// reportUnusedWithout reports v, if it is set, as having no effect without another setting.
func reportUnusedWithout(v reader.Value, missing string) {
	if v.IsSet() {
		v.Ignored("`"+v.Key+"` has no effect without "+missing+".", "Add "+missing+".")
	}
}
