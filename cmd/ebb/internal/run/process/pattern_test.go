package process

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/ebbretry/ebb/internal/seeded"
)

func scanned(t rapid.TB, expression string, writes ...string) bool {
	pattern, err := CompilePattern(expression)
	if err != nil {
		t.Fatal(err)
	}
	s := newScanner([]*Pattern{pattern})
	for _, write := range writes {
		s.scan([]byte(write))
		if len(s.line) > lineWindow {
			t.Fatalf("the scanner holds %d bytes", len(s.line))
		}
	}
	s.end()
	return s.found[pattern]
}

func TestScannerMatchesLinesHoweverWritesFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expression := rapid.SampledFrom([]string{"ab", "^a", "b$", "^$", `a\sb`, "a.*é", `\bab\b`, "(?i)AB|ba", `\Qa `}).Draw(t, "expression")
		writes := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", " ", "\n", "\r", "\xc3", "\xa9", "a\nb", "\n\n"})).Draw(t, "writes")
		want := slices.ContainsFunc(slices.Collect(strings.Lines(strings.Join(writes, ""))), func(line string) bool {
			return regexp.MustCompile(expression).MatchString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		})
		if got := scanned(t, expression, writes...); got != want {
			t.Fatalf("matched is %v, want %v", got, want)
		}
	})
}

func TestScannerAtTheEdgesOfAWindow(t *testing.T) {
	filler := func(n int) string { return strings.Repeat("-", n) }
	for before := lineWindow - len("needle") - 1; before <= lineWindow; before++ {
		if !scanned(t, "needle", filler(before), "needle--") {
			t.Errorf("missed a match at byte %d", before)
		}
	}
	if !scanned(t, "a-+b", filler(lineWindow-longestMatch+1), "a", filler(longestMatch-2), "b-") {
		t.Error("missed a match of the greatest length")
	}
	if scanned(t, "x$", filler(lineWindow-1), "x-") || !scanned(t, "x$", filler(lineWindow-1), "x\n") || !scanned(t, "x$", filler(lineWindow-1), "x\r\n") {
		t.Error("$ must match at the line's end, and not at the window's")
	}
	if scanned(t, "^-", "x", filler(lineWindow+1)) {
		t.Error("^ matched at the start of a window")
	}
}
