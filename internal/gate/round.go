package gate

import "time"

// round is a measurement of the handler under one limit. Times are in nanoseconds.
type round struct {
	began time.Duration
	// skip is how many requests must yet end before it begins, because they ran under another limit.
	skip int

	arrived, waited int
	ended, wasted   int
	occupancy       float64       // the requests running, summed over time
	sum, squares    float64       // of the latencies
	idle, busy      time.Duration // it is idle while under a quarter of the limit is in use
	least           float64
}

func (r *round) record(latency float64) {
	r.ended++
	if r.ended == 1 || latency < r.least {
		r.least = latency
	}
	r.sum += latency
	r.squares += latency * latency
}

func (r *round) meanLatency() float64 { return r.sum / float64(r.ended) }

// spread is the variance of the latencies over the square of their mean.
func (r *round) spread() float64 { return r.squares*float64(r.ended)/max(1, r.sum*r.sum) - 1 }

// measure gives the throughput and the latency, whose product is the mean concurrency (Little's law).
func (r *round) measure(now time.Duration) (rate, latency float64) {
	// Counting is the steadier measure, but for work so even that requests end in batches.
	latency = r.occupancy / float64(r.ended)
	if r.spread() < 0.25 {
		latency = r.meanLatency()
	}
	latency = max(1, latency)
	return r.occupancy / float64(max(1, now-r.began)) / latency, latency
}

func (r *round) mostlyWasted() bool { return 2*r.wasted > r.ended }

// harmful reports whether more callers gave up than a tail of slow requests explains.
func (r *round) harmful() bool { return r.wasted >= max(4, r.ended/20) }

// saturated reports whether a queue stood at the gate, so that the limit set the concurrency.
// Most requests of a burst wait too, but between bursts the handler is idle.
func (r *round) saturated() bool { return 5*r.waited >= 4*r.arrived && r.idle <= r.busy/4 }

// behind reports whether more requests arrived than ended, and not by chance.
func (r *round) behind() bool { return clearlyAbove(float64(r.arrived), float64(r.ended)) }
