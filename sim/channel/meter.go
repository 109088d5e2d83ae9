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

// FairnessWindow is the frames for each station in a stretch of Result.ShortFairness.
const FairnessWindow = 5

const stripLength = 64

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

// busy counts only the part of a period that lies within the run.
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

// wins follows who delivers the frames.
type wins struct {
	by              []tally
	last            int32
	streak, longest int64
	inWindow        int
	windows         int
	windowSum       float64
}

type tally struct {
	total, inWindow int32
}

func (w *wins) add(id int32) {
	if id != w.last {
		w.last, w.streak = id, 0
	}
	w.streak++
	w.longest = max(w.longest, w.streak)
	w.by[id].total++
	w.by[id].inWindow++
	w.inWindow++
	if w.inWindow < FairnessWindow*len(w.by) {
		return
	}
	var squares float64
	for i := range w.by {
		x := float64(w.by[i].inWindow)
		squares += x * x
		w.by[i].inWindow = 0
	}
	w.windowSum += w.jain(float64(w.inWindow), squares)
	w.windows++
	w.inWindow = 0
}

func (w *wins) fairness() float64 {
	var sum, squares float64
	for _, t := range w.by {
		x := float64(t.total)
		sum, squares = sum+x, squares+x*x
	}
	return w.jain(sum, squares)
}

func (w *wins) jain(sum, squares float64) float64 { return sum * sum / (float64(len(w.by)) * squares) }

func ratio(a, b int64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return float64(a) / float64(b)
}
