package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
	if !hasRootKey(doc, "resilience4j") {
		return false
	}
	files, name := index[springFiles](doc.checker), springNameOf(doc.source)
	if len(files[name]) == 0 {
		doc.later = append(doc.later, func() { judgeSpringFile(files, name) })
	}
	own, before := layer{}, len(doc.result.Findings)
	own.collect(doc.of(springTool))
	files[name] = append(files[name], springDocument{springRank(doc.source), profileOf(doc), property(doc, "spring.config.import").set(), own})
	doc.input.context = true
	return len(own.retryKeys()) > 0 || len(doc.result.Findings) > before
}

func (l layer) retryKeys() []entryKey {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(l)), func(key entryKey) bool { return key.module != "retry" || key.name == "" })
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

// judgeSpringFile judges each profile of a file. The application.yml beside it lies under it,
// whether it is a profile's file, an imported one, or one service's in a config server's folder.
func judgeSpringFile(files springFiles, name springName) {
	file, shared := files.layers(name), map[string]layer{}
	application := springName{name.folder, name.configMap, "application"}
	if name != application {
		shared = files.layers(application)
	}
	fileProfile, isProfile := strings.CutPrefix(name.stem, "application-")
	if !isProfile {
		fileProfile = ""
	}
	isWhole := (name == application || name.stem == stdinName || isProfile && len(shared) > 0) && !files.imports(name) && !files.imports(application)
	for _, own := range slices.Sorted(maps.Keys(file)) {
		profile := cmp.Or(own, fileProfile)
		base := shared[profile].over(shared[""])
		if own != "" {
			base = file[""].over(base)
		}
		judgeLayer(file[own], base, profile, !isWhole)
	}
}

// judgeLayer publishes each instance that the layer changes, and each such config that no entry builds on.
func judgeLayer(own, base layer, profile string, partial bool) {
	r := &resolver{entries: own.over(base), own: own, partial: partial, done: map[entryKey]*retryConfig{}, used: map[entryKey]bool{}}
	keys := r.entries.retryKeys()
	for _, key := range keys {
		if parent := r.entries[key].parentKey("retry"); parent != key {
			r.used[parent] = true
		}
	}
	for _, key := range keys {
		config := r.resolve(key)
		// A profile may change only the breaker.
		at := config.changedAt
		if at.line == 0 {
			at = r.changedBreaker(key)
		}
		if r.used[key] || at.line == 0 {
			continue
		}
		d := config.draft
		d.at, d.name, d.notes = at, key.String(), slices.Clone(d.notes)
		d.destinations = []string{key.name}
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
	on = append(on, listed.words()...)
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
	r.useNamesakes(d, key)
	if d.spread.value == 0 && !config.inherited["intervalBiFunction"].set() {
		d.report(ruleNoJitter, Warning, noJitterReason,
			"Set `enableRandomizedWait: true` and a `randomizedWaitFactor`, in an entry that has a `waitDuration` above zero.")
	}
	if len(on) == 0 || slices.ContainsFunc(on, isAnyException) {
		d.report(ruleNonIdempotent, Info, "Any exception is retried, even one thrown after the other side has acted.",
			"Unless the call is idempotent, list in `retryExceptions` only those that are safe to repeat.")
	}
}
