package judge

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim/service"
)

func parseScenario(t *testing.T, text string) *service.Scenario {
	t.Helper()
	s, err := service.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// safeLoads returns those of no retries, the default and then each policy, and the number of searches.
// It runs the standard scenario with a tenth of the requests, each ten times as slow.
func safeLoads(t *testing.T, texts ...string) (loads []float64, searches int) {
	t.Helper()
	var policies []*audit.Policy
	for _, text := range texts {
		policy, err := ebb.ParsePolicy(text)
		if err != nil {
			t.Fatal(err)
		}
		policies = append(policies, &audit.Policy{Policy: policy, Fit: audit.Close})
	}
	s := parseScenario(t, strings.NewReplacer("exponential 10ms", "constant 100ms", "pause, at: 20s, for: 10s", "pause, at: 20s, for: 20s").Replace(string(StandardScenario)))
	var count atomic.Int32
	references, err := Simulate(t.Context(), &audit.Result{Policies: policies}, s, 0, func(int, int) { count.Add(1) })
	if err != nil {
		t.Fatal(err)
	}
	loads = []float64{*references.None, *references.Default}
	for _, p := range policies {
		loads = append(loads, *p.SafeLoad)
	}
	return loads, int(count.Load())
}

// While everything times out, n attempts make n times the load, so the queues drain only below 1/n of capacity.
func TestSafeLoadIsJustBelowOneOverAttempts(t *testing.T) {
	loads, searches := safeLoads(t, "textbook attempts=2", "textbook attempts=4", "textbook attempts=4", "none")
	for i, attempts := range map[int]float64{0: 1, 2: 2, 3: 4, 4: 4, 5: 1} {
		if limit := 1 / attempts; loads[i] > limit || loads[i] < 0.75*limit {
			t.Errorf("%v attempts have a safe load of %v, want a little under %v", attempts, loads[i], limit)
		}
	}
	if loads[1] <= loads[2] {
		t.Errorf("the default's safe load of %v is no better than %v, for two attempts with no budget", loads[1], loads[2])
	}
	if searches != 4 {
		t.Errorf("made %d searches for 4 different policies", searches)
	}
}

func TestSafeLoadIsTheSameOnAnyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one, _ := safeLoads(t, "istio")
	runtime.GOMAXPROCS(4)
	if four, _ := safeLoads(t, "istio"); !slices.Equal(one, four) {
		t.Errorf("got %v on one core, and %v on four", one, four)
	}
}

func TestATimeoutThatNothingMeetsIsNeverSafe(t *testing.T) {
	if loads, _ := safeLoads(t, "none timeout=50ms"); loads[2] != 0 {
		t.Errorf("the safe load is %v, with a timeout of half the work", loads[2])
	}
}

func TestLoad(t *testing.T) {
	const db = "db: {workers: 2, work: constant 10ms}"
	for text, want := range map[string]float64{
		string(StandardScenario): 0.8,
		"{duration: 1m, clients: {a: {rate: 50/s, calls: [{service: db}, {service: db}]}}, services: {" + db + "}}":                                                   0.5,
		"{duration: 1m, clients: {a: {users: 10, think: constant 90ms, calls: [{service: db}]}}, services: {" + db + "}}":                                             0.5,
		"{duration: 1m, clients: {a: {rate: 30/s, calls: [{service: db}]}}, services: {db: {workers: 9, work: constant 1ms, limit: 40/s}}}":                           0.75,
		"{duration: 1m, clients: {a: {rate: 40/s, calls: [{service: api}]}}, services: {api: {workers: 1, work: constant 5ms, calls: [{service: db}]}, " + db + "}}":  0.6,
		"{duration: 1m, clients: {a: {rate: 40/s, calls: [{service: api}]}}, services: {api: {workers: 99, work: constant 5ms, calls: [{service: db}]}, " + db + "}}": 0.2,
	} {
		if got := parseScenario(t, text).Utilization(); math.Abs(got-want) > 1e-9 {
			t.Errorf("load is %v, want %v, in %s", got, want, text)
		}
	}
}
