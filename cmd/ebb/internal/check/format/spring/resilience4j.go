package spring

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// Resilience4jFormat reads resilience4j's retries, and the circuit breakers that may limit them.
var Resilience4jFormat = reader.Format{
	Title:    "resilience4j",
	Keywords: []string{"resilience4j"},
	Read:     readResilience4j,
	Syntax:   propertiesSyntax,
}

var resilience4jTool = newTool("resilience4j", "Spring Boot")

// readResilience4j keeps a document with the others of its file, which are published together at the end.
func readResilience4j(doc reader.Value) bool {
	if !hasRootKey(doc, "resilience4j") {
		return false
	}
	all, key := reader.SharedMap[files](doc.Run), fileKeyOf(doc.Source)
	if len(all[key]) == 0 {
		doc.Run.AfterAllFiles(func() { publishFile(all, key) })
	}
	findingsBefore := len(doc.Run.Result.Findings)
	read := readDocument(doc)
	all[key] = append(all[key], read)
	// A file with only breakers sets no retries, but another file's retries may need it.
	doc.File.Supporting = true
	return len(read.layer.retryKeys()) > 0 || len(doc.Run.Result.Findings) > findingsBefore
}

// publishFile publishes each profile of a file. The application.yml beside the file lies under it, whether it is a
// profile's file, an imported one, or one service's in a config server's folder.
func publishFile(all files, key fileKey) {
	applicationKey := fileKey{key.folder, key.configMap, "application"}
	layers := all.layersByProfile(key)
	var application map[string]layer
	if key != applicationKey {
		application = all.layersByProfile(applicationKey)
	}
	fileProfile, isProfileFile := strings.CutPrefix(key.stem, "application-")
	if !isProfileFile {
		fileProfile = ""
	}
	standsAlone := key == applicationKey || key.stem == audit.StdinName || isProfileFile && len(application) > 0
	mayLackFiles := !standsAlone || all.hasImports(key) || all.hasImports(applicationKey)

	for _, documentProfile := range slices.Sorted(maps.Keys(layers)) {
		profile := cmp.Or(documentProfile, fileProfile)
		base := application[profile].over(application[""])
		if documentProfile != "" {
			base = layers[""].over(base)
		}
		newResolver(layers[documentProfile], base, mayLackFiles).publish(profile)
	}
}

// publish publishes each instance that the top layer changes, and each such config that no entry builds on.
func (r *resolver) publish(profile string) {
	for _, key := range r.entries.retryKeys() {
		config := r.resolve(key)
		at := config.changedAt
		if at.Line == 0 {
			at = r.changedBreaker(key) // a profile may change only the breaker
		}
		if r.isParent[key] || at.Line == 0 {
			continue
		}
		d := config.draft
		d.At = at
		d.Name = nameInProfile(key.String(), profile)
		d.Destinations = []string{key.name}
		d.Notes = slices.Clone(d.Notes)
		r.complete(&d, key, config)
		d.Publish()
	}
}

// complete adds to a draft what is not inherited as part of one: its conditions, its limit and its findings.
func (r *resolver) complete(d *reader.Draft, key entryKey, config *retryConfig) {
	var exceptions []string
	if config.properties["retryExceptionPredicate"].IsSet() {
		exceptions = append(exceptions, "predicate")
	}
	exceptions = append(exceptions, config.properties["retryExceptions"].Words()...)
	d.RetryOn = reader.Default([]string{"any exception"})
	d.RepeatsWrites = true
	d.RetryOn.Override(exceptions, len(exceptions) > 0)
	if config.properties["resultPredicate"].IsSet() {
		d.RetryOn.Value = append(d.RetryOn.Value, "result predicate")
	}
	waitsAreInCode := config.properties["intervalBiFunction"].IsSet()
	if waitsAreInCode {
		d.Notef("`intervalBiFunction` computes the waits in code, which ebb cannot see.")
	}
	if waitsAreInCode || d.Attempts.Origin == audit.Assumed {
		d.Differs(audit.Unfitted)
	}
	if !d.Retries() {
		return
	}
	r.useOtherModules(d, key)
	if d.Spread.Value == 0 && !waitsAreInCode {
		d.Report(audit.RuleNoJitter, audit.Warning, audit.NoJitterReason,
			"Set `enableRandomizedWait: true` and a `randomizedWaitFactor`, "+
				"in an entry that has a `waitDuration` above zero.")
	}
	if len(exceptions) == 0 || slices.ContainsFunc(exceptions, isAnyException) {
		d.Report(audit.RuleNonIdempotent, audit.Info,
			"Any exception is retried, even one thrown after the other side has acted.",
			"Unless the call is idempotent, list in `retryExceptions` only those that are safe to repeat.")
	}
}

func isAnyException(class string) bool {
	return class == "java.lang.Exception" || class == "java.lang.Throwable"
}
