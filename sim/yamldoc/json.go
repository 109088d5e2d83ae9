package yamldoc

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// A jsonReader gives valid JSON the nodes that the YAML parser would. That
// parser refuses an emoji escaped as two UTF-16 halves, and holds every token of
// a JSON file at once, which takes a hundred times the file's size.
type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64 // up to which lines have been counted
	line    int
	values  int
}

func readJSON(text []byte) (*yaml.Node, error) {
	r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.decoder.UseNumber()
	return r.value()
}

// value recurses no deeper than json.Valid allows.
func (r *jsonReader) value() (*yaml.Node, error) {
	r.values++
	if r.values > MaxValues {
		return nil, errTooManyValues
	}
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		node.Tag, node.Value = "!!null", "null"
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.value()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.decoder.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
