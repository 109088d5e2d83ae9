package infer

import (
	"slices"
	"time"
)

// turn is a use of a limited thing, and when it was wanted.
type turn struct {
	*request
	ready time.Duration
	interval
}

// findCeiling finds a limit from spans that leave their wait out. No more than so many ever
// overlap, and one that was wanted while all places were taken begins just as another ends.
// That handover may take slack. The function also returns how long it usually does take.
// It sorts each group.
func findCeiling(groups [][]turn, slack time.Duration) (found limit, handover time.Duration) {
	var levels []int // for each turn, how many were in progress as it began, itself included
	for _, turns := range groups {
		slices.SortFunc(turns, func(a, b turn) int { return a.compare(b.interval) })
		// A span may end a little after it gave up its place.
		ends, ended := sampleOf(turns, func(t turn) time.Duration { return t.to - (t.to-t.from)/10 }), 0
		for begun, t := range turns {
			for ended < begun && ends[ended] <= t.from {
				ended++
			}
			levels = append(levels, begun+1-ended)
		}
	}
	if len(levels) == 0 {
		return limit{}, 0
	}
	// On a busy machine a few end much later than that.
	slices.Sort(levels)
	size := levels[len(levels)-1-len(levels)/50]
	for ; size <= levels[len(levels)-1] && found.size == 0; size++ {
		within, _ := slices.BinarySearch(levels, size+1)
		above := len(levels) - within
		waits, handovers := waitsAt(groups, size, slack)
		// A limit further up sets a ceiling too, at which a few turns are late by chance. At a true one, many wait.
		below, _ := slices.BinarySearch(levels, size)
		enough := max(2*fewestWaits+10*above, (within-below)/8)
		// The rest may have been at their own work when the place came free.
		prompt, _ := slices.BinarySearch(handovers, waits.median()/10+slack+1)
		if prompt >= enough && 3*prompt >= len(waits) {
			found, handover = limit{size: size, waited: prompt}, handovers[:prompt].median()
		}
		if above > 0 {
			size = max(size, levels[len(levels)-1-above/4]-1)
		}
	}
	return found, handover
}

// waitsAt takes the turns that would have waited for one of so many places. It returns
// how long each would have, and how far from the end of that it really began.
func waitsAt(groups [][]turn, size int, slack time.Duration) (waits, handovers sample) {
	for _, turns := range groups {
		places := newPlaces(min(size, len(turns)))
		for _, t := range turns {
			if freed := places.take(t.to); freed-t.ready > max(2*slack, (t.to-t.from)/20) {
				waits, handovers = append(waits, freed-t.ready), append(handovers, (t.from-freed).Abs())
			}
		}
	}
	return sorted(waits), sorted(handovers)
}

// places are the times at which the places of a limit come free, as a heap.
type places []time.Duration

func newPlaces(size int) places { return make(places, size) }

// take returns when the first place comes free, and holds it until the end given.
func (p places) take(end time.Duration) (freed time.Duration) {
	freed, p[0] = p[0], max(p[0], end)
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < len(p) && p[child+1] < p[child] {
			child++
		}
		if child >= len(p) || p[i] <= p[child] {
			return freed
		}
		p[i], p[child], i = p[child], p[i], child
	}
}
