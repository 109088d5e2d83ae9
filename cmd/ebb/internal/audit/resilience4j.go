package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/units"
)

var springTool = &tool{
	format: "resilience4j", name: "Spring Boot", unknownKeys: ruleIgnored, resolve: springPlaceholders,
	spells:   func(string, string) bool { return true },
	duration: springDuration, durationForm: "a whole number with a unit, such as 1500ms",
}

var retryProperties = []string{
	"maxAttempts", "maxRetryAttempts", "waitDuration", "enableExponentialBackoff", "exponentialBackoffMultiplier",
	"exponentialMaxWaitDuration", "enableRandomizedWait", "randomizedWaitFactor", "intervalBiFunction",
	"retryExceptions", "ignoreExceptions", "retryExceptionPredicate", "resultPredicate",
	"consumeResultBeforeRetryAttempt", "failAfterMaxAttempts", "eventConsumerBufferSize", "baseConfig",
}

// readResilience4j adds a document to its file's layers, which are judged together at the end.
func readResilience4j(doc value) bool {
	if !slices.ContainsFunc(doc.fields(), func(f value) bool { return strings.HasPrefix(fold(f.key), "resilience4j") }) {
		return false
	}
	file := doc.springFiles[doc.source]
	if file == nil {
		file = springFile{"": layer{}}
		doc.springFiles[doc.source] = file
		doc.later = append(doc.later, func() { judgeSpringFile(doc.source, file) })
	}
	profile := profileOf(doc)
	if file[profile] == nil {
		file[profile] = layer{}
	}
	own, before := layer{}, len(doc.result.Findings)
	own.collect(doc.of(springTool), nil)
	file[profile].collect(doc.of(springTool), nil)
	return len(own.retryKeys()) > 0 || len(doc.result.Findings) > before
}

func (l layer) retryKeys() []entryKey {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(l)), func(key entryKey) bool { return key.module != "retry" })
	slices.SortFunc(keys, func(a, b entryKey) int {
		return cmp.Or(cmp.Compare(l[a].at.line, l[b].at.line), cmp.Compare(a.String(), b.String()))
	})
	return keys
}

func (k entryKey) String() string {
	if k.shared {
		return "configs." + k.name
	}
	return k.name
}

func judgeSpringFile(from source, file springFile) {
	fileProfile, base := beneath(from)
	for _, profile := range slices.Sorted(maps.Keys(file)) {
		if profile == "" {
			judgeLayer(file[""], base, fileProfile)
		} else {
			judgeLayer(file[profile], file[""].over(base), profile)
		}
	}
}

// judgeLayer publishes each instance that the layer changes, and each such config that no entry builds on.
func judgeLayer(own, base layer, profile string) {
	r := &resolver{entries: own.over(base), own: own, partial: profile != "" && base == nil, done: map[entryKey]*retryConfig{}, used: map[entryKey]bool{}}
	keys := r.entries.retryKeys()
	for _, key := range keys {
		if parent := r.entries[key].parentKey("retry"); parent != key {
			r.used[parent] = true
		}
	}
	for _, key := range keys {
		config := r.resolve(key)
		if r.used[key] || config.changedAt.line == 0 {
			continue
		}
		d := config.draft
		d.at, d.name, d.notes = config.changedAt, key.String(), slices.Clone(d.notes)
		if profile != "" {
			d.name += " (profile " + profile + ")"
		}
		r.judge(&d, key, config)
		d.publish()
	}
}

func (r *resolver) judge(d *draft, key entryKey, config *retryConfig) {
	d.retryOn = byDefault([]string{"any exception"})
	listed := config.inherited["retryExceptions"]
	var on []string
	if config.inherited["retryExceptionPredicate"].set() {
		on = append(on, "predicate")
	}
	for _, class := range append(listed.items(), listed) {
		on = append(on, strings.FieldsFunc(class.text(), func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	d.retryOn.state(on, len(on) > 0)
	if config.inherited["resultPredicate"].set() {
		d.retryOn.value = append(d.retryOn.value, "result predicate")
	}
	if config.inherited["intervalBiFunction"].set() {
		d.fit = Unfitted
		d.note("`intervalBiFunction` computes the waits in code, which ebb cannot see.")
	}
	if d.attempts.origin == Assumed {
		d.fit = Unfitted
	}
	if !d.retries() {
		return
	}
	if !r.noteNamesakes(d, key) {
		d.noLimit(Warning, "resilience4j has no retry budget. Put a `resilience4j.circuitbreaker` of the same name on the same call.")
	}
	if d.spread.value == 0 && !config.inherited["intervalBiFunction"].set() {
		d.at.report(ruleNoJitter, Warning, "The waits have no jitter, so calls that failed together retry together.",
			"Set `enableRandomizedWait: true` and a `randomizedWaitFactor`, in an entry that has a `waitDuration` above zero.")
	}
	if len(on) == 0 || slices.Contains(on, "java.lang.Exception") || slices.Contains(on, "java.lang.Throwable") {
		d.at.report(ruleNonIdempotent, Info, "Any exception is retried, even one thrown after the other side has acted.",
			"Unless the call is idempotent, list in `retryExceptions` only those that are safe to repeat.")
	}
}

// noteNamesakes names the other decorators that are likely on the same call, and reports whether one is a breaker.
func (r *resolver) noteNamesakes(d *draft, key entryKey) (breaker bool) {
	var found []string
	for _, module := range []string{"circuitbreaker", "ratelimiter", "bulkhead", "timelimiter"} {
		key.module = module
		e, exists := r.entries[key]
		if !exists {
			continue
		}
		what := module
		if module == "timelimiter" {
			parent := r.entries[e.parentKey(module)]
			if limit, ok := springDuration(e.get("timeoutDuration").or(parent.get("timeoutDuration")).text()); ok {
				what += " of " + units.FormatDuration(limit)
			}
		}
		breaker = breaker || module == "circuitbreaker"
		found = append(found, what)
	}
	if len(found) > 0 {
		d.note("Not modelled, since only the code says whether they wrap this call: the %s with this name.", strings.Join(found, ", "))
	}
	if breaker {
		d.differs(Harsher)
	}
	return breaker
}
