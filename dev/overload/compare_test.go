//go:build unix

package overload_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var compare = flag.Bool("compare", false, "run the comparison, which takes six minutes and needs a quiet machine")

const (
	timeout    = 500 * time.Millisecond
	warmUp     = 2 * time.Second // at half of capacity
	loadTime   = 8 * time.Second
	settling   = 2 * time.Second // of the load
	afterPause = 8 * time.Second
)

type call struct {
	began, took time.Duration
	ok          bool
}

// offer sends Poisson arrivals, whatever becomes of them. A call's time runs from when it was due.
func (s server) offer(rate float64, duration time.Duration, attempts int) []call {
	var calls []call
	random := rand.New(rand.NewPCG(1, 1))
	for at := time.Duration(0); at < duration; at += time.Duration(random.ExpFloat64() / rate * 1e9) {
		calls = append(calls, call{began: at})
	}
	var group sync.WaitGroup
	start := time.Now()
	for i := range calls {
		c := &calls[i]
		time.Sleep(c.began - time.Since(start))
		group.Go(func() {
			for n := 0; n < attempts && !c.ok; n++ {
				c.ok = s.get("/")
			}
			c.took = time.Since(start) - c.began
		})
	}
	group.Wait()
	return calls
}

// capacity is what callers who each wait for their answer get from the handler with no gate.
func capacity(t *testing.T, bound string) float64 {
	s, stop := start(t, bound, "none")
	defer stop()
	var served atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for range 2 * max(poolSize, runtime.NumCPU()) {
		group.Go(func() {
			for time.Since(began) < 3*time.Second && s.get("/") {
				served.Add(1)
			}
		})
	}
	group.Wait()
	return float64(served.Load()) / time.Since(began).Seconds()
}

func underLoad(t *testing.T, bound, gate string, capacity, load float64) string {
	s, stop := start(t, bound, gate)
	defer stop()
	s.offer(capacity/2, warmUp, 1)
	var latencies, settled []time.Duration
	for _, c := range s.offer(load*capacity, loadTime, 1) {
		if c.ok && c.began+c.took < loadTime {
			latencies = append(latencies, c.took)
			if c.began > settling {
				settled = append(settled, c.took)
			}
		}
	}
	return fmt.Sprintf("%.0f%%, %s (%s)",
		100*float64(len(latencies))/loadTime.Seconds()/capacity, p99(latencies), p99(settled))
}

func p99(latencies []time.Duration) string {
	if len(latencies) == 0 {
		return "none"
	}
	slices.Sort(latencies)
	return fmt.Sprint(latencies[len(latencies)*99/100].Milliseconds())
}

// recovery is the time from the end of a pause until 90% of calls succeed in each half second.
// The load is 80% of capacity, and a call makes three attempts with no wait.
func recovery(t *testing.T, bound, gate string, capacity float64) string {
	s, stop := start(t, bound, gate)
	defer stop()
	time.AfterFunc(warmUp, func() {
		if bound == "pool" {
			s.get("/stall")
			return
		}
		_ = s.process.Signal(syscall.SIGSTOP)
		time.Sleep(pause)
		_ = s.process.Signal(syscall.SIGCONT)
	})
	const step = 500 * time.Millisecond
	var begun, succeeded [afterPause / step]int
	for _, c := range s.offer(0.8*capacity, warmUp+pause+afterPause, 3) {
		if since := c.began - warmUp - pause; since >= 0 {
			begun[since/step]++
			if c.ok {
				succeeded[since/step]++
			}
		}
	}
	first := len(begun)
	for first > 0 && 10*succeeded[first-1] >= 9*begun[first-1] {
		first--
	}
	if first == len(begun) {
		return fmt.Sprintf("not in %.0f s", afterPause.Seconds())
	}
	return fmt.Sprintf("%.1f s", (time.Duration(first) * step).Seconds())
}

// TestCompare prints the rows of the table in docs/validation.md: goodput as a share of capacity, and the
// p99 in milliseconds of the calls that succeeded, over the whole load and (after settling).
//
// Poisson arrivals with a timeout of 500 ms run for 8 s, after 2 s at half of capacity. The server has one core, and
// its handler ignores its context. It either hashes for about 5 ms, or takes 20 ms in a pool of 8. A handler that is
// bound by CPU queues in Go's scheduler, where the peers cannot see it. ebb's gate has each request yield once, so that
// those behind it are counted.
func TestCompare(t *testing.T) {
	if !*compare {
		t.Skip("needs -compare")
	}
	for _, bound := range []string{"cpu", "pool"} {
		t.Run(bound, func(t *testing.T) {
			capacity := capacity(t, bound)
			fmt.Printf("%s: capacity is %.0f a second\n", bound, capacity)
			for _, gate := range gateNames {
				t.Run(gate, func(t *testing.T) {
					row := fmt.Sprintf("| %s | %s |", bound, gate)
					for _, load := range []float64{1, 2, 5} {
						row += " " + underLoad(t, bound, gate, capacity, load) + " |"
					}
					fmt.Println(row, recovery(t, bound, gate, capacity), "|")
				})
			}
		})
	}
}
