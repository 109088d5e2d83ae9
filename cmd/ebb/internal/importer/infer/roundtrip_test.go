package infer

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
	"github.com/ebbretry/ebb/sim/service"
)

// A knownService is one of a random system. Its calls form a tree, but for the stores, which several may call.
type knownService struct {
	name     string
	isStore  bool
	replicas int
	work     time.Duration
	errors   float64
	steps    [][]knownCall
	workers  []gate        // of each replica, if it has a limit
	consumer *knownService // of a message that it sends last
}

type knownCall struct {
	to       *knownService
	share    float64
	times    int
	attempts int
	optional bool
	counted  bool // its retries have a resend count
	wrapped  bool // in a span for the whole call
}

type knownSystem struct {
	random   *rand.Rand
	services []*knownService
	stores   []*knownService
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawSystem(random *rand.Rand) *knownSystem {
	k := &knownSystem{random: random}
	for _, name := range []string{"redis", "postgresql"} {
		k.stores = append(k.stores, &knownService{name: name, isStore: true, work: oneOf(random, ms, 4*ms), errors: oneOf(random, 0, 0, 0.05)})
	}
	k.draw("front", 2)
	return k
}

func (k *knownSystem) draw(name string, depth int) *knownService {
	random := k.random
	s := &knownService{name: name, replicas: 1 + random.IntN(3), work: time.Duration(2+random.IntN(20)) * ms, errors: oneOf(random, 0, 0, 0.03, 0.2)}
	k.services = append(k.services, s)
	stores, steps := slices.Clone(k.stores), depth+random.IntN(2)
	for range steps {
		var step []knownCall
		for range oneOf(random, 1, 1, 2) {
			c := knownCall{
				share: oneOf(random, 1, 1, 1, 0.3), times: oneOf(random, 1, 1, 1, 3), attempts: oneOf(random, 1, 1, 2, 3),
				optional: random.IntN(4) == 0, counted: random.IntN(2) == 0, wrapped: random.IntN(2) == 0,
			}
			if len(stores) > 0 && (depth == 0 || random.IntN(2) == 0) {
				c.to, stores = stores[0], stores[1:]
			} else {
				c.to = k.draw(fmt.Sprint("s", len(k.services)), max(0, depth-1-random.IntN(2)))
			}
			step = append(step, c)
		}
		s.steps = append(s.steps, step)
	}
	if depth > 0 && random.IntN(3) == 0 {
		s.consumer = k.draw(fmt.Sprint("s", len(k.services)), 0)
	}
	return s
}

func (k *knownService) handle(s *scope) {
	if !k.isStore {
		s.Instance = uint32(1 + s.random.IntN(k.replicas))
	}
	if k.workers != nil {
		k.workers[s.Instance-1].around(k.serve)(s)
	} else {
		k.serve(s)
	}
}

func (k *knownService) serve(s *scope) {
	works(k.work, 0.4)(s)
	s.Failed = s.chance(k.errors)
	for _, step := range k.steps {
		if s.Failed {
			return
		}
		var branches []func(*scope)
		failed := make([]bool, 3*len(step))
		for _, c := range step {
			times := c.times
			if !s.chance(c.share) {
				continue
			}
			copies := 1
			if len(step) > 1 {
				copies, times = times, 1
			}
			for range copies {
				own := &failed[len(branches)]
				branches = append(branches, func(s *scope) {
					for n := 0; n < times && !*own; n++ {
						*own = !c.make(s) && !c.optional
					}
				})
			}
		}
		s.together(branches...)
		s.Failed = slices.Contains(failed, true)
	}
	if k.consumer != nil && !s.Failed {
		producer := s.child(traces.Producer, "send")
		producer.Peer = s.name("kafka")
		producer.run(works(ms, 0.2))
		consumer := producer.child(traces.Consumer, "process")
		consumer.Service = s.name(k.consumer.name)
		go func() { works(10*ms, 1)(consumer); consumer.run(k.consumer.handle) }()
	}
}

func (c knownCall) make(s *scope) (ok bool) {
	attempts := func(s *scope) {
		for n := 0; n < c.attempts && !ok; n++ {
			if n > 0 {
				time.Sleep(10 * ms << n)
			}
			client := s.child(traces.Client, "call")
			client.Peer, client.Store = s.name(c.to.name), c.to.isStore
			if c.counted {
				client.Resend = uint8(n)
			}
			if c.to.isStore {
				ok = client.run(c.to.handle)
			} else {
				ok = client.run(func(s *scope) { s.answer(c.to.name, c.to.handle) })
			}
		}
	}
	if c.wrapped {
		s.child(traces.Internal, "fetch").run(func(s *scope) { attempts(s); s.Failed = !ok })
	} else {
		attempts(s)
	}
	return ok
}

// failing is the chance that a request fails.
func (k *knownService) failing() float64 {
	succeeding := 1 - k.errors
	for _, c := range slices.Concat(k.steps...) {
		if !c.optional {
			succeeding *= 1 - c.share + c.share*math.Pow(1-math.Pow(c.to.failing(), float64(c.attempts)), float64(c.times))
		}
	}
	return 1 - succeeding
}

// mishaps are what happens to traces on their way to a file.
type mishaps struct {
	format        string
	skew          time.Duration // the most that a process's clock is off
	sampled, lost float64       // shares of the traces, and of the spans
}

func (m mishaps) befall(t *testing.T, set *traces.Set, random *rand.Rand) *traces.Set {
	t.Helper()
	luck := func(key uint64) float64 { return rand.New(rand.NewPCG(key, 0)).Float64() }
	set.Spans = slices.DeleteFunc(set.Spans, func(s traces.Span) bool { return luck(s.ID) < m.lost })
	seed := random.Uint64()
	for i := range set.Spans {
		s := &set.Spans[i]
		process := seed + uint64(s.Instance)
		for _, letter := range set.Text(s.Service) {
			process = 31*process + uint64(letter)
		}
		skew := time.Duration((2*luck(process) - 1) * float64(m.skew))
		s.Start, s.End = s.Start+skew, s.End+skew
	}
	return exported(t, set, m.format)
}

// The first three draws have a format each.
func TestRandomSystemsComeBack(t *testing.T) { sweeptest.Quick(t, 3, importsRandomSystem) }

// importsRandomSystem traces a random system, and compares the scenario with it.
func importsRandomSystem(t *testing.T, seed uint64, miss func(string, ...any)) {
	const requests, rate = 400, 40
	random := rand.New(rand.NewPCG(seed, 7))
	known := drawSystem(random)
	m := mishaps{
		format:  slices.Sorted(maps.Keys(exporters))[seed%3],
		skew:    oneOf(random, 0, 3*ms, 200*ms),
		sampled: oneOf(random, 1, 1, 0.1),
		lost:    oneOf(random, 0, 0, 0.02),
	}
	t.Run(fmt.Sprintf("%d/%v", seed, m), func(t *testing.T) {
		// A sample of a stream that is random is a slower one.
		set := record(t, seed, requests, rate*m.sampled, func() func(*scope) { return front(known.services[0].handle) })
		i := importOf(t, m.befall(t, set, random), Options{Sampled: m.sampled})
		i.miss = miss
		if strings.Contains(string(i.File), "secret") {
			t.Error("a secret reached the file")
		}
		if got := i.limits(); len(got) > 0 {
			miss("the limits are %v, and there are none", got)
		}
		i.near("rate", i.Scenario.Clients[0].Rate, rate, 4/math.Sqrt(requests))
		simulated, err := i.Simulate(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if notes := i.Misfits(simulated); len(notes) > 0 {
			miss("%v\n%v", notes, i.FitTable(simulated))
		}
		isClient := map[string]bool{i.Scenario.Clients[0].Name: true}
		for _, k := range known.services {
			i.hasService(k, set, m.lost)
			if k.consumer != nil {
				isClient[k.consumer.name+" background"] = true
			}
		}
		// Only what has lost two spans at once may pass for load of its own.
		for _, c := range i.Scenario.Clients {
			if !isClient[c.Name] && c.Rate > rate*m.lost {
				miss("%s is no client, yet has a rate of %v", c.Name, c.Rate)
			}
		}
	})
}

// hasService allows four standard errors, and asks only for what the traces had enough of.
func (i imported) hasService(k *knownService, set *traces.Set, lost float64) {
	i.Helper()
	served := float64(count(set.Spans, func(s traces.Span) bool {
		return set.Text(s.Service) == k.name && (s.Kind == traces.Server || s.Kind == traces.Consumer)
	}))
	if served < 100 {
		return
	}
	got := i.service(k.name)
	if got.Replicas != k.replicas {
		i.miss("%s has %d replicas, want %d", k.name, got.Replicas, k.replicas)
	}
	// The time of a call whose span is lost counts as work.
	i.near(k.name+"'s work", got.Work.Mean.Seconds(), k.work.Seconds(), 0.03+4*0.42/math.Sqrt(served)+lost*(20*ms).Seconds()/k.work.Seconds())
	errors := 0.0
	if at := slices.IndexFunc(i.Scenario.Faults, func(f service.Fault) bool { return f.Service == k.name }); at >= 0 {
		errors = i.Scenario.Faults[at].Share
	}
	if math.Abs(errors-k.errors) > lost+4*math.Sqrt(k.errors/served) {
		i.miss("%s has %.3f errors, want %v", k.name, errors, k.errors)
	}
	// A span whose parent is lost may be given to the wrong request.
	calls := filter(got.Calls, func(c service.Call) bool { return c.Service != "kafka" && c.Share > lost })
	reached := served * (1 - k.failing())
	for _, step := range k.steps {
		if len(calls) < len(step) || len(step) > 1 && (calls[0].Parallel == 0 || calls[0].Parallel != calls[1].Parallel) {
			i.miss("%s lacks the step with %s: %s", k.name, step[0].to.name, shape(got.Calls))
			return
		}
		for _, want := range step {
			at := slices.IndexFunc(calls[:len(step)], func(c service.Call) bool { return c.Service == want.to.name })
			if at < 0 {
				i.miss("%s lacks %s in its place: %s", k.name, want.to.name, shape(got.Calls))
				return
			}
			c, made, failing := calls[at], reached*want.share*float64(want.times), want.to.failing()
			gaveUp := made * math.Pow(failing, float64(want.attempts))
			if c.Times != want.times || math.Abs(c.Share-want.share) > 0.01+2*lost+4*math.Sqrt(want.share*(1-want.share)/reached) ||
				gaveUp >= 10 && (c.Optional != want.optional || c.Policy.Attempts != want.attempts) ||
				made*failing >= 10 && (c.Policy.Attempts > 1) != (want.attempts > 1) || c.Timeout != 0 {
				i.miss("%s calls %s with %v, want %+v", k.name, shape(calls[at:at+1]), c.Policy, want)
			}
		}
		calls = calls[len(step):]
	}
	if len(calls) > 0 {
		i.miss("%s also calls %s", k.name, shape(calls))
	}
}
