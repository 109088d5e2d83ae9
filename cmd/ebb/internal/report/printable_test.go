package report

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// controls has every character that Unicode's bidirectional algorithm takes as a command, and a few of each other kind.
const controls = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028\u2029\x00\r\x1b\x7f\u0085\u009b"

func TestControlsReachNoOutput(t *testing.T) {
	for _, control := range controls {
		name := "safe" + string(control) + "name"
		r := &Report{
			Title: name, Notes: []string{name}, Strips: []Strip{{Name: name, Slots: "#"}},
			Results: []Result{{Name: name, Policy: name + "!", Verdict: name, Point: []Setting{{name, name}}}},
			Charts: []Chart{
				{
					Title: name, XLabel: name, YLabel: name, X: []float64{0, 1},
					Series: []Series{{Name: name, Y: []float64{0, 1}}}, Bands: []Band{{name, 0, 1}},
				},
			},
		}
		var text, csv, encoded bytes.Buffer
		for _, err := range []error{r.WriteText(&text, Terminal{Width: 80}), r.WriteCSV(&csv), r.WriteJSON(&encoded)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		for _, output := range []string{text.String(), csv.String(), encoded.String(), PrintableLines(name)} {
			if strings.ContainsRune(output, control) || !strings.Contains(output, "safe") {
				t.Errorf("%U: got %q", control, output)
			}
		}
		var decoded struct{ Notes []string }
		if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded.Notes[0] != name {
			t.Errorf("%U: JSON holds %q, want the name unchanged: %v", control, decoded.Notes, err)
		}
	}
}

func TestPrintableKeepsText(t *testing.T) {
	// Persian and emoji need their joiners.
	const text = "שלום می\u200cخواهم 👩\u200d💻 é 日本"
	if got := Printable(text); got != text {
		t.Errorf("got %q", got)
	}
	if got := PrintableLines("a\n\tb\n"); got != "a\n\tb\n" {
		t.Errorf("got %q", got)
	}
}
