package traefik

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func TestTOMLIsValidJustWhenTheLibrarySaysSo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	key := func() string { return oneOf("a", "b", "'a'", "a.a", "a.b", "b.a", "a.b.c", "c") }
	const draws = 5000
	valid := 0
	for range draws {
		var text strings.Builder
		for range 1 + random.IntN(5) {
			value := oneOf("1", "'s'", "true", "[1, 2]", "2001-02-03", "1.5", "{}", "{"+key()+" = 1, "+key()+" = 2}",
				oneOf("[{a = 1}, {a = 1}]", "[{a = 1, a = 1}]", "2001-13-01", "99999999999999999999", "1__0", "?", ""))
			fmt.Fprintln(&text, oneOf("["+key()+"]", "[["+key()+"]]", key()+" = "+value, key()+" = "+value))
		}
		_, got := parseTOML([]byte(text.String()))
		want := toml.Unmarshal([]byte(text.String()), new(map[string]any))
		if (got == nil) != (want == nil) {
			t.Fatalf("got %v, want %v, for\n%s", got, want, text.String())
		}
		if want == nil {
			valid++
		}
	}
	if valid < draws/5 || valid > draws*4/5 {
		t.Errorf("%d of %d files are valid, which leaves one side hardly tested", valid, draws)
	}
}

func TestTOMLWhoseNamesWouldFillMemoryIsRefused(t *testing.T) {
	text := "[" + strings.Repeat("a", 1<<20) + "]\n"
	for i := range 100 {
		text += fmt.Sprintf("key%d = 1\n", i)
	}
	if _, err := parseTOML([]byte(text)); err == nil || !strings.Contains(err.Error(), "the limit of") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkTOML parses a file at two sizes. Like speeds in MB/s show that time grows in step with it.
func BenchmarkTOML(b *testing.B) {
	for _, count := range []int{1000, 50_000} {
		var text []byte
		for i := range count {
			text = fmt.Appendf(text, "[http.middlewares.m%d.retry]\nattempts = 3\n", i)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := parseTOML(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestOneArrayOrKeyCountsTowardsTheLimit(t *testing.T) {
	for _, text := range []string{"a = [" + strings.Repeat("1,", 1<<20) + "]", strings.Repeat("a.", 1<<20) + "a = 1"} {
		if _, err := parseTOML([]byte(text)); err == nil || !strings.Contains(err.Error(), "a million values") {
			t.Errorf("%.10s: got %v", text, err)
		}
	}
}
