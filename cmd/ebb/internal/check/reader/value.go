package reader

import (
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A Value is a node of a document, with all that is needed to report on it.
//
// The value of an absent key has no node, and its parent's line. It answers every question with nothing, as the zero
// Value does, so lookups can be chained: route.Get("retry").Get("attempts").Count(0).
type Value struct {
	Source
	Node *yamldoc.Node
	Key  string // as it was typed
	Line int

	// Tool is nil until a reader has called For. The values inside this one inherit it, and the fields below.
	Tool *Tool
	// Separator is what the file has between the words of a key: "_", "-", or "" for camelCase.
	Separator string
	// InKubernetes is set within an object that Kubernetes parses, whose merge keys differ from YAML's.
	InKubernetes bool
}

// For returns v as the tool reads it. A reader calls it once it knows that a document is its own.
func (v Value) For(tool *Tool) Value {
	v.Tool = tool
	return v
}

// Peek returns v with no tool, so that its keys can be looked at without counting as read or being reported.
func (v Value) Peek() Value { return v.For(nil) }

// Place returns the file and line of v's key.
func (v Value) Place() audit.Place { return v.PlaceOf(v.Line) }

// IsSet reports whether v is present and not null.
func (v Value) IsSet() bool { return v.Node != nil && v.Node.Kind != yamldoc.Null }

// IsScalar reports whether v is a single value.
func (v Value) IsScalar() bool { return v.Node != nil && v.Node.Kind == yamldoc.Scalar }

// IsMap reports whether v is a mapping.
func (v Value) IsMap() bool { return v.Node != nil && v.Node.Kind == yamldoc.Map }

// IsList reports whether v is a list.
func (v Value) IsList() bool { return v.Node != nil && v.Node.Kind == yamldoc.List }

// Or returns v if that is set, and otherwise other.
func (v Value) Or(other Value) Value {
	if v.IsSet() {
		return v
	}
	return other
}

// Text returns a scalar's text with no space around it, and "" for anything else.
func (v Value) Text() string {
	if v.Node == nil {
		return ""
	}
	return strings.TrimSpace(v.Node.Text)
}

// Get finds a key, given in camelCase, in any spelling. If v has a tool, the key then counts as read, and is reported
// if the tool would not take its spelling.
func (v Value) Get(name string) Value {
	if v.Node == nil {
		return v.Absent(Respell(name, v.Separator))
	}
	for _, f := range v.Node.Fields {
		if !SameKey(f.Key, name) {
			continue
		}
		found := v.field(f)
		if v.Tool != nil {
			found.MarkRead()
			found.checkSpelling(name)
		}
		return found
	}
	return v.Absent(Respell(name, v.Separator))
}

// Absent returns the value of a key that v lacks.
func (v Value) Absent(key string) Value { return v.child(key, v.Line, nil) }

// Fields returns the entries of a mapping. They do not count as read.
func (v Value) Fields() []Value {
	if v.Node == nil {
		return nil
	}
	fields := make([]Value, 0, len(v.Node.Fields))
	for _, f := range v.Node.Fields {
		fields = append(fields, v.field(f))
	}
	return fields
}

// Items returns the items of a list, and nothing for any other value. List also reports such a value.
func (v Value) Items() []Value {
	if v.Node == nil {
		return nil
	}
	items := make([]Value, 0, len(v.Node.Items))
	for _, item := range v.Node.Items {
		items = append(items, v.child(v.Key, item.Line, item))
	}
	return items
}

// Children returns a mapping's fields, or a list's items.
func (v Value) Children() []Value {
	if v.IsMap() {
		return v.Fields()
	}
	return v.Items()
}

func (v Value) child(key string, line int, node *yamldoc.Node) Value {
	v.Key, v.Line, v.Node = key, line, node
	return v
}

// field returns the value of one of v's fields. In Kubernetes, a merge key further down overrides the field.
func (v Value) field(f yamldoc.Field) Value {
	if v.InKubernetes && f.Later != nil {
		v.child(f.Key, f.Line, f.Value).MarkAllRead()
		f = *f.Later
	}
	return v.child(f.Key, f.Line, f.Value)
}

// MarkRead records that a reader has dealt with v, so that it is not reported as unread. What is inside it still is.
func (v Value) MarkRead() {
	if v.Node != nil {
		v.Run.read[v.Node] = true
	}
}

// MarkAllRead is like MarkRead for v and all that is inside it.
func (v Value) MarkAllRead() {
	v.MarkRead()
	for _, inner := range v.Children() {
		inner.MarkAllRead()
	}
}
