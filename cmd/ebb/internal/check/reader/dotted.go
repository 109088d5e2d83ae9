package reader

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// ExpandDottedKeys returns v with each key that is a path, such as a.b[0].c, turned into the mappings and lists that
// it stands for. The scalars in the new tree are v's own nodes, so reading one marks it as read in both.
func (v Value) ExpandDottedKeys() Value {
	if v.IsMap() {
		root := &branch{line: v.Line}
		root.add(v.Node, 0)
		v.Node = root.node()
	}
	return v
}

// pathStep matches one step of a path. A name in brackets keeps its dots.
var pathStep = lazy.Regexp(`\[[^\]]*\]|[^.\[]+`)

// A branch is a tree under construction, in which the paths that share a prefix meet.
type branch struct {
	key    string
	line   int // where it was first mentioned
	leaf   *yamldoc.Node
	items  map[int]*branch
	fields []*branch
	byKey  map[string]*branch // the same fields, by folded key
}

// add merges a node into the branch.
func (b *branch) add(node *yamldoc.Node, depth int) {
	if len(node.Fields) == 0 && len(node.Items) == 0 || depth > yamldoc.MaxDepth {
		b.leaf = node
		return
	}
	for i, item := range node.Items {
		b.item(i, item.Line).add(item, depth+1)
	}
	for _, f := range node.Fields {
		steps := pathStep().FindAllString(f.Key, yamldoc.MaxDepth)
		end := b
		for _, step := range steps {
			end = end.follow(step, f.Line)
		}
		end.add(f.Value, depth+len(steps))
	}
}

// follow returns the branch that one step leads to: an item for a number in brackets, and otherwise a field.
func (b *branch) follow(step string, line int) *branch {
	name := strings.Trim(step, "[]")
	if i, err := strconv.Atoi(name); err == nil && name != step {
		return b.item(i, line)
	}
	return b.field(name, line)
}

func (b *branch) item(i int, line int) *branch {
	if b.items == nil {
		b.items = map[int]*branch{}
	}
	if b.items[i] == nil {
		b.items[i] = &branch{line: line}
	}
	return b.items[i]
}

func (b *branch) field(key string, line int) *branch {
	if b.byKey == nil {
		b.byKey = map[string]*branch{}
	}
	folded := Fold(key)
	if b.byKey[folded] == nil {
		b.byKey[folded] = &branch{key: key, line: line}
		b.fields = append(b.fields, b.byKey[folded])
	}
	return b.byKey[folded]
}

// node returns the finished tree. Where paths disagree, a list wins over a mapping, and a mapping over a scalar.
func (b *branch) node() *yamldoc.Node {
	if len(b.items) > 0 {
		list := &yamldoc.Node{Kind: yamldoc.List, Line: b.line}
		for _, i := range slices.Sorted(maps.Keys(b.items)) {
			list.Items = append(list.Items, b.items[i].node())
		}
		return list
	}
	if len(b.fields) == 0 && b.leaf != nil {
		return b.leaf
	}
	mapping := &yamldoc.Node{Kind: yamldoc.Map, Line: b.line}
	for _, field := range b.fields {
		mapping.Fields = append(mapping.Fields, yamldoc.Field{Key: field.key, Line: field.line, Value: field.node()})
	}
	return mapping
}
