package haproxy

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var (
	// proxyHeader matches the line that opens a section with retries, and commonDirective one that is usual inside.
	proxyHeader = lazy.Regexp(`(?m)^[ \t]*(defaults([ \t]+[\w.:-]+)?|(backend|listen)[ \t]+[\w.:-]+)` +
		`([ \t]+from[ \t]+\S+)?[ \t]*(#.*)?\r?$`)
	commonDirective = lazy.Regexp(`(?m)^\s*(server|server-template|retries|retry-on|timeout|mode)[ \t]+[^\s=:]`)

	sectionKeywords = []string{
		"global", "defaults", "frontend", "backend", "listen", "resolvers", "peers", "userlist", "mailers", "cache",
		"program", "ring", "http-errors", "log-forward", "fcgi-app", "crt-store", "traces", "acme",
	}
	// twoWordKeywords start the directives whose name is two words, such as "timeout server".
	twoWordKeywords = []string{"timeout", "option", "http-request", "tcp-request"}
)

var syntax = &reader.Syntax{Recognises: recognise, Parse: parse}

// recognise goes by the text, since HAProxy's files may have any name.
func recognise(name string, text []byte) bool {
	return !reader.IsCode(name) && !reader.LooksLikeYAML(text) &&
		reader.ContainsAny(text, "defaults", "backend", "listen") && // this is far quicker than the patterns
		proxyHeader().Match(text) && commonDirective().Match(text)
}

// parse gives a mapping of sections. Each has the rest of its header as its text, and its directives as its fields.
func parse(text []byte) ([]yamldoc.Document, error) {
	root := &yamldoc.Node{Kind: yamldoc.Map, Line: 1}
	section := root
	lineNumber, wordCount := 0, 0
	for line := range bytes.Lines(text) {
		lineNumber++
		line, _, _ = bytes.Cut(line, []byte("#"))
		var words []*yamldoc.Node
		for word := range strings.FieldsSeq(string(line)) {
			wordCount++
			if wordCount > yamldoc.MaxValues {
				return nil, &yamldoc.Error{Line: lineNumber, Message: "more than the limit of a million words"}
			}
			words = append(words, reader.TextNode(strings.Trim(word, `"'`), lineNumber))
		}
		if len(words) == 0 {
			continue
		}
		if len(words) > 1 && slices.Contains(twoWordKeywords, words[0].Text) {
			words[1].Text = words[0].Text + " " + words[1].Text
			words = words[1:]
		}
		field := reader.DirectiveField(words)
		if slices.Contains(sectionKeywords, field.Key) {
			section = field.Value
			section.Kind = yamldoc.Map
			root.Fields = append(root.Fields, field)
		} else {
			section.Fields = append(section.Fields, field)
		}
	}
	return []yamldoc.Document{{Root: root}}, nil
}
