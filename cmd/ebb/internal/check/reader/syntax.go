package reader

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// This file helps a Syntax to recognise its files, and to build their trees.

// HasExtension reports whether a file's name ends in one of the extensions, such as ".toml", in any letter case.
func HasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

// IsCode reports whether a file's name is that of a program's source.
func IsCode(name string) bool {
	return HasExtension(name,
		".go", ".java", ".kt", ".scala", ".groovy", ".py", ".rb", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx",
		".cs", ".rs", ".c", ".cc", ".cpp", ".h", ".php", ".swift", ".ex", ".exs", ".lua", ".dart")
}

var yamlOrJSON = lazy.Regexp(`(?m)\A\s*[{\[]\s*["{]|^(apiVersion|kind|data|services):`)

// LooksLikeYAML reports whether text starts like JSON, or has a manifest's keys. That tells a manifest that carries
// a file from the file itself where no name does, as on standard input.
func LooksLikeYAML(text []byte) bool { return yamlOrJSON().Match(text) }

// IsTemplate reports whether text has the braces of a Helm or Go template.
func IsTemplate(text []byte) bool { return bytes.Contains(text, []byte("{{")) }

// ContainsAny reports whether text has one of the words in it.
func ContainsAny(text []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

// TextNode returns a scalar that is plain text. It counts as quoted, so YAML's ways of writing numbers do not apply.
func TextNode(text string, line int) *yamldoc.Node {
	return &yamldoc.Node{Kind: yamldoc.Scalar, Text: text, Line: line, Quoted: true}
}

// TextField returns a key with a TextNode for its value.
func TextField(key, text string, line int) yamldoc.Field {
	return yamldoc.Field{Key: key, Line: line, Value: TextNode(text, line)}
}

// DirectiveField returns the field for a directive, such as nginx's "server 10.0.0.1 backup". Its key is the first
// word. Its value has the other words as Items, and joined by spaces as Text.
func DirectiveField(words []*yamldoc.Node) yamldoc.Field {
	name, arguments := words[0], words[1:]
	var texts []string
	for _, argument := range arguments {
		texts = append(texts, argument.Text)
	}
	field := TextField(name.Text, strings.Join(texts, " "), name.Line)
	field.Value.Items = arguments
	return field
}
