package report

import (
	"strings"

	"github.com/guptarohit/asciigraph"
	"github.com/rivo/uniseg"

	"github.com/ebbretry/ebb/internal/lazy"
)

// Terminal is what is known of the place that text goes to.
type Terminal struct {
	Width int
	Color bool
}

// unbroken matches a word. A space in a short pair of brackets does not end one,
// so that a name such as orders[GET /orders] can be read, and copied, from one line.
var unbroken = lazy.Regexp(`(?:\[[^\[\]]{1,40}\]|[^\s\p{Z}])+`)

// Wrap breaks a paragraph into lines that fit.
func (t Terminal) Wrap(paragraph string) string {
	var text strings.Builder
	used := 0
	for _, word := range unbroken().FindAllString(Printable(paragraph), -1) {
		width := uniseg.StringWidth(word)
		if used > 0 && used+1+width > t.Width {
			text.WriteByte('\n')
			used = 0
		} else if used > 0 {
			text.WriteByte(' ')
			used++
		}
		text.WriteString(word)
		used += width
	}
	if used > 0 {
		text.WriteByte('\n')
	}
	return text.String()
}

func (t Terminal) paint(text string, color asciigraph.AnsiColor) string {
	if !t.Color {
		return text
	}
	return color.String() + text + asciigraph.Default.String()
}
