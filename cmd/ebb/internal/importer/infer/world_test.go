package infer

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/sim/service"
)

const ms = time.Millisecond

// world is a traced system of goroutines on a fake clock. It shares no code with the simulator.
type world struct {
	mu  sync.Mutex
	set traces.Set
}

// scope is a span in progress.
type scope struct {
	*world
	traces.Span
	random *rand.Rand
}

func now() time.Duration { return time.Duration(time.Now().UnixNano()) }

func (w *world) name(text string) traces.Name {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.set.Intern(text)
}

// child has random numbers of its own, so that the order of goroutines does not matter.
func (s *scope) child(kind traces.Kind, operation string) *scope {
	return &scope{s.world, traces.Span{
		Trace: s.Trace, ID: s.random.Uint64(), Parent: s.ID, Service: s.Service, Instance: s.Instance, Kind: kind, Operation: s.name(operation),
	}, rand.New(rand.NewPCG(s.random.Uint64(), 0))}
}

// run records the span, and reports whether it succeeded.
func (s *scope) run(body func(*scope)) bool {
	s.Start = now()
	body(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.End = now()
	s.set.Spans = append(s.set.Spans, s.Span)
	s.set.Read++
	return !s.Failed
}

func (s *scope) serve(service, operation string, body func(*scope)) bool {
	server := s.child(traces.Server, operation)
	server.Service, server.Instance = s.name(service), 0
	return server.run(body)
}

// travel takes the network's time, one way.
func (s *scope) travel() { time.Sleep(time.Duration((1 + s.random.Float64()/5) * float64(ms/4))) }

// answer is the inside of a client span.
func (s *scope) answer(service string, body func(*scope)) {
	s.travel()
	s.Failed = !s.serve(service, "handle", body)
	s.Answered = s.Failed
	s.travel()
}

func (s *scope) call(service string, body func(*scope)) {
	s.child(traces.Client, "call").run(func(c *scope) { c.answer(service, body) })
}

// query calls a peer that records nothing.
func (s *scope) query(peer string, body func(*scope)) {
	client := s.child(traces.Client, "query")
	client.Peer = s.name(peer)
	client.run(body)
}

// together starts each a little after the last, as a loop of go statements does.
func (s *scope) together(bodies ...func(*scope)) {
	var all sync.WaitGroup
	for _, body := range bodies {
		branch := &scope{s.world, s.Span, rand.New(rand.NewPCG(s.random.Uint64(), 0))}
		all.Go(func() { body(branch) })
		time.Sleep(time.Microsecond)
	}
	all.Wait()
}

func (s *scope) chance(share float64) bool { return s.random.Float64() < share }

// works takes a lognormal time with the mean given.
func works(mean time.Duration, sigma float64) func(*scope) {
	return func(s *scope) {
		time.Sleep(time.Duration(float64(mean) * math.Exp(sigma*s.random.NormFloat64()-sigma*sigma/2)))
	}
}

// gate must be made inside the world.
type gate chan struct{}

func (g gate) around(body func(*scope)) func(*scope) {
	return func(s *scope) {
		g <- struct{}{}
		defer func() { <-g }()
		body(s)
	}
}

// record sends requests at random to the system that build returns.
func record(t *testing.T, seed uint64, requests int, rate float64, build func() func(*scope)) *traces.Set {
	t.Helper()
	w := &world{set: traces.Set{Kept: 1}}
	synctest.Test(t, func(*testing.T) {
		random, enter := rand.New(rand.NewPCG(seed, 1)), build()
		var all sync.WaitGroup
		for range requests {
			time.Sleep(time.Duration(random.ExpFloat64() / rate * float64(time.Second)))
			outside := &scope{w, traces.Span{Trace: random.Uint64()}, rand.New(rand.NewPCG(random.Uint64(), 0))}
			all.Go(func() { enter(outside) })
		}
		all.Wait()
		time.Sleep(time.Hour) // for work that outlives its caller
	})
	return &w.set
}

// front is a system with one entry point.
func front(body func(*scope)) func(*scope) {
	return func(s *scope) { s.serve("front", "GET /", body) }
}

// imported is a scenario under test. Its checks tell miss of a wrong estimate, which by default fails the test.
type imported struct {
	*testing.T
	*Result
	miss func(format string, args ...any)
}

func importOf(t *testing.T, set *traces.Set, o Options) imported {
	t.Helper()
	result, err := Scenario(set, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s", result.File)
		}
	})
	return imported{t, result, t.Errorf}
}

func (i imported) service(name string) service.Service {
	i.Helper()
	for _, s := range i.Scenario.Services {
		if s.Name == name {
			return s
		}
	}
	i.Fatalf("there is no service %s", name)
	return service.Service{}
}

func (i imported) near(what string, got, want, share float64) {
	i.Helper()
	if !(math.Abs(got-want) <= share*want) {
		i.miss("%s is %.4g, want %.4g ±%.0f%%", what, got, want, 100*share)
	}
}

// limits lists every measured workers and pool.
func (i imported) limits() map[string]int {
	found := map[string]int{}
	for _, s := range i.Scenario.Services {
		if !s.Assumed {
			found[s.Name] = s.Workers
		}
	}
	for _, c := range i.Scenario.Calls() {
		if c.Pool > 0 {
			found[c.Name] = c.Pool
		}
	}
	return found
}
