package traces

import (
	"slices"
	"time"
)

const (
	// widestEdge is twice the usual time between an SDK's batches.
	widestEdge = 10 * time.Second
	// A recording is live if its last span ended no further than this from the end of the recording.
	liveWithin = time.Minute
)

// TrimEdges takes the ragged start and end off a live recording that ended at now. It returns how many traces it took.
//
// Each service sends its batches at its own moments. So at either end, there are some seconds for which a service's
// spans arrived and its callers' did not, and it would pass for an entry point. Every trace of those seconds goes,
// whole or not, so that the rates stay right.
func (s *Set) TrimEdges(now time.Time) int {
	began := map[uint64]time.Duration{}
	first, last := s.Spans[0].Start, s.Spans[0].Start
	for i := range s.Spans {
		span := &s.Spans[i]
		first, last = min(first, span.Start), max(last, span.Start)
		if start, seen := began[span.Trace]; !seen || span.Start < start {
			began[span.Trace] = span.Start
		}
	}
	if now.Sub(time.Unix(0, int64(last))).Abs() > liveWithin {
		return 0
	}
	edge := min(widestEdge, (last-first)/4)
	from, to := first, last
	for _, trace := range s.cutTraces() {
		switch start := began[trace]; {
		case start < first+edge:
			from = max(from, start+1)
		case start > last-edge:
			to = min(to, start-1)
		}
	}
	trimmed := 0
	for _, start := range began {
		if start < from || start > to {
			trimmed++
		}
	}
	if trimmed == len(began) {
		return 0
	}
	held := len(s.Spans)
	s.Spans = slices.DeleteFunc(s.Spans, func(span Span) bool {
		return began[span.Trace] < from || began[span.Trace] > to
	})
	s.Read -= held - len(s.Spans)
	return trimmed
}

// cutTraces lists the traces in which a span lacks its parent, though most spans of its operation have theirs.
// That leaves out an operation whose callers never send spans.
func (s *Set) cutTraces() (cut []uint64) {
	key := func(trace, id uint64) uint64 { return trace*31 + id } // both are hashes
	present := make([]uint64, len(s.Spans))
	for i := range s.Spans {
		present[i] = key(s.Spans[i].Trace, s.Spans[i].ID)
	}
	slices.Sort(present)
	type operation struct{ service, name Name }
	whole, orphaned := map[operation]int{}, map[operation][]uint64{}
	for i := range s.Spans {
		span := &s.Spans[i]
		op := operation{span.Service, span.Operation}
		if _, found := slices.BinarySearch(present, key(span.Trace, span.Parent)); found {
			whole[op]++
		} else if span.Parent != 0 {
			orphaned[op] = append(orphaned[op], span.Trace)
		}
	}
	for op, traces := range orphaned {
		if whole[op] > len(traces) {
			cut = append(cut, traces...)
		}
	}
	return cut
}
