package scan

import (
	"fmt"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// offerDocuments offers a text's documents to the formats, and reports whether any was recognised.
// A repeated key is reported only in a document that was, since the others are none of ebb's business.
func offerDocuments(s reader.Source, docs []yamldoc.Document) (recognised bool) {
	for _, doc := range docs {
		if !offer(s.Document(doc.Root)) {
			continue
		}
		recognised = true
		s.File.Recognised = true
		for _, duplicate := range doc.Duplicates {
			s.AddFinding(audit.Finding{
				Place:    s.PlaceOf(duplicate.Line),
				Rule:     audit.RuleDuplicateKey,
				Severity: audit.Warning,
				Reason:   "Here " + duplicate.Message + ". ebb takes the last; tools differ, and some refuse the file.",
				Fix:      "Remove one of the two.",
			})
		}
	}
	return recognised
}

// offer gives a document to every format, and reports whether any recognised it.
// A list, such as kubectl prints, is offered an item at a time.
func offer(doc reader.Value) (recognised bool) {
	kind := doc.Get("kind").Text()
	doc.InKubernetes = doc.InKubernetes || kube.IsObject(doc)
	if doc.IsList() || strings.HasSuffix(kind, "List") {
		for _, item := range doc.Get("items").Or(doc).Items() {
			recognised = offer(item) || recognised
		}
		return recognised
	}
	if kube.Is(doc, kube.CoreGroup, "ConfigMap") && doc.ConfigMapKey == "" {
		readConfigMap(doc)
	}
	for _, f := range doc.Run.Formats {
		recognised = f.Read(doc) || recognised
	}
	return recognised
}

// offerBrokenText reports whether some format takes a text for a broken file of its own.
func offerBrokenText(s reader.Source, text []byte) bool {
	for _, f := range s.Run.Formats {
		if f.ReadBroken != nil && f.ReadBroken(s, text) {
			s.File.Recognised = true
			return true
		}
	}
	return false
}

// readConfigMap reads the files inside a ConfigMap, which is how a chart carries envoy.yaml or application.yml.
func readConfigMap(configMap reader.Value) {
	for _, entry := range configMap.Get("data").Fields() {
		if !holdsFile(entry) {
			continue
		}
		entry.MarkRead()
		s := entry.AsSource()
		s.ConfigMap = configMap.Node
		s.ConfigMapKey = entry.Key
		if err := readText(s, []byte(entry.Node.Text)); err != nil {
			entry.Unread(fmt.Sprintf("This entry was not checked. Within it: %v.", err), "Correct the entry.")
		}
	}
}

// holdsFile tells a ConfigMap's entry that is a file from one that is a single setting, or a placeholder for either.
func holdsFile(entry reader.Value) bool {
	if !entry.IsScalar() || !entry.Node.Block && reader.IsPlaceholder(entry.Text()) {
		return false
	}
	return hasYAMLName(entry.Key) || strings.ContainsAny(entry.Node.Text, "\n{=")
}
