package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A source is a file, or a file inside a ConfigMap.
type source struct {
	*checker
	file    string
	inside  string // the ConfigMap's key
	start   int    // the line of file after which this text begins
	oneLine bool   // the text is one quoted string, so it has no lines of its own in file
}

func (s source) at(line int) Place {
	if s.oneLine {
		line = 0
	}
	return Place{s.file, s.start + line}
}

// A tool is the program that reads a format, with its habits.
type tool struct {
	format, name string
	// spells reports whether the tool takes key for name, of which it is some
	// variation in letter case, dashes and underscores.
	spells      func(key, name string) bool
	unknownKeys string // ruleIgnored or ruleRejected
	// wantsBareNumbers names the program, if any, that refuses a number in quotes.
	wantsBareNumbers string
	duration         func(text string) (time.Duration, bool)
	durationForm     string
	// resolve, if set, fills in placeholders. It fails if the value is only known at run time.
	resolve func(text string) (string, bool)
}

// A value is a node with all that is needed to report on it. The value of an
// absent key has no node and its parent's line, so lookups can be chained.
type value struct {
	source
	tool      *tool
	separator string // between the words of this file's keys; "" for camelCase
	node      *yamldoc.Node
	key       string // as typed
	line      int
}

func (v value) of(t *tool) value { v.tool = t; return v }

func (v value) place() Place { return v.at(v.line) }

func (v value) set() bool { return v.node != nil && v.node.Kind != yamldoc.Null }

func (v value) is(kind yamldoc.Kind) bool { return v.node != nil && v.node.Kind == kind }

// or is v if that is set, and otherwise other.
func (v value) or(other value) value {
	if v.set() {
		return v
	}
	return other
}

func (v value) child(key string, line int, node *yamldoc.Node) value {
	v.key, v.line, v.node = key, line, node
	return v
}

var foldKey = strings.NewReplacer("-", "", "_", "")

// fold makes camelCase, kebab-case and snake_case alike.
func fold(key string) string { return strings.ToLower(foldKey.Replace(key)) }

// get finds a key, given in camelCase, in any spelling, and reports one that the tool would not take.
func (v value) get(name string) value {
	if v.node != nil {
		want := fold(name)
		for _, f := range v.node.Fields {
			if f.Key != name && (len(f.Key) < len(want) || fold(f.Key) != want) {
				continue
			}
			found := v.child(f.Key, f.Line, f.Value)
			if v.tool != nil && !v.tool.spells(f.Key, name) {
				found.report(v.tool.unknownKeys, Error,
					fmt.Sprintf("%s does not know the spelling %s. ebb shows the policy as it was meant.", v.tool.name, suggest.Quote(f.Key)),
					v.spell("Write `"+name+"`."))
			}
			return found
		}
	}
	return v.child(respell(name, v.separator), v.line, nil)
}

func (v value) fields() (fields []value) {
	if v.node != nil {
		fields = make([]value, 0, len(v.node.Fields))
		for _, f := range v.node.Fields {
			fields = append(fields, v.child(f.Key, f.Line, f.Value))
		}
	}
	return fields
}

func (v value) items() (items []value) {
	if v.node != nil {
		items = make([]value, 0, len(v.node.Items))
		for _, item := range v.node.Items {
			items = append(items, v.child(v.key, item.Line, item))
		}
	}
	return items
}

// children are a mapping's fields, or a list's items.
func (v value) children() []value {
	if v.is(yamldoc.Map) {
		return v.fields()
	}
	return v.items()
}

// holds reports whether one of the keys is set at any depth.
func (v value) holds(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return v.get(name).set() }) ||
		slices.ContainsFunc(v.children(), func(inner value) bool { return inner.holds(names...) })
}

func (v value) text() string {
	if v.node == nil {
		return ""
	}
	return strings.TrimSpace(v.node.Text)
}

var codeSpan = lazyPattern("`[^`]*`")

func respell(camel, separator string) string {
	if separator == "" {
		return camel
	}
	var words strings.Builder
	afterLower := false
	for _, r := range camel {
		if afterLower && unicode.IsUpper(r) {
			words.WriteString(separator)
			r = unicode.ToLower(r)
		}
		words.WriteRune(r)
		afterLower = unicode.IsLower(r)
	}
	return words.String()
}

// spell rewrites the `camelCase` keys in a message as this file writes its keys.
func (v value) spell(message string) string {
	return codeSpan().ReplaceAllStringFunc(message, func(code string) string { return respell(code, v.separator) })
}

func (v value) report(rule string, severity Severity, reason, fix string) {
	v.add(Finding{v.place(), rule, severity, v.spell(reason), v.spell(fix)})
}

// reject reports something for which the tool refuses the configuration.
func (v value) reject(fault, fix string) {
	v.report(ruleRejected, Error, fmt.Sprintf("%s, so %s rejects the whole configuration.", fault, v.tool.name), fix)
}

func (v value) ignore(reason, fix string) { v.report(ruleIgnored, Warning, reason, fix) }

// allow reports every key of a block that is not one of names.
func (v value) allow(names ...string) {
	if v.set() && !v.is(yamldoc.Map) {
		v.mustBe("a mapping")
	}
	for _, field := range v.fields() {
		if slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(field.key) }) {
			continue
		}
		field.unknown(keyFix(field.key, names))
	}
}

func keyFix(key string, names []string) string {
	if near := suggest.Nearest(fold(key), names); near != "" {
		return "Did you mean `" + near + "`?"
	}
	return "The keys here are `" + strings.Join(names, "`, `") + "`."
}

// misplaced reports keys that people put here in place of the right one.
func (v value) misplaced(fix string, names ...string) {
	for _, name := range names {
		if field := v.of(nil).get(name); field.set() {
			field.of(v.tool).unknown(fix)
		}
	}
}

func (v value) unknown(fix string) {
	if v.tool.unknownKeys == ruleRejected {
		v.reject("There is no key "+suggest.Quote(v.key)+" here", fix)
	} else {
		v.ignore(fmt.Sprintf("There is no key %s here, and %s ignores it.", suggest.Quote(v.key), v.tool.name), fix)
	}
}
