package infer

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A rate needs fewestTimed requests.
	fewestTimed = 5
	// Traces show who waited for whom only if they hold at least wholeEnough of the requests.
	wholeEnough = 0.75
)

// load turns counts of traced requests into rates.
type load struct {
	perSecond float64       // that a traced request of weight 1 stands for
	window    time.Duration // 0 if it is not known
	recorded  float64       // the share of all requests that the traces hold
	isPaced   bool
}

// complete reports whether the traces hold enough of the requests to show queues.
func (s *system) complete() bool { return s.recorded >= wholeEnough }

// weight is how many requests a traced one stands for by its own account, which a share that the user gave overrules.
func (s *system) weight(r *request) float64 {
	if s.Sampled > 0 {
		return 1
	}
	return float64(r.span.Weight)
}

func (s *system) totalWeight(requests []*request) (total float64) {
	for _, r := range requests {
		total += s.weight(r)
	}
	return total
}

// rateOf is the real rate, a second, for which the requests stand.
func (s *system) rateOf(requests []*request) float64 { return s.totalWeight(requests) * s.perSecond }

// measureLoad finds the rate of requests from the gaps between the traces' starts, and from the options.
func (s *system) measureLoad() {
	first := s.entries
	if len(first) == 0 {
		first = s.background
	}
	all := slices.Concat(first, s.rootless)
	gaps, weight := gapsOf(all), s.totalWeight(first)
	s.recorded = cmp.Or(s.Sampled, 1) * s.set.Kept * (float64(len(first)) / weight)
	s.perSecond = 1 / weight
	if gap := gaps.mean(); s.traceCount >= fewestTimed && gap > 0 {
		s.window = gap * time.Duration(len(all))
		s.perSecond = 1 / gap.Seconds() / s.recorded / weight
		s.isPaced = isPaced(gaps)
	}
	if s.Rate > 0 {
		s.perSecond = s.Rate / weight
		if s.window > 0 {
			s.recorded = min(s.set.Kept, float64(len(all))/s.window.Seconds()/s.Rate)
		}
	}
	if s.window == 0 {
		s.recorded = 0
	}
}

// gapsOf returns the times between the starts of some requests, while their traffic ran.
func gapsOf(requests []*request) sample {
	starts := sampleOf(requests, func(r *request) time.Duration { return r.start })
	gaps := make([]time.Duration, len(starts)-1)
	for i := range gaps {
		gaps[i] = starts[i+1] - starts[i]
	}
	long := 50 * sorted(slices.Clone(gaps)).at(0.9)
	// A few requests well before or after the rest are strays, such as a try by hand.
	few, from, to := int(rareEntry*float64(len(gaps))), 0, len(gaps)
	for i := range min(few, fewestTimed) {
		if gaps[i] > long {
			from = i + 1
		}
		if last := len(gaps) - 1 - i; gaps[last] > long {
			to = last
		}
	}
	// Traces from two days, or from one broken clock, must not make a quiet hour of a busy minute.
	return sorted(filter(gaps[from:to], func(gap time.Duration) bool { return gap < max(time.Minute, long) }))
}

// isPaced reports whether requests came evenly, and not at random.
func isPaced(gaps sample) bool { return len(gaps) >= wellSeen && gaps.at(0.1) > gaps.mean()*2/3 }
