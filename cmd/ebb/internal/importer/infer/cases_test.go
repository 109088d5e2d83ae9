package infer

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/sim/service"
)

func importFile(t *testing.T, path string, o Options) imported {
	t.Helper()
	set, err := traces.Read([]string{"testdata/" + path}, nil, func(_, _ int64) {})
	if err != nil {
		t.Fatal(err)
	}
	return importOf(t, set, o)
}

func (i imported) client(name string) service.Client {
	i.Helper()
	at := slices.IndexFunc(i.Scenario.Clients, func(c service.Client) bool { return c.Name == name })
	if at < 0 {
		i.Fatalf("there is no client %s", name)
	}
	return i.Scenario.Clients[at]
}

func (i imported) route(of, name string) service.Route {
	i.Helper()
	s := i.service(of)
	if s.RouteIndex(name) < 0 {
		i.Fatalf("%s has no route %s", of, name)
	}
	return s.AllRoutes()[s.RouteIndex(name)]
}

// judged names the clients that are not in the background.
func (i imported) judged() []string {
	return mapped(filter(i.Scenario.Clients, func(c service.Client) bool { return !c.Background }), func(c service.Client) string { return c.Name })
}

func TestNoAccountsNameReachesTheFile(t *testing.T) {
	i := importFile(t, "cases/names-in-paths.json", Options{})
	if text := string(i.File) + strings.Join(i.Notes, " "); strings.Contains(text, "amber") || strings.Contains(text, "heron") || len(i.Scenario.Clients) != 1 {
		t.Error("a name is in the file, or makes an entry point")
	}
}

func TestARedirectDoesNotHideRetries(t *testing.T) {
	c := importFile(t, "cases/one-redirect.json.gz", Options{}).service("web").Calls[0]
	if c.Policy.Attempts != 3 || c.Policy.Base != 100*ms || c.Optional {
		t.Errorf("the call is %+v", c)
	}
}

func TestSampledTracesGiveTheRealRate(t *testing.T) {
	for sampled, want := range map[float64]float64{0: 1030, 0.5: 20.6} {
		i := importFile(t, "cases/sampled-one-percent.json.gz", Options{Sampled: sampled})
		i.near("rate", i.Scenario.Clients[0].Rate, want, 0.01)
		if got := i.service("api").Busiest; got != 0 {
			t.Errorf("a sample cannot show how many ran at once, yet it gave %d", got)
		}
	}
}

func TestEachEntryPointMayHaveItsOwnSampling(t *testing.T) {
	i := importOf(t, record(t, 1, 1000, 20, func() func(*scope) {
		return func(s *scope) {
			if s.chance(0.5) {
				s.serve("front", "browse", func(s *scope) { s.Weight = 100 })
			} else {
				s.serve("front", "buy", func(*scope) {})
			}
		}
	}), Options{})
	i.near("browsing", i.client("front browse").Rate, 1000, 0.18)
	i.near("buying", i.client("front buy").Rate, 10, 0.18)
}

func TestADuplicateKeyIsNoFault(t *testing.T) {
	i := importFile(t, "cases/duplicate-keys.json.gz", Options{})
	if len(i.Scenario.Faults) > 0 || i.service("web").Calls[0].Optional {
		t.Errorf("the faults are %+v", i.Scenario.Faults)
	}
}

func TestConsumersAndTheirPollsAreBackground(t *testing.T) {
	i := importFile(t, "cases/consumer.json.gz", Options{})
	if got := i.judged(); !slices.Equal(got, []string{"web GET /"}) {
		t.Errorf("%q are judged", got)
	}
	i.near("consumed", i.client("api process orders background").Rate, 3, 0.02)
}

func TestPeersAreToldApartByTheirURLs(t *testing.T) {
	i := importFile(t, "cases/peer-by-url.json", Options{})
	if got := shape(i.service("helper").Calls); got != "sessions.test×4 | model.test" {
		t.Error(got)
	}
	i.fits()
}

func TestPeersWithOnlyAnAddressAreNumbered(t *testing.T) {
	i := importOf(t, record(t, 1, 50, 20, plain(func(s *scope) {
		for address := range uint32(2) {
			s.child(traces.Client, "GET").run(func(c *scope) { c.Address = address + 1; works(ms, 0.1)(c) })
		}
	})), Options{})
	if got := shape(i.service("front").Calls); got != "front-peer | front-peer-2" {
		t.Error(got)
	}
}

func TestChoresDoNotStretchTheTraffic(t *testing.T) {
	set := record(t, 1, 1000, 50, plain(works(ms, 0.1)))
	like := set.Spans[0]
	add := func(operation string, at time.Duration) {
		span := like
		span.Trace, span.Operation = uint64(len(set.Spans)), set.Intern(operation)
		span.Start, span.End = like.Start+at, like.End+at
		set.Spans = append(set.Spans, span)
	}
	for at := -30 * time.Second; at < 50*time.Second; at += 2 * time.Second {
		add("GET /news", at) // polling
	}
	add("GET /stray", -40*time.Second)
	add("GET /", 55*time.Second) // a try by hand
	i := importOf(t, set, Options{})
	if got := i.judged(); !slices.Equal(got, []string{"front GET /"}) {
		t.Errorf("%q are judged", got)
	}
	i.near("traffic", i.client("front GET /").Rate, 50, 0.13)
	i.near("polling", i.client("front GET /news background").Rate, 0.5, 0.01)
}

func TestASystemOfConsumersIsJudged(t *testing.T) {
	i := importOf(t, record(t, 1, 200, 20, func() func(*scope) {
		return func(s *scope) {
			isCheck := s.chance(0.2)
			s.serve("worker", map[bool]string{true: "check", false: "process"}[isCheck], func(s *scope) {
				s.HealthCheck = isCheck
				if !isCheck {
					s.Kind = traces.Consumer
				}
			})
		}
	}), Options{})
	if got := i.judged(); !slices.Equal(got, []string{"worker process"}) {
		t.Errorf("%q are judged", got)
	}
}

func TestAWriteIsRetriedOnlyIfTheTracesShowIt(t *testing.T) {
	for _, attempts := range []int{1, 3} {
		i := importOf(t, record(t, 1, 300, 20, plain(func(s *scope) {
			for range attempts {
				if s.child(traces.Client, "POST").run(func(c *scope) {
					c.answer("pay", func(s *scope) { s.Writes, s.Failed = true, s.chance(0.3); works(ms, 0.1)(s) })
				}) {
					return
				}
			}
		})), Options{})
		if on := i.service("front").Calls[0].RetryOn; !i.service("pay").Write || (on != nil && on.Error) != (attempts > 1) {
			t.Errorf("with %d attempts, it retries on %+v", attempts, on)
		}
	}
}

func TestAPeersRoutesHaveNoKeys(t *testing.T) {
	i := importOf(t, record(t, 1, 50, 20, plain(func(s *scope) {
		for _, name := range []string{"get secret", "set:secret"} {
			s.child(traces.Client, name).run(func(c *scope) { c.Peer = c.name("cache"); works(ms, 0.1)(c) })
		}
	})), Options{})
	if strings.Contains(string(i.File), "secret") || len(i.service("cache").Routes) != 2 {
		t.Error("the routes should be get and set")
	}
}

func TestManyRareEntryPointsAreNoStrays(t *testing.T) {
	set := record(t, 1, 500, 50, plain(works(ms, 0.1)))
	for k := range 60 {
		set.Spans[8*k].Operation = set.Intern("report " + strings.Repeat("x", 1+k))
	}
	i := importOf(t, set, Options{})
	if len(i.judged()) != mostRoutes || len(i.Scenario.Clients) != mostRoutes {
		t.Errorf("%q are judged", i.judged())
	}
	i.near("the rarest", i.client("front other").Rate, 3.2, 0.13)
}
