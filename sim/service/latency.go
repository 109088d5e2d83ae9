package service

import (
	"math"
	"slices"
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
	// histogram is in microseconds. It is large, so it is made only for more than one batch.
	histogram  *hdrhistogram.Histogram
	digits     int             // that are significant in it
	unrecorded []time.Duration // the batch that is not yet in it
	weight     int64           // how many calls each one that is added counts as
	count      int64
	countsOnly bool    // it keeps no times, and so has no summary
	sum        float64 // in nanoseconds, for an exact mean
}

// newLatencies returns one of so many records of its kind. The more there are, the coarser each is.
func newLatencies(among, weight int) latencies {
	return latencies{digits: 3 - oneIf(among > maxFineHistograms), weight: int64(weight)}
}

func (l *latencies) add(latency time.Duration) {
	l.count += l.weight
	if l.countsOnly {
		return
	}
	l.sum += float64(latency) * float64(l.weight)
	l.unrecorded = append(l.unrecorded, latency)
	if len(l.unrecorded) == latencyBatch {
		l.flushTo(l)
	}
}

// flushTo moves the batch into a record's histogram.
func (l *latencies) flushTo(to *latencies) {
	if to.histogram == nil {
		to.histogram = hdrhistogram.New(1, longestLatency.Microseconds(), to.digits)
	}
	for _, latency := range l.unrecorded {
		// It is in range, so this cannot fail.
		_ = to.histogram.RecordValues(min(latency, longestLatency).Microseconds(), l.weight)
	}
	l.unrecorded = l.unrecorded[:0]
}

// merge adds all of another record's latencies to this one, and uses that one up.
func (l *latencies) merge(other *latencies) {
	if l.countsOnly {
		return
	}
	other.flushTo(l)
	if other.histogram != nil {
		l.histogram.Merge(other.histogram)
	}
	l.count += other.count
	l.sum += other.sum
}

func (l *latencies) summary() Latency {
	if l.count == 0 || l.countsOnly {
		return Latency{math.NaN(), math.NaN(), math.NaN(), math.NaN()}
	}
	mean := l.sum / float64(l.count) / 1e9
	return Latency{Mean: mean, P50: l.percentile(50), P90: l.percentile(90), P99: l.percentile(99)}
}

// percentile is in seconds. The record must not be empty.
func (l *latencies) percentile(p float64) float64 {
	if l.histogram == nil {
		slices.Sort(l.unrecorded)
		rank := max(1, int(math.Round(p/100*float64(len(l.unrecorded)))))
		return l.unrecorded[rank-1].Seconds()
	}
	l.flushTo(l)
	return float64(l.histogram.ValueAtPercentile(p)) / 1e6
}
