package storm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
	model "github.com/ebbretry/ebb/sim/storm"
)

// mostBars is the most points in a chart. A longer storm has several ticks in each.
const mostBars = 1000

var measures = []report.Measure[model.Result]{
	count("requests", "requests", func(r model.Result) int { return r.Requests }),
	count("served", "served", func(r model.Result) int { return r.Served }),
	count(study.GaveUpKey, "gave up", func(r model.Result) int { return r.GaveUp }),
	count("peak", "peak", func(r model.Result) int { return r.Peak }),
	count("peak_after", "peak once back", func(r model.Result) int { return r.PeakAfter }),
	// Giving up ends a storm soonest, so this is not the time to compare.
	count("ticks", "ticks until all are served or give up", func(r model.Result) int64 { return r.Ticks }).AsDetail(),
	count("served_ticks", "ticks to serve all", func(r model.Result) int64 { return r.Ticks }),
}

func count[N int | int64](key, label string, of func(model.Result) N) report.Measure[model.Result] {
	return report.NewMeasure(key, label, report.Tenths, func(r model.Result) float64 { return float64(of(r)) })
}

// report describes the runs of each policy.
func (s *simulation) report(j *study.Job, policies []study.Policy, runs [][]model.Result) *report.Report {
	r := &report.Report{
		Title: fmt.Sprintf("Retry storm: %s; a server that takes %d a tick is down for %s of %s.",
			report.Plural(s.Clients, "client"), s.Capacity,
			report.Plural(s.Down, "tick"), units.FormatDuration(s.Tick)),
		Columns: report.Columns(measures),
	}
	for i, p := range policies {
		row := p.Row()
		row.Figures = report.Figures(measures, runs[i])
		if !study.ServedEveryone(row) {
			delete(row.Figures, "served_ticks") // a mean of only the lucky runs would flatter the policy
		}
		r.Results = append(r.Results, row)
		r.Charts = append(r.Charts, s.chart(p.Name, runs[i][0]))
	}
	story := s.story(r.Results) + whyTheyGaveUp(policies, runs) + falseLead(r.Results)
	r.Notes = []string{story, s.theory(), j.RunsNote() + " Plots show the first run."}
	return r
}

// chart draws the requests in each tick of a traced run. A bar that covers several ticks shows the busiest.
func (s *simulation) chart(name string, run model.Result) report.Chart {
	ticksPerBar := run.Ticks/mostBars + 1
	bars := int(run.Ticks/ticksPerBar) + 2
	served, rejected := make([]float64, bars), make([]float64, bars)
	for _, tick := range run.Trace {
		if i := tick.At / ticksPerBar; float64(tick.Requests) > served[i]+rejected[i] {
			served[i], rejected[i] = float64(tick.Served), float64(tick.Requests-tick.Served)
		}
	}
	chart := report.Chart{
		Title: name, XLabel: "tick", YLabel: "requests per tick", Group: "storm",
		X: study.Axis(nil, bars, func(i int) float64 { return float64(int64(i) * ticksPerBar) }),
		Series: []report.Series{
			{Name: "served", Y: served, Style: report.Bars},
			{Name: "rejected", Y: rejected, Style: report.Bars},
		},
	}
	// Its bars stop early, which would otherwise look like a quick end.
	if run.GaveUp > 0 {
		chart.Caveat = fmt.Sprintf("%d of %d gave up", run.GaveUp, s.Clients)
	}
	// A line far above the crowd's size would flatten everything else.
	if s.Capacity <= 2*s.Clients {
		chart.Series = append(chart.Series, report.Series{
			Name:  fmt.Sprintf("capacity, %d", s.Capacity),
			Y:     slices.Repeat([]float64{float64(s.Capacity)}, bars),
			Style: report.Reference,
		})
	}
	if s.Down > 0 {
		chart.Bands = []report.Band{{Label: "server down", To: float64(s.Down)}}
	}
	return chart
}

var (
	fewestRequests = study.Contest{
		Key: "requests", Won: "sent the fewest requests", About: "requests", Format: report.Tenths.Number,
	}
	soonestServed = study.Contest{
		Key: "ticks", Won: "finished first", About: "time",
		Format: func(ticks float64) string { return report.Tenths.Number(ticks) + " ticks" },
	}
	fewestLost = study.Contest{
		Key: study.GaveUpKey, Won: "lost the fewest", About: "clients lost", Format: study.FormatClients,
	}
)

// story says what happened, from the figures alone.
func (s *simulation) story(results []report.Result) string {
	var complete []report.Result
	var losses, sentences []string
	for _, r := range results {
		if study.ServedEveryone(r) {
			complete = append(complete, r)
		} else {
			losses = append(losses, fmt.Sprintf("%s under %q", study.GaveUp(r), r.Name))
		}
	}
	say := func(format string, values ...any) { sentences = append(sentences, fmt.Sprintf(format, values...)) }
	if len(losses) > 0 {
		say("Of %s, some gave up: %s.", report.Plural(s.Clients, "client"), strings.Join(losses, ", "))
	}
	switch {
	case len(complete) > 1:
		say("Of the %d policies that served everyone, %s",
			len(complete), study.Winners(complete, fewestRequests, soonestServed))
	case len(complete) == 1:
		mean := func(key string) string { return report.Tenths.Number(complete[0].Figure(key).Mean) }
		say("%q served everyone, with %s requests in %s ticks.", complete[0].Name, mean("requests"), mean("ticks"))
	case len(results) > 1:
		say("None served everyone; %s", study.Winners(results, fewestLost))
	}
	return strings.Join(sentences, " ")
}

// whyTheyGaveUp is a sentence to append, which names the limits on attempts that clients ran into.
func whyTheyGaveUp(policies []study.Policy, runs [][]model.Result) string {
	var limits []string
	gaveUp, outOfAttempts := 0, 0
	for i, p := range policies {
		for _, run := range runs[i] {
			gaveUp += run.GaveUp
			outOfAttempts += run.OutOfAttempts
		}
		if slices.ContainsFunc(runs[i], func(run model.Result) bool { return run.OutOfAttempts > 0 }) {
			rules, _ := core.Compile(p.Parsed) // it has been run, so it is valid
			limits = append(limits, fmt.Sprintf("attempts=%d", rules.Attempts))
		}
	}
	if outOfAttempts == 0 {
		return ""
	}
	who := "Those who gave up"
	if outOfAttempts < gaveUp {
		who = "Some of those who gave up"
	}
	slices.Sort(limits)
	return fmt.Sprintf(" %s had run out of attempts, at %s; try more, or attempts=unlimited.",
		who, report.Enumerate(slices.Compact(limits), "or"))
}

// falseLead is a sentence to append, if the policy whose storm is over soonest lost clients.
func falseLead(results []report.Result) string {
	soonest := slices.MinFunc(results, func(a, b report.Result) int {
		return cmp.Compare(a.Figure("ticks").Mean, b.Figure("ticks").Mean)
	})
	if len(results) == 1 || study.ServedEveryone(soonest) {
		return ""
	}
	return fmt.Sprintf(" %q is over soonest, but with clients left unserved, so that is no lead.", soonest.Name)
}

func (s *simulation) theory() string {
	text := fmt.Sprintf("Theory, for m clients and capacity c: no policy serves everyone in under m/c = %s after "+
		"the server is back, or %d in all. Retrying on every tick without limit costs %.0f requests from then on, "+
		"about m²/(2c).", report.Plural(s.FewestTicks(), "tick"), s.Down+s.FewestTicks(), s.HerdRequests())
	if s.Doublings() > 0 {
		text += fmt.Sprintf(" A window that doubles gets the load under capacity after about "+
			"log₂(m/c) = %.1f failures.", s.Doublings())
	}
	return text
}
