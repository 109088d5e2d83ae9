package scan

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/unread"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// supportingKeywords are folded words in files that set no retries, and still bear on those of others.
var supportingKeywords = []string{
	"kind", "clusters", "patch", "replacements", "resources", "bases", "gateway", "rootnamespace", "exportto",
}

// readText reads a file, or a file inside a ConfigMap.
// It returns an error only if the text does not parse and may be in one of the formats.
func readText(s reader.Source, text []byte) error {
	name, folded := s.BaseName(), reader.FoldText(text)
	s.Syntax = syntaxOf(s, text)
	mentionsFormat := s.Run.MentionsFormat(folded)
	mentionsRetries := unread.MentionsRetries(folded)
	// The user takes this very file for configuration, so they must be told if it does not parse.
	mustParse := s.File.Named && s.ConfigMapKey == "" && (hasYAMLName(name) || name == audit.StdinName)

	// Parsing only what may matter saves time on a repository's data, and complaints about what is not valid.
	mayMatter := mentionsFormat || mentionsRetries || reader.ContainsAny(folded, supportingKeywords...)
	if s.Syntax == nil && !mustParse && (!mayMatter || !mayBeYAML(s, text, mentionsFormat)) {
		unread.SearchText(s, text)
		return nil
	}

	docs, err := parse(s.Syntax, text)
	s.NonJSONLine = firstNonJSONLine(text)
	recognised := offerDocuments(s, docs)
	if !recognised && offerBrokenText(s, text) {
		return nil
	}

	// Much that is not YAML parses as YAML, into a tree that means nothing. Such a file is searched as text.
	syntaxIsKnown := hasYAMLName(name) || s.Syntax != nil
	hasTree := slices.ContainsFunc(docs, func(doc yamldoc.Document) bool { return doc.Root.Kind != yamldoc.Scalar })
	treeIsReal := hasTree && (recognised || mustParse || syntaxIsKnown || reader.LooksLikeYAML(text))
	if !treeIsReal {
		unread.SearchText(s, text)
	} else if mentionsRetries {
		for _, doc := range docs {
			s.Run.Searchable = append(s.Run.Searchable, s.Document(doc.Root))
		}
	}
	if mustParse || mentionsFormat && syntaxIsKnown {
		return err
	}
	return nil
}

// syntaxOf returns the first of the formats' syntaxes that recognises the text, or nil for YAML and JSON.
func syntaxOf(s reader.Source, text []byte) *reader.Syntax {
	if hasYAMLName(s.BaseName()) {
		return nil
	}
	for _, f := range s.Run.Formats {
		if f.Syntax != nil && f.Syntax.Recognises(s.BaseName(), text) {
			return f.Syntax
		}
	}
	return nil
}

func hasYAMLName(name string) bool { return reader.HasExtension(name, ".yaml", ".yml", ".json") }

// mayBeYAML reports whether a text is worth a try as YAML. One with another extension, such as .tpl, needs a reason.
func mayBeYAML(s reader.Source, text []byte, mentionsFormat bool) bool {
	name := s.BaseName()
	if hasYAMLName(name) || filepath.Ext(name) == "" {
		return true
	}
	return !reader.IsCode(name) && (mentionsFormat || s.File.Named || reader.LooksLikeYAML(text))
}

// mavenProperty matches a value such as @project.version@, which Maven has yet to fill in.
var mavenProperty = lazy.Regexp(`(?m)(^\s*|[:,-][ \t]+|[\[{,])(@[\w.-]+@)`)

// parse parses text in a syntax or, if that is nil, as YAML or JSON.
func parse(syntax *reader.Syntax, text []byte) ([]yamldoc.Document, error) {
	if syntax != nil {
		return syntax.Parse(text)
	}
	docs, err := yamldoc.ParseDocuments(text)
	if err != nil && mavenProperty().Match(text) {
		// No value of YAML can start with @, so each gets an underscore before it.
		return yamldoc.ParseDocuments(mavenProperty().ReplaceAll(text, []byte("${1}_$2")))
	}
	return docs, err
}

// firstNonJSONLine returns the line at which text stops being JSON, or 0 if it is all JSON.
func firstNonJSONLine(text []byte) int {
	var syntaxErr *json.SyntaxError
	if !errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntaxErr) {
		return 0
	}
	return 1 + bytes.Count(text[:max(0, syntaxErr.Offset-1)], []byte("\n"))
}
