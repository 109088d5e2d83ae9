package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A tool is the program that reads a format, with its habits.
type tool struct {
	format, name string
	// spells reports whether the tool takes key for name, of which it is some
	// variation in letter case, dashes and underscores.
	spells func(key, name string) bool
	// misspelt, if set, is told of a spelling that the tool takes, and that is not the usual one.
	misspelt    func(v value, name string)
	unknownKeys string // ruleIgnored or ruleRejected
	// wantsBareNumbers names the program, if any, that refuses a number in quotes.
	wantsBareNumbers string
	// ignoresBadValues is set if the tool takes its default in place of a value that it cannot read.
	ignoresBadValues bool
	// plainCounts is set if the tool refuses a count such as 3.0 or 1e1.
	plainCounts  bool
	duration     func(text string) (time.Duration, bool)
	durationForm string
	// resolve, if set, fills in placeholders. It fails if the value is set elsewhere.
	resolve func(v value) (string, bool)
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
	// kubernetes is set within an object that Kubernetes parses, whose merge keys differ from YAML's.
	kubernetes bool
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

func (v value) field(f yamldoc.Field) value {
	if v.kubernetes && f.Later != nil {
		v.child(f.Key, f.Line, f.Value).claimAll()
		f = *f.Later
	}
	return v.child(f.Key, f.Line, f.Value)
}

var foldKey = strings.NewReplacer("-", "", "_", "")

// fold makes camelCase, kebab-case and snake_case alike.
func fold(key string) string { return strings.ToLower(foldKey.Replace(key)) }

// foldsAlike is fold(a) == fold(b) for ASCII, with no allocation, since it runs for every key.
func foldsAlike(a, b string) bool {
	for {
		a, b = trimSeparators(a), trimSeparators(b)
		if a == "" || b == "" || a[0]|0x20 != b[0]|0x20 {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}

func trimSeparators(key string) string {
	for key != "" && (key[0] == '-' || key[0] == '_') {
		key = key[1:]
	}
	return key
}

// get finds a key, given in camelCase, in any spelling, and reports one that the tool would not take.
// If v has a tool, the key then counts as read.
func (v value) get(name string) value {
	if v.node != nil {
		for _, f := range v.node.Fields {
			if !foldsAlike(f.Key, name) {
				continue
			}
			found := v.field(f)
			if v.tool == nil {
				return found
			}
			if found.claim(); !v.tool.spells(f.Key, name) {
				found.report(v.tool.unknownKeys, Error,
					fmt.Sprintf("%s does not know the spelling %s. ebb shows the policy as it was meant.", v.tool.name, suggest.Quote(f.Key)),
					v.spell("Write `"+name+"`."))
			} else if v.tool.misspelt != nil && f.Key != name {
				v.tool.misspelt(found, name)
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
			fields = append(fields, v.field(f))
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

func (v value) text() string {
	if v.node == nil {
		return ""
	}
	return strings.TrimSpace(v.node.Text)
}

var codeSpan = lazy.Regexp("`[^`]*`")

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
	if v.separator == "" {
		return message
	}
	return codeSpan().ReplaceAllStringFunc(message, func(code string) string { return respell(code, v.separator) })
}

func (v value) report(rule string, severity Severity, reason, fix string) {
	f := v.finding(rule, severity, reason, fix)
	f.About = strings.Join(v.numbers([]string{v.key}), " ")
	v.add(f)
}

func (v value) finding(rule string, severity Severity, reason, fix string) Finding {
	return Finding{Place: v.place(), Rule: rule, Severity: severity, Reason: v.spell(reason), Fix: v.spell(fix)}
}

// reject reports something for which the tool refuses the configuration.
func (v value) reject(fault, fix string) {
	v.report(ruleRejected, Error, fmt.Sprintf("%s, so %s rejects the whole configuration.", fault, v.tool.name), fix)
}

func (v value) ignore(reason, fix string) { v.report(ruleIgnored, Warning, reason, fix) }

// allow reports every key of a block that is not one of names. All of the block then counts as read.
func (v value) allow(names ...string) {
	v.claimAll()
	if v.set() && !v.is(yamldoc.Map) {
		v.mustBe("a mapping")
	}
	for _, field := range v.fields() {
		if slices.ContainsFunc(names, func(name string) bool { return foldsAlike(name, field.key) }) {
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
	v.claimAll()
	if v.tool.unknownKeys == ruleRejected {
		v.reject("There is no key "+suggest.Quote(v.key)+" here", fix)
	} else {
		v.ignore(fmt.Sprintf("There is no key %s here, and %s ignores it.", suggest.Quote(v.key), v.tool.name), fix)
	}
}
