package core

import (
	"math"
	"time"
)

const (
	// Buckets are 9% apart, from 16µs to a minute.
	bucketsPerDoubling = 8
	leastLatencyLog2   = 14
	latencyBuckets     = 22 * bucketsPerDoubling
	// tailKept is about how many samples above the percentile are remembered.
	tailKept     = 25
	refreshEvery = 16
)

// latencies follows a percentile of recent times, in a histogram whose counts are halved as it fills.
type latencies struct {
	counts     [latencyBuckets]uint16
	total      int32
	percentile time.Duration // the top of its bucket, or 0 while there are too few samples
}

// add takes one time, and now and then works out the percentile afresh.
func (l *latencies) add(took time.Duration, percentile float64) {
	bucket := (math.Log2(float64(max(1, took))) - leastLatencyLog2) * bucketsPerDoubling
	l.counts[int(min(max(bucket, 0), latencyBuckets-1))]++
	l.total++
	tail := float64(l.total) * (100 - percentile) / 100
	if tail >= 1-slack && (l.percentile == 0 || l.total%refreshEvery == 0) {
		l.refresh(tail)
	}
	if tail >= 2*tailKept {
		l.total = 0
		for i := range l.counts {
			l.counts[i] /= 2
			l.total += int32(l.counts[i])
		}
	}
}

// refresh finds the lowest bucket that has no more than tail samples above it.
func (l *latencies) refresh(tail float64) {
	top, above := latencyBuckets-1, 0.0
	for ; top > 0 && above+float64(l.counts[top]) <= tail+slack; top-- {
		above += float64(l.counts[top])
	}
	l.percentile = time.Duration(math.Exp2(float64(top+1)/bucketsPerDoubling + leastLatencyLog2))
}
