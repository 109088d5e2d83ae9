package service_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/ebbretry/ebb/sim/service"
)

// dev/sweeps/theory holds the model to more formulas, on longer runs.

func TestMM1(t *testing.T) {
	runs := play(t, parse(t, `
duration: 200s
clients: {web: {rate: 70/s, calls: [db]}}
services: {db: {workers: 1, work: exponential 10ms}}`), 8)
	near(t, "mean time in the system", runs, meanLatency, 1.0/(100-70))
}

func TestClosedFormsForRetries(t *testing.T) {
	for _, kind := range []string{"errors", "lose"} {
		for _, c := range []struct {
			failure float64
			retries int
		}{{0.2, 1}, {0.5, 3}} {
			runs := play(t, parse(t, fmt.Sprintf(`
duration: 100s
clients: {web: {rate: 100/s, calls: [{service: db, timeout: 1s, policy: textbook attempts=%d}]}}
services: {db: {workers: 100, work: 1ms}}
faults: [{service: db, kind: %s, share: %v, at: 0s, for: 1h}]`, c.retries+1, kind, c.failure)), 12)
			success := 1 - math.Pow(c.failure, float64(c.retries+1))
			near(t, kind+": success", runs, service.Result.Success, success)
			near(t, kind+": attempts", runs, service.Result.Amplification, success/(1-c.failure))
		}
	}
}
