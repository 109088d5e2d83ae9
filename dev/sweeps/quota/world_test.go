//go:build validate

package quota_test

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/internal/core"
)

// A limiter returns 0 if it accepts a request under a quota of so many a second, or how long until it would.
type limiter func(now time.Duration, quota float64) time.Duration

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func bucket(burst float64) limiter {
	tokens, at := burst, time.Duration(0)
	return func(now time.Duration, quota float64) time.Duration {
		tokens, at = min(burst, tokens+quota*(now-at).Seconds()), now
		if tokens < 1 {
			return 1 + seconds((1-tokens)/quota)
		}
		tokens--
		return 0
	}
}

func fixedWindow(length, offset time.Duration) limiter {
	var window time.Duration
	var used float64
	return func(now time.Duration, quota float64) time.Duration {
		if now += offset; now/length != window {
			window, used = now/length, 0
		}
		if used+1 > max(1, quota*length.Seconds()) {
			return length - now%length
		}
		used++
		return 0
	}
}

func slidingWindow(length time.Duration) limiter {
	var accepted []time.Duration
	return func(now time.Duration, quota float64) time.Duration {
		for len(accepted) > 0 && accepted[0]+length <= now {
			accepted = accepted[1:]
		}
		if float64(len(accepted)+1) > max(1, quota*length.Seconds()) {
			return accepted[0] + length - now
		}
		accepted = append(accepted, now)
		return 0
	}
}

// A world is a server with a rate limit, and the traffic that meets it.
type world struct {
	seed    uint64
	limiter string
	window  time.Duration // or the time that a bucket takes to fill
	quota   float64       // a second
	change  float64       // what the quota is multiplied by, a third of the way through
	roundTo time.Duration // what the named time is rounded up to

	load     float64 // what the traffic wants, as a multiple of the quota
	clients  int
	offered  float64 // calls a second, or 0 for workers
	workers  int
	deadline time.Duration
	trip     time.Duration
	work     time.Duration
	span     time.Duration
}

// mostInWindow keeps a draw quick to play.
const mostInWindow = 500

// drawWorld draws a server whose one quota applies to every call, and traffic from half of it to three times it.
func drawWorld(d sweep.Draw, limiter string) world {
	w := world{
		seed:    d.Uint64(),
		limiter: limiter,
		change:  1,
		clients: 1,
		window:  sweep.OneOf(d, time.Second, time.Second, time.Minute, time.Minute, time.Hour),
		roundTo: sweep.OneOf(d, 1, time.Second, time.Second),
		trip:    seconds(d.Spread(0.001, 0.2)),
		work:    seconds(d.Spread(0.001, 0.5)),
		load:    d.Spread(0.5, 3),
	}
	w.quota = d.Spread(max(1.0/60, 1/w.window.Seconds()), mostInWindow/w.window.Seconds())
	if limiter == "bucket" && d.IntN(2) == 0 {
		w.window = seconds(d.Spread(1/w.quota, w.window.Seconds()))
	}
	return w
}

// drawTraffic gives the world either steady arrivals or a pool of workers, and a span that is long enough to judge.
func (w *world) drawTraffic(d sweep.Draw) {
	demand := w.load * w.quota
	if d.IntN(3) > 0 {
		w.offered = demand
	} else {
		w.workers = max(w.clients, int(d.Spread(1, 200)))
		w.work = max(w.work, seconds(float64(w.workers)/(20*demand)))
		if w.change > 1 {
			w.work = max(w.work, seconds(float64(w.workers)/demand))
		}
	}
	w.span = max(9*w.window, seconds(min(max(20_000/demand, 30), 600)), seconds(100/w.quota))
	w.span = min(w.span, max(9*w.window, 30*time.Second, seconds(50_000/demand)))
	if w.workers == 0 && d.IntN(2) == 0 {
		w.deadline = 2*(w.trip+w.work) + seconds(d.Spread(0.3, 30))
	}
}

type event struct {
	at time.Duration
	do func()
}

type agenda []event

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)        { *a = append(*a, e.(event)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// A tally is of the calls that ended within the world's span.
type tally struct{ served, lost, refused float64 }

func (t tally) refusedShare() float64 { return t.refused / (t.refused + t.served) }

func (w world) play(r *core.Rules) (got tally) {
	var now time.Duration
	var events agenda
	after := func(wait time.Duration, do func()) { heap.Push(&events, event{now + wait, do}) }
	traffic, random := rand.New(rand.NewPCG(w.seed, 1)), rand.New(rand.NewPCG(w.seed, 2))
	limit := map[string]limiter{
		"bucket": bucket(max(1, w.quota*w.window.Seconds())), "sliding": slidingWindow(w.window),
		"fixed": fixedWindow(w.window, time.Duration(traffic.Int64N(int64(w.window)))),
	}[w.limiter]
	serve := func() time.Duration {
		quota := w.quota
		if now > w.span/3 {
			quota *= w.change
		}
		wait := limit(now, quota)
		return (wait + w.roundTo - 1) / w.roundTo * w.roundTo
	}
	guards := make([]core.Guards, w.clients)
	for i := range guards {
		guards[i] = r.NewGuards(0)
	}

	call := func(g *core.Guards, then func()) {
		c, deadline := core.Call{Began: now}, core.Never
		if w.deadline > 0 {
			deadline = now + w.deadline
		}
		var admit func()
		follow := func(d core.Decision) {
			switch d.Reason {
			case 0:
				after(d.Wait, admit)
				return
			case core.Succeeded:
				got.served++
			default:
				got.lost++
			}
			then()
		}
		admit = func() {
			a, d := g.Admit(r, &c, now, deadline, random.Uint64())
			if !d.Admitted() {
				follow(d)
				return
			}
			after(time.Duration(float64(w.trip)*(0.45+random.Float64()/10)), func() {
				o, back := core.Success.Outcome(), w.trip/2+w.work
				if wait := serve(); wait > 0 {
					o, back = core.Outcome{Health: core.Limiting, After: wait}, w.trip/2
					got.refused++
				}
				after(back, func() { follow(g.Next(r, &c, a, o, now, deadline, random.Uint64())) })
			})
		}
		admit()
	}
	for i := range w.workers {
		var work func()
		work = func() { call(&guards[i%w.clients], func() { after(time.Millisecond, work) }) }
		after(0, work)
	}
	var arrive func()
	arrive = func() {
		call(&guards[traffic.IntN(w.clients)], func() {})
		after(seconds(traffic.ExpFloat64()/w.offered), arrive)
	}
	if w.offered > 0 {
		arrive()
	}
	for events[0].at < w.span {
		next := heap.Pop(&events).(event)
		now = next.at
		next.do()
	}
	return got
}
