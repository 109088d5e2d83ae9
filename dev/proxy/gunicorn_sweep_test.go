//go:build linux && validate

package proxy_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbhttp"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the arrivals and their work")
	goals = flag.Bool("goals", false, "fail also on the goals that the gate is known to miss")
)

// miss reports a goal that the gate does not meet. docs/validation.md says which those are.
func miss(t *testing.T, name, how string) {
	t.Helper()
	t.Logf("missed: %s: %s", name, how)
	if *goals {
		t.Fail()
	}
}

// Times are in seconds, and rates are calls a second.
const (
	threads   = 2
	orderWork = 0.1 // the mean of a lognormal distribution
	sigma     = 0.3
	stockWork = 0.002
	capacity  = threads / orderWork
	orderRate = 0.6 * capacity
	stockRate = 5.0
	faultAt   = 10.0
	duration  = 50.0
	// mostLateness is a tenth of the callers' timeout.
	mostLateness = 100 * time.Millisecond
	// clientPolicy makes three attempts, and has no budget.
	clientPolicy = "textbook timeout=1s"
)

// fault is what happens from faultAt: the server is paused, or orders surge.
type fault struct {
	name   string
	lasts  float64
	surge  float64 // the factor on orderRate, or 1 for a pause
	asYAML string
}

var faults = []fault{
	{"pause", 10, 1, "service: shop, kind: pause"},
	{
		"overload", 25, 3 * capacity / orderRate,
		fmt.Sprint("client: orders, kind: surge, factor: ", 3*capacity/orderRate),
	},
}

type call struct {
	isOrder   bool
	at, work  float64
	succeeded bool
	ended     float64
}

// orderWorkAt is the work that is so many standard deviations from the median.
func orderWorkAt(deviations float64) float64 {
	return orderWork * math.Exp(sigma*deviations-sigma*sigma/2)
}

// draw returns Poisson arrivals of both routes.
func (f fault) draw() (calls []call) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for at := 0.0; at < duration; {
		orders := orderRate
		if at >= faultAt && at < faultAt+f.lasts {
			orders *= f.surge
		}
		c := call{at: at, work: stockWork}
		if random.Float64() < orders/(orders+stockRate) {
			c.isOrder, c.work = true, orderWorkAt(random.NormFloat64())
		}
		calls = append(calls, c)
		at += random.ExpFloat64() / (orders + stockRate)
	}
	return calls
}

func startGunicorn(t *testing.T) *process {
	python := need.Python(t, "import gunicorn, flask")
	address := rig.FreeAddress(t, loopback)
	p := startServer(t, address, python, "-m", "gunicorn", "--chdir", "testdata", "--bind", address,
		"--threads", fmt.Sprint(threads), "shop:app")
	statusOf(t, p.url()+"/stock/1?seconds=0") // It listens before its worker has started.
	return p
}

// startHAProxy is tuned by one who knows the server: orders get as many places as it has threads, and one more to keep
// them busy. They wait for half of the callers' timeout. The cheap route is not held.
func startHAProxy(t *testing.T, server *process) *process {
	address := rig.FreeAddress(t, loopback)
	file := rig.WriteFile(t, "haproxy.cfg", fmt.Sprintf(`global
	maxconn 2000
	nbthread 1
defaults
	mode http
	option abortonclose
	timeout connect 5s
	timeout client 1m
	timeout server 1m
	timeout queue 500ms
frontend shop
	bind %s
	use_backend stock if { path_beg /stock }
	default_backend orders
backend orders
	server gunicorn %s maxconn %d
backend stock
	server gunicorn %[2]s
`, address, server.address, threads+1))
	return startServer(t, address, "haproxy", "-db", "-f", file)
}

// deaf hides the signals between a client and the gate, as most clients in other languages have none.
type deaf struct{ http.RoundTripper }

func (d deaf) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Del("Retry-Attempt")
	resp, err := d.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Header.Del("Retry-After")
	}
	return resp, err
}

// system is one server with what stands before it, and the calls that are made to it.
type system struct {
	fault         fault
	server, front *process
	isDeaf        bool
	calls         []call
	late          int // the calls that a busy machine delayed by more than mostLateness
}

func (s *system) play(t *testing.T) {
	policy, err := ebb.ParsePolicy(clientPolicy)
	if err != nil {
		t.Error(err)
		return
	}
	base := &http.Transport{MaxIdleConnsPerHost: 1000}
	defer base.CloseIdleConnections()
	transport := &ebbhttp.Transport{Policy: policy, Base: base}
	if s.isDeaf {
		transport.Base = deaf{base}
	}
	client := &http.Client{Transport: transport}

	began := time.Now()
	until := func(at float64) time.Duration { return time.Until(began.Add(time.Duration(at * float64(time.Second)))) }
	if s.fault.surge == 1 {
		time.AfterFunc(until(faultAt), func() { s.server.signal(syscall.SIGSTOP) })
		time.AfterFunc(until(faultAt+s.fault.lasts), func() { s.server.signal(syscall.SIGCONT) })
	}
	var callers sync.WaitGroup
	for i := range s.calls {
		c := &s.calls[i]
		time.Sleep(until(c.at))
		if -until(c.at) > mostLateness {
			s.late++
		}
		callers.Go(func() {
			route := "stock"
			if c.isOrder {
				route = "orders"
			}
			resp, err := client.Get(fmt.Sprintf("%s/%s/%d?seconds=%f", s.front.url(), route, i, c.work))
			if err == nil {
				defer resp.Body.Close()
				body, _ := io.ReadAll(resp.Body)
				c.succeeded = string(body) == fmt.Sprint(i)
			}
			c.ended = time.Since(began).Seconds()
		})
	}
	callers.Wait()
}

// success is the share of some calls that succeeded.
func (s *system) success(counts func(call) bool) float64 {
	var succeeded, all float64
	for _, c := range s.calls {
		if counts(c) {
			all++
			if c.succeeded {
				succeeded++
			}
		}
	}
	return succeeded / all
}

func anyCall(call) bool { return true }

// timeline has a digit for each second: the tenths of the calls begun then that succeeded, with 9 for all.
func (s *system) timeline() (digits string) {
	for from := 0.0; from < duration; from++ {
		digits += fmt.Sprint(min(9, int(10*s.successBetween(from, from+1))))
	}
	return digits
}

func (s *system) successBetween(from, to float64) float64 {
	return s.success(func(c call) bool { return c.at >= from && c.at < to })
}

// recovery is the time from the fault's end until, of the calls begun in any later 2 s, 90% succeed.
func (s *system) recovery() float64 {
	end := faultAt + s.fault.lasts
	for from := duration - 2; from >= end; from-- {
		if s.successBetween(from, from+2) < 0.9 {
			if from == duration-2 {
				return math.Inf(1)
			}
			return from + 1 - end
		}
	}
	return 0
}

// goodput is, for a pause, the share of all calls that succeeded. In an overload it is the share of the threads' time
// that went on calls which succeeded.
func (s *system) goodput() float64 {
	if s.fault.surge == 1 {
		return s.success(anyCall)
	}
	var useful float64
	for _, c := range s.calls {
		if c.succeeded && c.ended >= faultAt && c.ended < faultAt+s.fault.lasts {
			useful += c.work
		}
	}
	return useful / (threads * s.fault.lasts)
}

// withRoom is the success of the cheap route, but for the calls that met a paused server.
func (s *system) withRoom() float64 {
	return s.success(func(c call) bool {
		metThePause := s.fault.surge == 1 && c.ended >= faultAt && c.at < faultAt+s.fault.lasts
		return !c.isOrder && !metThePause
	})
}

// simulate returns the simulator's success for the same system.
func (f fault) simulate(t *testing.T, gate string) float64 {
	file := rig.WriteFile(t, "shop.yaml", fmt.Sprintf(`
duration: %vs
clients:
  orders: {rate: %v/s, calls: [{service: shop, route: orders, policy: %s}]}
  stock: {rate: %v/s, calls: [{service: shop, route: stock, policy: %[3]s}]}
services:
  shop:
    workers: %[5]d
    %s
    routes:
      orders: {work: p50=%.4fs p99=%.4fs}
      stock: {work: %vs}
faults:
  - {%s, at: %vs, for: %vs}
`, duration, orderRate, clientPolicy, stockRate, threads, gate, orderWorkAt(0), orderWorkAt(2.326), stockWork, f.asYAML,
		faultAt, f.lasts))
	out, err := exec.Command("ebb", "sim", file, "--runs", "20", "--json").CombinedOutput()
	var report struct {
		Results []struct{ Success struct{ Mean float64 } }
	}
	if err != nil || json.Unmarshal(out, &report) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return report.Results[0].Success.Mean
}

// All the systems run side by side, on the same arrivals. Their work is a sleep, so they take little CPU.
//
// The goals are recovery within 5 s, goodput within 3 points of HAProxy's, 99% on the cheap route, and a simulator
// within 5 points. Those that the gate is known to miss fail the test only with -goals.
func TestSweepGunicorn(t *testing.T) {
	fronts := []string{"nothing", "haproxy", "ebb", "ebb, deaf clients"}
	systems, simulated := map[string]*system{}, map[string]float64{}
	for _, f := range faults {
		simulated[f.name+", nothing"], simulated[f.name+", ebb"] = f.simulate(t, ""), f.simulate(t, "gate: on")
		for _, front := range fronts {
			s := &system{fault: f, server: startGunicorn(t), calls: f.draw(), isDeaf: front == "ebb, deaf clients"}
			switch front {
			case "nothing":
				s.front = s.server
			case "haproxy":
				s.front = startHAProxy(t, s.server)
			default:
				s.front = startProxy(t, "ebb", "proxy", "--to", s.server.url())
			}
			systems[f.name+", "+front] = s
		}
	}
	// On a busy machine, threads that wait for each other, as in a collection, make the calls late.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var players sync.WaitGroup
	for _, s := range systems {
		players.Go(func() { s.play(t) })
	}
	players.Wait()

	var lateShare float64
	for _, f := range faults {
		for _, front := range fronts {
			s := systems[f.name+", "+front]
			t.Logf("%s, %s: recovery %v s, goodput %.3f, route with room %.3f, success %.3f\n%s",
				f.name, front, s.recovery(), s.goodput(), s.withRoom(), s.success(anyCall), s.timeline())
			lateShare = max(lateShare, float64(s.late)/float64(len(s.calls)))
		}
		t.Logf("%s: simulated success %.3f with nothing, and %.3f with ebb",
			f.name, simulated[f.name+", nothing"], simulated[f.name+", ebb"])
	}
	if lateShare > 0.01 {
		t.Skipf("the machine is too busy for a run in real time: %.1f%% of the calls began late", 100*lateShare)
	}

	for _, f := range faults {
		if systems[f.name+", nothing"].recovery() <= 5 {
			t.Errorf("%s: the server recovers by itself, so the test shows nothing", f.name)
		}
		for _, front := range []string{"ebb", "ebb, deaf clients"} {
			systems[f.name+", "+front].judge(t, f.name+", "+front, systems[f.name+", nothing"],
				systems[f.name+", haproxy"])
		}
	}
	for name, model := range simulated {
		if math.Abs(model-systems[name].success(anyCall)) > 0.05 {
			t.Errorf("%s: the simulator is more than 5 points out", name)
		}
	}
}

func (s *system) judge(t *testing.T, name string, alone, haproxy *system) {
	if math.IsInf(s.recovery(), 1) || s.success(anyCall) <= alone.success(anyCall) || s.withRoom() <= alone.withRoom() {
		t.Errorf("%s: it does not end the outage, or is no better than no proxy", name)
	}
	if s.recovery() > 5 {
		t.Errorf("%s: it takes more than 5 s to recover", name)
	}
	if s.goodput() < haproxy.goodput()-0.03 {
		miss(t, name, "goodput is more than 3 points below HAProxy's")
	}
	if s.withRoom() < 0.99 {
		miss(t, name, "the route with room loses calls")
	}
}
