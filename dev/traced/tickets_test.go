//go:build validate && linux

package traced_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/dev/internal/sweep"
)

// The real faults keep to the drill's times, with a shorter watch.
const (
	leadIn, pauseFor, faultFor = 10 * time.Second, 10 * time.Second, 30 * time.Second
	watchFor                   = 80 * time.Second
	recordFor                  = time.Minute
	// The verdict is on the requests that begin in the last judgedFor of the watch.
	judgedFor = 10 * time.Second
	// patience is how long a user waits, as known.yaml says.
	patience = 10 * time.Second
)

// entryPoints has the users' requests, by the names that ebb import gives them. They keep catalog 70% busy.
var entryPoints = map[string]entryPoint{
	"api GET /events/:id":   {http.MethodGet, "/events/12", 6},
	"api GET /bookings/:id": {http.MethodGet, "/bookings/34", 2},
	"api POST /bookings":    {http.MethodPost, "/bookings", 2},
}

type entryPoint struct {
	method, path string
	rate         float64 // a second
}

// A fault is one cell of the drill's grid.
type fault struct{ Target, Fault string }

func (f fault) length() time.Duration {
	if f.Fault == "pause" {
		return pauseFor
	}
	return faultFor
}

// everyFault is the whole grid, so that none is picked for how it comes out.
func everyFault() []fault {
	faults := []fault{{"", "no fault"}}
	for _, service := range []string{"api", "booking", "catalog"} {
		for _, name := range []string{"pause", "slow", "errors", "dead", "hung"} {
			faults = append(faults, fault{service, name})
		}
	}
	for _, client := range slices.Sorted(maps.Keys(entryPoints)) {
		faults = append(faults, fault{client, "surge"})
	}
	return faults
}

// TestSweepTicketShop traces one copy of a real system and drills it, while each fault is played on a copy of its own.
// Nearly all of a copy's time is spent asleep, so they do not slow each other.
//
// The copy is traced for a minute by the OpenTelemetry SDKs, through --listen, and imported with its HAProxy
// configuration and testdata/tickets/known.yaml. The import has to find catalog's two workers itself. Both the real
// shop and the model are watched for 80 s. Nine verdicts in ten must agree, with no false pass.
func TestSweepTicketShop(t *testing.T) {
	faults := everyFault()
	recording := startRecording(t, "--config", ticketsFolder+"/haproxy.cfg", "--known", ticketsFolder+"/known.yaml")
	shops := make([]shop, len(faults))
	for i := range faults {
		shops[i] = startShop(t, i+1, "")
	}
	var all sync.WaitGroup
	defer all.Wait()
	for _, s := range shops {
		all.Go(func() { s.await(t) })
	}
	all.Wait()
	traced := startShop(t, 0, recording.address)
	traced.await(t)
	if t.Failed() {
		return
	}

	random := sweep.Draws(1)[0].Rand
	outcomes := make([]outcome, len(faults))
	for i, f := range faults {
		own := split(random)
		all.Go(func() { outcomes[i] = shops[i].play(t, f, own) })
	}
	traced.serveUsers(random, recordFor)
	file, messages := recording.end(t)
	t.Logf("\n%s\n%s", file, messages)
	predicted := drill(t, file)
	all.Wait()

	if calm := outcomes[0]; !calm.recovered || calm.success < 0.99 {
		t.Fatalf("the machine did not keep up: with no fault, the outcome was %+v", calm)
	}
	if len(predicted) != len(faults) {
		t.Fatalf("the drill has %d cells, and %d were played: %v", len(predicted), len(faults), predicted)
	}
	compareVerdicts(t, faults, outcomes, predicted)
}

func split(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func compareVerdicts(t *testing.T, faults []fault, outcomes []outcome, predicted map[fault]prediction) {
	t.Helper()
	var table strings.Builder
	agreed := 0
	for i, f := range faults {
		actual, p := outcomes[i], predicted[f]
		if p.Recovered == nil {
			t.Errorf("the drill has no verdict on %v", f)
			continue
		}
		passes := p.Recovered.Mean == 1
		fmt.Fprintf(&table, "%-28s real: recovered %-5v success %3.0f%%   ebb: recovered %.2f success %3.0f%%\n",
			f.Target+" "+f.Fault, actual.recovered, 100*actual.success, p.Recovered.Mean, 100*p.Success.Mean)
		if passes && !actual.recovered {
			t.Errorf("a false pass: %v", f)
		}
		if passes == actual.recovered && f.Target != "" {
			agreed++
		}
	}
	played := len(faults) - 1
	t.Logf("the verdicts agree on %d of %d faults\n%s", agreed, played, &table)
	if 10*agreed < 9*played {
		t.Error("that is under 9 in 10")
	}
}

// prediction is the drill's result for one fault.
type prediction struct {
	fault
	Recovered *estimate // nil if it is not known
	Success   estimate
}

func drill(t *testing.T, scenario []byte) map[fault]prediction {
	t.Helper()
	var report struct{ Results []prediction }
	out := built.Output(t, string(scenario), "drill", "-", "--json", "--watch", watchFor.String())
	rig.Must(t, json.Unmarshal([]byte(out), &report))
	predicted := map[fault]prediction{}
	for _, p := range report.Results {
		predicted[p.fault] = p
	}
	return predicted
}

// outcome is what really happened under a fault.
type outcome struct {
	recovered bool
	success   float64 // over the first 80 s, as the drill's
}

// play keeps the shop's users coming through the fault and the watch, and judges the outcome without ebb.
// The shop has recovered if, in the end, nine in ten of each kind of request succeed within 2 s.
func (s shop) play(t *testing.T, f fault, random *rand.Rand) outcome {
	var faulty sync.WaitGroup
	defer faulty.Wait()
	surge := split(random)
	faulty.Go(func() {
		time.Sleep(leadIn)
		if target := s[f.Target]; target != nil {
			target.suffer(t, f.Fault, f.length())
		} else if e, isClient := entryPoints[f.Target]; isClient {
			atRandom(surge, e.rate, f.length(), func() { s.ask(e) })
		}
	})
	length := leadIn + f.length() + watchFor
	result := outcome{recovered: true}
	var early []answer
	for _, answers := range s.serveUsers(random, length) {
		early = append(early, begunWithin(answers, 0, 80*time.Second)...)
		if !(shareServed(begunWithin(answers, length-judgedFor, length), 2*time.Second) >= 0.9) {
			result.recovered = false
		}
	}
	result.success = shareServed(early, patience)
	return result
}

type answer struct {
	began, took time.Duration
	succeeded   bool
}

func begunWithin(answers []answer, from, to time.Duration) []answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return a.began < from || a.began > to })
}

func shareServed(answers []answer, within time.Duration) float64 {
	served := 0
	for _, a := range answers {
		if a.succeeded && a.took <= within {
			served++
		}
	}
	return float64(served) / float64(len(answers))
}

// serveUsers sends the usual traffic, and returns the answers at each entry point.
func (s shop) serveUsers(random *rand.Rand, length time.Duration) map[string][]answer {
	var (
		all sync.WaitGroup
		mu  sync.Mutex
	)
	answers, start := map[string][]answer{}, time.Now()
	for _, name := range slices.Sorted(maps.Keys(entryPoints)) {
		own, e := split(random), entryPoints[name]
		all.Go(func() {
			atRandom(own, e.rate, length, func() {
				began := time.Since(start)
				succeeded := s.ask(e)
				mu.Lock()
				defer mu.Unlock()
				answers[name] = append(answers[name], answer{began, time.Since(start) - began, succeeded})
			})
		})
	}
	all.Wait()
	return answers
}

// user opens a connection for each request, since net/http repeats one that fails on a connection that it reused.
var user = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// ask reports whether a request succeeded.
func (s shop) ask(e entryPoint) bool {
	request, err := http.NewRequest(e.method, s.url(e.path), nil)
	if err != nil {
		return false
	}
	response, err := user.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
