package core

import (
	"math"
	"time"
)

const windowBuckets = 10

// window counts good and bad results over a sliding span, in tenths of it.
type window struct {
	buckets   [windowBuckets]tally[uint32]
	sum       tally[uint64]
	bucketEnd time.Duration
	current   int
}

type tally[T uint32 | uint64] struct{ good, bad T }

// advance forgets what has grown too old. A clock that steps back changes nothing.
func (w *window) advance(span, now time.Duration) {
	if now < w.bucketEnd {
		return
	}
	width := max(1, span/windowBuckets)
	behind := now - w.bucketEnd
	for range min(behind/width+1, windowBuckets) {
		w.current = (w.current + 1) % windowBuckets
		oldest := &w.buckets[w.current]
		w.sum.good -= uint64(oldest.good)
		w.sum.bad -= uint64(oldest.bad)
		*oldest = tally[uint32]{}
	}
	w.bucketEnd = Later(now-behind%width, width)
}

// add drops what a bucket cannot hold, past four billion of a kind.
func (w *window) add(good, bad uint64) {
	bucket := &w.buckets[w.current]
	good, bad = min(good, uint64(math.MaxUint32-bucket.good)), min(bad, uint64(math.MaxUint32-bucket.bad))
	bucket.good += uint32(good)
	bucket.bad += uint32(bad)
	w.sum.good += good
	w.sum.bad += bad
}

func (w *window) record(good bool) {
	if good {
		w.add(1, 0)
	} else {
		w.add(0, 1)
	}
}

func (w *window) total() uint64 { return w.sum.good + w.sum.bad }
