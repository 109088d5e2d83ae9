package traced_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

var (
	hotrodFlags = flag.String("hotrod", "", "test HotROD with only these flags, such as '-D 300ms -W 3'")
	traceFor    = flag.Duration("trace-for", 70*time.Second, "how long to trace HotROD")
)

// inNamespace is set in the copy of the test that runs HotROD, which listens on every interface.
const inNamespace = "EBB_TEST_IN_NAMESPACE"

const dispatch = "http://127.0.0.1:8080/dispatch?customer=123"

// HotROD is Jaeger's demo application. A request makes one database query behind a lock, about a dozen Redis calls of
// which some are retried, and ten route calls through a pool. Its flag -D sets the query's time, -W sets the pool, and
// -M removes the lock.
//
// The test measures its capacity with 16 users who never pause, traces it at half that load, and imports the traces
// with no edits. The simulated capacity is the calls that end each second under --load 4. The test allows 10% for p50,
// and 15% for p90 and capacity.
func TestHotROD(t *testing.T) {
	if os.Getenv(inNamespace) != "" {
		predictHotROD(t, strings.Fields(*hotrodFlags))
		return
	}
	t.Parallel()
	for _, program := range []string{"example-hotrod", "jaeger-all-in-one", "unshare", "ip"} {
		need.Program(t, program)
	}
	settings := []string{"-D 100ms -W 10", "-M -D 50ms -W 5"} // bound by the lock, and by the pool
	if *hotrodFlags != "" {
		settings = []string{*hotrodFlags}
	}
	var all sync.WaitGroup
	for _, flags := range settings {
		all.Go(func() {
			// With --pid, nothing that it starts can outlive it.
			cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", "--pid", "--kill-child",
				os.Args[0], "-test.run=^TestHotROD$", "-test.v", "-hotrod="+flags, "-trace-for="+traceFor.String())
			cmd.Env = append(os.Environ(), inNamespace+"=1")
			out, err := cmd.CombinedOutput()
			t.Logf("%s\n%s", flags, out)
			if err != nil {
				t.Errorf("%s: %v", flags, err)
			}
		})
	}
	all.Wait()
}

func predictHotROD(t *testing.T, flags []string) {
	links, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
		t.Fatalf("this is no fresh network namespace: %v, %v", links, err)
	}
	if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	start(t, "http://127.0.0.1:16686/api/services", "jaeger-all-in-one")
	start(t, dispatch, "example-hotrod", append([]string{"all"}, flags...)...)

	capacity := measureCapacity()
	time.Sleep(time.Second)
	began := time.Now()
	sendAtRandom(dispatch, capacity/2, *traceFor)
	time.Sleep(3 * time.Second) // for the last spans to be sent
	traces := get(fmt.Sprintf("http://127.0.0.1:16686/api/traces?service=frontend&limit=100000&start=%d",
		began.UnixMicro()))
	i := importTraces(t, traces)

	want := map[string]int{"frontend.route": 3}
	if at := slices.Index(flags, "-W"); at >= 0 {
		want["frontend.route"], _ = strconv.Atoi(flags[at+1])
	}
	if !slices.Contains(flags, "-M") {
		want["mysql"] = 1
	}
	if got := i.limits(); !maps.Equal(got, want) {
		t.Errorf("the limits are %v, want %v", got, want)
	}
	// Through a pool of one, no two calls overlap, and they are a loop.
	if route := i.call("frontend.route"); (route.Parallel != 0) != (route.Pool > 1) || route.Times != 10 {
		t.Errorf("the route calls are %+v", route)
	}
	// Three attempts are allowed. If no call needed them all, the number is assumed.
	find, redis := i.call("driver.redis[FindDriverIDs]"), i.call("driver.redis[GetDriver]")
	if redis.Policy.Attempts < 3 || redis.Policy.Attempts > 5 || redis.Times != 10 || find.Times != 1 {
		t.Errorf("the Redis calls are %+v and %+v", find, redis)
	}

	times, calm, overloaded := tracedMillis(t, traces), i.simulate(t), i.simulate(t, "--load", "4", "--runs", "3")
	t.Logf("%d requests at %.2f/s; limits %v; attempts=%d; simulated success %.3f",
		len(times), capacity/2, i.limits(), redis.Policy.Attempts, calm.Success.Mean)
	compare := func(what string, actual, simulated, tolerance float64) {
		off := simulated/actual - 1
		t.Logf("%s: real %.4g, simulated %.4g (%+.1f%%)", what, actual, simulated, 100*off)
		if !(math.Abs(off) <= tolerance) {
			t.Errorf("%s is off by more than %.0f%%", what, 100*tolerance)
		}
	}
	compare("p50", times[len(times)/2], calm.P50.Mean, 0.10)
	compare("p90", times[len(times)*9/10], calm.P90.Mean, 0.15)
	compare("capacity", capacity, overloaded.Goodput.Mean/overloaded.Success.Mean, 0.15)
}

// start runs a server until the test ends, and waits until it answers.
func start(t *testing.T, url, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	rig.Eventually(t, program+" answers", func() bool { return get(url) != nil })
}

// measureCapacity is the answers a second to users who never pause, once they have spread out.
func measureCapacity() float64 {
	const users = 16
	var (
		all     sync.WaitGroup
		mu      sync.Mutex
		answers []time.Time
	)
	from := time.Now().Add(3 * time.Second)
	until := from.Add(*traceFor / 7)
	for range users {
		all.Go(func() {
			for time.Now().Before(until) {
				get(dispatch)
				mu.Lock()
				if now := time.Now(); now.After(from) && now.Before(until) {
					answers = append(answers, now)
				}
				mu.Unlock()
			}
		})
	}
	all.Wait()
	return float64(len(answers)) / until.Sub(from).Seconds()
}

// tracedMillis reads the requests' latencies without ebb, in rising order.
func tracedMillis(t *testing.T, traces []byte) (times []float64) {
	t.Helper()
	var found struct {
		Data []struct {
			Spans []struct {
				OperationName string
				Duration      float64
			}
		}
	}
	if err := json.Unmarshal(traces, &found); err != nil {
		t.Fatal(err)
	}
	for _, trace := range found.Data {
		for _, span := range trace.Spans {
			if strings.HasSuffix(span.OperationName, "/dispatch") {
				times = append(times, span.Duration/1000)
			}
		}
	}
	slices.Sort(times)
	return times
}
