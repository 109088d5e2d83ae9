package channel

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	model "github.com/ebbretry/ebb/sim/channel"
)

type result = model.Result

// measureList collects a report's measures, in the order of their columns.
type measureList []report.Measure[result]

// add appends a measure. One that is not shown is left out of the terminal's table.
func (l *measureList) add(shown bool, key, label string, format report.Format, of func(result) float64) {
	measure := report.NewMeasure(key, label, format, of)
	measure.Detail = !shown
	*l = append(*l, measure)
}

// measures returns every figure of the protocol. A sweep has a row for each point, so its table shows only the
// figures that bear on its question.
func (s *simulation) measures() []report.Measure[result] {
	var (
		single    = !s.sweep
		link      = s.Protocol.SensesCarrier()
		linkSweep = link && s.sweep && !s.burst
		list      measureList
	)
	list.add(true, "throughput", "throughput", report.Share, func(r result) float64 { return r.Throughput })
	if link {
		list.add(single || s.saturated, "mbps", "Mbit/s", report.Ratio,
			func(r result) float64 { return r.Throughput * s.Link.Bitrate })
		list.add(single, "overhead", "overhead", report.Share, func(r result) float64 { return r.Overhead })
	}
	list.add(single || !s.burst, "collisions", "collisions", report.Share,
		func(r result) float64 { return r.Collisions })
	neverIdle := s.burst || link && s.saturated
	list.add(single || !neverIdle, "idle", "idle", report.Share,
		func(r result) float64 { return r.Idle })
	list.add(!linkSweep, "attempts", "attempts a frame", report.Ratio, result.AttemptsPerFrame)
	list.add(single, "delivered", "delivered", report.Tenths, func(r result) float64 { return float64(r.Delivered) })
	list.add(s.Protocol.TakesPolicy() && (single || s.Protocol != model.WiFi), "dropped", "dropped", report.Tenths,
		func(r result) float64 { return float64(r.Dropped) })
	// ALOHA's stations hold no frames, so they have no backlog, delay or fairness.
	if !s.Protocol.TakesPolicy() {
		return list
	}
	list.add(false, "drop_share", "share dropped", report.Share, result.DropShare)
	s.addBacklog(&list)
	s.addDelay(&list, "p50", func(r result) float64 { return r.Delay.P50 })
	s.addDelay(&list, "p90", func(r result) float64 { return r.Delay.P90 })
	s.addDelay(&list, "p99", func(r result) float64 { return r.Delay.P99 })
	if !s.burst {
		s.addFairness(&list)
	}
	return list
}

// addBacklog adds what became of the frames that could not go at once.
func (s *simulation) addBacklog(list *measureList) {
	single, link := !s.sweep, s.Protocol.SensesCarrier()
	switch {
	case s.burst:
		list.add(true, "drain_slots", "slots to drain", report.Tenths, func(r result) float64 { return r.Slots })
		if link {
			list.add(single, "drain_ms", "ms to drain", report.Ratio,
				func(r result) float64 { return s.milliseconds(r.Slots) })
		}
	case s.saturated:
	case link:
		list.add(single, "waiting", "still queued", report.Tenths, func(r result) float64 { return float64(r.Waiting) })
	default:
		list.add(single, "blocked", "turned away", report.Tenths, func(r result) float64 { return float64(r.Blocked) })
	}
}

// addDelay adds one percentile of the delay: in slots and, on a link, in milliseconds.
func (s *simulation) addDelay(list *measureList, name string, slots func(result) float64) {
	single, link := !s.sweep, s.Protocol.SensesCarrier()
	list.add(single && !link, "delay_"+name, "delay "+name+", slots", report.Tenths, slots)
	if link {
		list.add(single, "delay_"+name+"_ms", "delay "+name+", ms", report.Ratio,
			func(r result) float64 { return s.milliseconds(slots(r)) })
	}
}

func (s *simulation) addFairness(list *measureList) {
	shown := s.showsFairness()
	list.add(shown && !s.sweep, "fairness", "fairness", report.Ratio, func(r result) float64 { return r.Fairness })
	list.add(shown, "fairness_short", "short-term fairness", report.Ratio,
		func(r result) float64 { return r.ShortFairness })
	list.add(shown && !s.sweep, "longest_streak", "longest streak", report.Tenths,
		func(r result) float64 { return float64(r.LongestStreak) })
}

// showsFairness reports whether the table has a figure of fairness, which matters
// where stations have frames queued. Of the sweeps, only Ethernet's shows the capture effect.
func (s *simulation) showsFairness() bool {
	if s.sweep {
		return s.saturated && s.Protocol == model.Ethernet
	}
	return s.saturated || !s.burst && s.Protocol.SensesCarrier()
}

// milliseconds converts a number of the link's slots to milliseconds.
func (s *simulation) milliseconds(slots float64) float64 {
	return slots * (float64(s.LinkSlot()) / float64(time.Millisecond))
}

func (s *simulation) theoryColumns() []report.Column {
	columns := []report.Column{{Key: "theory", Label: "theory", Format: report.Share}}
	switch {
	case s.saturated && s.Protocol == model.Ethernet:
		columns[0].Label = "ideal"
	case s.saturated && s.Protocol == model.WiFi:
		columns = append(columns, report.Column{Key: "theory_2000", Label: "2000 formula", Format: report.Share})
	}
	return columns
}
