//go:build unix

// Package redis_test runs ebbredis and ebb run --shared, as separate processes, against a real Valkey.
package redis_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/ebbredis"
)

const memberVariable = "EBB_TEST_MEMBER"

func TestMain(m *testing.M) {
	logging.Disable()
	if os.Getenv(memberVariable) != "" {
		beMember(os.Args[1:])
		return
	}
	defer built.OnPath()()
	m.Run()
}

// timed runs a trial whose figures depend on the clock. One that misses them while the machine stalled shows
// nothing, since a stall loses turns and looks like a silent store, so it is run again. Any other miss fails the test.
func timed(t *testing.T, trial func(*testing.T) error) {
	const mostTrials, mostBehind, longestStall = 3, 0.01, 50 * time.Millisecond
	for range mostTrials {
		var stalled bool
		passed := t.Run("trial", func(t *testing.T) {
			stop := watchClock(t)
			miss := trial(t)
			behind, longest := stop()
			stalled = miss != nil && (behind > mostBehind || longest > longestStall)
			if stalled {
				t.Skipf("%v; but the machine was behind for %.1f%% of the time, once by %v", miss, 100*behind, longest)
			}
			rig.Must(t, miss)
		})
		if !passed || !stalled {
			return
		}
	}
	t.Skip("this machine did not keep time")
}

// watchClock measures how late this process wakes. Lateness for which a turn keeps is no loss.
func watchClock(t *testing.T) (stop func() (behind float64, longest time.Duration)) {
	const step, turnKeeps = 2 * time.Millisecond, 10 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	var lost, longest time.Duration
	began := time.Now()
	watching.Go(func() {
		for last := began; ctx.Err() == nil; {
			time.Sleep(step)
			now := time.Now()
			late := now.Sub(last) - step
			lost, longest, last = lost+max(0, late-turnKeeps), max(longest, late), now
		}
	})
	return func() (float64, time.Duration) {
		cancel()
		watching.Wait()
		return float64(lost) / float64(time.Since(began)), longest
	}
}

// A server is Valkey on loopback, with nothing on disk.
type server struct {
	t       testing.TB
	address string
	args    []string
	process *exec.Cmd
}

// freePort is below those that the system hands out, so that no other test takes it while its server is down.
func freePort(t testing.TB) (port string) {
	rig.Eventually(t, "a free port", func() bool {
		port = strconv.Itoa(20000 + rand.IntN(10000))
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && listener.Close() == nil
	})
	return port
}

func valkey(t testing.TB, args ...string) *server {
	need.Program(t, "valkey-server")
	port := freePort(t)
	s := &server{t: t, address: "127.0.0.1:" + port}
	s.args = append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, args...)
	s.start()
	t.Cleanup(s.kill)
	return s
}

func (s *server) start() {
	s.process = exec.Command("valkey-server", s.args...)
	rig.Must(s.t, s.process.Start())
	rig.AwaitListener(s.t, "tcp", s.address)
}

func (s *server) kill() {
	_ = s.process.Process.Kill() // it may be dead already
	_ = s.process.Wait()
}

func (s *server) signal(sig syscall.Signal) { rig.Must(s.t, s.process.Process.Signal(sig)) }

func (s *server) client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.address, MaxRetries: -1})
	s.t.Cleanup(func() { client.Close() })
	return client
}

// patient is a Store for a test that is not about time, on a machine that may be busy.
func patient(t testing.TB, client redis.UniversalClient, name string) *ebbredis.Store {
	store := &ebbredis.Store{Client: client, Name: name, Timeout: 10 * time.Second}
	t.Cleanup(func() { store.Close() })
	return store
}

// beMember is a process of a fleet, with go-redis's defaults and ebbredis's. It calls
// until its input ends, and prints each failure and each event of the store.
func beMember(args []string) {
	address, url := args[0], args[1]
	policy, _ := ebb.ParsePolicy(args[2])
	workers, _ := strconv.Atoi(args[3])
	pause, _ := time.ParseDuration(args[4])
	client := &http.Client{Timeout: 20 * time.Second, Transport: &ebbhttp.Transport{
		Policy: policy,
		Base:   &http.Transport{MaxIdleConnsPerHost: workers},
		Shared: &ebbredis.Store{Client: redis.NewClient(&redis.Options{Addr: address}), Name: "test"},
		Observer: func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventStore {
				fmt.Println(e.Position)
			}
		},
	}}
	for range workers {
		go func() {
			for ; ; time.Sleep(pause) {
				resp, err := client.Get(url)
				if err != nil {
					fmt.Println("failed:", err)
					continue
				}
				resp.Body.Close()
				if resp.StatusCode != http.StatusOK {
					fmt.Println("failed:", resp.Status)
				}
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// A traffic is one member's workers, and the pause that each takes between calls.
type traffic struct {
	workers int
	pause   time.Duration
}

// An api notes when each request came, and from which member.
type api struct {
	mu     sync.Mutex
	times  []time.Time
	from   []int
	refuse bool // the next request
	held   time.Time
}

func (a *api) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	member, _ := strconv.Atoi(req.URL.RawQuery)
	a.times, a.from = append(a.times, time.Now()), append(a.from, member)
	if a.refuse {
		a.refuse, a.held = false, time.Now()
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func (a *api) between(from, to time.Time) (times []time.Time, members []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	first, _ := slices.BinarySearchFunc(a.times, from, time.Time.Compare)
	last, _ := slices.BinarySearchFunc(a.times, to, time.Time.Compare)
	return a.times[first:last], a.from[first:last]
}

func (a *api) perSecond(from, to time.Time) float64 {
	times, _ := a.between(from, to)
	return float64(len(times)) / to.Sub(from).Seconds()
}

// startFleet returns once every member is calling. stop returns what each has printed.
func startFleet(t *testing.T, store *server, policy string, members []traffic) (a *api, stop func() []string) {
	a = new(api)
	service := httptest.NewServer(a)
	t.Cleanup(service.Close)
	var stops []func() string
	for i, m := range members {
		cmd := exec.Command(os.Args[0], store.address, fmt.Sprintf("%s?%d", service.URL, i), policy,
			strconv.Itoa(m.workers), m.pause.String())
		out := new(strings.Builder)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), memberVariable+"=1"), out, out
		input, err := cmd.StdinPipe()
		rig.Must(t, err)
		rig.Must(t, cmd.Start())
		stop := sync.OnceValue(func() string {
			input.Close()
			if err := cmd.Wait(); err != nil {
				t.Errorf("member %d: %v", i, err)
			}
			return out.String()
		})
		t.Cleanup(func() { stop() })
		stops = append(stops, stop)
	}
	rig.Eventually(t, "the members", func() bool {
		_, from := a.between(time.Time{}, time.Now())
		return len(slices.Compact(slices.Sorted(slices.Values(from)))) == len(members)
	})
	if client := store.client(); strings.Contains(policy, "/s") { // Only a fixed rate needs a census.
		rig.Eventually(t, "the census", func() bool {
			return client.ZCard(t.Context(), "ebb:v1:{test}:members").Val() == int64(len(members))
		})
	}
	time.Sleep(2 * time.Second) // for one that was slow to connect, and began alone
	return a, func() (printed []string) {
		for _, stop := range stops {
			printed = append(printed, stop())
		}
		return printed
	}
}
