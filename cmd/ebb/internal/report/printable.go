package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isControl reports whether r can drive a terminal, break a line, or change the
// order in which the text around it is shown, as U+202E does.
func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable replaces control characters with spaces, so that users' text stays text on a terminal.
func Printable(text string) string { return blankControls(text, "") }

// PrintableLines is Printable for text whose line breaks and tabs are meant.
func PrintableLines(text string) string { return blankControls(text, "\n\t") }

func blankControls(text, kept string) string {
	return strings.Map(func(r rune) rune {
		if isControl(r) && !strings.ContainsRune(kept, r) {
			return ' '
		}
		return r
	}, text)
}

// escapeControls finishes the work of encoding/json, which leaves most of those
// above U+001F as they are. The value that the JSON holds does not change.
func escapeControls(json []byte) []byte {
	escaped := make([]byte, 0, len(json)+1)
	for _, r := range string(json) {
		if r > '~' && isControl(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}
