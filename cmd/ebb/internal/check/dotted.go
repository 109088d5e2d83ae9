package check

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// This file reads the syntaxes whose keys are paths, such as a.b[0].c, and turns such keys into trees.

var propertyLine = lazy.Regexp(`(?m)^\s*(resilience4j|spring)\.[\w.\[\]-]+\s*=`)

var propertiesSyntax = &syntax{
	recognises: func(name string, text []byte) bool {
		return hasExtension(name, ".properties") || name == stdinName && !isYAMLLike(text) && propertyLine().Match(text)
	},
	parse: parseProperties,
}

func textField(key, text string, line int) yamldoc.Field {
	return yamldoc.Field{Key: key, Line: line, Value: word(text, line)}
}

// parseProperties finds each entry's lines, which the library does not give. Spring starts a new document at #---.
func parseProperties(text []byte) ([]yamldoc.Document, error) {
	docs := []yamldoc.Document{{Root: &yamldoc.Node{Kind: yamldoc.Map, Line: 1}}}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	var entry []byte
	number, first := 0, 0
	for line := range bytes.Lines(slices.Concat(text, []byte("\n\n"))) {
		number++
		line = bytes.TrimRight(line, "\r\n")
		if trimmed := bytes.TrimSpace(line); entry == nil {
			if string(line) == "#---" || string(line) == "!---" {
				docs = append(docs, yamldoc.Document{Root: &yamldoc.Node{Kind: yamldoc.Map, Line: number}})
			}
			if first = number; len(trimmed) == 0 || trimmed[0] == '#' || trimmed[0] == '!' {
				continue
			}
		}
		entry = append(append(entry, line...), '\n')
		if backslashes := len(line) - len(bytes.TrimRight(line, `\`)); backslashes%2 == 1 {
			continue
		}
		parsed, err := loader.LoadBytes(entry)
		if err != nil || number > yamldoc.MaxValues {
			return nil, &yamldoc.Error{Line: first, Message: "not a valid property, or more than the limit of a million lines"}
		}
		root := docs[len(docs)-1].Root
		for key, value := range parsed.Map() {
			root.Fields = append(root.Fields, textField(key, value, first))
		}
		entry = nil
	}
	return docs, nil
}

var tomlSyntax = &syntax{
	recognises: func(name string, text []byte) bool {
		return (hasExtension(name, ".toml") || name == stdinName && !isYAMLLike(text)) && bytes.Contains(text, []byte("[http.middlewares"))
	},
	parse: parseTOML,
}

var tomlStatement = lazy.Regexp(`(?m)^[ \t]*(?:\[+([^\]\n]+)\]+|([\w."-]+)[ \t]*=[ \t]*(\[[^\]]*\]|"(?:[^"\\\n]|\\.)*"|[^#\r\n]*))`)

// parseTOML reads tables and plain values, which is all that a retry middleware has. An inline table stays text.
func parseTOML(text []byte) ([]yamldoc.Document, error) {
	root := &yamldoc.Node{Kind: yamldoc.Map, Line: 1}
	table, line, counted := "", 1, 0
	unquote := strings.NewReplacer(`"`, "", "'", "", "[", "", "]", "", "\n", "", "\r", "")
	for _, at := range tomlStatement().FindAllSubmatchIndex(text, yamldoc.MaxValues) {
		line, counted = line+bytes.Count(text[counted:at[0]], []byte("\n")), at[0]
		if at[2] >= 0 {
			table = strings.TrimSpace(string(text[at[2]:at[3]])) + "."
			continue
		}
		root.Fields = append(root.Fields, textField(unquote.Replace(table+string(text[at[4]:at[5]])), unquote.Replace(string(bytes.TrimSpace(text[at[6]:at[7]]))), line))
	}
	return []yamldoc.Document{{Root: root}}, nil
}

// keyPart is one step of a path. A name in brackets keeps its dots.
var keyPart = lazy.Regexp(`\[[^\]]*\]|[^.\[]+`)

// A branch is a tree under construction.
type branch struct {
	key    string
	line   int
	leaf   *yamldoc.Node
	order  []*branch
	fields map[string]*branch
	items  map[int]*branch
}

// nested returns v with each dotted key turned into the mappings and lists that it stands for. Its scalars are v's own.
func (v value) nested() value {
	if v.is(yamldoc.Map) {
		root := &branch{line: v.line}
		root.add(v.node, 0)
		v.node = root.node()
	}
	return v
}

func (b *branch) add(node *yamldoc.Node, depth int) {
	if len(node.Fields) == 0 && len(node.Items) == 0 || depth > yamldoc.MaxDepth {
		b.leaf = node
		return
	}
	for i, item := range node.Items {
		b.step("["+strconv.Itoa(i)+"]", item.Line).add(item, depth+1)
	}
	for _, f := range node.Fields {
		at, parts := b, keyPart().FindAllString(f.Key, yamldoc.MaxDepth)
		for _, part := range parts {
			at = at.step(part, f.Line)
		}
		at.add(f.Value, depth+len(parts))
	}
}

func (b *branch) step(part string, line int) *branch {
	if b.fields == nil {
		b.fields, b.items = map[string]*branch{}, map[int]*branch{}
	}
	name := strings.Trim(part, "[]")
	if i, err := strconv.Atoi(name); err == nil && name != part {
		b.items[i] = cmp.Or(b.items[i], &branch{line: line})
		return b.items[i]
	}
	if b.fields[fold(name)] == nil {
		b.fields[fold(name)] = &branch{key: name, line: line}
		b.order = append(b.order, b.fields[fold(name)])
	}
	return b.fields[fold(name)]
}

func (b *branch) node() *yamldoc.Node {
	node := &yamldoc.Node{Kind: yamldoc.Map, Line: b.line}
	switch {
	case len(b.items) > 0:
		node.Kind = yamldoc.List
		for _, i := range slices.Sorted(maps.Keys(b.items)) {
			node.Items = append(node.Items, b.items[i].node())
		}
	case len(b.order) == 0 && b.leaf != nil:
		return b.leaf
	default:
		for _, field := range b.order {
			node.Fields = append(node.Fields, yamldoc.Field{Key: field.key, Line: field.line, Value: field.node()})
		}
	}
	return node
}
