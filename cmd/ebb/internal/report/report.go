// Package report is the one form in which every simulation's results travel, and
// the ways to print it. The terminal, JSON, CSV and the browser all draw from it.
package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim"
)

// Report is the outcome of one command. Names in it may be users' text.
type Report struct {
	Study    string // the command's name, such as "drill"
	Title    string
	Command  string    // reproduces it
	Settings []Setting // every flag's value, defaults included
	// Headlines, if there are any, are the answer in brief. They come before everything else.
	Headlines []Headline
	Columns   []Column
	Results   []Result
	Strips    []Strip
	Charts    []Chart
	Grids     []Grid // with these, the results are too many for a table
	Flows     []Flow // one for each result, if asked for
	Files     []File
	Notes     []string // what happened and the theory, a paragraph each
	Remedies  []Remedy // these follow the notes
	Caveats   []string // what every verdict rests on
	Warnings  []string // reasons to doubt the figures, for standard error
}

// Headline is a verdict on the whole of one policy's results.
type Headline struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed"`
	// Lines, if there are any, follow the text as they are, for the user to copy.
	Lines string `json:"lines,omitempty"`
	// Questions are what those lines ask.
	Questions []Question `json:"questions,omitempty"`
}

// Question asks for the policy and timeout of a call, or else for the workers of a service.
type Question struct {
	Target string `json:"target"`
	IsCall bool   `json:"isCall"`
}

// paragraphs returns all the report's prose, in the order in which it is read.
func (r *Report) paragraphs() []string {
	paragraphs := []string{}
	for _, headline := range r.Headlines {
		paragraphs = append(paragraphs, strings.TrimSpace(headline.Text+"\n"+headline.Lines))
	}
	early, late := r.placeCaveats()
	paragraphs = append(paragraphs, early...)
	for _, grid := range r.Grids {
		paragraphs = append(paragraphs, grid.Notes...)
		paragraphs = append(paragraphs, remedyTexts(grid.Remedies)...)
	}
	return append(paragraphs, slices.Concat(r.Notes, remedyTexts(r.Remedies), late)...)
}

// placeCaveats keeps the caveats near the verdict: early in a report that has headlines, and otherwise at its end.
func (r *Report) placeCaveats() (early, late []string) {
	if len(r.Headlines) > 0 {
		return r.Caveats, nil
	}
	return nil, r.Caveats
}

// HasFigure reports whether any result has the figure.
func (r *Report) HasFigure(key string) bool {
	return slices.ContainsFunc(r.Results, func(result Result) bool { return result.Figure(key).Exists() })
}

// Setting is a named input. Its value is a string, a number or a bool.
type Setting struct {
	Name  string
	Value any
}

// Column is one figure that the results have.
type Column struct {
	Key    string // in JSON, CSV and --require
	Label  string // for people
	Format Format
	Detail bool // left out of the terminal's table
}

// Result is one row: usually one policy, or one point of a sweep.
type Result struct {
	Name     string
	Policy   string    // as text; empty if the model takes none
	Point    []Setting // where in a sweep; every result has the same names
	Figures  map[string]sim.Estimate
	Findings []Setting // text for JSON and CSV; every result has the same names
	Verdict  string    // a short sentence about this row, if any
	Evidence string    // sentences that back the verdict, if any
	Detail   bool      // left out of the terminal
}

// FullVerdict returns the verdict, followed by its evidence.
func (r Result) FullVerdict() string {
	if r.Evidence == "" {
		return r.Verdict
	}
	return r.Verdict + ". " + r.Evidence
}

// Label names the result in a message, with its point in a sweep.
func (r Result) Label() string {
	label := r.Name
	for _, s := range r.Point {
		label += fmt.Sprintf(", %s %v", s.Name, s.Value)
	}
	return label
}

// Figure is the named figure, which does not exist if the result lacks it.
func (r Result) Figure(key string) sim.Estimate {
	e, ok := r.Figures[key]
	if !ok || !finite(e.Mean) {
		return sim.Estimate{Mean: math.NaN(), CI95: math.NaN()}
	}
	if !finite(e.CI95) {
		e.CI95 = math.NaN()
	}
	return e
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// File is one of the user's files, with the changes that the report advises.
type File struct {
	Name string `json:"name"`
	Text string `json:"text"`
}
