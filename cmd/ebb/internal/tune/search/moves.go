package search

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/platform"
)

// A move is words that replace a policy's own for the same keys. A word with no value restores the default.
type move string

// The moves have only round values, since a policy fitted to a scenario's last digit is no
// better outside it. None turns jitter off: a simulated crowd is less in step than a real one.
var moves = []move{
	"budget=", "budget=5%", "budget=50%", "budget=off", "budget.reserve=0",
	"attempts=1", "attempts=2", "attempts=3", "attempts=4", "attempts=6", "attempts=10",
	"base=10ms", "base=50ms", "base=250ms", "base=1s", "base=4s",
	"curve= factor=", "curve=polynomial factor=", "curve=linear factor=", "curve=constant factor=",
	"jitter=", "jitter=equal",
	"inflight=", "inflight=1", "inflight=3", "inflight=10", "inflight=30", "inflight=3 inflight.share=20%",
	"breaker=", "breaker=50%", "breaker=80%", "breaker=50% breaker.window=2s",
	"breaker=80% breaker.window=2s", "breaker=80% breaker.window=2s breaker.open=1s",
	"throttle=", "throttle=2", "throttle=1.2", "throttle=2 throttle.window=2s", "throttle=1.2 throttle.window=2s",
	"attempts= base= cap= curve= factor= jitter= budget= inflight= breaker= throttle=",
}

// settings groups the keys that change together.
var settings = [][]string{
	{"attempts"}, {"base", "cap"}, {"curve", "factor"}, {"jitter"}, {"budget"}, {"inflight"}, {"breaker"}, {"throttle"},
}

// allKeys are those that the search may change.
var allKeys = slices.Concat(settings...)

// apply returns the policy after the move, or as it was if the platform cannot make the move.
func (m move) apply(p ebb.Policy, on platform.Platform) ebb.Policy {
	words := slices.DeleteFunc(strings.Fields(string(m)), func(word string) bool { return !on.Has(keyOf(word)) })
	if on.Name != "" && slices.Contains(words, "base=") {
		return p // ebb's defaults are not a platform's
	}
	next, err := replaced(p, words)
	if i := slices.IndexFunc(words, isFor("base")); i >= 0 && on.CapOverBase > 0 {
		base, _ := time.ParseDuration(strings.TrimPrefix(words[i], "base=")) // the move's own text
		next, err = replaced(p, append(words, fmt.Sprint("cap=", base*time.Duration(on.CapOverBase))))
	} else if err != nil && on.Has("cap") {
		next, err = replaced(p, append(words, "cap=")) // it was below the new base
	}
	if err == nil && unlimitedGrowth(p, next, on) {
		next, err = replaced(next, []string{limitOf(on)})
	}
	switch {
	case err != nil, on.MostAttempts > 0 && next.Attempts > max(on.MostAttempts, p.Attempts):
		return p
	case next.Attempts == 1 && p.Attempts == 1 && !differ(p, next, "breaker", "throttle"):
		return p // with no retries, nothing else has an effect
	}
	return next
}

// unlimitedGrowth reports whether a policy has more attempts than before with no limit on them,
// though it could have one. That may win on a scenario, and is how the next outage starts.
func unlimitedGrowth(before, after ebb.Policy, on platform.Platform) bool {
	unlimited := after.Budget == ebb.NoBudget && after.Inflight == 0
	return attemptsOf(after) > attemptsOf(before) && unlimited && limitOf(on) != ""
}

func attemptsOf(p ebb.Policy) int {
	rules, err := core.Compile(p)
	if err != nil {
		return p.Attempts
	}
	return rules.Attempts
}

// limitOf is the word that limits retries on a platform, if it has one.
func limitOf(on platform.Platform) string {
	switch {
	case on.Has("budget"):
		return "budget="
	case on.Has("inflight"):
		return "inflight=10"
	}
	return ""
}

// replaced is the policy with words in place of its own for their keys.
func replaced(p ebb.Policy, words []string) (ebb.Policy, error) {
	var keys []string
	for _, word := range words {
		keys = append(keys, keyOf(word))
	}
	all := append(slices.DeleteFunc(wordsOf(p), isFor(keys...)), words...)
	all = slices.DeleteFunc(all, func(word string) bool { return strings.HasSuffix(word, "=") })
	return ebb.ParsePolicy(strings.Join(all, " "))
}

// restored is the policy with what own has for some keys.
func restored(p, own ebb.Policy, keys []string) ebb.Policy {
	words := wordsFor(own, keys)
	for _, key := range keys {
		words = append(words, key+"=")
	}
	if next, err := replaced(p, words); err == nil {
		return next
	}
	return p
}

// differ reports whether two policies have different values for any of the keys.
func differ(a, b ebb.Policy, keys ...string) bool {
	return !slices.Equal(wordsFor(a, keys), wordsFor(b, keys))
}

// wordsOf returns the key=value words of a policy's text. The default policy has none.
func wordsOf(p ebb.Policy) []string {
	if p == (ebb.Policy{}) {
		return nil
	}
	return strings.Fields(p.String())
}

func wordsFor(p ebb.Policy, keys []string) []string {
	return slices.DeleteFunc(wordsOf(p), func(word string) bool { return !isFor(keys...)(word) })
}

func isFor(keys ...string) func(word string) bool {
	return func(word string) bool { return slices.Contains(keys, keyOf(word)) }
}

// keyOf returns a word's key. For a dotted key, such as breaker.window, that is the guard's.
func keyOf(word string) string { return word[:strings.IndexAny(word, ".=")] }

// checkPlatform refuses a policy with a guard that the platform lacks, since advice would lean on it.
func checkPlatform(p ebb.Policy, on platform.Platform) error {
	if on.Name == "" {
		return nil
	}
	for _, guard := range []struct {
		key string
		on  bool
	}{
		// A plain budget was written to stand for something that the platform has.
		{"budget", p.Budget != ebb.NoBudget && p.BudgetKind == ebb.StandardBudget},
		{"breaker", p.Breaker != 0}, {"throttle", p.Throttle != 0},
	} {
		if guard.on && !on.Has(guard.key) {
			return fmt.Errorf("its policy has ebb's %s, which %s lacks; give it the policy that it really runs "+
				"under, as ebb check prints it, or add %[1]s=off", guard.key, on.Name)
		}
	}
	return nil
}
