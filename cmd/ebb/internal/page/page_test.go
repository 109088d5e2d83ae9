package page

import (
	"encoding/json"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
)

func sample(name string) *report.Report {
	return &report.Report{
		Title: name, Command: "ebb storm --policy " + name,
		Columns: []report.Column{
			{Key: "calls", Label: "calls", Format: report.Tenths}, {Key: "absent", Label: "absent"},
		},
		Results: []report.Result{{Name: name, Figures: map[string]sim.Estimate{"calls": {Mean: 867.24, CI95: 1.44}}}},
		Charts: []report.Chart{{Title: name, X: []float64{0, 1, 2}, Series: []report.Series{
			{Name: name, Y: []float64{0.1 + 0.2, math.NaN(), math.Inf(1)}, Style: report.Line},
		}}},
		Notes: []string{"", name}, Warnings: []string{"late"},
	}
}

func TestView(t *testing.T) {
	view, err := NewView(sample("mine"))
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(view)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"columns":[{"key":"calls","label":"calls","detail":false}]`,
		`"figures":{"calls":{"mean":"867.2","interval":"±1.4"}}`,
		`"y":[0.3,null,null],"ci95":[]`,
		`"strips":[]`, `"bands":[]`, `"notes":["mine"]`, `"warnings":["late"]`,
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the view lacks %s:\n%s", want, text)
		}
	}
}

func TestHTMLHoldsAllThatItNeedsAndNoMarkupOfTheUser(t *testing.T) {
	const name = `</script></title></pre><blink>`
	var page strings.Builder
	if err := WriteHTML(&page, sample(name), []Input{{name, name}}, Check{Unmet: []string{name}}, "v1"); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(page.String(), "<blink") {
		t.Error("a name became markup")
	}
	for _, reference := range regexp.MustCompile(`(?:src|href)="[^"]{0,20}`).FindAllString(page.String(), -1) {
		if !strings.Contains(reference, `="data:`) {
			t.Errorf("the page loads %s", reference)
		}
	}
	// the table without JavaScript, and uPlot's licence
	for _, want := range []string{"867.2 ±1.4", "Copyright (c) 2022 Leon Sorokin"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
