//go:build validate

package infer

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
)

func TestSweepRandomSystemsComeBack(t *testing.T) { sweeptest.Sweep(t, 120, 0.05, importsRandomSystem) }

func TestSweepLimitsComeBackAndNoneIsInvented(t *testing.T) {
	sweeptest.Sweep(t, 30*len(limitPlaces), 0.05, findsLimitInItsPlace)
}

func TestSweepWorkersAndAPoolComeBackTogether(t *testing.T) {
	sweeptest.Sweep(t, 60, 0.05, findsWorkersAndAPool)
}

func TestSweepDamagedTracesStillGiveAScenario(t *testing.T) { importDamagedTraces(t, 1000) }

// A limit that goes unseen does little harm, since the file then says that the workers are assumed.
// A wrong one would be trusted, and so must be rarer.
func TestSweepALimitInARandomSystemIsFoundAndSeldomWrong(t *testing.T) {
	const requests, draws, mostWrong = 600, 100, 2
	wrong := 0
	sweeptest.Sweep(t, draws, 0.1, func(t *testing.T, seed uint64, miss func(string, ...any)) {
		random := rand.New(rand.NewPCG(seed, 8))
		known := drawSystem(random)
		limited, workers := oneOf(random, known.services...), 1+random.IntN(4)
		m := mishaps{"otlp", oneOf(random, 0, 200*ms), 1, oneOf(random, 0, 0, 0.005)}
		t.Run(fmt.Sprintf("%d/%v", seed, m), func(t *testing.T) {
			var busy time.Duration
			calm := record(t, seed, 100, 10, plain(known.services[0].handle))
			for _, s := range calm.Spans {
				if calm.Text(s.Service) == limited.name && (s.Kind == traces.Server || s.Kind == traces.Consumer) {
					busy += s.Duration() / 100
				}
			}
			rate := 0.7 * float64(workers*limited.replicas) / max(busy, ms).Seconds()
			set := record(t, seed, requests, rate, func() func(*scope) {
				for range limited.replicas {
					limited.workers = append(limited.workers, make(gate, workers))
				}
				return front(known.services[0].handle)
			})
			got := importOf(t, m.befall(t, set, random), Options{}).limits()
			if len(got) == 0 {
				miss("the %d workers at %s were not found", workers, limited.name)
			} else if !maps.Equal(got, map[string]int{limited.name: workers}) {
				wrong++
				miss("the limits are %v, want %d workers at %s", got, workers, limited.name)
			}
		})
	})
	if wrong > mostWrong {
		t.Errorf("%d of %d draws gave a wrong limit, and at most %d may", wrong, draws, mostWrong)
	}
}
