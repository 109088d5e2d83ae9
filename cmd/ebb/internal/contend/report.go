package contend

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	model "github.com/ebbretry/ebb/sim/contend"
)

const theory = "Calls are the writes that reach the server. Of the clients that read one version only one can win, " +
	"so the calls of N clients that stay in step grow like N². " +
	"Waiting does not part them unless the waits differ, which is what jitter is for."

var measures = []report.Measure[model.Result]{
	report.NewMeasure("calls", "calls", report.Tenths, func(r model.Result) float64 { return float64(r.Calls) }),
	report.NewMeasure("time_ms", "time, ms", report.Whole, func(r model.Result) float64 { return ms(r.Time) }),
	report.NewMeasure(study.GaveUpKey, "gave up", report.Tenths,
		func(r model.Result) float64 { return float64(r.GaveUp) }),
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// report describes the runs of each case, and fills in the figures of its row.
func (s *simulation) report(
	j *study.Job, policies []study.Policy, rows []report.Result, runs [][]model.Result,
) *report.Report {
	for i := range rows {
		rows[i].Figures = report.Figures(measures, runs[i])
	}
	crowds := s.crowds()
	var atLargestCrowd []report.Result
	for ofPolicy := range slices.Chunk(rows, len(crowds)) {
		atLargestCrowd = append(atLargestCrowd, ofPolicy[len(ofPolicy)-1])
	}
	r := &report.Report{
		Columns: report.Columns(measures),
		Results: rows,
		Notes:   []string{story(int(slices.Max(crowds)), policies, atLargestCrowd), theory},
	}
	if !s.sweep {
		r.Title = "Contention: " + report.Plural(s.clients, "client") + " with one write each, for the same row."
		r.Charts = s.progressCharts(policies, runs)
		r.Notes = append(r.Notes, j.RunsNote()+" Plots show the first run.")
		return r
	}
	chart := func(title, unit, key string) report.Chart {
		series := study.SweepSeries(crowds, crowds, rows, key)
		return report.Chart{Title: title, XLabel: "clients", YLabel: unit, X: crowds, Series: series}
	}
	r.Title = "Contention: clients with one write each, for the same row."
	r.Charts = []report.Chart{
		chart("Calls against clients", "calls", "calls"),
		chart("Completion time against clients, in ms", "ms", "time_ms"),
	}
	r.Notes = append(r.Notes, j.RunsNote()+" JSON and CSV have every point of the sweep.")
	return r
}

// progressCharts show what each policy's first run had spent by each successful write.
func (s *simulation) progressCharts(policies []study.Policy, runs [][]model.Result) []report.Chart {
	steps := min(s.clients, 200)
	x := study.Axis(nil, steps+1, func(i int) float64 { return float64(i * s.clients / steps) })
	const xLabel = "clients done"
	calls := report.Chart{Title: "Calls so far, as clients finish", XLabel: xLabel, YLabel: "calls", X: x}
	times := report.Chart{Title: "Time so far, as clients finish", XLabel: xLabel, YLabel: "ms", X: x, PageOnly: true}
	for i, p := range policies {
		// With no client done, nothing has been spent.
		writes := slices.Insert(runs[i][0].Trace, 0, model.Write{})
		spent, took := study.Gaps(len(x)), study.Gaps(len(x))
		for k, done := range x {
			if int(done) < len(writes) {
				write := writes[int(done)]
				spent[k], took[k] = float64(write.Calls), ms(write.At)
			}
		}
		calls.Series = append(calls.Series, report.Series{Name: p.Name, Y: spent, Style: report.Line})
		times.Series = append(times.Series, report.Series{Name: p.Name, Y: took, Style: report.Line})
	}
	return []report.Chart{calls, times}
}

var (
	fewestCalls = study.Contest{
		Key: "calls", Won: "made the fewest calls", About: "calls", Format: report.Tenths.Number,
	}
	soonestWritten = study.Contest{
		Key: "time_ms", Won: "finished first", About: "time",
		Format: func(ms float64) string { return report.Whole.Number(ms) + " ms" },
	}
)

// story says what happened with so many clients. It takes a row for each policy.
func story(clients int, policies []study.Policy, rows []report.Result) string {
	var sentences []string
	say := func(format string, values ...any) { sentences = append(sentences, fmt.Sprintf(format, values...)) }
	var complete []report.Result
	for i, row := range rows {
		if study.ServedEveryone(row) {
			complete = append(complete, row)
		} else {
			say("Under %q, %s of %d gave up.", row.Name, study.GaveUp(row), clients)
		}
		if policies[i].Parsed.Timeout != 0 {
			say("The timeout of %q has no effect here: every attempt runs to its end.", row.Name)
		}
	}
	switch {
	case len(complete) > 1:
		say("With %s, of the %d policies that served them all, %s",
			report.Plural(clients, "client"), len(complete), study.Winners(complete, fewestCalls, soonestWritten))
	case len(complete) == 1:
		say("%q served every client.", complete[0].Name)
	}
	return strings.Join(sentences, " ")
}
