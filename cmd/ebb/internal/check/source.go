package check

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// This file takes a file's text to the readers of the formats.

// read reads a file, or a file inside a ConfigMap. It returns an error if that may be in one of the formats and does not parse.
func (s source) read(text []byte) error {
	name, folded := s.baseName(), foldText(text)
	parse := parseYAML
	if i := slices.IndexFunc(s.formats, func(f format) bool { return f.syntax != nil && f.syntax.recognises(name, text) }); i >= 0 && !hasYAMLName(name) {
		s.syntax = s.formats[i].syntax
		parse = s.syntax.parse
	}
	insists := s.inside == "" && s.input.named && (hasYAMLName(name) || name == stdinName)
	mentioned := s.mentionsFormat(folded)
	// Not parsing the rest saves time on a repository's data, and complaints about what is not valid.
	mayBeYAML := hasYAMLName(name) || filepath.Ext(name) == "" || (mentioned || s.input.named || isYAMLLike(text)) && !isCode(name)
	worthParsing := mayBeYAML && (mentioned || mayNameRetries(folded) || containsAny(folded, contextMarks...))
	if s.syntax == nil && !insists && !worthParsing {
		s.searchText(text)
		return nil
	}
	docs, err := parse(text)
	s.notJSON = firstNonJSONLine(text)
	known := s.documents(docs)
	isTree := slices.ContainsFunc(docs, func(doc yamldoc.Document) bool { return doc.Root.Kind != yamldoc.Scalar })
	switch {
	case !known && s.rejectAsGRPC(text):
		return nil
	// Much that is not YAML parses as YAML, into a tree that means nothing.
	case !isTree, !known && !insists && !hasYAMLName(name) && s.syntax == nil && !isYAMLLike(text):
		s.searchText(text)
	case mayNameRetries(folded):
		for _, doc := range docs {
			s.searched = append(s.searched, s.root(doc))
		}
	}
	if insists || mentioned && (hasYAMLName(name) || s.syntax != nil) {
		return err
	}
	return nil
}

func (s source) root(doc yamldoc.Document) value {
	s.tree = doc.Root
	return value{source: s, node: doc.Root, line: doc.Root.Line}
}

func (s source) documents(docs []yamldoc.Document) (known bool) {
	for _, doc := range docs {
		if !s.document(s.root(doc)) {
			continue
		}
		s.input.known, known = true, true
		for _, d := range doc.Duplicates {
			s.add(Finding{
				Place: s.at(d.Line), Rule: ruleDuplicateKey, Severity: Warning,
				Reason: "Here " + d.Message + ". ebb takes the last; tools differ, and some refuse the file.", Fix: "Remove one of the two.",
			})
		}
	}
	return known
}

// contextMarks are in files that set no retries and still bear on those of others.
var contextMarks = []string{"kind", "clusters", "patch", "replacements", "resources", "bases", "gateway", "rootnamespace", "exportto"}

func parseYAML(text []byte) ([]yamldoc.Document, error) {
	docs, err := yamldoc.ParseDocuments(text)
	if err != nil && mavenProperty().Match(text) {
		return yamldoc.ParseDocuments(escapeMavenProperties(text))
	}
	return docs, err
}

// document offers a document to every format, and reports whether any knows it.
func (c *checker) document(doc value) (known bool) {
	kind := doc.get("kind").text()
	doc.kubernetes = doc.kubernetes || doc.isObject()
	if doc.is(yamldoc.List) || strings.HasSuffix(kind, "List") {
		for _, item := range doc.get("items").or(doc).items() {
			known = c.document(item) || known
		}
		return known
	}
	if doc.isA("", "ConfigMap") && doc.inside == "" {
		readConfigMap(doc)
	}
	for _, f := range c.formats {
		known = f.read(doc) || known
	}
	return known
}

// readConfigMap reads the files inside a ConfigMap, which is how a chart carries envoy.yaml or application.yml.
func readConfigMap(object value) {
	for _, entry := range object.get("data").fields() {
		// A key with one word for its value is a setting, not a file.
		if !entry.is(yamldoc.Scalar) || !strings.ContainsAny(entry.node.Text, "\n{=") && !hasYAMLName(entry.key) || isPlaceholder(entry.text()) && !entry.node.Block {
			continue
		}
		entry.claim()
		inner := entry.within()
		inner.inside, inner.configMap = entry.key, object.node
		if err := inner.read([]byte(entry.node.Text)); err != nil {
			entry.report(ruleUnread, Warning, "This entry was not checked. Within it: "+err.Error()+".", "Correct the entry.")
		}
	}
}

// A source is a file, or text inside one.
type source struct {
	*checker
	input     *inputFile
	file      string
	syntax    *syntax       // nil for YAML and JSON
	tree      *yamldoc.Node // the document being read
	notJSON   int           // the line at which the text stops being JSON, or 0
	oneLine   bool          // the text is one quoted string, so it has no lines of its own in file
	start     int           // the line of file after which this text begins
	inside    string        // the key, in a ConfigMap
	configMap *yamldoc.Node // that ConfigMap
}

func (s source) baseName() string { return cmp.Or(s.inside, filepath.Base(s.file)) }

// within is the source for the text of a scalar.
func (v value) within() source {
	s := v.source
	s.start, s.oneLine, s.syntax = v.at(v.node.Line).Line, v.oneLine || !v.node.Block, nil
	return s
}

func (s source) at(line int) Place {
	if s.oneLine {
		line = 0
	}
	return Place{s.file, s.start + line}
}
