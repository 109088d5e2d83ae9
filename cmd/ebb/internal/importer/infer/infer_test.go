package infer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// plain makes a system that needs no gate.
func plain(body func(*scope)) func() func(*scope) {
	return func() func(*scope) { return front(body) }
}

// shape writes calls as "a | b×3 c? | d 30%": steps, times, optional, and shares to the nearest tenth.
func shape(calls []service.Call) string {
	var text strings.Builder
	for i, c := range calls {
		if i > 0 && (c.Parallel == 0 || c.Parallel != calls[i-1].Parallel) {
			text.WriteString(" |")
		}
		text.WriteString(" " + c.Service)
		if c.Times > 1 {
			fmt.Fprintf(&text, "×%d", c.Times)
		}
		if c.Optional {
			text.WriteString("?")
		}
		if c.Share < 0.95 {
			fmt.Fprintf(&text, " %.0f0%%", 10*c.Share)
		}
	}
	return strings.TrimSpace(text.String())
}

func shop(s *scope) {
	works(3*ms, 0.2)(s)
	s.query("db", works(5*ms, 0.3))
	s.together(
		func(s *scope) { s.call("stock", works(20*ms, 0.3)) },
		func(s *scope) { s.call("ads", func(s *scope) { works(15*ms, 0.3)(s); s.Failed = s.chance(0.2) }) },
	)
	if s.chance(0.3) {
		s.call("pay", works(40*ms, 0.3))
	}
	for range 3 {
		s.query("db", works(5*ms, 0.3))
	}
	works(ms, 0.2)(s)
}

func (i imported) fits() {
	i.Helper()
	short := *i.Scenario
	short.Duration = time.Duration(5000 / short.Clients[0].Rate * float64(time.Second))
	for k := range short.Faults {
		short.Faults[k].For = short.Duration
	}
	played, err := service.Run(i.Context(), &short, sim.Seed{Base: 1})
	if err != nil {
		i.Fatal(err)
	}
	for k, c := range played.Clients {
		i.near(c.Name+" p50", c.Latency.P50, i.Traced[k].P50, 0.1)
		i.near(c.Name+" p90", c.Latency.P90, i.Traced[k].P90, 0.1)
	}
}

func TestCallsAndWork(t *testing.T) {
	for _, skew := range []time.Duration{0, 3 * time.Second, -40 * ms} {
		set := record(t, 1, 1000, 50, plain(shop))
		for k := range set.Spans {
			if span := &set.Spans[k]; set.Text(span.Service) == "stock" {
				span.Start, span.End = span.Start+skew, span.End+skew
			}
		}
		i := importOf(t, set, Options{})
		if got, want := shape(i.service("front").Calls), "db | stock ads? | pay 30% | db×3"; got != want {
			t.Errorf("with a skew of %v the calls are %s, want %s", skew, got, want)
		}
		i.near("rate", i.Scenario.Clients[0].Rate, 50, 0.13)
		i.near("own work", i.service("front").Work.Mean.Seconds(), 0.004, 0.05)
		i.near("latency", i.service("front").Calls[1].Latency.Seconds(), 0.000275, 0.05)
		if f := i.Scenario.Faults; len(f) != 1 || f[0].Service != "ads" || f[0].Kind != service.Errors {
			t.Fatalf("the faults are %+v", f)
		}
		i.near("errors", i.Scenario.Faults[0].Share, 0.2, 0.25)
		i.fits()
	}
}

func TestUnlikeEntryPointsKeepTheirOwnCalls(t *testing.T) {
	i := importOf(t, record(t, 1, 1000, 50, func() func(*scope) {
		return func(s *scope) {
			if s.chance(0.75) {
				s.serve("front", "GET /item", func(s *scope) { s.query("db", works(5*ms, 0.3)) })
			} else {
				s.serve("front", "POST /buy", func(s *scope) { s.query("db", works(5*ms, 0.3)); s.call("pay", works(80*ms, 0.3)) })
			}
		}
	}), Options{})
	if browse, buy := shape(i.route("front", "GET /item").Calls), shape(i.route("front", "POST /buy").Calls); browse != "db" || buy != "db | pay" {
		t.Errorf("the calls are %s, and %s", browse, buy)
	}
	i.near("the rate of buying", i.Scenario.Clients[1].Rate, 12.5, 0.25)
	i.fits()
}

func TestEntryPointsStayApartBehindProxies(t *testing.T) {
	i := importOf(t, record(t, 1, 1000, 50, func() func(*scope) {
		shop := func(s *scope) {
			if s.chance(0.75) {
				s.serve("shop", "GET /item", func(s *scope) { s.query("db", works(5*ms, 0.3)) })
			} else {
				s.serve("shop", "POST /buy", func(s *scope) { s.call("pay", works(80*ms, 0.3)) })
			}
		}
		return func(s *scope) {
			s.serve("edge", "ingress", func(s *scope) { s.call("mesh", func(s *scope) { s.child(traces.Client, "egress").run(shop) }) })
		}
	}), Options{})
	if clients := i.Scenario.Clients; len(clients) != 2 || clients[0].Name != "edge shop GET /item" || clients[1].Name != "edge shop POST /buy" {
		t.Fatalf("the clients are %+v", clients)
	}
	i.fits()
}

func TestALoadGeneratorsRefusedCallIsItsTargetsFailure(t *testing.T) {
	i := importOf(t, record(t, 1, 300, 50, func() func(*scope) {
		return func(s *scope) {
			client := s.child(traces.Client, "GET")
			client.Service, client.Address = s.name("load"), 1
			client.run(func(c *scope) {
				c.Failed = c.chance(0.2)
				if !c.Failed {
					c.answer("shop", works(5*ms, 0.1))
				}
			})
		}
	}), Options{})
	if f := i.Scenario.Faults; len(f) != 1 || f[0].Service != "shop" {
		t.Errorf("the faults are %+v", f)
	}
}

func TestPolicyComesBack(t *testing.T) {
	for _, c := range []struct {
		policy  string
		counted bool
		wait    func(retry int, random *rand.Rand) time.Duration
	}{
		{"attempts=3 curve=none", false, func(int, *rand.Rand) time.Duration { return 0 }},
		{"attempts=4 base=50ms jitter=none", false, func(n int, _ *rand.Rand) time.Duration { return 50*ms<<n + ms/2 }},
		{"attempts=3 base=20ms curve=constant jitter=none", true, func(int, *rand.Rand) time.Duration { return 20 * ms }},
		{"attempts=3 base=10ms factor=3 jitter=none", true, func(n int, _ *rand.Rand) time.Duration { return time.Duration(10+20*n) * ms }},
		{"attempts=5 base=100ms cap=200ms jitter=none", true, func(n int, _ *rand.Rand) time.Duration { return min(100*ms<<n, 200*ms) }},
		{"attempts=3 base=100ms jitter=full", true, func(n int, r *rand.Rand) time.Duration { return time.Duration(r.Int64N(int64(100 * ms << n))) }},
		{"attempts=3 base=200ms jitter=equal", false, func(n int, r *rand.Rand) time.Duration {
			return 100*ms<<n + time.Duration(r.Int64N(int64(100*ms<<n)))
		}},
	} {
		t.Run(c.policy, func(t *testing.T) {
			want, err := ebb.ParsePolicy(c.policy + " budget=off")
			if err != nil {
				t.Fatal(err)
			}
			i := importOf(t, record(t, 1, 800, 20, plain(func(s *scope) {
				for n := 0; ; n++ {
					client := s.child(traces.Client, "call")
					if c.counted {
						client.Resend = uint8(n)
					}
					ok := client.run(func(c *scope) {
						switch luck := c.random.Float64(); {
						case luck < 0.1: // refused, so the service records nothing
							c.Failed = true
						case luck < 0.19:
							time.Sleep(250 * ms)
							c.Failed = true
						default:
							c.answer("db", func(s *scope) { works(10*ms, 0.3)(s); s.Failed = s.chance(0.3) })
						}
					})
					s.Failed = !ok
					if ok || n+1 == want.Attempts {
						return
					}
					time.Sleep(c.wait(n, s.random))
				}
			})), Options{})
			calls := i.service("front").Calls
			if shape(calls) != "db" || calls[0].Policy != want || calls[0].Timeout != 250*ms || len(i.Scenario.Services) != 2 {
				t.Fatalf("got %s with %v and a timeout of %v", shape(calls), calls[0].Policy, calls[0].Timeout)
			}
			if f := i.Scenario.Faults; len(f) != 2 || f[1].Kind != service.Lose {
				t.Fatalf("the faults are %+v", f)
			}
			i.near("errors", i.Scenario.Faults[0].Share, (0.1+0.81*0.3)/0.91, 0.15)
			i.near("lost", i.Scenario.Faults[1].Share, 0.09, 0.35)
			i.near("own work", i.service("front").Work.Mean.Seconds()+1, 1, 0.001)
		})
	}
}

func TestALoopThatCarriesOnIsNoRetry(t *testing.T) {
	i := importOf(t, record(t, 1, 200, 5, plain(func(s *scope) {
		for range 5 {
			s.query("cache", func(s *scope) { works(2*ms, 0.2)(s); s.Failed = s.chance(0.2) })
		}
	})), Options{})
	if calls := i.service("front").Calls; shape(calls) != "cache×5?" || calls[0].Policy.Attempts != 1 || calls[0].Timeout != 0 {
		t.Errorf("got %s with %v", shape(calls), calls[0].Policy)
	}
}

func TestWorkThatOutlivesItsCallerIsLoadOfItsOwn(t *testing.T) {
	i := importOf(t, record(t, 1, 300, 20, plain(func(s *scope) {
		client := s.child(traces.Client, "call")
		go client.run(func(c *scope) { c.answer("mail", works(200*ms, 0.1)) })
		works(5*ms, 0.1)(s)
	})), Options{})
	if clients := i.Scenario.Clients; len(clients) != 2 || clients[1].Calls[0].Service != "mail" || clients[1].Rate != clients[0].Rate || len(i.service("front").Calls) > 0 {
		t.Fatalf("the clients are %+v", clients)
	}
	i.fits()
}

func TestWhatFollowsItsParentIsNotWaitedFor(t *testing.T) {
	for _, kind := range []traces.Kind{traces.Unspecified, traces.Producer} {
		i := importOf(t, record(t, 1, 50, 20, plain(func(s *scope) {
			send := s.child(kind, "send")
			send.run(works(ms, 0.1))
			mail := send.child(traces.Unspecified, "mail")
			mail.Service, mail.Follows = s.name("mail"), kind != traces.Producer
			go func() { time.Sleep(time.Second); mail.run(works(5*ms, 0.1)) }()
			works(20*ms, 0.1)(s)
		})), Options{})
		if calls := i.service("front").Calls; len(i.Scenario.Clients) != 2 || len(calls) > 0 {
			t.Errorf("below a span of kind %d, the calls are %s", kind, shape(calls))
		}
	}
}

// Each service sends its spans in batches, so a recording ends with traces that have no root yet.
func TestTracesCutByTheEndOfARecordingAreNoEntryPoints(t *testing.T) {
	set := record(t, 1, 1000, 50, plain(shop))
	end := set.Spans[len(set.Spans)-1].End - time.Second
	set.Spans = slices.DeleteFunc(set.Spans, func(s traces.Span) bool { return s.End > end && set.Text(s.Service) == "front" })
	i := importOf(t, set, Options{})
	if got := shape(i.service("front").Calls); len(i.Scenario.Clients) != 1 || got != "db | stock ads? | pay 30% | db×3" {
		t.Errorf("there are %d clients, and the calls are %s", len(i.Scenario.Clients), got)
	}
	i.near("rate", i.Scenario.Clients[0].Rate, 50, 0.13)
}

func TestACallerOutsideTheTracesMakesAnEntryPoint(t *testing.T) {
	i := importOf(t, record(t, 1, 600, 50, func() func(*scope) {
		return func(s *scope) {
			switch luck := s.random.Float64(); {
			case luck < 0.05:
				s.ID = 1
				s.serve("stock", "POST /count", works(20*ms, 0.3))
			case luck < 0.5:
				s.ID = 1
				fallthrough
			default:
				front(shop)(s)
			}
		}
	}), Options{})
	if clients := i.Scenario.Clients; len(clients) != 2 || clients[1].Name != "stock POST /count" {
		t.Fatalf("the clients are %+v", clients)
	}
	i.near("rate", i.Scenario.Clients[0].Rate, 47.5, 0.17)
}

func TestACallThatIsCalledOffIsNotItsServicesFailure(t *testing.T) {
	i := importOf(t, record(t, 1, 500, 20, plain(func(s *scope) {
		s.Failed = s.chance(0.2)
		s.together(
			func(b *scope) { b.call("stock", func(c *scope) { time.Sleep(5 * ms); c.Failed = s.Failed }) },
			func(b *scope) {
				b.query("db", func(c *scope) {
					c.Failed = s.Failed
					if c.Failed {
						time.Sleep(6 * ms)
					} else {
						works(30*ms, 0.1)(c)
					}
				})
			},
		)
	})), Options{})
	if f := i.Scenario.Faults; len(f) != 1 || f[0].Service != "stock" {
		t.Errorf("the faults are %+v", f)
	}
	i.near("work", i.service("db").Work.Mean.Seconds(), 0.030, 0.03)
}

func TestAShareDoesNotGrowWithLaterFailures(t *testing.T) {
	i := importOf(t, record(t, 1, 1000, 50, plain(func(s *scope) {
		if s.chance(0.3) {
			s.query("cache", works(ms, 0.1))
		}
		s.query("db", func(c *scope) { works(ms, 0.1)(c); c.Failed = c.chance(0.6); s.Failed = c.Failed })
	})), Options{})
	if got := shape(i.service("front").Calls); got != "cache 30% | db" {
		t.Error(got)
	}
}

func TestALongChainBesideAShortCallStaysInTurn(t *testing.T) {
	i := importOf(t, record(t, 1, 300, 20, plain(func(s *scope) {
		s.together(
			func(s *scope) { s.query("user", works(40*ms, 0.05)); s.query("orders", works(40*ms, 0.05)) },
			func(s *scope) { s.query("ads", works(44*ms, 0.05)) },
		)
	})), Options{})
	i.fits()
}

func TestTheCallAfterOneThatGaveUpIsNoRetry(t *testing.T) {
	flaky := knownCall{to: &knownService{name: "db", isStore: true, work: ms, errors: 0.6}, attempts: 3}
	i := importOf(t, record(t, 1, 300, 20, plain(func(s *scope) {
		for range 4 {
			flaky.make(s)
		}
	})), Options{})
	if calls := i.service("front").Calls; shape(calls) != "db×4?" || calls[0].Policy.String() != "base=20ms jitter=none attempts=3 budget=off" {
		t.Errorf("got %s with %v", shape(calls), calls[0].Policy)
	}
}

func TestAnOutageThatTheScenarioLacksIsAMisfit(t *testing.T) {
	for _, isSpell := range []bool{true, false} {
		i := importOf(t, record(t, 1, 1000, 50, plain(func(s *scope) {
			db := knownService{name: "db", isStore: true, work: ms, errors: 0.3}
			if isSpell {
				db.errors = 0
				if now()%(10*time.Second) < time.Second {
					db.errors = 1
				}
			}
			s.Failed = !knownCall{to: &db, attempts: 3, counted: true}.make(s)
		})), Options{})
		simulated, err := i.Simulate(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Join(i.Misfits(simulated), " "); strings.HasPrefix(notes, "Success does not fit for front GET /.") != isSpell || !isSpell && notes != "" {
			t.Errorf("with a spell %v: %q", isSpell, notes)
		}
	}
}

func TestAnIdleDayDoesNotLowerTheRate(t *testing.T) {
	set := record(t, 1, 1000, 50, plain(works(ms, 0.1)))
	for k := range set.Spans[:300] {
		set.Spans[k].Start, set.Spans[k].End = set.Spans[k].Start-24*time.Hour, set.Spans[k].End-24*time.Hour
	}
	i := importOf(t, set, Options{})
	i.near("rate", i.Scenario.Clients[0].Rate, 50, 0.13)
}

// wander calls services at random, so that every kind of cycle occurs.
func wander(depth int) func(*scope) {
	return func(s *scope) {
		works(ms, 0.5)(s)
		for depth > 0 && s.chance(0.5) {
			s.call([]string{"front", "a", "b", "c"}[s.random.IntN(4)], wander(depth-1))
		}
		s.query("db", works(ms, 0.5))
	}
}

func TestCyclesKeepTheirLoad(t *testing.T) {
	set := record(t, 1, 300, 20, plain(wander(4)))
	requests := count(set.Spans, func(s traces.Span) bool { return s.Kind == traces.Server || s.Peer != 0 })
	i := importOf(t, set, Options{})
	perCall := i.Scenario.Requests() / i.Scenario.Duration.Seconds() / i.Scenario.Clients[0].Rate
	i.near("requests for each call", perCall, float64(requests)/300, 0.03)
	if len(i.Scenario.Services) != 5 || len(i.service("db").Routes) > 0 {
		t.Error("a call back should be a route of its service, and db is in no cycle")
	}
}

func TestDamagedTracesStillGiveAScenario(t *testing.T) { importDamagedTraces(t, 30) }

// importDamagedTraces imports so many randomly damaged copies of some traces. None may fail.
func importDamagedTraces(t *testing.T, draws uint64) {
	whole := record(t, 1, 30, 20, plain(func(s *scope) { shop(s); wander(3)(s) }))
	slices.SortFunc(whole.Spans, func(a, b traces.Span) int { return cmp.Compare(a.ID, b.ID) })
	for seed := range draws {
		random, set := rand.New(rand.NewPCG(seed, 3)), traces.Set{Kept: 1}
		damage, kept := random.Float64(), 1-random.Float64()*random.Float64()
		for _, span := range whole.Spans {
			span.Service, span.Operation, span.Peer = set.Intern(whole.Text(span.Service)), set.Intern(whole.Text(span.Operation)), set.Intern(whole.Text(span.Peer))
			other := whole.Spans[random.IntN(len(whole.Spans))]
			if seed%3 == 0 {
				span.Trace = 1
			}
			switch random.IntN(int(9 / damage)) {
			case 0:
				span.ID = other.ID
			case 1:
				span.Parent = other.ID
			case 2:
				span.Kind = traces.Kind(random.IntN(6))
			case 3:
				span.Start, span.End = other.Start, other.Start+span.Duration()
			case 4:
				span.End = span.Start + time.Duration(random.IntN(3))*time.Second
			case 5:
				span.Failed, span.Resend = true, uint8(random.IntN(2))
			case 6:
				span.Service, span.Instance = set.Intern(whole.Text(other.Service)), uint32(random.IntN(3))
			case 7:
				set.Spans = append(set.Spans, span)
			}
			if random.Float64() < kept {
				set.Spans = append(set.Spans, span)
			}
		}
		if _, err := Scenario(&set, Options{}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	names := []string{"no", "null", "007", "1e3", "a: b", "#x", "*run", "&run", "- x", "{a}", `"q\`, "x\ny: z", "é\u202e\x00\xff", "<<", "~", "parallel", "Front", "a #b", "%s", "\ufeff\ufffe"}
	set := record(t, 1, 6, 1, plain(func(s *scope) {
		for _, name := range names {
			s.call(name, func(s *scope) { works(ms, 0.1)(s); s.Failed = true })
		}
	}))
	i := importOf(t, set, Options{})
	for k, c := range i.service("front").Calls {
		if want := set.Text(set.Intern(names[k])); c.Service != want || i.service(want).Name != want {
			t.Errorf("%q came back as %q", want, c.Service)
		}
	}
	if len(i.Scenario.Services) != len(names)+1 || len(i.Scenario.Faults) != len(names) {
		t.Errorf("there are %d services and %d faults", len(i.Scenario.Services), len(i.Scenario.Faults))
	}
}
