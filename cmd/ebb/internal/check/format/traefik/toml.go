package traefik

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// middlewaresTable starts the header of every table of middlewares. Any other TOML file is only searched as text.
const middlewaresTable = "[http.middlewares"

var tomlSyntax = &reader.Syntax{
	Recognises: func(name string, text []byte) bool {
		mayBeTOML := reader.HasExtension(name, ".toml") || name == audit.StdinName && !reader.LooksLikeYAML(text)
		return mayBeTOML && bytes.Contains(text, []byte(middlewaresTable))
	},
	Parse: parseTOML,
}

// parseTOML gives a file the form that Traefik's labels have: one mapping, with a dotted key for each value, and
// commas between the items of an array. A table therefore has the line of its first value, which is where users have
// put their ebb:accept comments.
func parseTOML(text []byte) ([]yamldoc.Document, error) {
	// The library holds all of an array or a key before ebb sees it, so the signs that part them are counted first.
	count := func(sign string) int { return bytes.Count(text, []byte(sign)) }
	if count("=")+count(",")+count(".") > yamldoc.MaxValues {
		return nil, &yamldoc.Error{Message: "more than the limit of a million values and keys; split the file"}
	}
	f := tomlFlattener{text: text, line: 1}
	root := new(tomlName)
	table := root
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		var valid bool
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			valid = table.define(expression)
			f.emptyTable = nil
			f.addKeyValue(f.table, expression)
		} else {
			table, valid = root.openTable(expression)
			f.openTable(expression)
		}
		switch {
		case !valid:
			return nil, notTOML(f.line, "a key or a table is defined twice, or a value is out of range")
		case f.isFull():
			return nil, &yamldoc.Error{
				Line: f.line, Message: "more than the limit of a million values, or of 64 MiB in their full names",
			}
		}
	}
	var syntaxErr *unstable.ParserError
	if errors.As(parser.Error(), &syntaxErr) {
		return nil, syntaxError(text, parser.Shape(parser.Range(syntaxErr.Highlight)).Start)
	}
	f.closeTable()
	return []yamldoc.Document{{Root: &yamldoc.Node{Kind: yamldoc.Map, Line: 1, Fields: f.fields}}}, parser.Error()
}

// syntaxError has only the position of the library's error, whose message may quote a secret.
func syntaxError(text []byte, at unstable.Position) error {
	cause := fmt.Sprintf("the syntax is wrong at column %d", at.Column)
	lines := bytes.SplitN(text, []byte("\n"), at.Line+1)
	if at.Line <= len(lines) && bytes.ContainsRune(lines[at.Line-1], '\u00a0') {
		cause += ", and the line has a no-break space" // which no editor shows
	}
	return notTOML(at.Line, cause)
}

func notTOML(line int, cause string) error {
	return &yamldoc.Error{Line: line, Message: "not valid TOML: " + cause}
}

// A tomlFlattener collects the values of a file, in order.
type tomlFlattener struct {
	fields []yamldoc.Field
	table  string // the path of the current table, with a dot after it
	// emptyTable is the field for the current table, until that turns out to have a value or a table inside it.
	emptyTable *yamldoc.Field
	// pathBytes adds up the lengths of the values' paths, each of which repeats its table's.
	pathBytes int

	// Lines are counted as the keys go by, so that the text is passed over once. Line is that of offset.
	text         []byte
	offset, line int
}

func (f *tomlFlattener) isFull() bool {
	return len(f.fields) > yamldoc.MaxValues || f.pathBytes > 2*yamldoc.MaxBytes
}

func (f *tomlFlattener) openTable(header *unstable.Node) {
	path := f.path(header)
	if !strings.HasPrefix(path, f.table) {
		f.closeTable()
	}
	f.table = path + "."
	field := f.emptyMapping(path)
	f.emptyTable = &field
}

// closeTable adds the current table if it is empty, since a retry table with nothing in it is a fault to report.
func (f *tomlFlattener) closeTable() {
	if f.emptyTable != nil {
		f.fields = append(f.fields, *f.emptyTable)
	}
}

func (f *tomlFlattener) emptyMapping(path string) yamldoc.Field {
	return yamldoc.Field{Key: path, Line: f.line, Value: &yamldoc.Node{Kind: yamldoc.Map, Line: f.line}}
}

// path returns the dotted key of a header or a value, and moves to its line.
func (f *tomlFlattener) path(node *unstable.Node) string {
	var steps []string
	for keys := node.Key(); keys.Next(); {
		key := keys.Node()
		f.line += bytes.Count(f.text[f.offset:key.Raw.Offset], []byte("\n"))
		f.offset = int(key.Raw.Offset)
		step := string(key.Data)
		if strings.Contains(step, ".") {
			step = "[" + step + "]" // this is how ExpandDottedKeys takes a name with dots in it
		}
		steps = append(steps, step)
	}
	return strings.Join(steps, ".")
}

func (f *tomlFlattener) addKeyValue(prefix string, keyValue *unstable.Node) {
	path := prefix + f.path(keyValue)
	f.pathBytes += len(path)
	line, value := f.line, keyValue.Value()
	scalars := f.flatten(path, value)
	if value.Kind == unstable.InlineTable || len(scalars) == 0 && value.Child() != nil {
		return // it has only tables, whose values have been added
	}
	field := reader.TextField(path, strings.Join(scalars, ", "), line)
	field.Value.Quoted = value.Kind != unstable.Integer // a bare integer may be 0x10 or 1_000
	f.fields = append(f.fields, field)
}

// flatten adds the values of the inline tables within a value, and returns the text of its other scalars.
func (f *tomlFlattener) flatten(path string, value *unstable.Node) (scalars []string) {
	switch value.Kind {
	case unstable.InlineTable:
		if value.Child() == nil {
			f.fields = append(f.fields, f.emptyMapping(path))
		}
		for entries := value.Children(); entries.Next() && !f.isFull(); {
			f.addKeyValue(path+".", entries.Node())
		}
	case unstable.Array:
		for items := value.Children(); items.Next(); {
			scalars = append(scalars, f.flatten(path, items.Node())...)
		}
	default:
		scalars = []string{string(value.Data)}
	}
	return scalars
}
