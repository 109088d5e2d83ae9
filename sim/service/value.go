package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// maxName is the most bytes in a name that the user chooses.
const maxName = 200

var errNoValue = errors.New("there is no value; give one, or leave the key out")

// value is a node of the file, with the path and the line that an error in it should name.
type value struct {
	parser *parser
	node   *yamldoc.Node
	path   string
	line   int
}

// fail reports a mistake in the value, unless an earlier one has been reported.
func (v value) fail(err error) {
	if v.parser.err == nil {
		v.parser.err = &Error{Line: v.line, Path: v.path, Err: err}
	}
}

// failAt reports a mistake in one of the mapping's keys, which has been read.
func (v value) failAt(key string, err error) {
	path := v.path + "." + key
	value{parser: v.parser, path: path, line: v.parser.lines[path]}.fail(err)
}

// child returns a value inside this one, and records that it has been read.
func (v value) child(suffix string, node *yamldoc.Node, line int) value {
	child := value{v.parser, node, strings.TrimPrefix(v.path+suffix, "."), line}
	v.parser.lines[child.path] = line
	return child
}

// has reports whether the mapping's key has been read already.
func (v value) has(key string) bool {
	return v.parser.lines[strings.TrimPrefix(v.path+"."+key, ".")] > 0
}

// field is one key that a mapping may have.
type field struct {
	key      string
	required bool
	read     func(value)
}

func required(key string, read func(value)) field { return field{key, true, read} }
func optional(key string, read func(value)) field { return field{key, false, read} }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// sameKey makes drop_expired, drop-expired and dropExpired one key.
func sameKey(a, b string) bool {
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

// fields reads a mapping that may have the known keys, and no others.
func (v value) fields(known ...field) {
	var keys []string
	for _, f := range known {
		keys = append(keys, f.key)
	}
	if v.node.Kind != yamldoc.Map {
		examples := strings.Join(keys[:min(3, len(keys))], ", ")
		v.fail(fmt.Errorf("this is %v, and should be a mapping with keys such as %s", v.node.Kind, examples))
		return
	}
	for _, given := range v.node.Fields {
		here := value{v.parser, given.Value, v.path, given.Line}
		i := slices.IndexFunc(keys, func(key string) bool { return sameKey(key, given.Key) })
		switch {
		case v.parser.err != nil:
			return
		case i >= 0 && v.has(keys[i]):
			here.fail(fmt.Errorf("%s is given twice", keys[i]))
		case i >= 0:
			known[i].read(v.child("."+keys[i], given.Value, given.Line))
		case v.path == "" && strings.HasPrefix(given.Key, "x-"): // it is a place for YAML anchors
		case strings.Contains(given.Key, "="):
			const advice = "inside { }, a comma ends the policy, so separate its words with spaces"
			here.fail(fmt.Errorf("%s is not a key; %s", suggest.Quote(given.Key), advice))
		default:
			here.fail(suggest.Unknown("key", given.Key, keys))
		}
	}
	for _, f := range known {
		if f.required && !v.has(f.key) {
			v.fail(fmt.Errorf("%s is missing", f.key))
		}
	}
}

// hasKey reports whether the mapping has the key, even before it is read.
func (v value) hasKey(key string) bool {
	return slices.ContainsFunc(v.node.Fields, func(f yamldoc.Field) bool { return sameKey(f.Key, key) })
}

// onOrFields reads a setting that is true, false, or a mapping of the fields in which it differs from its defaults.
func (v value) onOrFields(known ...field) (on bool) {
	if v.node.Kind != yamldoc.Map {
		into(&on, asBool)(v)
		return on
	}
	v.fields(known...)
	return true
}

// named reads a mapping whose keys are names of the user's choosing.
func (v value) named(read func(name string, v value)) {
	if v.node.Kind != yamldoc.Map && v.node.Kind != yamldoc.Null {
		v.fail(fmt.Errorf("this is %v, and should be a mapping from each name to its settings", v.node.Kind))
	}
	for _, f := range v.node.Fields {
		if f.Key == "" || len(f.Key) > maxName {
			value{v.parser, f.Value, v.path, f.Line}.fail(fmt.Errorf("a name must be 1 to %d bytes long", maxName))
		}
		if v.parser.err == nil {
			read(f.Key, v.child("."+f.Key, f.Value, f.Line))
		}
	}
}

// items reads a list. One item may stand alone.
func (v value) items(read func(value)) {
	items := v.node.Items
	if v.node.Kind == yamldoc.Map || v.node.Kind == yamldoc.Scalar {
		items = []*yamldoc.Node{v.node}
	}
	for i, item := range items {
		if v.parser.err == nil {
			read(v.child(fmt.Sprintf("[%d]", i), item, item.Line))
		}
	}
}

// into returns a reader that parses a single value, and stores it in target.
func into[T any](target *T, parse func(string) (T, error)) func(value) {
	return func(v value) {
		var err error
		switch v.node.Kind {
		case yamldoc.Scalar:
			*target, err = parse(v.node.Text)
		case yamldoc.Null:
			err = errNoValue
		default:
			err = fmt.Errorf("this is %v, and should be a single value", v.node.Kind)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

// aboveZero makes a parser refuse zero. It is for the keys whose zero would be taken to mean the default.
func aboveZero[T comparable](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		var zero T
		v, err := parse(text)
		if err == nil && v == zero {
			err = fmt.Errorf("%s must be above zero", suggest.Quote(text))
		}
		return v, err
	}
}

func asText(text string) (string, error) { return strings.TrimSpace(text), nil }

// asWord takes any word, since Validate knows which are allowed.
//
//nolint:unparam // into needs a parser that returns an error
func asWord[T ~string](text string) (T, error) { return T(word(text)), nil }

// word makes least-busy, Least_Busy and "least busy" one word.
func word(text string) string {
	return strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(text)))
}

func asBool(text string) (bool, error) {
	switch word(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", suggest.Quote(text))
}
