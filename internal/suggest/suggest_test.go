package suggest_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ebbretry/ebb/internal/suggest"
)

func TestNearest(t *testing.T) {
	known := []string{"base", "cap", "attempts", "breaker", "breaker.window", "maxRetries"}
	for word, want := range map[string]string{
		"bsae": "base", "bse": "base", "basse": "base", "cab": "cap", "ATTEMPTS": "attempts", "atemps": "attempts",
		"att":            "attempts",
		"breaker_window": "breaker.window", "maxretries": "maxRetries",
		"": "", "b": "", "xyz": "", "timeout": "", strings.Repeat("a", 1<<20): "",
	} {
		if got := suggest.Nearest(word, known); got != want {
			t.Errorf("%.20q: got %q, want %q", word, got, want)
		}
	}
}

func TestUnknown(t *testing.T) {
	orders, many := []string{"fifo", "lifo"}, slices.Repeat([]string{"a"}, 1000)
	firstThirty := strings.Repeat("a, ", 30) + "…"
	for want, err := range map[string]error{
		`unknown order "fifi"; did you mean "fifo"?`:      suggest.Unknown("order", "fifi", []string{"lifo", "fifo"}),
		`unknown order "\x1b[2J"; use one of: fifo, lifo`: suggest.Unknown("order", "\x1b[2J", orders),
		`unknown key "other"; use one of: ` + firstThirty: suggest.Unknown("key", "other", many),
	} {
		if err.Error() != want {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestQuoteCutsBetweenCharacters(t *testing.T) {
	got := suggest.Quote(strings.Repeat("é", 1000))
	if got != `"`+strings.Repeat("é", 60)+`"…` || !utf8.ValidString(got) {
		t.Errorf("got %s", got)
	}
	if whole := strings.Repeat("é", 40); suggest.Quote(whole) != `"`+whole+`"` {
		t.Errorf("a word that is whole is marked as cut: %s", suggest.Quote(whole))
	}
}
