package nginx

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var syntax = &reader.Syntax{Recognises: recognise, Parse: parse}

// usualStatement matches a directive or the start of a block that hardly any other language has.
var usualStatement = lazy.Regexp(`(?m)(^|[{;])\s*(` +
	`\w+_(pass|next_upstream\w*|read_timeout)\s+[^\s;{}=](\{\w+\}|[^;{}])*;|` +
	`(upstream\s+\S+|http|stream)\s*\{|` +
	`(include|server)\s+[^\s;]+[^;{}\n]*;)`)

// recognise goes by the text, since nginx's files may have any name.
func recognise(name string, text []byte) bool {
	if reader.IsCode(name) || reader.HasExtension(name, ".tf", ".hcl", ".nomad", ".sh") || reader.LooksLikeYAML(text) {
		return false
	}
	// The search for words is far quicker than the pattern.
	return reader.ContainsAny(text, "_pass", "upstream", "include", "_read_timeout", "server") &&
		usualStatement().Match(text)
}

// nextToken captures the token at the start of the text.
var nextToken = lazy.Regexp(`(?s)\A\s*(` +
	`#[^\n]*|` + // a comment
	`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + // a quoted string
	`[^\s;{}"'#](?:\\.|\{\w+\}|[^\s;{])*|\$\{\w+\}[^\s;{]*|` + // a word, which may have ${variables}
	`.)`) // punctuation

// dumpHeader is the comment that starts each file in the output of nginx -T.
var dumpHeader = lazy.Regexp(`^# configuration file (/.*):\r?$`)

// A parser builds a tree in which each directive is a field, as reader.DirectiveField makes it.
// A directive with a block is a mapping, and has that block's directives as its fields.
type parser struct {
	rest   []byte
	line   int
	docs   []yamldoc.Document
	blocks []*yamldoc.Node // those that are open, the document's root first
	words  []*yamldoc.Node // of the directive so far
}

// parse gives one document. For the output of nginx -T it gives one for each file, with the path as its root's Text.
func parse(text []byte) ([]yamldoc.Document, error) {
	p := &parser{rest: bytes.TrimRight(text, " \t\r\n"), line: 1}
	p.startDocument("")
	for count := 0; len(p.rest) > 0; count++ {
		token := p.next()
		if count > yamldoc.MaxValues || len(p.blocks) > yamldoc.MaxDepth {
			return nil, p.fail("too many words, or too many levels")
		}
		if err := p.take(token); err != nil {
			return nil, err
		}
	}
	if len(p.words) > 0 || len(p.blocks) > 1 {
		return nil, p.fail("the file ends where a ; or a } is due")
	}
	return p.docs, nil
}

func (p *parser) fail(message string) error {
	return &yamldoc.Error{Line: p.line, Message: "not valid for nginx: " + message}
}

func (p *parser) startDocument(path string) {
	root := &yamldoc.Node{Kind: yamldoc.Map, Line: p.line, Text: path}
	p.docs = append(p.docs, yamldoc.Document{Root: root})
	p.blocks = []*yamldoc.Node{root}
}

// next removes a token from the text, and moves to the line on which it starts.
func (p *parser) next() string {
	at := nextToken().FindSubmatchIndex(p.rest)
	start, end := at[2], at[3]
	token := string(p.rest[start:end])
	p.line += bytes.Count(p.rest[:start], []byte("\n"))
	p.rest = p.rest[end:]
	return token
}

// take adds a token to the tree.
func (p *parser) take(token string) error {
	inDirective, inBlock := len(p.words) > 0, len(p.blocks) > 1
	switch {
	case token[0] == '#':
		if header := dumpHeader().FindStringSubmatch(token); header != nil && !inBlock {
			p.startDocument(header[1])
		}
	case token == ";" && inDirective:
		p.endDirective(reader.DirectiveField(p.words))
	case token == "{" && inDirective:
		p.openBlock()
	case token == "}" && !inDirective && inBlock:
		p.blocks = p.blocks[:len(p.blocks)-1]
	case slices.Contains([]string{";", "{", "}", `"`, "'"}, token): // a quote is alone if nothing closes it
		return p.fail("unexpected " + token)
	case token[0] == '"' || token[0] == '\'':
		p.words = append(p.words, reader.TextNode(token[1:len(token)-1], p.line))
		p.line += strings.Count(token, "\n")
	default:
		p.words = append(p.words, reader.TextNode(token, p.line))
	}
	return nil
}

func (p *parser) endDirective(field yamldoc.Field) {
	block := p.blocks[len(p.blocks)-1]
	block.Fields = append(block.Fields, field)
	p.words = nil
}

// luaKey is the key of a block of Lua, which is kept as text since it is not in nginx's syntax.
const luaKey = "lua"

func (p *parser) openBlock() {
	if !strings.HasSuffix(p.words[0].Text, "_by_lua_block") {
		field := reader.DirectiveField(p.words)
		field.Value.Kind = yamldoc.Map
		p.endDirective(field)
		p.blocks = append(p.blocks, field.Value)
		return
	}
	code := untilClosingBrace(p.rest)
	// The text of a Block starts on the line after its own, and the code starts on this one.
	text := &yamldoc.Node{Kind: yamldoc.Scalar, Text: string(code), Line: p.line - 1, Block: true}
	p.endDirective(yamldoc.Field{Key: luaKey, Line: p.line, Value: text})
	p.rest = p.rest[len(code):]
	p.line += bytes.Count(code, []byte("\n"))
}

// untilClosingBrace returns the text of a block that has been opened, up to and including the brace that closes it.
func untilClosingBrace(text []byte) []byte {
	depth := 1
	for i, c := range text {
		switch c {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return text[:i+1]
		}
	}
	return text
}

// durationParts captures a count for each of durationUnits, in the order that nginx requires.
var (
	durationParts = lazy.Regexp(
		`^(?:(\d+)w *)?(?:(\d+)d *)?(?:(\d+)h *)?(?:(\d+)m *)?(?:(\d+)s *)?(?:(\d+)ms *)?(\d+)?$`)
	durationUnits = []time.Duration{
		7 * 24 * time.Hour, 24 * time.Hour, time.Hour, time.Minute, time.Second, time.Millisecond,
		time.Second, // for a number with no unit
	}
)

func parseDuration(text string) (time.Duration, bool) {
	counts := durationParts().FindStringSubmatch(text)
	if counts == nil || text == "" {
		return 0, false
	}
	total := 0.0
	for i, unit := range durationUnits {
		count, _ := strconv.ParseFloat("0"+counts[i+1], 64)
		total += count * float64(unit)
	}
	return time.Duration(min(total, float64(reader.MaxDuration))), true
}
