package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ebbretry/ebb/internal/lazy"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Input past these limits is refused.
const (
	MaxBytes   = 32 << 20  // size of the input, and of the text that its aliases repeat
	MaxValues  = 1_000_000 // keys and values, over all documents
	MaxMemory  = 512 << 20 // what the YAML parser allocates for one document
	MaxDepth   = 200       // mappings and lists inside one another
	MaxAliased = 1_000_000 // values that aliases repeat, over all documents
)

// A Document is one document of a file.
type Document struct {
	Root *Node
	// Duplicates has an entry for each key that a mapping repeats. The last
	// value is the one in the tree.
	Duplicates []*Error
}

// Parse returns the documents in data, which is YAML or JSON in UTF-8 or, after
// a byte-order mark, UTF-16. Empty documents are left out. Aliases and merge
// keys are resolved, and a repeated key is an error. Any error is an *Error.
func Parse(data []byte) ([]*Node, error) {
	docs, err := ParseDocuments(data)
	if err != nil {
		return nil, err
	}
	var roots []*Node
	for _, doc := range docs {
		if len(doc.Duplicates) > 0 {
			return nil, doc.Duplicates[0]
		}
		roots = append(roots, doc.Root)
	}
	return roots, nil
}

// ParseDocuments is Parse for files that belong to other tools, where a key
// repeated in one document is no reason to give up on the rest.
func ParseDocuments(data []byte) ([]Document, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	return parseText(text, MaxValues, MaxMemory)
}

// Text decodes a file as Parse does, and returns it in UTF-8.
func Text(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, errorAt(0, "larger than the limit of %d MiB", MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, errorAt(0, "not text: %v", err)
	}
	return text, nil
}

func parseText(text []byte, maxValues int, maxMemory uint64) ([]Document, error) {
	b := builder{anchors: map[*yaml.Node]subtree{}, room: maxValues}
	var docs []Document
	for content, err := range documents(text, maxMemory) {
		if err != nil {
			return nil, syntaxError(err, text)
		}
		b.duplicates = nil
		root, err := b.build(content, 0)
		if err != nil {
			return nil, err
		}
		if root.node.Kind != Null {
			docs = append(docs, Document{Root: root.node, Duplicates: b.duplicates})
		}
	}
	return docs, nil
}

// documents yields the parser's root node for each document, or an error.
func documents(text []byte, maxMemory uint64) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		if json.Valid(text) {
			yield(readJSON(text))
			return
		}
		input := &meter{text: bytes.NewReader(text), limit: maxMemory}
		decoder := yaml.NewDecoder(input)
		for {
			var doc yaml.Node
			input.nextDocument()
			switch err := decoder.Decode(&doc); {
			case input.exceeded:
				yield(nil, errTooMuchMemory)
				return
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, err)
				return
			case len(doc.Content) > 0 && !yield(doc.Content[0], nil):
				return
			}
		}
	}
}

// ReadAll reads r to its end, or just far enough for Parse to refuse its size.
func ReadAll(r io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, MaxBytes+1))
}

func syntaxError(err error, text []byte) *Error {
	if limit := new(Error); errors.As(err, &limit) {
		return limit
	}
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return errorAt(0, "not valid YAML or JSON")
	}
	line, message := load.Mark.Line, load.Message
	slipLine, slip := commonSlip(text, line)
	switch {
	case strings.Contains(message, "max depth"):
		return tooDeep(line)
	case strings.Contains(message, "unknown anchor"):
		// The name may be an unquoted password that starts with a star.
		message = "an alias (*) names no earlier anchor (&); quote a value that starts with *"
	case slip != "":
		line, message = slipLine, slip
	case load.ContextMsg != "" && load.ContextMark.Line > 0 && load.ContextMark.Line != line:
		message += fmt.Sprintf(" (%s that starts on line %d)", load.ContextMsg, load.ContextMark.Line)
	}
	return errorAt(line, "not valid YAML or JSON: %s", message)
}

// bracesInPlainPath matches a path such as /a/{id} that is inside brackets, and not inside quotes.
var bracesInPlainPath = lazy.Regexp(`[{\[,][^"',]*/\{\w`)

// commonSlip looks at the line of an error, and at the two before it, for the
// causes that the parser's own message hides.
func commonSlip(text []byte, errorLine int) (number int, slip string) {
	start := bytes.TrimSpace(text)
	isJSON := bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("["))
	for raw := range bytes.Lines(text) {
		number++
		if number < errorLine-2 || number > errorLine {
			continue
		}
		switch line := strings.TrimLeft(string(raw), " "); {
		case number == errorLine && !isJSON && strings.HasPrefix(line, "\t"):
			return number, "the line is indented with a tab; use spaces"
		case strings.HasPrefix(line, "```"):
			return number, "the line is a Markdown fence; remove it"
		case number == errorLine && bracesInPlainPath().MatchString(line):
			return number, `inside { } or [ ], a path with braces needs quotes, as in "GET /orders/{id}"`
		case strings.HasPrefix(line, "//"):
			return number, "// does not start a comment; remove the line"
		case hasNoBreakSpace(raw):
			return number, noBreakSpace
		}
	}
	return 0, ""
}

func tooDeep(line int) *Error {
	return errorAt(line, "nested deeper than the limit of %d levels", MaxDepth)
}
