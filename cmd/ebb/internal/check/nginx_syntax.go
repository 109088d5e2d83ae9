package check

import (
	"bytes"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var nginxStatement = lazy.Regexp(`(?m)(^|[{;])\s*(\w+_(pass|next_upstream\w*|read_timeout)\s+[^\s;{}=](\{\w+\}|[^;{}])*;|(upstream\s+\S+|http|stream)\s*\{|(include|server)\s+[^\s;]+[^;{}\n]*;)`)

var nginxSyntax = &syntax{
	recognises: func(name string, text []byte) bool {
		return !isCode(name) && !hasExtension(name, ".tf", ".hcl", ".nomad", ".sh") && !isYAMLLike(text) &&
			containsAny(text, "_pass", "upstream", "include", "_read_timeout", "server") && nginxStatement().Match(text)
	},
	parse: parseNginx,
}

var yamlLike = lazy.Regexp(`(?m)\A\s*[{\[]\s*["{]|^(apiVersion|kind|data|services):`)

// isYAMLLike tells a manifest that carries a file from that file, where no name does, as on standard input.
func isYAMLLike(text []byte) bool { return yamlLike().Match(text) }

// directive makes a field of a directive's words. Its Items are the arguments and, if it has a block, its Fields are that.
func directive(words []*yamldoc.Node) yamldoc.Field {
	node := &yamldoc.Node{Kind: yamldoc.Scalar, Line: words[0].Line, Items: words[1:], Quoted: true}
	var texts []string
	for _, word := range node.Items {
		texts = append(texts, word.Text)
	}
	node.Text = strings.Join(texts, " ")
	return yamldoc.Field{Key: words[0].Text, Line: node.Line, Value: node}
}

func word(text string, line int) *yamldoc.Node {
	return &yamldoc.Node{Kind: yamldoc.Scalar, Text: text, Line: line, Quoted: true}
}

// nginxToken is a comment, a quoted string, a word, or one character.
var nginxToken = lazy.Regexp(`(?s)\A\s*(#[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;{}"'#](?:\\.|\{\w+\}|[^\s;{])*|\$\{\w+\}[^\s;{]*|.)`)

// dumpHeader starts each file in the output of nginx -T.
var dumpHeader = lazy.Regexp(`^# configuration file (/.*):\r?$`)

// parseNginx gives one document or, for a dump, one for each file, whose path is the root's Text.
func parseNginx(text []byte) ([]yamldoc.Document, error) {
	open := []*yamldoc.Node{{Kind: yamldoc.Map, Line: 1}}
	docs := []yamldoc.Document{{Root: open[0]}}
	var words []*yamldoc.Node
	line, count := 1, 0
	fail := func(message string) ([]yamldoc.Document, error) {
		return nil, &yamldoc.Error{Line: line, Message: "not valid for nginx: " + message}
	}
	for text = bytes.TrimRight(text, " \t\r\n"); len(text) > 0; count++ {
		at := nginxToken().FindSubmatchIndex(text)
		token, block := string(text[at[2]:at[3]]), open[len(open)-1]
		line += bytes.Count(text[:at[2]], []byte("\n"))
		text = text[at[3]:]
		switch {
		case count > yamldoc.MaxValues || len(open) > yamldoc.MaxDepth:
			return fail("too many words, or too many levels")
		case token[0] == '#':
			if header := dumpHeader().FindStringSubmatch(token); header != nil && len(open) == 1 {
				open[0] = &yamldoc.Node{Kind: yamldoc.Map, Line: line, Text: header[1]}
				docs = append(docs, yamldoc.Document{Root: open[0]})
			}
		case token == "}" && len(words) == 0 && len(open) > 1:
			open = open[:len(open)-1]
		case token == "}" || token == `"` || token == "'" || (token == ";" || token == "{") && len(words) == 0:
			return fail("unexpected " + token)
		case token == "{" && strings.HasSuffix(words[0].Text, "_by_lua_block"):
			code := luaBlock(text)
			block.Fields = append(block.Fields, yamldoc.Field{Key: "lua", Line: line, Value: &yamldoc.Node{Kind: yamldoc.Scalar, Text: string(code), Line: line - 1, Block: true}})
			words, text, line = nil, text[len(code):], line+bytes.Count(code, []byte("\n"))
		case token == ";" || token == "{":
			field := directive(words)
			if block.Fields, words = append(block.Fields, field), nil; token == "{" {
				field.Value.Kind, open = yamldoc.Map, append(open, field.Value)
			}
		case token[0] == '"' || token[0] == '\'':
			words = append(words, word(token[1:len(token)-1], line))
			line += strings.Count(token, "\n")
		default:
			words = append(words, word(token, line))
		}
	}
	if len(words) > 0 || len(open) > 1 {
		return fail("the file ends where a ; or a } is due")
	}
	return docs, nil
}

// luaBlock returns the text up to and including the brace that closes it.
func luaBlock(text []byte) []byte {
	depth := 1
	for i, c := range text {
		if depth += map[byte]int{'{': 1, '}': -1}[c]; depth == 0 {
			return text[:i+1]
		}
	}
	return text
}
