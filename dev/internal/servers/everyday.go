package servers

import (
	"cmp"
	"math"

	"github.com/ebbretry/ebb/dev/internal/sweep"
)

// Everyday are kinds of ordinary traffic that look like trouble, and that a server with no gate gets through.
var Everyday = []Kind{
	{"users cancel as they type", (*builder).typing},
	{"a batch each minute", (*builder).batches},
	{"pages call the same server", (*builder).pages},
	{"a cache goes cold", (*builder).coldCache},
	{"a restart", (*builder).restart},
	{"day and night", (*builder).dayAndNight},
	{"short stalls", (*builder).stalls},
	{"polls wait for a broadcast", (*builder).broadcasts},
}

// typing has each key cancel the request of the key before, so only a word's last request is sure to be wanted.
func (b *builder) typing() {
	r := b.route("/suggest", nil, b.Spread(0.05, 1), 0)
	r.Timeout *= 10
	words, gap, longest := b.Spread(0.2, 30), b.Spread(0.08, 0.3), int(b.Spread(5, 30))
	for began := 0.0; began < b.End; began += b.ExpFloat64() / words {
		at := began
		for keys := 1 + b.IntN(longest); keys > 0; keys-- {
			req := b.request(r, at, 1)
			if keys > 1 {
				req.CancelledAfter = gap * b.Between(0.5, 1.5)
			}
			b.Requests = append(b.Requests, req)
			at += req.CancelledAfter
		}
	}
	b.note("%.1f words a second of up to %d keys, %.2fs apart, %+v", words, longest, gap, *r)
}

// batches each bring a backlog of up to 40 s, from callers who are content to wait for it.
func (b *builder) batches() {
	_, routes := b.pool(0.1)
	backlog, timeout := b.Spread(5, 40), sweep.OneOf(b.Draw, 0, 300.0)
	within := b.Spread(0.01, 0.5) * backlog
	for _, r := range routes {
		r.Timeout = timeout
		b.offer(r, 0, b.End, 1, times(1))
		for at := b.Onset; at < b.End; at += 60 {
			b.offer(r, at, at+within, backlog/within/0.1, times(1))
		}
	}
	b.note("a backlog of %.1fs within %.2fs, for callers who wait %vs", backlog, within, timeout)
}

// pages come in bursts, and each is made of an answer from the server's own API.
func (b *builder) pages() {
	load := b.Between(0.2, 0.6)
	_, routes := b.pool(load)
	backlog := b.Between(0.3, 0.6) * cmp.Or(b.timeout, 30)
	within := b.Spread(0.3, 3) * backlog
	for _, api := range routes {
		page := b.route("/pages"+api.Path, nil, 0.002, api.rate)
		page.Hits, page.Calls = 0, api
		api.rate /= 100
		b.offer(page, 0, b.End, 1, times(1))
		for at := b.Onset; at < b.End; at += within + 5 + 2*backlog/(1-load) {
			b.offer(page, at, at+within, (backlog/within+1-load)/load, times(1))
		}
	}
	b.note("a backlog of %.2fs within %.2fs, at a load of %.2f", backlog, within, load)
}

// coldCache empties a cache before a pool that can take all the misses. It then fills again.
func (b *builder) coldCache() {
	_, routes := b.pool(b.Between(0.4, 0.85))
	hits, refill := b.Between(0.8, 0.995), b.Spread(2, 60)
	for _, r := range routes {
		r.rate *= 1 - r.Hits
		for at := 0.0; at < b.End; at++ {
			r.Hits = hits
			if at >= b.Onset {
				r.Hits *= 1 - math.Exp((b.Onset-at)/refill)
			}
			b.offer(r, at, at+1, 1, times(1))
		}
	}
	b.note("%.1f%% hits, which return over %.0fs", 100*hits, refill)
}

// restart gives a new process all its traffic at once. Its pool has yet to connect, and its first work is slower.
func (b *builder) restart() {
	load := b.Between(0.2, 0.5)
	p, routes := b.pool(load)
	p.ResumedAt = b.Between(0.1, 0.5) * cmp.Or(b.timeout, 10)
	slower, warmUp := b.Between(1, 0.9/load), b.Spread(1, 30)
	for _, r := range routes {
		b.offer(r, 0, b.End, 1, func(at float64) float64 { return 1 + (slower-1)*math.Exp(-at/warmUp) })
	}
	b.note("ready after %.1fs, and %.1f times slower for %.0fs", p.ResumedAt, slower, warmUp)
}

// dayAndNight goes from a hundredth of the peak to all of it, and back. Work is slower at the peak.
func (b *builder) dayAndNight() {
	slower, day := b.Between(1, 3), b.Spread(20, 120)
	_, routes := b.pool(0.85 / slower)
	height := func(at float64) float64 { return math.Pow(100, -(1+math.Cos(2*math.Pi*at/day))/2) }
	for _, r := range routes {
		for at := 0.0; at < b.End; at++ {
			b.offer(r, at, at+1, height(at), times(1+(slower-1)*height(at)))
		}
	}
	b.note("days of %.0fs, %.1f times slower at the peak", day, slower)
}

// stalls stops a pool for less time than its callers wait, as a failover or a lock does.
func (b *builder) stalls() {
	timeout := sweep.OneOf(b.Draw, b.timeout, 30, 60)
	p, routes := b.pool(b.Between(0.3, 0.8))
	for _, r := range routes {
		r.Timeout = timeout
	}
	p.PausedAt, p.ResumedAt = b.Onset, b.Onset+b.Between(0.1, 0.6)*cmp.Or(timeout, 30)
	b.note("stalled for %.1fs, for callers who wait %.1fs", p.ResumedAt-p.PausedAt, timeout)
}

// broadcasts end all the waiting polls at once. If none comes in time, the server or the caller ends the poll.
func (b *builder) broadcasts() {
	r := b.route("/poll/%d", nil, b.Spread(2, 60), 0)
	longest, callerEnds := b.Spread(10, 30), b.IntN(2) == 0
	r.Timeout, r.HeedsContext, r.Hits = 0, true, 0
	if callerEnds {
		r.Timeout = longest
	}
	events := []float64{0}
	for events[len(events)-1] < 2*b.End {
		events = append(events, events[len(events)-1]+r.Work*b.ExpFloat64())
	}
	users, joinWithin := int(b.Spread(20, 1000)), b.Spread(1, b.End)
	for range users {
		next := 0
		for at := b.Between(0, joinWithin); at < b.End; at += b.Between(0.01, 0.1) {
			for events[next] <= at {
				next++
			}
			req := Request{Route: r, At: at, Work: events[next] - at}
			if !callerEnds {
				req.Work = min(req.Work, longest)
			}
			b.Requests = append(b.Requests, req)
			at += min(req.Work, longest)
		}
	}
	b.note("%d users join within %.0fs, an event each %.0fs, polls of %.0fs that the caller ends: %v",
		users, joinWithin, r.Work, longest, callerEnds)
}
