package yamldoc

import (
	"cmp"

	"go.yaml.in/yaml/v4"
)

// A builder turns the parser's nodes into ours.
type builder struct {
	anchors     map[*yaml.Node]subtree // finished anchors
	aliased     int                    // values repeated by aliases so far
	aliasedText int                    // bytes of those values
	room        int                    // for more keys and values
	duplicates  []*Error
}

// A subtree is a node with the size and height it would have if every alias in
// it were written out. That is what a walk over it costs.
type subtree struct {
	node         *Node
	size, height int
	text         int // bytes
}

func (t *subtree) include(child subtree) {
	t.size += child.size
	t.text += child.text
	t.height = max(t.height, child.height+1)
}

func (b *builder) build(from *yaml.Node, depth int) (subtree, error) {
	if depth > MaxDepth {
		return subtree{}, tooDeep(from.Line)
	}
	b.room--
	if b.room < 0 {
		return subtree{}, errTooManyValues
	}
	if from.Kind == yaml.AliasNode {
		return b.alias(from, depth)
	}
	children := make([]*Node, len(from.Content))
	tree := subtree{node: &Node{Line: from.Line}, size: 1, text: len(from.Value)}
	for i, content := range from.Content {
		child, err := b.build(content, depth+1)
		if err != nil {
			return subtree{}, err
		}
		children[i] = child.node
		tree.include(child)
	}
	switch node := tree.node; {
	case from.Kind == yaml.SequenceNode:
		node.Kind, node.Items = List, children
	case from.Kind == yaml.MappingNode:
		fields, err := b.fields(from, children)
		if err != nil {
			return subtree{}, err
		}
		node.Kind, node.Fields = Map, fields
	case from.ShortTag() != "!!null":
		node.Kind, node.Text = Scalar, from.Value
		node.Quoted = from.Style&^yaml.TaggedStyle != 0
		node.Block = from.Style&yaml.LiteralStyle != 0
	}
	if from.Anchor != "" {
		b.anchors[from] = tree
	}
	return tree, nil
}

func (b *builder) alias(from *yaml.Node, depth int) (subtree, error) {
	tree, finished := b.anchors[from.Alias]
	if !finished {
		return subtree{}, errorAt(from.Line, "an alias is inside its own anchor")
	}
	b.aliased += tree.size
	if b.aliased > MaxAliased {
		return subtree{}, errorAt(from.Line, "aliases repeat more than the limit of %d values", MaxAliased)
	}
	b.aliasedText += tree.text
	if b.aliasedText > MaxBytes {
		return subtree{}, errorAt(from.Line, "aliases repeat more than the limit of %d MiB of text", MaxBytes>>20)
	}
	if depth+tree.height > MaxDepth {
		return subtree{}, tooDeep(from.Line)
	}
	return tree, nil
}

// fields pairs up a mapping's children. Its own keys win over merged ones, and
// an earlier merge wins over a later one.
func (b *builder) fields(from *yaml.Node, children []*Node) ([]Field, error) {
	fields := make([]Field, 0, len(children)/2)
	position := make(map[string]int, len(children)/2)
	type merge struct {
		from *Node
		rank int // under Kubernetes' rule, the highest wins
	}
	var merges []merge
	var ranks []int // of each field's value under that rule
	for i := 0; i+1 < len(children); i += 2 {
		key, value := from.Content[i], children[i+1]
		field := Field{Key: children[i].Text, Line: key.Line, Value: value}
		switch children[i].Kind {
		case Map, List:
			return nil, errorAt(key.Line, "a key is %s; if this is a {{ template }}, render it first", children[i].Kind)
		case Null:
			field.Key = key.Value
		}
		earlier, repeated := position[field.Key]
		switch {
		case field.Key == "<<" && !children[i].Quoted && value.Kind == List:
			for _, item := range value.Items {
				merges = append(merges, merge{item, i})
			}
		case field.Key == "<<" && !children[i].Quoted:
			merges = append(merges, merge{value, i})
		case repeated:
			b.duplicates = append(b.duplicates,
				errorAt(key.Line, "the key %.60q is already set on line %d", field.Key, fields[earlier].Line))
			fields[earlier], ranks[earlier] = field, i
		default:
			position[field.Key] = len(fields)
			fields, ranks = append(fields, field), append(ranks, i)
		}
	}
	for _, m := range merges {
		if m.from.Kind != Map {
			return nil, errorAt(m.from.Line, "a merge key (<<) takes mappings, not %s", m.from.Kind)
		}
		for _, field := range m.from.Fields {
			if at, set := position[field.Key]; !set {
				position[field.Key] = len(fields)
				fields, ranks = append(fields, field), append(ranks, m.rank)
			} else if m.rank > ranks[at] {
				fields[at].Later, ranks[at] = cmp.Or(field.Later, &field), m.rank
			}
		}
	}
	return fields, nil
}
