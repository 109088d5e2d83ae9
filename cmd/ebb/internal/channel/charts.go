package channel

import (
	"math"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	model "github.com/ebbretry/ebb/sim/channel"
)

// charts sets the measured points beside the theory. It takes a row for each case.
// A single point is not worth a plot in the terminal, so only a sweep's charts go there.
func (s *simulation) charts(cases []runCase, rows []report.Result) []report.Chart {
	points := cases[:len(s.points())] // the first policy's
	switch s.Traffic {
	case model.Saturated:
		return s.saturatedCharts(points, rows)
	case model.Burst:
		return s.burstCharts(points, rows)
	}
	return []report.Chart{s.loadChart(points, rows)}
}

func (s *simulation) loadChart(points []runCase, rows []report.Result) report.Chart {
	const steps = 40
	var loads []float64
	for _, c := range points {
		loads = append(loads, c.Load)
	}
	x := study.Axis(loads, steps+1, func(i int) float64 { return float64(i) * max(2, s.Load) / steps })
	// The curves that every protocol has come first, since a curve's place sets its line style.
	series := append(study.SweepSeries(x, loads, rows, "throughput"),
		curve("theory: slotted ALOHA", x, model.SlottedALOHA),
		curve("theory: pure ALOHA", x, model.PureALOHA),
	)
	if s.Protocol == model.Slotted {
		name := "theory: slotted ALOHA, " + report.Plural(s.Stations, "station")
		series = append(series, curve(name, x, func(load float64) float64 {
			if load > s.HighestLoad() {
				return math.NaN()
			}
			return model.FiniteALOHA(load, s.Stations)
		}))
	}
	return report.Chart{
		Title: "Throughput against load", XLabel: "load", YLabel: "throughput", PageOnly: !s.sweep,
		X: x, Series: series,
	}
}

func (s *simulation) saturatedCharts(points []runCase, rows []report.Result) []report.Chart {
	const steps = 50
	stations := stationsOf(points)
	x := study.Axis(stations, steps, func(i int) float64 {
		return math.Ceil(float64(i+1) * max(steps, stations[0]) / steps)
	})
	limit := s.Limit()
	series := append(study.SweepSeries(x, stations, rows, "throughput"),
		curve("channel's limit", x, func(float64) float64 { return limit }))
	if rows[0].Figure("theory").Exists() {
		name := "ideal controller"
		if s.Protocol == model.WiFi {
			name = "Bianchi's model"
			if len(rows) > len(points) {
				name += ", for " + rows[0].Name
			}
		}
		series = append(series, curve("theory: "+name, x, func(stations float64) float64 {
			config := points[0].Config
			config.Stations = int(stations)
			return config.Theory()
		}))
	}
	charts := []report.Chart{{
		Title: "Saturated throughput against stations", XLabel: "stations", YLabel: "throughput", PageOnly: !s.sweep,
		X: x, Series: series,
	}}
	if s.sweep {
		charts = append(charts, report.Chart{
			Title: "Short-term fairness against stations", XLabel: "stations", YLabel: "Jain's index",
			PageOnly: s.Protocol != model.Ethernet,
			X:        stations, Series: study.SweepSeries(stations, stations, rows, "fairness_short"),
		})
	}
	return charts
}

func (s *simulation) burstCharts(points []runCase, rows []report.Result) []report.Chart {
	stations := stationsOf(points)
	doublings := make([]float64, len(stations))
	for i, n := range stations {
		doublings[i] = math.Log2(n)
	}
	x := study.Axis(doublings, 11, func(i int) float64 { return float64(i) })
	theory := curve("theory: log2 stations", x, func(doublings float64) float64 { return doublings })
	charts := []report.Chart{{
		Title: "Attempts a frame against the size of the burst", XLabel: "log2 stations", YLabel: "attempts a frame",
		PageOnly: !s.sweep,
		X:        x, Series: append(study.SweepSeries(x, doublings, rows, "attempts"), theory),
	}}
	if s.sweep {
		charts = append(charts, report.Chart{
			Title: "Time to drain", XLabel: "stations", YLabel: "slots", PageOnly: true,
			X: stations, Series: study.SweepSeries(stations, stations, rows, "drain_slots"),
		})
	}
	return charts
}

func stationsOf(points []runCase) []float64 {
	var stations []float64
	for _, c := range points {
		stations = append(stations, float64(c.Stations))
	}
	return stations
}

// curve draws a formula over the axis x.
func curve(name string, x []float64, formula func(float64) float64) report.Series {
	series := report.Series{Name: name, Y: make([]float64, len(x)), Style: report.Reference}
	for i := range x {
		series.Y[i] = formula(x[i])
	}
	return series
}
