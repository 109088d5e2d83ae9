package audit

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A checker gathers what the readers find. A route and the limit on its
// retries may be in different files, so routes are judged in finish.
type checker struct {
	formats  []format
	result   Result
	files    []*inputFile
	seen     map[string]*inputFile // by identity
	folders  map[string]bool       // identities of those walked
	reported map[Finding]bool
	later    []func()
	indexes  map[reflect.Type]any

	claimed  map[*yamldoc.Node]bool // what a reader has looked at
	searched []value                // documents in which to look for the rest
}

// An inputFile is a file that was named, or is in a folder that was.
type inputFile struct {
	name    string
	below   string // its path below the folder that was named, which alone says what kind of file it is
	known   bool   // it holds something in one of the formats
	context bool   // it holds something that other files' routes may need, such as a Service
	flagged bool   // it has a finding
	named   bool
}

func newChecker() *checker {
	return &checker{
		formats: formats,
		result: Result{
			Policies: []*Policy{}, Limits: []*Limit{}, Findings: []Finding{}, Accepted: []Finding{},
			Files: []string{}, PassedOverFiles: []string{},
		},
		seen: map[string]*inputFile{}, folders: map[string]bool{}, reported: map[Finding]bool{},
		indexes: map[reflect.Type]any{}, claimed: map[*yamldoc.Node]bool{},
	}
}

// index returns the checker's one map of type M, in which a format keeps what it needs from other files.
func index[M ~map[K]V, K comparable, V any](c *checker) M {
	m, ok := c.indexes[reflect.TypeFor[M]()].(M)
	if !ok {
		m = M{}
		c.indexes[reflect.TypeFor[M]()] = m
	}
	return m
}

func (s source) add(f Finding) {
	s.input.flagged = true
	if !s.reported[f] {
		s.reported[f] = true
		s.result.Findings = append(s.result.Findings, f)
	}
}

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
var contextMarks = []string{"kind", "clusters", "patch", "replacements", "gateway", "rootnamespace", "exportto"}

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

func (c *checker) finish() *Result {
	for _, judge := range c.later {
		judge()
	}
	for _, doc := range c.searched {
		doc.searchDocument()
	}
	r := &c.result
	for _, f := range c.files {
		if f.known {
			r.Files = append(r.Files, f.name)
		} else if !f.flagged {
			r.PassedOverFiles = append(r.PassedOverFiles, f.name)
		}
	}
	r.PassedOver = len(r.PassedOverFiles)
	// What was not read may set retries for any route.
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Rule == ruleUnread }) {
		r.SetElsewhere, r.Unlisted = r.SetElsewhere+r.Unlisted, 0
	}
	slices.Sort(r.Files)
	slices.Sort(r.PassedOverFiles)
	slices.SortStableFunc(r.Policies, func(a, b *Policy) int { return a.compare(b.Place) })
	slices.SortStableFunc(r.Limits, func(a, b *Limit) int { return a.compare(b.Place) })
	r.sortFindings()
	return r
}

func (r *Result) sortFindings() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.compare(b.Place) })
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line))
}

// nearest picks, among declarations of one name, those whose path shares most
// with file: prod/routes.yaml goes with prod/clusters.yaml, not with test/.
func nearest[T interface{ place() Place }](file string, candidates []T) (best []T) {
	if len(candidates) < 2 {
		return candidates
	}
	parts, most := strings.Split(file, string(filepath.Separator)), -1
	for _, candidate := range candidates {
		other, shared := strings.Split(candidate.place().File, string(filepath.Separator)), 0
		for shared < min(len(parts), len(other)) && parts[shared] == other[shared] {
			shared++
		}
		if shared > most {
			best, most = nil, shared
		}
		if shared == most {
			best = append(best, candidate)
		}
	}
	return best
}
