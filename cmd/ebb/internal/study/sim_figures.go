package study

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

type simMeasure = report.Measure[service.Result]

const endingPrefix = "ended."

var endingLabels = []struct {
	reason ebb.Reason
	label  string
}{
	{ebb.ReasonAttempts, "out of attempts"}, {ebb.ReasonWithin, "out of time (within)"}, {ebb.ReasonDeadline, "deadline"},
	{ebb.ReasonBudget, "budget"}, {ebb.ReasonInflight, "inflight limit"}, {ebb.ReasonBreaker, "breaker"},
	{ebb.ReasonThrottle, "throttle"}, {ebb.ReasonRate, "send rate"}, {ebb.ReasonQuota, "server's quota"},
	{ebb.ReasonPermanent, "told not to retry"},
}

// overallMeasures are the figures that do not depend on the scenario's clients and services.
func overallMeasures() []simMeasure {
	measures := []simMeasure{
		measureOf("success", "success", report.Share, service.Result.Success),
		measureOf("amplification", "amplification", report.Ratio, service.Result.Amplification),
		measureOf("recovered", "recovered", report.Ratio, func(r service.Result) float64 { return r.Recovered }),
		measureOf("recovery_s", "recovery, s", report.Tenths, func(r service.Result) float64 { return r.Recovery }),
		measureOf("wasted", "work wasted", report.Ratio, service.Result.Wasted),
		detail(measureOf("goodput", "goodput, /s", report.Tenths, func(r service.Result) float64 { return r.MeanGoodput })),
		detail(measureOf("calls", "calls", report.Whole, func(r service.Result) float64 { return float64(r.Calls) })),
		detail(measureOf("mean_ms", "mean latency, ms", report.Tenths, func(r service.Result) float64 { return 1000 * r.Latency.Mean })),
		measureOf("p50_ms", "p50, ms", report.Tenths, func(r service.Result) float64 { return 1000 * r.Latency.P50 }),
		detail(measureOf("p90_ms", "p90, ms", report.Tenths, func(r service.Result) float64 { return 1000 * r.Latency.P90 })),
		measureOf("p99_ms", "p99, ms", report.Tenths, func(r service.Result) float64 { return 1000 * r.Latency.P99 }),
	}
	for _, e := range endingLabels {
		measures = append(measures, measureOf(endingPrefix+e.reason.String(), "ended: "+e.label, report.Share,
			func(r service.Result) float64 { return r.PerCall(r.Endings[e.reason]) }))
	}
	return append(measures, measureOf(endingPrefix+"never", "never ended", report.Share,
		func(r service.Result) float64 { return r.PerCall(r.Unfinished) }))
}

func simMeasures(s *service.Scenario) []simMeasure {
	measures := overallMeasures()
	for i, spec := range s.Clients {
		of := func(key, label string, format report.Format, figure func(service.ClientResult) float64) simMeasure {
			m := measureOf(key+"."+spec.Name, fmt.Sprintf(label, spec.Name), format, func(r service.Result) float64 { return figure(r.Clients[i]) })
			m.Detail = len(s.Clients) == 1
			return m
		}
		measures = append(measures,
			of("success", "success of %s", report.Share, func(c service.ClientResult) float64 { return c.Success }),
			of("recovered", "%s recovered", report.Ratio, func(c service.ClientResult) float64 { return c.Recovered }),
			detail(of("recovery_s", "recovery of %s, s", report.Tenths, func(c service.ClientResult) float64 { return c.Recovery })),
			detail(of("p99_ms", "p99 of %s, ms", report.Tenths, func(c service.ClientResult) float64 { return 1000 * c.Latency.P99 })),
			detail(of("goodput", "goodput of %s, /s", report.Tenths, func(c service.ClientResult) float64 { return c.MeanGoodput })),
		)
	}
	for i, spec := range s.Services {
		amplification := measureOf("amplification."+spec.Name, "amplification at "+spec.Name, report.Ratio,
			func(r service.Result) float64 { return r.PerCall(r.Services[i].Attempts) })
		amplification.Detail = len(s.Services) == 1
		measures = append(measures, amplification,
			detail(measureOf("wasted."+spec.Name, "work wasted at "+spec.Name, report.Ratio,
				func(r service.Result) float64 { return r.Services[i].Wasted / r.Services[i].Work })),
			detail(measureOf("timeouts."+spec.Name, "timeouts at "+spec.Name, report.Share,
				func(r service.Result) float64 {
					return float64(r.Services[i].TimedOut) / float64(r.Services[i].Attempts)
				})),
			detail(measureOf("peak_queue."+spec.Name, "longest queue at "+spec.Name, report.Whole,
				func(r service.Result) float64 { return float64(r.Services[i].PeakQueue) })),
		)
		if spec.Gate != nil {
			measures = append(measures, measureOf("shed."+spec.Name, "shed at "+spec.Name, report.Share,
				func(r service.Result) float64 { return float64(r.Services[i].Shed) / float64(r.Services[i].Attempts) }))
		}
	}
	return measures
}

// withoutEmptyEndings keeps the ways that no call ended out of the table.
func withoutEmptyEndings(columns []report.Column, results []report.Result) []report.Column {
	for i, c := range columns {
		if strings.HasPrefix(c.Key, endingPrefix) {
			columns[i].Detail = !slices.ContainsFunc(results, func(r report.Result) bool { return r.Figure(c.Key).Mean > 0 })
		}
	}
	return columns
}

// simCharts follow the service that was sent most, and the one whose queue grew longest.
func simCharts(s *service.Scenario, policies []namedPolicy, results [][]service.Result) []report.Chart {
	busiest := leadingService(results, func(r service.Usage) int { return r.Attempts })
	longest := leadingService(results, func(r service.Usage) int { return r.PeakQueue })
	blank := timeline(s, results[0][0])
	queue := blank
	queue.Title, queue.YLabel, queue.PageOnly = "Queue at "+s.Services[longest].Name, "requests waiting", true
	var charts []report.Chart
	for i, p := range policies {
		line := func(name string, series func(service.Result) []float64) report.Series {
			return report.Series{Name: name, Style: report.Line, Y: meanOver(len(blank.X), results[i], series)}
		}
		load := blank
		load.Title, load.YLabel, load.Group = p.Name, "per second", "load"
		load.Series = []report.Series{
			line("goodput", func(r service.Result) []float64 { return r.Goodput }),
			line("offered to "+s.Services[busiest].Name, func(r service.Result) []float64 { return r.Services[busiest].Offered }),
		}
		charts = append(charts, load)
		queue.Series = append(queue.Series, line(p.Name, func(r service.Result) []float64 { return r.Services[longest].Queue }))
	}
	return append(charts, queue)
}

// timeline is an empty chart over a run's time, with the faults shaded.
func timeline(s *service.Scenario, run service.Result) report.Chart {
	chart := report.Chart{XLabel: "seconds", X: make([]float64, (s.Duration+run.Step-1)/run.Step)}
	for i := range chart.X {
		chart.X[i] = (time.Duration(i) * run.Step).Seconds()
	}
	for _, f := range s.Faults {
		chart.Bands = append(chart.Bands, report.Band{Label: faultLabel(f), From: f.At.Seconds(), To: min(f.At+f.For, s.Duration).Seconds()})
	}
	return chart
}

// leadingService is the one with the highest total of a count. On a tie it is the last, which is usually the deepest.
func leadingService(results [][]service.Result, count func(service.Usage) int) int {
	totals := make([]int, len(results[0][0].Services))
	for _, run := range slices.Concat(results...) {
		for i, s := range run.Services {
			totals[i] += count(s)
		}
	}
	leader := 0
	for i, total := range totals {
		if total >= totals[leader] {
			leader = i
		}
	}
	return leader
}

func meanSeries(runs []service.Result, series func(service.Result) []float64) []float64 {
	return meanOver(len(series(runs[0])), runs, series)
}
