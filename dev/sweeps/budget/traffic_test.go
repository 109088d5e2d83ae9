//go:build validate

package budget_test

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/route"
)

// traffic is one client's calls to a host that has room for them all. Most are healthy, and fail only by chance.
// Beside them is work that always fails: whole routes, a tenant or poison messages within a route, or runs of those.
type traffic struct {
	seed     uint64
	policy   string
	timeout  time.Duration // the policy's, or 0
	calls    int
	workers  int     // if set, they make the calls, one after another
	rate     float64 // otherwise calls come at random, so many a second
	routes   []routeMix
	beside   string
	failTime time.Duration // how long the bad work takes to fail

	poison    float64 // the share of a healthy route's calls that always fail
	runShare  float64 // the share of all calls that are in runs of bad messages
	runLength int
}

// routeMix is one route of the traffic.
type routeMix struct {
	weight   float64
	work     time.Duration
	blips    float64 // the share of attempts that fail by chance
	blipTime time.Duration
	isBad    bool
}

// What may fail beside the healthy work.
var besides = []string{"routes", "poison", "tenant", "runs", "all"}

func drawTraffic(d sweep.Draw) traffic {
	attempts := sweep.OneOf(d, 2, 3, 3, 3, 5, 5, 8)
	t := traffic{
		seed:     d.Uint64(),
		policy:   fmt.Sprint("attempts=", attempts),
		calls:    20_000,
		beside:   sweep.OneOf(d, besides...),
		failTime: sweep.Seconds(d.Spread(0.001, 30)),
	}
	if d.IntN(2) == 0 {
		t.workers = int(d.Spread(1, 100))
	} else {
		t.rate = d.Spread(0.1, 1000)
	}

	hasRoutes := t.beside == "routes" || t.beside == "all" || d.IntN(2) == 0
	count, slowest := 1, time.Duration(0)
	if hasRoutes {
		count = int(d.Spread(2, 40))
	}
	for range count {
		r := routeMix{weight: d.Spread(1, 30), work: sweep.Seconds(d.Spread(0.001, 2)), blips: d.Spread(0.02, 0.3)}
		r.blipTime = sweep.OneOf(d, r.work, r.work, time.Millisecond, time.Hour)
		t.routes = append(t.routes, r)
		slowest = max(slowest, r.work)
	}
	if d.IntN(2) == 0 {
		t.timeout = sweep.Seconds(2*slowest.Seconds()*d.Spread(1, 10) + 0.1)
		t.policy += fmt.Sprint(" timeout=", t.timeout)
	}

	if t.beside == "routes" || t.beside == "all" {
		for i := range 1 + d.IntN(count-1) {
			t.routes[i].isBad = true
		}
	}
	switch t.beside {
	case "poison", "all":
		t.poison = d.Spread(0.01, 0.2)
	case "tenant":
		t.poison = d.Between(0.2, 0.7)
	}
	if t.beside == "runs" || t.beside == "all" {
		t.runShare, t.runLength = d.Spread(0.02, 0.3), int(d.Spread(5, 500))
	}
	return t
}

// message is what the host will do with one call, whatever the policy.
type message struct {
	route int
	isBad bool
	luck  uint64 // which of its attempts blip
}

func (t traffic) messages() []message {
	random := rand.New(rand.NewPCG(t.seed, 1))
	var total float64
	for _, r := range t.routes {
		total += r.weight
	}
	messages := make([]message, t.calls)
	runLeft := 0
	for i := range messages {
		m := &messages[i]
		for pick := random.Float64() * total; pick > t.routes[m.route].weight; m.route++ {
			pick -= t.routes[m.route].weight
		}
		if runLeft == 0 && random.Float64()*float64(t.runLength) < t.runShare {
			runLeft = t.runLength
		}
		m.isBad = t.routes[m.route].isBad || random.Float64() < t.poison || runLeft > 0
		m.luck = random.Uint64()
		runLeft = max(0, runLeft-1)
	}
	return messages
}

// answer is the outcome of one attempt, and how long it takes.
func (t traffic) answer(m message, attempt int) (core.Outcome, time.Duration) {
	r := t.routes[m.route]
	class, took := core.Success, r.work
	switch {
	case m.isBad:
		class, took = core.Transient, t.failTime
	case rand.New(rand.NewPCG(m.luck, uint64(attempt))).Float64() < r.blips:
		class, took = core.Transient, r.blipTime
		if took == time.Hour && t.timeout == 0 {
			took = 10 * r.work // Nothing would end an attempt that is lost.
		}
	}
	if t.timeout > 0 && took >= t.timeout {
		return core.Timeout.Outcome(), t.timeout
	}
	return class.Outcome(), took
}

// trafficResult is what became of the calls.
type trafficResult struct {
	saved   int           // healthy calls that succeeded after a failure
	overrun time.Duration // the most by which a call outlasted its longest waits, and every attempt at its slowest
}

func (t traffic) play(rules *core.Rules) (result trafficResult) {
	var clock agenda
	guards := rules.NewGuards(0)
	random := rand.New(rand.NewPCG(t.seed, 2))
	var longestWaits time.Duration
	for retry := 1; retry < rules.Attempts; retry++ {
		longestWaits += min(rules.Base<<(retry-1), rules.Cap)
	}

	makeCall := func(m message, then func()) {
		call := core.Call{Began: clock.now}
		var slowest time.Duration
		var admit func()
		follow := func(d core.Decision) {
			if d.Reason == 0 {
				clock.after(d.Wait, admit)
				return
			}
			if d.Reason == core.Succeeded && call.Attempts() > 1 {
				result.saved++
			}
			worstCase := longestWaits + time.Duration(rules.Attempts)*slowest
			result.overrun = max(result.overrun, clock.now-call.Began-worstCase)
			then()
		}
		admit = func() {
			attempt, d := guards.Admit(rules, &call, clock.now, core.Never, random.Uint64())
			if !d.Admitted() {
				follow(d)
				return
			}
			outcome, took := t.answer(m, call.Attempts())
			slowest = max(slowest, took)
			clock.after(took, func() {
				if len(t.routes) > 1 {
					guards.SetRoute(rules, &call, route.Named(routeNames[m.route]), outcome)
				}
				follow(guards.Next(rules, &call, attempt, outcome, clock.now, core.Never, random.Uint64()))
			})
		}
		admit()
	}

	messages := t.messages()
	var take func()
	take = func() {
		if len(messages) == 0 {
			return
		}
		m := messages[0]
		messages = messages[1:]
		if t.workers > 0 {
			makeCall(m, take)
			return
		}
		makeCall(m, func() {})
		clock.after(sweep.Seconds(random.ExpFloat64()/t.rate), take)
	}
	for range max(1, t.workers) {
		take()
	}
	clock.run()
	return result
}

var routeNames = func() (names [40]string) {
	for i := range names {
		names[i] = fmt.Sprint("route ", i)
	}
	return names
}()

// agenda is a fake clock, and a heap of what is to happen.
type agenda struct {
	now    time.Duration
	events []event
}

type event struct {
	at time.Duration
	do func()
}

func (a *agenda) after(wait time.Duration, do func()) { heap.Push(a, event{a.now + wait, do}) }

func (a *agenda) run() {
	for len(a.events) > 0 {
		next := heap.Pop(a).(event)
		a.now = next.at
		next.do()
	}
}

func (a *agenda) Len() int           { return len(a.events) }
func (a *agenda) Less(i, j int) bool { return a.events[i].at < a.events[j].at }
func (a *agenda) Swap(i, j int)      { a.events[i], a.events[j] = a.events[j], a.events[i] }
func (a *agenda) Push(e any)         { a.events = append(a.events, e.(event)) }

func (a *agenda) Pop() any {
	last := a.events[len(a.events)-1]
	a.events = a.events[:len(a.events)-1]
	return last
}
