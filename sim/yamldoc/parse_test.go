package yamldoc

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// show writes trees on one line, with each key's line after an @.
func show(nodes ...*Node) string {
	var parts []string
	for _, n := range nodes {
		switch {
		case n.Kind == Null:
			parts = append(parts, "~")
		case n.Kind == List:
			parts = append(parts, "["+show(n.Items...)+"]")
		case n.Kind == Map:
			var fields []string
			for _, f := range n.Fields {
				fields = append(fields, fmt.Sprintf("%s@%d:%s", f.Key, f.Line, show(f.Value)))
			}
			parts = append(parts, "{"+strings.Join(fields, " ")+"}")
		case n.Quoted:
			parts = append(parts, fmt.Sprintf("%q", n.Text))
		default:
			parts = append(parts, n.Text)
		}
	}
	return strings.Join(parts, " ")
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var readable = []struct{ name, text, want string }{
	{"nothing", "", ""},
	{"comments alone", "# a\n", ""},
	{"scalars as typed", "[1.50, 010, no, 1e3, '3', ~, null, 'null', 2024-01-02]", `[1.50 010 no 1e3 "3" ~ ~ "null" 2024-01-02]`},
	{"order and lines", "b: 1\n\na:\n  - x\nc:\n", "{b@1:1 a@3:[x] c@5:~}"},
	{"empty documents between others", "a: 1\n---\n# Source: x\n---\n---\nb: 2\n...\n---\n", "{a@1:1} {b@6:2}"},
	{"alias", "a: &x {k: 1}\nb: *x\n", "{a@1:{k@1:1} b@2:{k@1:1}}"},
	{"own keys win over merged", "- &x {a: 1, b: 1}\n- &y {b: 2, c: 2}\n- {<<: [*x, *y], a: 3}", "[{a@1:1 b@1:1} {b@2:2 c@2:2} {a@3:3 b@1:1 c@2:2}]"},
	{"quoted merge key", "'<<': 1", "{<<@1:1}"},
	{"tags", "a: !Ref b\nc: !!str null", "{a@1:b c@2:null}"},
	{"CRLF", "a: 1\r\n# c\r\nb: |\r\n  x\r\nc: 2\r\n", `{a@1:1 b@3:"x\n" c@5:2}`},
	{"UTF-8 mark", "\ufeffa: é", "{a@1:é}"},
	{"UTF-16LE", utf16(unicode.LittleEndian, "a: é\r\nb: 2"), "{a@1:é b@2:2}"},
	{"UTF-16BE", utf16(unicode.BigEndian, "a: é"), "{a@1:é}"},
	{"Latin-1 comment", "# caf\xe9\na: 1", "{a@2:1}"},
	{"JSON with tabs", "{\n\t\"a\":\t[\n\t\t1\n\t],\n\t\"b\":\"x\\/y\"\n}\n", `{a@2:[1] b@5:"x/y"}`},
	{"JSON scalars as typed", `[1.50, 1e3, true, null, "null", {"<<": []}]`, `[1.50 1e3 true ~ "null" {<<@1:[]}]`},
	{"JSON surrogates", `["\ud83d\ude00", "\\ud83d\\ude00"]`, `["😀" "\\ud83d\\ude00"]`},
}

func TestParse(t *testing.T) {
	for _, tt := range readable {
		docs, err := Parse([]byte(tt.text))
		if got := show(docs...); err != nil || got != tt.want {
			t.Errorf("%s: got %s, %v; want %s", tt.name, got, err, tt.want)
		}
	}
}

// doubling returns anchors that each hold the one before twice.
func doubling(levels int) string {
	text := "- &a0 x\n"
	for i := range levels {
		text += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func nested(levels int, inside string) string {
	return strings.Repeat("[", levels) + inside + strings.Repeat("]", levels)
}

func TestParseRefuses(t *testing.T) {
	for _, tt := range []struct {
		text string
		line int
		want string
	}{
		{"a: 1\nb: 2\na: 3", 3, `"a" is already set on line 1`},
		{"a:\n  b: 1\n c: hunter2", 3, "did not find expected key"},
		{"a:\n\tb: hunter2", 2, "indented with a tab"},
		{"a: 1\nb: [hunter2,\nc: 2\n", 4, "starts on line 2"},
		{"a: 1\nb: *hunter2", 2, "no earlier anchor"},
		{"```yaml\na: 1", 1, "Markdown fence"},
		{"a:\u00a0hunter2\nb: 2", 1, "no-break space"},
		{"// hunter2\n{\n\"a\": 1}", 1, "does not start a comment"},
		{"{\n\"a\": 1,\n\"a\": 2}", 3, "already set on line 2"},
		{"a: 1\nb: {c: d, e: GET /hunter2/{id}}", 2, "a path with braces needs quotes"},
		{"a: &x [*x]", 1, "inside its own anchor"},
		{"a:\n  <<: hunter2", 2, "takes mappings"},
		{"a: 1\nb: {{ .Values.b }}", 2, "render it first"},
		{"\x00\x01", 0, "control characters"},
		{doubling(60), 19, "aliases repeat more"},
		{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 600) + "]", 2, "32 MiB of text"},
		{nested(MaxDepth+2, ""), 1, "nested deeper"},
		{strings.Repeat("[", 100_000), 1, "nested deeper"},
		{strings.Repeat("- ", 100_000), 1, "nested deeper"},
		{"- &x " + nested(150, "") + "\n- " + nested(150, "*x"), 2, "nested deeper"},
		{strings.Repeat(" ", MaxBytes+1), 0, "32 MiB"},
		{"[" + strings.Repeat("1,", MaxValues) + "1]", 0, "a million keys and values"},
	} {
		_, err := Parse([]byte(tt.text))
		var e *Error
		if !errors.As(err, &e) || e.Line != tt.line || !strings.Contains(e.Message, tt.want) || strings.Contains(e.Message, "hunter2") {
			t.Errorf("%.40q: got %v, want line %d: %s", tt.text, err, tt.line, tt.want)
		}
	}
}

func TestDuplicatesStayWithTheirDocument(t *testing.T) {
	docs, err := ParseDocuments([]byte("a: 1\na: 2\n---\na: 3\n"))
	if err != nil || len(docs) != 2 {
		t.Fatalf("got %d documents, %v", len(docs), err)
	}
	if got := docs[0].Root.Get("a").Text; got != "2" || len(docs[0].Duplicates) != 1 || len(docs[1].Duplicates) != 0 {
		t.Errorf("a is %s, duplicates are %v and %v", got, docs[0].Duplicates, docs[1].Duplicates)
	}
	if got := docs[0].Root.Get("b").Get("c"); got != nil {
		t.Errorf("a missing key gave %v", got)
	}
}

// The limits here are small, to keep the test quick.
func TestLimitsHoldForAnyShape(t *testing.T) {
	const values, memory, many = 50_000, 8 << 20, 200_000
	for text, want := range map[string]error{
		"a: [" + strings.Repeat("1,", many) + "1]":          errTooMuchMemory,
		"[ # a: |\n " + strings.Repeat("1,", many) + "1]":   errTooMuchMemory,
		"[" + strings.Repeat(`"a" `, many):                  errTooMuchMemory,
		strings.Repeat("-\n", many):                         errTooMuchMemory,
		strings.Repeat("--- [1, 2, 3, 4]\n", values/5+1):    errTooManyValues,
		strings.Repeat("--- [1, 2, 3, 4]\n", values/5):      nil,
		"a: |\n" + strings.Repeat("  [1, 2, 3]\n", many/10): nil,
	} {
		if _, err := parseText([]byte(text), values, memory); !errors.Is(err, want) {
			t.Errorf("%.30q: got %v, want %v", text, err, want)
		}
	}
}

func TestLaterIsWhatKubernetesTakes(t *testing.T) {
	const anchors = "x: &x {k: x}\ny: &y {k: y}\nz: &z {k: z, <<: *y}\nm: "
	for mapping, want := range map[string]string{
		"{<<: *x, k: own}": "own", "{k: own, <<: *x}": "x", "{k: own, <<: [*x, *y]}": "x",
		"{<<: *x, <<: *y}": "y", "{<<: *x, k: own, <<: *y}": "y", "{<<: *z}": "y", "{k: own, <<: *z}": "y",
	} {
		docs, err := Parse([]byte(anchors + mapping))
		if err != nil {
			t.Fatal(err)
		}
		if field := docs[0].Get("m").Fields[0]; cmp.Or(field.Later, &field).Value.Text != want {
			t.Errorf("%s: got %+v, want %s", mapping, field.Later, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range readable {
		f.Add([]byte(tt.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		docs, err := Parse(data)
		var e *Error
		if err != nil && (!errors.As(err, &e) || strings.Contains(e.Message, "\n")) {
			t.Fatalf("not a one-line *Error: %#v", err)
		}
		show(docs...) // panics on a nil value, and never ends on a cycle
	})
}

// BenchmarkParse reads each shape at two sizes. Like speeds in MB/s show that
// time grows in step with the input.
func BenchmarkParse(b *testing.B) {
	for _, shape := range []struct{ name, start, each, end string }{
		{"keys", "", "k%d: 1\n", ""},
		{"empty-values", "", "k%d:\n", ""},
		{"documents", "", "---\nk: %d\n", ""},
		{"comments", "", "# %d\n", "a: 1"},
		{"anchors", "", "- &a%d x\n- *a%[1]d\n", ""},
		{"one-line-json", "[", `{"k":%d},`, "0]"},
		{"long-text", "a: |\n", "  %d\n", ""},
	} {
		for _, count := range []int{10_000, 100_000} {
			data := []byte(shape.start)
			for i := range count {
				data = fmt.Appendf(data, shape.each, i)
			}
			data = append(data, shape.end...)
			b.Run(fmt.Sprintf("%s/%d", shape.name, count), func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					if _, err := Parse(data); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// Get returns the value of key, or nil if there is none. It may be called on
// nil, so lookups can be chained.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, f := range n.Fields {
		if f.Key == key {
			return f.Value
		}
	}
	return nil
}
