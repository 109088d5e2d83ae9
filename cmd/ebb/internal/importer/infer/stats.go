package infer

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// sample is times in rising order. Every figure of an empty one is 0.
type sample []time.Duration

func sorted(times []time.Duration) sample {
	slices.Sort(times)
	return times
}

func sampleOf[T any](items []T, of func(T) time.Duration) sample { return sorted(mapped(items, of)) }

// at is the time that a share of the sample is below.
func (s sample) at(share float64) time.Duration {
	if len(s) == 0 {
		return 0
	}
	place := min(max(share*float64(len(s))-0.5, 0), float64(len(s)-1))
	below := int(place)
	return s[below] + time.Duration((place-float64(below))*float64(s[min(below+1, len(s)-1)]-s[below]))
}

func (s sample) median() time.Duration { return s.at(0.5) }
func (s sample) mean() time.Duration   { return s.meanUpTo(math.MaxInt64) }

// meanUpTo counts any longer time as the longest given.
func (s sample) meanUpTo(longest time.Duration) time.Duration {
	var m moments
	for _, t := range s {
		m.add(float64(min(t, longest)))
	}
	return time.Duration(m.mean)
}

// moments keeps a running mean and variance.
type moments struct{ n, mean, squares float64 }

func (m *moments) add(x float64) {
	m.n++
	step := x - m.mean
	m.mean += step / m.n
	m.squares += step * (x - m.mean)
}

func (m moments) variance() float64 { return m.squares / max(1, m.n) }

// rounded keeps three digits.
func rounded(x float64) float64 {
	if x <= 0 {
		return 0
	}
	if unit := math.Pow(10, math.Floor(math.Log10(x))-2); unit >= 1 {
		return math.Round(x/unit) * unit
	}
	scale := math.Pow(10, 2-math.Floor(math.Log10(x)))
	return math.Round(x*scale) / scale
}

// roundest is the time in a range that a person is likeliest to have typed.
func roundest(near, low, high time.Duration) time.Duration {
	for unit := time.Hour / 36; unit > 1; unit /= 10 {
		for _, step := range []time.Duration{unit, unit / 2} {
			if t := near.Round(step); t >= max(low, 1) && t <= high {
				return t
			}
		}
	}
	return near
}

// groupBy returns the largest group first, and equal ones in the order in which they appear.
// A group may share the memory of items.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	// One group is usual, and needs no copy.
	if len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return key(item) != key(items[0]) }) {
		return [][]T{items}
	}
	index := map[K]int{}
	for _, item := range items {
		i, known := index[key(item)]
		if !known {
			i, groups = len(groups), append(groups, nil)
			index[key(item)] = i
		}
		groups[i] = append(groups[i], item)
	}
	slices.SortStableFunc(groups, func(a, b []T) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

func filter[T any](items []T, keep func(T) bool) []T {
	kept := make([]T, 0, count(items, keep))
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func count[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}

// interval is a time during which something was in progress.
type interval struct{ from, to time.Duration }

func (i interval) compare(other interval) int {
	if i.from != other.from {
		return cmp.Compare(i.from, other.from)
	}
	return cmp.Compare(i.to, other.to)
}

// peak is the most intervals that overlap.
func peak(intervals []interval) (most int) {
	starts := sampleOf(intervals, func(i interval) time.Duration { return i.from })
	ends := sampleOf(intervals, func(i interval) time.Duration { return i.to })
	ended := 0
	for begun, start := range starts {
		for ended < begun && ends[ended] <= start {
			ended++
		}
		most = max(most, begun+1-ended)
	}
	return most
}

func mapped[T, U any](items []T, of func(T) U) []U {
	all := make([]U, len(items))
	for i, item := range items {
		all[i] = of(item)
	}
	return all
}
