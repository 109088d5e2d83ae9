package service

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// longestLatency is the top of a histogram. A longer time is recorded as this.
	longestLatency = 10 * maxDuration
	// A histogram of three significant digits takes 300 KB, so when there are more than this, each gets two.
	maxFineHistograms = 64
	// Latencies go to the histogram in batches, in which its cache misses overlap.
	latencyBatch = 256
)

// latencies records how long the calls that succeeded took.
type latencies struct {
	histogram  *hdrhistogram.Histogram // in microseconds
	unrecorded []time.Duration         // the batch that is not yet in it
	sum        float64                 // in nanoseconds, for an exact mean
}

// newLatencies returns one of so many records of its kind. The more there are, the coarser each is.
func newLatencies(among int) latencies {
	digits := 3
	if among > maxFineHistograms {
		digits = 2
	}
	return latencies{histogram: hdrhistogram.New(1, longestLatency.Microseconds(), digits)}
}

func (l *latencies) add(latency time.Duration) {
	l.sum += float64(latency)
	l.unrecorded = append(l.unrecorded, latency)
	if len(l.unrecorded) == latencyBatch {
		l.flush()
	}
}

func (l *latencies) flush() {
	for _, latency := range l.unrecorded {
		_ = l.histogram.RecordValue(min(latency, longestLatency).Microseconds()) // it is in range, so this cannot fail
	}
	l.unrecorded = l.unrecorded[:0]
}

func (l *latencies) count() int64 { return l.histogram.TotalCount() + int64(len(l.unrecorded)) }

// merge adds all of another record's latencies to this one.
func (l *latencies) merge(other *latencies) {
	other.flush()
	l.histogram.Merge(other.histogram)
	l.sum += other.sum
}

func (l *latencies) summary() Latency {
	l.flush()
	if l.count() == 0 {
		return Latency{math.NaN(), math.NaN(), math.NaN(), math.NaN()}
	}
	percentile := func(p float64) float64 { return float64(l.histogram.ValueAtPercentile(p)) / 1e6 }
	mean := l.sum / float64(l.count()) / 1e9
	return Latency{Mean: mean, P50: percentile(50), P90: percentile(90), P99: percentile(99)}
}
