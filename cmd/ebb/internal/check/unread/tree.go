// Package unread finds the retry settings that no reader has read, so that what ebb does not understand never passes.
//
// There is one rule: a setting whose name speaks of retries, and that no reader has marked as read, is reported. No
// format has to remember it. A parsed document is searched as a tree, and any other file a line at a time. The rest of
// the package is exceptions, for what retries something other than requests (health checks, builds, waits at start-up)
// or only describes retries (schemas, tests). Those lists only quieten: what is missing from them gives a warning,
// never a pass.
//
// In source code a setting needs a number, as in maxRetries = 5, or a well-known call or annotation. A finding is only
// info if the setting seems to serve no traffic: in an init container, a wait at start-up, a script's own loop, or a
// test's data. Nothing is said of CI, development tools, documents, or the code of tests and libraries.
package unread

import (
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// SearchDocument reports the retry settings in a document that no reader has read.
// Call it once all the readers have finished.
func SearchDocument(doc reader.Value) {
	doc.InKubernetes = kube.IsObject(doc)
	if mayHoldUnread(doc.Run, doc.Node) && !isJobFile(doc.File.PathInFolder) && !isEbbFile(doc) {
		search(doc, nil)
	}
}

// mayHoldUnread is a quick test that spares most documents the search.
func mayHoldUnread(run *reader.Run, node *yamldoc.Node) bool {
	if mayNameRetries(node.Text) && !run.IsRead(node) {
		return true
	}
	for _, item := range node.Items {
		if mayHoldUnread(run, item) {
			return true
		}
	}
	for _, f := range node.Fields {
		if mayNameRetries(f.Key) && !run.IsRead(f.Value) || f.Later != nil || mayHoldUnread(run, f.Value) {
			return true
		}
	}
	return false
}

// search reports the unread settings within v. Keys are those that lead to it, and are none for a whole document.
func search(v reader.Value, keys []string) {
	isRoot := keys == nil
	if v.Get("restartPolicy").Text() == "Always" { // such an init container is a sidecar, which serves traffic
		keys = withoutInitContainers(keys)
	}
	switch {
	case v.IsScalar():
		// A string may hold settings of its own, as a patch or a command line does.
		if !isRead(v) && mayNameRetries(v.Node.Text) {
			searchText(v.AsSource(), []byte(v.Node.Text), keys)
		}
	case isJob(v, isRoot) || isSchema(v):
	case isJobGroup(v.Get("apiVersion").Text()):
		searchChartValues(v)
	default:
		for _, item := range v.Items() {
			search(item, append(slices.Clip(keys), ""))
		}
		searchFields(v, keys)
	}
}

// descriptiveKeys are those under which retries are described or repeated, and not set.
var descriptiveKeys = []string{"description", "managedFields", "kubectl.kubernetes.io/last-applied-configuration"}

func searchFields(mapping reader.Value, outer []string) {
	isRoot := outer == nil
	// The mapping may be one setting, with its name in one field and its value in another, as in an environment,
	// a header or a JSON patch.
	pairValue := mapping.Get("value").Or(mapping.Get("valueFrom"))
	for _, field := range mapping.Fields() {
		if !field.IsSet() || isOtherSubject(field.Key, isRoot) || slices.Contains(descriptiveKeys, field.Key) {
			continue
		}
		keys := append(slices.Clip(outer), field.Key)
		if isRead(field) {
			// A reader that takes a retry setting answers for all of it. Anything else may have more inside.
			if retryPart(field.Key, true) == "" {
				search(field, keys)
			}
			continue
		}
		mayNamePair := pairValue.IsSet() && field.IsScalar() && field.Node != pairValue.Node
		if mayNamePair && reportIfSetting(field, field.Text(), pairValue, outer) {
			continue
		}
		if !reportIfSetting(field, field.Key, field, outer) {
			search(field, keys)
		}
	}
}

// searchChartValues searches only what a delivery tool's object passes on to the application.
func searchChartValues(v reader.Value) {
	for _, inner := range v.Children() {
		switch inner.Key {
		case "values", "helm", "patches", "kustomize":
			search(inner, []string{inner.Key})
		default:
			searchChartValues(inner)
		}
	}
}

// reportIfSetting adds a finding, and returns true, if a name with this value sets retries.
// Outer has the keys above the name.
func reportIfSetting(at reader.Value, name string, value reader.Value, outer []string) bool {
	aside := func() string { return asideFrom(at.Source, append(slices.Clip(outer), name)) }
	if kind := retryingKind(name, value.Text()); kind != "" && retryPart(name, false) == "" {
		reportSetting(at.Source, at.Line, kind, nil, aside())
		return true
	}
	isBlock := !value.IsScalar()
	part := retryPart(name, isBlock)
	if part == "" || isBlock && (isPartlyRead(value) || isSchema(value)) {
		return false
	}
	isDirective := len(value.Node.Items) > 0 // its arguments are its items
	if !isBlock && !isDirective && !isSettingValue(name, value.Text()) {
		return false
	}
	reportSetting(at.Source, at.Line, part, value.Numbers(), aside())
	return true
}

// reportSetting adds the finding for one setting. Aside is what asideFrom says of it.
func reportSetting(s reader.Source, line int, name string, numbers []string, aside string) {
	f := audit.Finding{
		Place:    s.PlaceOf(line),
		Rule:     audit.RuleUnread,
		Severity: audit.Warning,
		About:    strings.TrimSpace(name + " " + strings.Join(numbers, " ")),
		Reason:   suggest.Quote(name) + " sets retries in a way that ebb does not read.",
		Fix: "If this is a template, a patch or a proxy's input, " +
			"check what it becomes, such as Envoy's /config_dump. " +
			"Otherwise try the policy with `ebb sim --policy`, and accept this finding.",
	}
	if aside != "" {
		f.Severity = audit.Info
		f.Reason += " It seems to be " + aside + ", which adds no load under traffic."
		f.Fix = "If it does retry requests, try the policy with `ebb sim --policy`."
	}
	s.AddFinding(f)
}

func isRead(v reader.Value) bool { return v.Run.IsRead(v.Node) }

func isPartlyRead(v reader.Value) bool {
	return isRead(v) || slices.ContainsFunc(v.Children(), isPartlyRead)
}
