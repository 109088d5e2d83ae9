//go:build validate

package budget_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebbretry/ebb/dev/internal/sweep"
)

// A situation is a system drawn at random, with something wrong.
type situation struct {
	rate      float64 // calls a second
	instances int
	users     int           // if set, they make the calls, in a closed loop
	think     time.Duration // of the users
	attempts  int
	timeout   time.Duration
	gateway   bool // it has the timeout, and answers with a plain error

	routes            int // if set, the calls are spread over so many, and there is no gateway
	replicas, workers int
	shape             string
	work              time.Duration
	more              string // keys of the service

	kind, fault string
	duration    time.Duration
}

// drawSystem draws the callers and the service, but not yet the load or the fault.
func drawSystem(d sweep.Draw) *situation {
	s := new(situation)
	s.instances = sweep.OneOf(d, 1, 1, 2, 5, 10, 20, 50, 100, 200)
	s.attempts = sweep.OneOf(d, 2, 3, 3, 3, 3, 4, 5, 8)
	s.gateway = d.IntN(4) == 0
	s.replicas = sweep.OneOf(d, 1, 1, 3, 3, 5)
	s.work = sweep.Seconds(d.Spread(0.001, 2))
	s.shape = sweep.OneOf(d, "constant %v", "exponential %v", "exponential %v", "lognormal %v p99="+(6*s.work).String())
	s.timeout = sweep.Seconds(s.work.Seconds() * d.Spread(4, 100))
	s.timeout = min(max(s.timeout, 100*time.Millisecond), 20*time.Second)
	return s
}

// drawHarmless has up to 35% of attempts fail, with capacity to spare for every retry.
func drawHarmless(d sweep.Draw) *situation {
	s := drawSystem(d)
	s.rate = d.Spread(1, 500)
	// Each client makes a call at least once a minute, and enough calls to have a history.
	s.rate = max(s.rate, float64(s.instances)/60)
	s.duration = sweep.Seconds(max(60, 100*s.work.Seconds(), max(8000, 40*float64(s.instances))/s.rate))
	if d.IntN(3) == 0 {
		s.users = s.instances * sweep.OneOf(d, 1, 1, 4, 20)
		s.think = sweep.OneOf(d, 0, sweep.Seconds(float64(s.users)/s.rate))
		s.rate = float64(s.users) / (s.think + s.work).Seconds()
		cycle := s.think + s.work + s.timeout/4 + 50*time.Millisecond
		s.duration = sweep.Seconds(max(8000, 40*float64(s.users)) / float64(s.users) * cycle.Seconds())
	}
	busy := 1.6 * s.rate * s.work.Seconds() / float64(s.replicas)
	s.workers = int(busy/d.Between(0.2, 0.6)) + 2

	s.duration = min(s.duration, 12*time.Hour)
	span := fmt.Sprintf("at: %v, for: 24h", sweep.OneOf(d, 0, s.duration/4))
	kind := sweep.OneOf(d, "errors", "lose")
	s.fault = fmt.Sprintf("service: db, kind: %s, share: %.3f, %s", kind, d.Between(0.03, 0.35), span)
	if s.replicas > 1 && d.IntN(2) == 0 {
		s.fault = fmt.Sprintf("service: db, replica: 1, kind: %s, share: 100%%, %s", kind, span)
	}
	return s
}

// drawOverload has a busy service fall behind, for a while.
func drawOverload(d sweep.Draw) *situation {
	s := drawSystem(d)
	load := d.Between(0.5, 0.93)
	s.workers = max(1, int(d.Spread(50, 500)*s.work.Seconds()/float64(s.replicas)))
	capacity := float64(s.replicas*s.workers) / s.work.Seconds()
	if capacity > 500 { // one worker is already more than is quick to simulate
		s.workers, s.replicas = 1, min(s.replicas, max(1, int(1000*s.work.Seconds())))
		capacity = float64(s.replicas) / s.work.Seconds()
	}
	s.rate = load * capacity
	// The timeout is clear of the queue that the load makes by itself.
	s.timeout = max(s.timeout, sweep.Seconds(8*s.work.Seconds()/float64(s.workers)/(1-load)))
	if d.IntN(5) == 0 {
		s.users = max(s.instances, int(s.rate*(d.Spread(2, 20)+s.work.Seconds())))
		s.think = sweep.Seconds(float64(s.users)/s.rate) - s.work
	}
	bounded := fmt.Sprintf(", queue: %d, reject_cost: %v", 10*s.workers, s.work/5)
	s.more = sweep.OneOf(d, "", "", "", "", ", drop_expired: true", bounded)

	// behind is the seconds of work that the fault leaves undone.
	behind := d.Spread(2, 20) + s.timeout.Seconds()
	at := 20*time.Second + 2*s.timeout
	s.kind = sweep.OneOf(d, "pause", "pause", "pause", "slow", "slow", "surge", "errors", "one replica")
	fault, lasts := "service: db, kind: pause", behind/load
	switch s.kind {
	case "slow":
		fault, lasts = "service: db, kind: slow, factor: 4", behind/(load-0.25)
	case "surge":
		fault, lasts = "client: web, kind: surge, factor: 3", behind/(3*load-1)
	case "errors":
		fault, lasts = fmt.Sprintf("service: db, kind: errors, share: %.2f", d.Between(0.2, 1)), 3*behind
	case "one replica":
		fault += ", replica: 1"
	}
	s.fault = fmt.Sprintf("%s, at: %v, for: %v", fault, at, sweep.Seconds(lasts))
	s.duration = at + sweep.Seconds(lasts+2.2*behind/(1-load)+60)
	return s
}

// forRoutes fills in a pattern with each route's number, and joins the results.
func (s *situation) forRoutes(pattern string) string {
	parts := make([]string, s.routes)
	for i := range parts {
		parts[i] = fmt.Sprintf(pattern, i)
	}
	return strings.Join(parts, ", ")
}

// String writes the situation as a scenario file.
func (s *situation) String() string {
	var text strings.Builder
	traffic := fmt.Sprintf("rate: %.4g/s", s.rate)
	if s.users > 0 {
		traffic = fmt.Sprintf("users: %d", s.users)
	}
	if s.think > 0 {
		traffic += fmt.Sprintf(", think: exponential %v", s.think)
	}
	call := fmt.Sprintf("service: db, timeout: %v", s.timeout)
	fmt.Fprintf(&text, "duration: %v\nservices:\n", s.duration)
	work := "work: " + fmt.Sprintf(s.shape, s.work)
	if s.routes > 1 {
		work = "routes: {" + s.forRoutes("r%d: {"+work+"}") + "}"
	}
	fmt.Fprintf(&text, "  db: {replicas: %d, workers: %d, %s%s}\n", s.replicas, s.workers, work, s.more)
	if s.gateway {
		fmt.Fprintf(&text, "  gateway: {workers: 100000, work: 100us, calls: [{%s, policy: none, pinned: true}]}\n", call)
		call = "service: gateway"
	}
	call = fmt.Sprintf("%s, policy: attempts=%d", call, s.attempts)
	calls := "{" + call + "}"
	if s.routes > 1 {
		calls = s.forRoutes(fmt.Sprintf("{%s, share: %.4f, route: r%%d}", call, 1/float64(s.routes)))
	}
	fmt.Fprintf(&text, "clients:\n  web: {%s, instances: %d, calls: [%s]}\n", traffic, s.instances, calls)
	fmt.Fprintf(&text, "faults: [{%s}]\n", s.fault)
	return text.String()
}
