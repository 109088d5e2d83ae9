package gate

import "time"

// growth watches an open gate for a queue that most requests join, but not all, as before a pool that cache hits do
// without.
// Those overtake it, so few are unanswered. What shows is that each time the concurrency doubles, so does the
// latency, and the throughput does not move.
//
// A queue that few requests join is left alone: a limit on all would refuse more than it saved.
type growth struct {
	// latencyBefore is the usual latency when the concurrency was last steady.
	latencyBefore float64

	from                int // the concurrency at which this doubling began
	began               time.Duration
	ended               int
	sum, squares, cubes float64 // of the latencies
	last                doubling
	inARow              int
}

// doubling describes the time in which the concurrency doubled.
type doubling struct {
	pace, rate, latency float64 // pace is the growth in each nanosecond
	// explained is the share of the concurrency that the requests which ended account for, by Little's law.
	// Behind a queue it is the inverse of the overload. It is near zero while slow requests fill an idle handler.
	explained float64
}

func (g *growth) restart(running int, latency float64, now time.Duration) {
	*g = growth{latencyBefore: latency, from: max(running, unansweredSlack), began: now}
}

// showsQueue is told of each request that ends. A cold handler that is filling with very uneven
// work grows in the same way, so there the slow requests must also be ending in their order.
func (g *growth) showsQueue(latency float64, running int, cold bool, now time.Duration) bool {
	g.ended++
	g.sum, g.squares, g.cubes = g.sum+latency, g.squares+latency*latency, g.cubes+latency*latency*latency
	if running < 2*g.from || now == g.began {
		return false
	}
	passed := float64(now - g.began)
	d := doubling{
		float64(running-g.from) / passed,
		float64(g.ended) / passed,
		g.sum / float64(g.ended),
		2 * g.sum / passed / float64(running+g.from),
	}
	// In order, their latencies run from half the longest to the longest, which gives 1.03. In no order it is 1.33.
	inOrder := g.cubes*g.sum < 1.08*g.squares*g.squares
	g.inARow++
	if !d.follows(g.last) || cold && !inOrder {
		g.inARow = 0
	}
	shown := g.inARow >= 2 || g.inARow == 1 && inOrder && g.ended >= roundSize // so many leave little to chance
	*g = growth{latencyBefore: g.latencyBefore, from: running, began: now, last: d, inARow: g.inARow}
	return shown
}

// follows allows for chance around the ratios that a queue gives, which are 1, 1 and 2.
func (d doubling) follows(last doubling) bool {
	return 2*d.pace > d.rate && d.pace > 0.8*last.pace && d.rate < 1.3*last.rate &&
		d.latency > 1.5*last.latency && d.latency < 3*last.latency && d.explained > 0.08
}
