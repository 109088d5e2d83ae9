package fit

import (
	"slices"
	"time"
)

// mostRetries bounds the work of a fit. Curves have reached their cap long before.
const mostRetries = 40

// A sample is the gaps of many calls, in seconds.
type sample struct {
	byRetry  [][]float64 // a column for each retry, with that gap of every call that got so far
	previous [][]float64 // the gap before each of those, or 0
	sorted   [][]float64 // the columns of byRetry, each in ascending order
}

func newSample(calls [][]time.Duration) *sample {
	s := new(sample)
	for _, gaps := range calls {
		previous := 0.0
		for i, gap := range gaps[:min(len(gaps), mostRetries)] {
			if i == len(s.byRetry) {
				s.byRetry, s.previous = append(s.byRetry, nil), append(s.previous, nil)
			}
			s.byRetry[i] = append(s.byRetry[i], gap.Seconds())
			s.previous[i] = append(s.previous[i], previous)
			previous = gap.Seconds()
		}
	}
	for _, column := range s.byRetry {
		s.sorted = append(s.sorted, slices.Sorted(slices.Values(column)))
	}
	return s
}

// quantile returns the gap below which lies a share of column i.
func (s *sample) quantile(i int, share float64) float64 {
	return s.sorted[i][int(share*float64(len(s.sorted[i])-1)+0.49)]
}

// middle is the mean of a column's quartiles, which a stall hardly moves.
func (s *sample) middle(i int) float64 {
	return max(1e-5, (s.quantile(i, 0.25)+s.quantile(i, 0.75))/2)
}

// spread estimates the jitter. The middle half of a uniform range is half as wide as the whole.
func (s *sample) spread() float64 {
	var widths, middles float64
	for i, column := range s.sorted {
		weight := float64(len(column) - 1)
		widths += weight * (s.quantile(i, 0.75) - s.quantile(i, 0.25))
		middles += weight * s.middle(i)
	}
	if middles == 0 {
		return 0
	}
	return min(1, 2*widths/(middles+widths))
}
