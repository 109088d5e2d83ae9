package channel

import (
	"bytes"
	"math"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"
)

// The marks of Result.Strip and Trace.Outcomes.
const (
	MarkSuccess   = '#'
	MarkCollision = 'x'
	MarkIdle      = '.'
)

const stripLength = 64

// period is a time during which the channel was busy, in ticks.
type period struct {
	from, to int64
	collided bool
}

// meter turns busy periods into a Result.
type meter struct {
	Result
	timing
	end                 int64
	goodTicks, badTicks int64
	busyUntil           int64
	recent              [stripLength]period
	periods             uint64
	delays              *hdrhistogram.Histogram
	wins                wins
}

func newMeter(stations int, t timing, end int64) meter {
	return meter{timing: t, end: end, wins: wins{by: make([]tally, stations)}}
}

func (m *meter) timeDelays() { m.delays = hdrhistogram.New(1, m.end+2*m.success+m.slot, 3) }

func (m *meter) delay(ticks int64) {
	_ = m.delays.RecordValue(ticks) // the range covers the whole run
}

// busy counts a period in which the senders held the channel. It leaves out any part after the end of the run.
func (m *meter) busy(from, to int64, senders []sender) {
	m.Attempts += int64(len(senders))
	m.busyUntil = min(to, m.end)
	m.recent[m.periods%stripLength] = period{from, m.busyUntil, len(senders) > 1}
	m.periods++
	if len(senders) > 1 {
		m.badTicks += m.busyUntil - from
		return
	}
	m.goodTicks += m.busyUntil - from
	m.Delivered++
	m.wins.add(senders[0].id)
}

func (m *meter) result() Result {
	r, good := m.Result, ratio(m.goodTicks, m.end)
	r.Throughput = good * (m.payload / float64(m.success))
	r.Overhead = good - r.Throughput
	r.Collisions, r.Idle = ratio(m.badTicks, m.end), ratio(m.end-m.goodTicks-m.badTicks, m.end)
	r.Slots, r.Strip = ratio(m.end, m.slot), m.strip()
	r.Delay = Percentiles{m.percentile(50), m.percentile(90), m.percentile(99)}
	r.Fairness = m.wins.fairness()
	r.ShortFairness = m.wins.windowSum / float64(m.wins.windows)
	r.LongestStreak = m.wins.longest
	return r
}

func (m *meter) percentile(p float64) float64 {
	if m.delays == nil || m.Delivered == 0 {
		return math.NaN()
	}
	return ratio(m.delays.ValueAtPercentile(p), m.slot)
}

// strip draws the end of the run, with a mark for each frame time.
func (m *meter) strip() string {
	var marks []byte
	add := func(mark byte, ticks, least int64) {
		frames := min(max((ticks+m.success/2)/m.success, least), stripLength)
		marks = append(marks, bytes.Repeat([]byte{mark}, int(frames))...)
	}
	// If earlier periods are forgotten, the idle time before the first is wrong, but falls off the strip.
	var at int64
	for i := m.periods - min(m.periods, stripLength); i < m.periods; i++ {
		p := m.recent[i%stripLength]
		add(MarkIdle, p.from-at, 0)
		add(p.mark(), p.to-p.from, 1)
		at = p.to
	}
	add(MarkIdle, m.end-at, 0)
	return string(marks[max(0, len(marks)-stripLength):])
}

func (p period) mark() byte {
	if p.collided {
		return MarkCollision
	}
	return MarkSuccess
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return float64(a) / float64(b)
}
