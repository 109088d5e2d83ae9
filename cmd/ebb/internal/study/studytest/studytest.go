// Package studytest helps the tests of a study to run it as a user would.
package studytest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
)

// NewJob takes flags as on a command line, but with no quotes: each value runs to the next " --".
// Any scenarios are the texts of the job's files.
func NewJob(t *testing.T, s study.Study, flags string, scenarios ...string) *study.Job {
	t.Helper()
	j := s.NewJob()
	for _, option := range strings.Split(" "+flags, " --")[1:] {
		name, text, _ := strings.Cut(option, " ")
		if err := j.Set(name, cmp.Or(text, "true")); err != nil {
			t.Fatal(err)
		}
	}
	for _, text := range scenarios {
		j.Files = append(j.Files, study.File{Name: "mine.yaml", Data: []byte(text)})
	}
	return j
}

// Run returns the report of a job that must not fail.
func Run(t *testing.T, j *study.Job) *report.Report {
	t.Helper()
	r, err := j.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// Report makes a job as NewJob does, and runs it.
func Report(t *testing.T, s study.Study, flags string, scenarios ...string) *report.Report {
	t.Helper()
	return Run(t, NewJob(t, s, flags, scenarios...))
}

// WantIn checks that the text has each of the parts.
func WantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

// CheckCharts checks that one run with each set of flags gives charts that a page can draw.
func CheckCharts(t *testing.T, s study.Study, flagSets ...string) {
	t.Helper()
	for _, flags := range flagSets {
		charts := Report(t, s, flags+" --runs 1").Charts
		if len(charts) == 0 {
			t.Errorf("%s has no chart", flags)
		}
		for _, chart := range charts {
			distinct := slices.Compact(slices.Clone(chart.X))
			if len(chart.X) < 2 || !slices.IsSorted(chart.X) || len(distinct) != len(chart.X) {
				t.Errorf("%s: %s has X %v", flags, chart.Title, chart.X)
			}
			for _, series := range chart.Series {
				infinite := slices.ContainsFunc(series.Y, func(y float64) bool { return math.IsInf(y, 0) })
				if len(series.Y) != len(chart.X) || infinite {
					t.Errorf("%s: %s has Y %v for %d values of X", flags, series.Name, series.Y, len(chart.X))
				}
			}
		}
	}
}

// CheckRefusesUnknownFigure checks that a misspelt requirement is refused before any run.
func CheckRefusesUnknownFigure(t *testing.T, s study.Study) {
	t.Helper()
	j := NewJob(t, s, "--require nonsense<1")
	j.Progress = func(int, int) { t.Errorf("%s ran", s.Name) }
	_, err := j.Run(t.Context())
	WantIn(t, fmt.Sprint(err), `--require: unknown figure "nonsense"`)
}
