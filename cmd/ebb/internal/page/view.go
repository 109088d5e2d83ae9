// Package page shows a report in a browser. It holds the chart and table modules
// that the lab and the HTML report share, and the data that those modules draw.
package page

import (
	"embed"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// Files holds the shared modules and styles, under web/.
//
//go:embed web
var Files embed.FS

// View is a report as web/types.js describes it. Figures are already text, so
// that a page shows exactly what the terminal does.
type View struct {
	Study     string            `json:"study"`
	Title     string            `json:"title"`
	Command   string            `json:"command"`
	Settings  []setting         `json:"settings"`
	Headlines []report.Headline `json:"headlines"`
	Columns   []column          `json:"columns"`
	Results   []result          `json:"results"`
	Strips    []report.Strip    `json:"strips"`
	Charts    []chart           `json:"charts"`
	Grids     []report.Grid     `json:"grids"`
	Flows     []flow            `json:"flows"`
	Files     []report.File     `json:"files"`
	Notes     []string          `json:"notes"`
	Remedies  []report.Remedy   `json:"remedies"`
	Caveats   []string          `json:"caveats"`
	Warnings  []string          `json:"warnings"`
	CSV       string            `json:"csv"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type column struct {
	Key    string `json:"key"`
	Label  string `json:"label"`
	Detail bool   `json:"detail"`
}

type result struct {
	Name    string            `json:"name"`
	Policy  string            `json:"policy"`
	Point   []setting         `json:"point"`
	Figures map[string]figure `json:"figures"` // only those that exist
	Verdict string            `json:"verdict"`
	Brief   string            `json:"brief"` // the verdict without its evidence
}

type figure struct {
	Mean     string `json:"mean"`
	Interval string `json:"interval"`
}

type chart struct {
	Title  string        `json:"title"`
	Caveat string        `json:"caveat"`
	XLabel string        `json:"xLabel"`
	YLabel string        `json:"yLabel"`
	Group  string        `json:"group"`
	X      numbers       `json:"x"`
	Series []series      `json:"series"`
	Bands  []report.Band `json:"bands"`
}

type series struct {
	Name  string       `json:"name"`
	Y     numbers      `json:"y"`
	CI95  numbers      `json:"ci95"`
	Style report.Style `json:"style"`
}

type flow struct {
	Name      string        `json:"name"`
	Seconds   numbers       `json:"seconds"`
	Faults    []report.Band `json:"faults"`
	Queues    []numbers     `json:"queues"`
	Shed      []numbers     `json:"shed"`
	Routes    []numbers     `json:"routes"`
	RouteShed []numbers     `json:"routeShed"`
	Calls     []callFlow    `json:"calls"`
}

type callFlow struct {
	Attempts numbers `json:"attempts"`
	Retries  numbers `json:"retries"`
	Waiting  numbers `json:"waiting"`
}

// NewView prepares a report for a page.
func NewView(r *report.Report) (*View, error) {
	var csv strings.Builder
	if err := r.WriteCSV(&csv); err != nil {
		return nil, err
	}
	v := &View{
		Study: r.Study, Title: r.Title, Command: r.Command, CSV: csv.String(),
		Settings:  each(r.Settings, newSetting),
		Headlines: orEmpty(r.Headlines),
		Columns:   []column{},
		Results:   each(r.Results, func(row report.Result) result { return newResult(row, r.Columns) }),
		Strips:    orEmpty(r.Strips),
		Charts:    each(r.Charts, newChart),
		Grids:     orEmpty(r.Grids),
		Flows:     each(r.Flows, newFlow),
		Files:     orEmpty(r.Files),
		Notes:     []string{},
		Remedies:  orEmpty(r.Remedies),
		Caveats:   orEmpty(r.Caveats),
		Warnings:  orEmpty(r.Warnings),
	}
	for _, c := range r.Columns {
		if r.HasFigure(c.Key) {
			v.Columns = append(v.Columns, column{c.Key, c.Label, c.Detail})
		}
	}
	for _, note := range r.Notes {
		if note != "" {
			v.Notes = append(v.Notes, note)
		}
	}
	return v, nil
}

func newSetting(s report.Setting) setting { return setting{s.Name, fmt.Sprint(s.Value)} }

func newResult(row report.Result, columns []report.Column) result {
	figures := map[string]figure{}
	for _, c := range columns {
		if e := row.Figure(c.Key); e.Exists() {
			mean, interval := c.Format.Parts(e)
			figures[c.Key] = figure{mean, interval}
		}
	}
	return result{
		Name: row.Name, Policy: row.Policy, Point: each(row.Point, newSetting), Figures: figures,
		Verdict: row.FullVerdict(), Brief: row.Verdict,
	}
}

func newChart(c report.Chart) chart {
	return chart{
		Title: c.Title, Caveat: c.Caveat, XLabel: c.XLabel, YLabel: c.YLabel, Group: c.Group, X: c.X,
		Series: each(c.Series, func(s report.Series) series { return series{s.Name, s.Y, s.CI95, s.Style} }),
		Bands:  orEmpty(c.Bands),
	}
}

func newFlow(f report.Flow) flow {
	asNumbers := func(series []float64) numbers { return series }
	return flow{
		f.Name, f.Seconds, orEmpty(f.Faults),
		each(f.Queues, asNumbers), each(f.Shed, asNumbers), each(f.Routes, asNumbers), each(f.RouteShed, asNumbers),
		each(f.Calls, func(c report.CallFlow) callFlow { return callFlow{c.Attempts, c.Retries, c.Waiting} }),
	}
}

// orEmpty returns a list that is never nil, which JSON would write as null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// each converts the items of a list. Its result is never nil either.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// numbers is a list in which a point that does not exist is null.
type numbers []float64

func (n numbers) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, x := range n {
		if i > 0 {
			text = append(text, ',')
		}
		if math.IsNaN(x) || math.IsInf(x, 0) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, x, 'g', 12, 64)
		}
	}
	return append(text, ']'), nil
}
