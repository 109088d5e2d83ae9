// Package traced_test holds ebb import to real programs whose limits are known.
package traced_test

import (
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/sim/service"
)

func TestMain(m *testing.M) {
	if os.Getenv(inNamespace) == "" {
		defer built.OnPath()()
	}
	m.Run()
}

type imported struct {
	file string
	*service.Scenario
}

func importTraces(t *testing.T, traces []byte) imported {
	t.Helper()
	file := built.Output(t, string(traces), "import", "-")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(file)
		}
	})
	s, err := service.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return imported{file, s}
}

// limits lists every measured workers and pool.
func (i imported) limits() map[string]int {
	found := map[string]int{}
	for _, s := range i.Services {
		if !s.Assumed {
			found[s.Name] = s.Workers
		}
	}
	for _, c := range i.Calls() {
		if c.Pool > 0 {
			found[c.Name] = c.Pool
		}
	}
	return found
}

func (i imported) call(name string) (call service.Call) {
	for _, c := range i.Calls() {
		if c.Name == name || c.Name == name+"#1" {
			call = c.Call
		}
	}
	return call
}

type estimate struct{ Mean float64 }

// figures are those of ebb sim.
type figures struct {
	Success, Goodput estimate
	P50              estimate `json:"p50_ms"`
	P90              estimate `json:"p90_ms"`
}

func (i imported) simulate(t *testing.T, flags ...string) figures {
	t.Helper()
	var report struct{ Results []figures }
	out := built.Output(t, i.file, append([]string{"sim", "-", "--json"}, flags...)...)
	rig.Must(t, json.Unmarshal([]byte(out), &report))
	return report.Results[0]
}

// get returns the body, or nil unless the status is 200.
func get(url string) []byte {
	response, err := http.Get(url)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil
	}
	return append([]byte{}, body...)
}

// sendAtRandom asks for the URL at random times, and waits for the answers.
func sendAtRandom(url string, rate float64, length time.Duration) {
	atRandom(rand.New(rand.NewPCG(1, 1)), rate, length, func() { get(url) })
}

// atRandom starts send at Poisson arrivals, and waits for them all. Each run of 50 gaps is the exponential's
// quantiles, shuffled, so that a short recording is about as bursty as a long one.
func atRandom(random *rand.Rand, rate float64, length time.Duration, send func()) {
	const run = 50
	began := time.Now()
	var all sync.WaitGroup
	defer all.Wait()
	for at := time.Duration(0); ; {
		for _, k := range random.Perm(run) {
			at -= time.Duration(math.Log((float64(k)+0.5)/run) / rate * float64(time.Second))
			if at > length {
				return
			}
			time.Sleep(time.Until(began.Add(at)))
			all.Go(send)
		}
	}
}
