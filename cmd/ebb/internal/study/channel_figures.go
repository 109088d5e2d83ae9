package study

import (
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/channel"
)

// measures has every figure of the protocol. Those that a table has room for depend on the question asked.
func (s *channelSettings) measures() []report.Measure[channel.Result] {
	type result = channel.Result
	var measures []report.Measure[result]
	add := func(shown bool, key, label string, format report.Format, of func(result) float64) {
		measures = append(measures, report.Measure[result]{Column: report.Column{Key: key, Label: label, Format: format, Detail: !shown}, Of: of})
	}
	burst, policy, link := s.Traffic == channel.Burst, s.Protocol.TakesPolicy(), s.Protocol.SensesCarrier()
	single := !s.sweep
	linkSweep := link && s.sweep && !burst
	crowdSweep := linkSweep && s.Traffic == channel.Saturated

	add(true, "throughput", "throughput", report.Share, func(r result) float64 { return r.Throughput })
	if link {
		add(single || s.Traffic == channel.Saturated, "mbps", "Mbit/s", report.Ratio, func(r result) float64 { return r.Throughput * s.Link.Bitrate })
		add(single, "overhead", "overhead", report.Share, func(r result) float64 { return r.Overhead })
	}
	add(single || !burst, "collisions", "collisions", report.Share, func(r result) float64 { return r.Collisions })
	add(single || !burst && !crowdSweep, "idle", "idle", report.Share, func(r result) float64 { return r.Idle })
	add(single || !linkSweep, "attempts", "attempts a frame", report.Ratio, result.AttemptsPerFrame)
	add(single, "delivered", "delivered", report.Tenths, func(r result) float64 { return float64(r.Delivered) })
	add(policy && (single || s.Protocol != channel.WiFi), "dropped", "dropped", report.Tenths, func(r result) float64 { return float64(r.Dropped) })
	if !policy {
		return measures
	}
	add(false, "drop_share", "share dropped", report.Share, result.DropShare)
	switch {
	case burst:
		add(true, "drain_slots", "slots to drain", report.Tenths, func(r result) float64 { return r.Slots })
	case s.Traffic == channel.Steady && link:
		add(single, "waiting", "still queued", report.Tenths, func(r result) float64 { return float64(r.Waiting) })
	case s.Traffic == channel.Steady:
		add(single, "blocked", "turned away", report.Tenths, func(r result) float64 { return float64(r.Blocked) })
	}
	slotMilliseconds := float64(s.LinkSlot()) / float64(time.Millisecond)
	if burst && link {
		add(single, "drain_ms", "ms to drain", report.Ratio, func(r result) float64 { return r.Slots * slotMilliseconds })
	}
	for _, p := range []struct {
		name string
		of   func(result) float64
	}{
		{"p50", func(r result) float64 { return r.Delay.P50 }},
		{"p90", func(r result) float64 { return r.Delay.P90 }},
		{"p99", func(r result) float64 { return r.Delay.P99 }},
	} {
		add(single && !link, "delay_"+p.name, "delay "+p.name+", slots", report.Tenths, p.of)
		if link {
			add(single, "delay_"+p.name+"_ms", "delay "+p.name+", ms", report.Ratio, func(r result) float64 { return p.of(r) * slotMilliseconds })
		}
	}
	if !burst {
		contested := single && (link || s.Traffic == channel.Saturated)
		add(contested, "fairness", "fairness", report.Ratio, func(r result) float64 { return r.Fairness })
		add(contested || crowdSweep && s.Protocol == channel.Ethernet, "fairness_short", "short-term fairness", report.Ratio, func(r result) float64 { return r.ShortFairness })
		add(contested, "longest_streak", "longest streak", report.Tenths, func(r result) float64 { return float64(r.LongestStreak) })
	}
	return measures
}

func (s *channelSettings) theoryColumns() []report.Column {
	columns := []report.Column{{Key: "theory", Label: "theory", Format: report.Share}}
	switch {
	case s.Traffic == channel.Saturated && s.Protocol == channel.Ethernet:
		columns[0].Label = "ideal"
	case s.Traffic == channel.Saturated && s.Protocol == channel.WiFi:
		columns = append(columns, report.Column{Key: "theory_2000", Label: "2000 formula", Format: report.Share})
	}
	return columns
}

// charts takes a row for each case.
func (s *channelSettings) charts(cases []channelCase, rows []report.Result) []report.Chart {
	points := cases[:len(s.points())] // the first policy's
	switch s.Traffic {
	case channel.Saturated:
		return s.saturatedCharts(points, rows)
	case channel.Burst:
		return s.burstCharts(points, rows)
	}
	var loads []float64
	for _, c := range points {
		loads = append(loads, c.Load)
	}
	const steps = 40
	chart := report.Chart{Title: "Throughput against load", XLabel: "load", YLabel: "throughput", PageOnly: !s.sweep}
	chart.X = sweepAxis(loads, steps+1, func(i int) float64 { return float64(i) * max(2, s.Load) / steps })
	chart.Series = sweepSeries(chart.X, loads, rows, "throughput")
	// The curves that every protocol has come first, since a curve's place sets its line style.
	chart.Series = append(chart.Series, theoryCurve("theory: slotted ALOHA", chart.X, channel.SlottedALOHA), theoryCurve("theory: pure ALOHA", chart.X, channel.PureALOHA))
	if s.Protocol == channel.Slotted {
		chart.Series = append(chart.Series, theoryCurve("theory: slotted ALOHA, "+plural(s.Stations, "station"), chart.X, func(g float64) float64 {
			if g > s.HighestLoad() {
				return math.NaN()
			}
			return channel.FiniteALOHA(g, s.Stations)
		}))
	}
	return []report.Chart{chart}
}

func (s *channelSettings) saturatedCharts(points []channelCase, rows []report.Result) []report.Chart {
	const steps = 50
	crowds := channelStations(points)
	chart := report.Chart{Title: "Saturated throughput against stations", XLabel: "stations", YLabel: "throughput", PageOnly: !s.sweep}
	chart.X = sweepAxis(crowds, steps, func(i int) float64 { return math.Ceil(float64(i+1) * max(steps, crowds[0]) / steps) })
	chart.Series = sweepSeries(chart.X, crowds, rows, "throughput")
	limit := s.Limit()
	chart.Series = append(chart.Series, theoryCurve("channel's limit", chart.X, func(float64) float64 { return limit }))
	if c := points[0].Config; rows[0].Figure("theory").Exists() {
		name := "ideal controller"
		if s.Protocol == channel.WiFi {
			name = "Bianchi's model"
			if len(rows) > len(points) {
				name += ", for " + rows[0].Name
			}
		}
		chart.Series = append(chart.Series, theoryCurve("theory: "+name, chart.X, func(n float64) float64 {
			c.Stations = int(n)
			return c.Theory()
		}))
	}
	if !s.sweep {
		return []report.Chart{chart}
	}
	return []report.Chart{chart, {
		Title: "Short-term fairness against stations", XLabel: "stations", YLabel: "Jain's index", PageOnly: s.Protocol != channel.Ethernet,
		X: crowds, Series: sweepSeries(crowds, crowds, rows, "fairness_short"),
	}}
}

func (s *channelSettings) burstCharts(points []channelCase, rows []report.Result) []report.Chart {
	crowds := channelStations(points)
	doublings := make([]float64, len(crowds))
	for i, n := range crowds {
		doublings[i] = math.Log2(n)
	}
	attempts := report.Chart{Title: "Attempts a frame against the size of the burst", XLabel: "log2 stations", YLabel: "attempts a frame", PageOnly: !s.sweep}
	attempts.X = sweepAxis(doublings, 11, func(i int) float64 { return float64(i) })
	attempts.Series = append(sweepSeries(attempts.X, doublings, rows, "attempts"), theoryCurve("theory: log2 stations", attempts.X, func(x float64) float64 { return x }))
	if !s.sweep {
		return []report.Chart{attempts}
	}
	return []report.Chart{attempts, {
		Title: "Time to drain", XLabel: "stations", YLabel: "slots", PageOnly: true,
		X: crowds, Series: sweepSeries(crowds, crowds, rows, "drain_slots"),
	}}
}

func channelStations(points []channelCase) []float64 {
	var crowds []float64
	for _, c := range points {
		crowds = append(crowds, float64(c.Stations))
	}
	return crowds
}

// sweepAxis is the measured points, among n more that let a curve of theory be drawn smoothly.
func sweepAxis(measured []float64, n int, at func(i int) float64) []float64 {
	x := slices.Clone(measured)
	for i := range n {
		x = append(x, at(i))
	}
	slices.Sort(x)
	return slices.Compact(x)
}

// sweepSeries has a series for each policy. The rows hold every measured point of one policy, then of the next.
func sweepSeries(x, measured []float64, rows []report.Result, key string) []report.Series {
	var all []report.Series
	for policy := range slices.Chunk(rows, len(measured)) {
		gaps := slices.Repeat([]float64{math.NaN()}, len(x))
		series := report.Series{Name: policy[0].Name, Y: gaps, CI95: slices.Clone(gaps), Style: report.Points}
		for i, row := range policy {
			at := slices.Index(x, measured[i])
			series.Y[at], series.CI95[at] = row.Figure(key).Mean, row.Figure(key).CI95
		}
		all = append(all, series)
	}
	return all
}

func theoryCurve(name string, x []float64, of func(float64) float64) report.Series {
	series := report.Series{Name: name, Y: make([]float64, len(x)), Style: report.Reference}
	for i := range x {
		series.Y[i] = of(x[i])
	}
	return series
}
