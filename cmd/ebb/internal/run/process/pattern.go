package process

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A line longer than lineWindow is searched in windows that share longestMatch
// bytes, so that a match of up to that length is found wherever it lies.
const (
	lineWindow   = 1 << 20
	longestMatch = 64 << 10
)

// Pattern is a regular expression that is tried on each line of output, as grep does.
type Pattern struct {
	// forms is indexed by the cuts of a window. A form demands one more character
	// at each cut, so that ^, $ and \b do not take the cut for the line's end.
	forms [(cutBefore | cutAfter) + 1]*regexp.Regexp
}

// cuts says at which ends a window was cut out of a longer line.
type cuts uint8

const (
	cutBefore cuts = 1 << iota
	cutAfter
)

// CompilePattern reads an expression in the syntax of package regexp.
func CompilePattern(expression string) (*Pattern, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	var p Pattern
	for c := range cuts(len(p.forms)) {
		form := "(?:" + parsed.String() + ")"
		if c&cutBefore != 0 {
			form = "." + form
		}
		if c&cutAfter != 0 {
			form += "."
		}
		p.forms[c], err = regexp.Compile(form)
		if err != nil {
			return nil, err
		}
	}
	return &p, nil
}

// match reports whether the pattern matches in a window. It tries the plain form first, since that can skip ahead to a
// literal prefix, and most windows fail there.
func (p *Pattern) match(window []byte, c cuts) bool {
	return p.forms[0].Match(window) && (c == 0 || p.forms[c].Match(window))
}

// scanner looks for patterns in one stream, however its writes are divided.
type scanner struct {
	wanted []*Pattern // the patterns that have not been found yet
	found  map[*Pattern]bool
	line   []byte // the unfinished line, or its last window
	cut    cuts   // cutBefore if line is not the start of its line
}

func newScanner(patterns []*Pattern) *scanner {
	return &scanner{wanted: slices.Clone(patterns), found: map[*Pattern]bool{}}
}

// scan takes the stream's next bytes, and searches each line or window that they complete.
func (s *scanner) scan(p []byte) {
	for len(p) > 0 && len(s.wanted) > 0 {
		if len(s.line) == lineWindow {
			s.search(s.line, s.cut|cutAfter)
			const shared = longestMatch + 2*utf8.UTFMax // with a character on each side
			s.line, s.cut = append(s.line[:0], s.line[lineWindow-shared:]...), cutBefore
		}
		part, _, ended := bytes.Cut(p[:min(len(p), lineWindow-len(s.line))], []byte{'\n'})
		s.line = append(s.line, part...)
		p = p[len(part):]
		if ended {
			s.endLine()
			p = p[1:]
		}
	}
}

func (s *scanner) endLine() {
	s.search(bytes.TrimSuffix(s.line, []byte{'\r'}), s.cut)
	s.line, s.cut = s.line[:0], 0
}

// end searches a last line that has no line break.
func (s *scanner) end() {
	if len(s.line) > 0 {
		s.endLine()
	}
}

// search moves the patterns that match in a window from wanted to found.
func (s *scanner) search(window []byte, c cuts) {
	s.wanted = slices.DeleteFunc(s.wanted, func(p *Pattern) bool {
		if !p.match(window, c) {
			return false
		}
		s.found[p] = true
		return true
	})
}
