package infer

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

func TestTheRecordingAloneGivesItsSystemAndMarksTheGuesses(t *testing.T) {
	i := importFile(t, "polyglot/traces.jsonl.gz", Options{})
	if got := i.service("inventory"); len(i.Scenario.Services) != 6 || got.Replicas != 1 || got.Workers != 2 || got.Assumed {
		t.Errorf("there are %d services, and inventory is %+v", len(i.Scenario.Services), got)
	}
	if got := i.service("orders"); !got.Assumed || got.Busiest != 4 {
		t.Errorf("orders is %+v", got)
	}
	rates := map[string]float64{"web GET /product/:id": 14.6, "web GET /orders/:id": 3.9, "web POST /checkout": 3, "web GET /admin/report": 0.4}
	if got := i.judged(); len(got) != len(rates) {
		t.Errorf("the clients that are judged are %q", got)
	}
	for name, rate := range rates {
		i.near(name, i.client(name).Rate, rate, 0.03)
	}
	for _, c := range i.Scenario.Calls() {
		if c.Assumed == strings.HasSuffix(c.Caller, " background") {
			t.Errorf("%s has assumed: %v", c.Name, c.Assumed)
		}
	}
}

func TestWithWhatIsKnownTheRecordingGivesTheRealOutcomes(t *testing.T) {
	facts, err := os.ReadFile("testdata/polyglot/known.yaml")
	if err != nil {
		t.Fatal(err)
	}
	config, err := scan.Paths([]string{"testdata/polyglot/haproxy.cfg"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	i := importFile(t, "polyglot/traces.jsonl.gz", Options{Known: knownFile(t, string(facts)), Config: config.Policies})
	if notes := guesses(i.Scenario); len(notes) > 0 {
		t.Error(notes)
	}
	for name, want := range map[string]service.RetryOn{"web GET /product/:id": {Refused: true, Timeout: true}, "web POST /checkout": {Refused: true}} {
		if got := i.client(name).Calls[0].RetryOn; got == nil || *got != want {
			t.Errorf("%s retries on %+v", name, got)
		}
	}
	simulated, err := i.Simulate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if notes := i.Misfits(simulated); len(notes) > 0 {
		t.Error(notes, i.FitTable(simulated))
	}

	lookups := slices.IndexFunc(i.Scenario.Clients, func(c service.Client) bool { return c.Name == "web GET /orders/:id" })
	for _, c := range []struct {
		real  string
		fault service.Fault
		watch time.Duration
		holds func(service.Result) bool
	}{
		{
			"still down after 150 s, and so is a route that never calls inventory",
			service.Fault{Service: "inventory", Kind: service.Pause, For: 10 * time.Second}, 150 * time.Second,
			func(r service.Result) bool {
				return r.Recovered == 0 && r.Clients[lookups].Recovered == 0 && r.Clients[lookups].Success < 0.25
			},
		},
		{
			"still down after 130 s",
			service.Fault{Service: "inventory", Kind: service.Errors, Share: 0.5, For: 30 * time.Second}, 130 * time.Second,
			func(r service.Result) bool { return r.Recovered == 0 },
		},
		{
			"no call failed",
			service.Fault{Service: "pricing", Kind: service.Refuse, For: 30 * time.Second}, 60 * time.Second,
			func(r service.Result) bool {
				return !slices.ContainsFunc(r.Clients[:len(i.judged())], func(c service.ClientResult) bool { return c.Success < 1 })
			},
		},
		{
			"recovered in 7 s",
			service.Fault{Service: "orders", Kind: service.Pause, For: 30 * time.Second}, 60 * time.Second,
			func(r service.Result) bool { return r.Recovered == 1 && r.Recovery <= 14 },
		},
	} {
		// The system is near its edge, so that a chance burst brings a run down now and then.
		const runs, enough = 10, 8
		s, agreed := *i.Scenario, 0
		c.fault.At = 30 * time.Second
		s.Faults, s.Duration = []service.Fault{c.fault}, c.fault.At+c.fault.For+c.watch
		for seed := range uint64(runs) {
			result, err := service.Run(t.Context(), &s, sim.Seed{Base: seed + 1})
			if err != nil {
				t.Fatal(err)
			}
			if c.holds(result) {
				agreed++
			}
		}
		t.Logf("%s %s: %d of %d runs agree", c.fault.Service, c.fault.Kind, agreed, runs)
		if agreed < enough {
			t.Errorf("the real outcome was: %s", c.real)
		}
	}
}
