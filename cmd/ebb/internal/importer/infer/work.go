package infer

import (
	"math"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/service"
)

const (
	// Under fewestVaried spans, work is given as constant.
	fewestVaried = 5
	// leastAssumedWorkers is about what a server's default is.
	leastAssumedWorkers = 100
)

// ownWork is the time in which a request had a worker and no call in progress.
// It is not clear if a wait for a pool may have hidden some of it.
func (r *request) ownWork() (work time.Duration, isClear bool) {
	busyUntil, isClear := r.start+r.queued, true
	for _, c := range r.calls {
		if c.isRetry || c.node == nil {
			continue
		}
		if idle := min(c.sent, r.end) - busyUntil; idle > 0 {
			work, isClear = work+max(0, idle-c.held), isClear && c.held == 0
		}
		busyUntil = max(busyUntil, c.last().received)
	}
	return work + max(0, r.end-busyUntil), isClear
}

// work is the sample of the node's own work, from the most trustworthy spans that it has enough of.
func (n *node) work() sample {
	var best, rough, all []time.Duration
	for _, r := range n.requests {
		work, isClear := r.ownWork()
		all = append(all, work)
		if r.lost || r.abandoned() || !r.isWhole() && n.of.seen > 0 {
			continue
		}
		rough = append(rough, work)
		if isClear {
			best = append(best, work)
		}
	}
	switch {
	case len(best) >= min(fewestVaried, len(rough)) && len(best) > 0:
		return sorted(best)
	case len(rough) > 0:
		return sorted(rough)
	}
	return sorted(all)
}

// percentileSets run from the easiest to read to the closest.
var percentileSets = [][]float64{
	{10, 50, 90},
	{10, 50, 90, 99},
	{5, 25, 50, 75, 90, 95, 99},
	{1, 10, 20, 30, 40, 50, 60, 70, 80, 85, 90, 93, 95, 97, 98, 99, 99.5, 99.9},
}

// distribution is the first text that has the sample's shape, and its mean, on which capacity rests.
func distribution(s sample) string {
	mean := s.mean()
	if len(s) < fewestVaried || s[len(s)-1]-s[0] <= max(mean/50, time.Microsecond) {
		return timeText(mean)
	}
	best, least := "", math.Inf(1)
	for _, set := range percentileSets {
		if best != "" && len(s) < 4*len(set) {
			break
		}
		var words []string
		for _, p := range set {
			words = append(words, "p"+units.FormatNumber(p)+"="+timeText(max(time.Microsecond, s.at(p/100))))
		}
		text := strings.Join(append(words, "max="+timeText(max(time.Microsecond, s[len(s)-1]))), " ")
		d, err := service.ParseDistribution(text)
		off := math.Abs(float64(d.Mean-mean)) / float64(mean)
		if err == nil && (best == "" || off < least*0.7) {
			best, least = text, off
		}
		if least < 0.02 || least < 0.1 && (len(s) < 100 || mean < time.Millisecond) {
			break
		}
	}
	return best
}

func timeText(t time.Duration) string {
	return units.FormatDuration(time.Duration(math.Round(rounded(float64(t)))))
}

// assumedWorkers is enough never to queue at the scenario's load, or at several times that.
// Busiest is the most requests that were seen at once on one replica.
func (s *system) assumedWorkers(t *tracedService) (workers, busiest int) {
	var busy float64 // in seconds
	for _, own := range groupBy(t.requests, (*request).instance) {
		busiest = max(busiest, peak(mapped(own, func(r *request) interval { return interval{r.start, r.end} })))
	}
	for _, r := range t.requests {
		busy += (r.end - r.start).Seconds() * s.weight(r)
	}
	need := max(leastAssumedWorkers, 4*float64(busiest), 10*busy*s.perSecond/float64(t.replicas))
	unit := math.Pow(10, math.Floor(math.Log10(need)))
	return int(min(math.Ceil(need/unit)*unit, 1e9)), busiest
}

// faults counts the requests that failed by the node's own doing, and those that it never answered.
func (n *node) faults() (errors, lost, of int) {
	for _, r := range n.requests {
		switch {
		case r.abandoned() || r.isFragment():
			continue
		case r.lost && r.queued <= r.elapsed()/2: // or else its queue explains it
			lost++
		case r.failed && !r.timedOut && !r.callFailed():
			errors++
		}
		of++
	}
	return errors, lost, of
}

func (r *request) callFailed() bool {
	return count(r.calls, func(c *request) bool { return c.failed && c.retry == nil }) > 0
}
