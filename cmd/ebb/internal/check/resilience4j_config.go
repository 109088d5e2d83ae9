package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
)

// A retryConfig is an entry with all that it inherits.
type retryConfig struct {
	draft
	inherited   map[string]value // the properties that pass to children
	isParent    bool             // another entry builds on this one
	modernCount int              // the attempts that 2.x makes, which ignores maxRetryAttempts
	changedAt   value            // the nearest entry, this or a parent, that is in the layer being judged
}

type resolver struct {
	entries, own layer
	partial      bool // the file may build on one that was not given
	done         map[entryKey]*retryConfig
	used         map[entryKey]bool
}

func defaultRetryConfig() *retryConfig {
	return &retryConfig{modernCount: 3, draft: draft{
		attempts: byDefault(3), base: byDefault(500 * time.Millisecond), cap: byDefault(time.Duration(0)),
		factor: byDefault(1.0), spread: byDefault(0.0), jitterFirst: true,
	}}
}

// parentKey names the entry's baseConfig or, failing that, configs.default.
func (e entry) parentKey(module string) entryKey {
	name, _ := springPlaceholders(e.get("baseConfig"))
	return entryKey{module, true, cmp.Or(name, "default")}
}

func (r *resolver) parent(key entryKey) *retryConfig {
	baseConfig, parentKey := r.entries[key].get("baseConfig"), r.entries[key].parentKey("retry")
	name := parentKey.name
	_, exists := r.entries[parentKey]
	config, started := r.done[parentKey]
	switch {
	case !baseConfig.set() && (!exists || key == parentKey):
	case !exists && (r.partial || strings.Contains(name, "${")):
		baseConfig.report(ruleUnread, Warning, "`baseConfig` names a config that is not in these files. ebb shows the policy without it.", "Put the file that has it beside this one, as application.yml, or accept this finding.")
	case !exists:
		baseConfig.reject("`baseConfig` names "+suggest.Quote(name)+", which is not under `configs`", "Add that config, or correct the name.")
	case started && config == nil:
		baseConfig.reject("`baseConfig` leads back to this entry", "Remove it from one of the configs in the circle.")
	default:
		return r.resolve(parentKey)
	}
	return defaultRetryConfig()
}

func (r *resolver) resolve(key entryKey) *retryConfig {
	if config := r.done[key]; config != nil {
		return config
	}
	r.done[key] = nil
	config, e := *r.parent(key), r.entries[key]
	r.done[key] = &config
	config.at, config.isParent = e.at, r.used[key]
	if _, changed := r.own[key]; changed {
		config.changedAt = e.at
	}
	inherited := map[string]value{}
	maps.Copy(inherited, config.inherited)
	config.inherited = inherited
	for _, folded := range slices.Sorted(maps.Keys(e.properties)) {
		if i := slices.IndexFunc(retryProperties, func(name string) bool { return fold(name) == folded }); i >= 0 {
			inherited[retryProperties[i]] = e.properties[folded]
		} else {
			e.properties[folded].unknown(keyFix(e.properties[folded].key, retryProperties))
		}
	}
	config.readAttempts(e)
	config.readCurve(e)
	return &config
}

func (c *retryConfig) readAttempts(e entry) {
	old := e.get("maxRetryAttempts")
	oldCount, hasOld := old.count(1)
	c.attempts.state(oldCount, hasOld)
	count, ok := e.get("maxAttempts").count(1)
	c.attempts.state(count, ok)
	switch {
	case ok:
		c.modernCount = count
	case e.get("maxAttempts").set():
		c.attempts.origin = Assumed
	}
	if hasOld {
		severity := Info
		if oldCount != c.modernCount {
			severity = Warning
		}
		old.report(ruleIgnored, severity,
			fmt.Sprintf("Only resilience4j 1.x reads `maxRetryAttempts`, as ebb has here. From 2.0 it is ignored, which leaves %d attempts.", c.modernCount),
			"Rename it to `maxAttempts`.")
	}
}

// readCurve follows CommonRetryConfigurationProperties, which builds the waits
// only for an entry with its own waitDuration, and drops some settings unless
// others are there too.
func (c *retryConfig) readCurve(e entry) {
	if !e.get("waitDuration").set() {
		for _, name := range []string{"enableExponentialBackoff", "exponentialBackoffMultiplier", "exponentialMaxWaitDuration", "enableRandomizedWait", "randomizedWaitFactor"} {
			// A config may hold these for children that have a waitDuration, and a flag that is off may change nothing.
			v := e.get(name)
			passedOn := c.isParent && name != "randomizedWaitFactor"
			harmless := v.text() == "false" && c.factor.value == 1 && c.spread.value == 0
			if v.set() && !passedOn && !harmless {
				v.ignore("`"+name+"` has no effect, because this entry has no `waitDuration` of its own.", "Add `waitDuration` beside it.")
			}
		}
		return
	}
	fresh := defaultRetryConfig()
	c.base, c.cap, c.factor, c.spread, c.notes = assumed(fresh.base.value), fresh.cap, fresh.factor, fresh.spread, nil
	c.base.state(e.get("waitDuration").duration(0))
	c.base.value = c.base.value.Truncate(time.Millisecond)

	// The random factor alone is not inherited.
	get := func(name string) value { return c.inherited[name].or(e.get(name)) }
	multiplier, maxWait, random := get("exponentialBackoffMultiplier"), get("exponentialMaxWaitDuration"), e.get("randomizedWaitFactor")
	exponential, _ := get("enableExponentialBackoff").boolean()
	randomized, _ := get("enableRandomizedWait").boolean()
	if (exponential || randomized) && c.base.origin == Stated && c.base.value == 0 {
		e.get("waitDuration").reject("A wait that grows or varies must start from 1ms or more", "Raise `waitDuration`, or turn off `enableExponentialBackoff` and `enableRandomizedWait`.")
	}
	needs := func(v value, met bool, what string) bool {
		if v.set() && !met {
			v.ignore("`"+v.key+"` has no effect without "+what+".", "Add "+what+".")
		}
		return v.set() && met
	}
	if exponential {
		c.factor = byDefault(1.5)
		c.factor.state(multiplier.positive())
	} else if !get("enableExponentialBackoff").set() {
		needs(e.get("exponentialBackoffMultiplier"), false, "`enableExponentialBackoff: true`")
		needs(e.get("exponentialMaxWaitDuration"), false, "`enableExponentialBackoff: true`")
	}
	if randomized {
		c.spread = byDefault(0.5)
		if needs(random, !exponential || multiplier.set(), "an `exponentialBackoffMultiplier`") {
			c.spread.state(random.number("a number from 0 up to, but not, 1", func(n float64) bool { return n < 1 }))
		}
		if parents := get("randomizedWaitFactor"); parents.set() && !random.set() {
			e.at.ignore("This entry has its own `waitDuration`, so it does not inherit `randomizedWaitFactor`, and gets 0.5.", "Repeat `randomizedWaitFactor` here.")
		}
	} else if !get("enableRandomizedWait").set() {
		needs(random, false, "`enableRandomizedWait: true`")
	}
	if exponential && needs(maxWait, multiplier.set(), "an `exponentialBackoffMultiplier`") &&
		needs(maxWait, !randomized || random.set(), "a `randomizedWaitFactor` beside `waitDuration`") {
		c.cap.state(maxWait.duration(time.Millisecond))
		if c.spread.value > 0 {
			c.note("resilience4j applies its cap after the jitter, so waits at the cap are all exactly that. Here they still spread below it.")
		}
	}
}
