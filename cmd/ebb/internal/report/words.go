package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Few is how many items a sentence names before it counts the rest.
const Few = 3

// Counted writes a count with the words that suit it.
func Counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

// Plural writes a count with a noun whose plural ends in s.
func Plural(n int, noun string) string { return Counted(n, noun, noun+"s") }

// Enumerate joins items as a sentence does: "a, b and c", if the conjunction is "and".
func Enumerate(items []string, conjunction string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// FirstFew joins the first [Few] items, and counts any others.
func FirstFew(items []string, separator string) string {
	if len(items) > Few {
		items = append(slices.Clone(items[:Few]), fmt.Sprintf("and %d more", len(items)-Few))
	}
	return strings.Join(items, separator)
}
