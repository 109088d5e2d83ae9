//go:build unix

package redis_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/rig"
)

// oneFarBusier has seven members that want about ten calls a second each.
var oneFarBusier = append([]traffic{{workers: 100}}, slices.Repeat([]traffic{{1, 80 * time.Millisecond}}, 7)...)

func during(length time.Duration) (from, to time.Time) {
	from = time.Now()
	time.Sleep(length)
	return from, time.Now()
}

func wantNoFailure(t *testing.T, printed []string) {
	t.Helper()
	if all := strings.Join(printed, ""); strings.Contains(all, "failed") {
		t.Errorf("%.500s", all)
	}
}

func TestEightProcessesKeepToOneRate(t *testing.T) { timed(t, keepToOneRate) }

func keepToOneRate(t *testing.T) (miss error) {
	a, stop := startFleet(t, valkey(t), "rate=200/s", oneFarBusier)
	from, to := during(6 * time.Second)
	wantNoFailure(t, stop())

	times, members := a.between(from, to)
	each := make([]int, len(oneFarBusier))
	for _, member := range members {
		each[member]++
	}
	var fullest int
	for _, at := range times {
		second, _ := a.between(at, at.Add(time.Second))
		fullest = max(fullest, len(second))
	}
	rate := a.perSecond(from, to)
	t.Logf("%.1f a second; %d in the fullest second; by member, %v", rate, fullest, each)
	// Times are taken at the server, so a request that the machine delays crowds a later second.
	if math.Abs(rate-200) > 6 || fullest > 220 || slices.Min(each) < 30 {
		miss = errors.New("want 200 a second within 3%, and at least five a second for each member")
	}
	return miss
}

func TestOneRefusalHoldsEveryProcess(t *testing.T) {
	for _, policy := range []string{"rate=adaptive", "rate=200/s"} {
		t.Run(policy, func(t *testing.T) { timed(t, func(t *testing.T) error { return holdEveryProcess(t, policy) }) })
	}
}

func holdEveryProcess(t *testing.T, policy string) (miss error) {
	a, stop := startFleet(t, valkey(t), policy, slices.Repeat([]traffic{{2, 40 * time.Millisecond}}, 8))
	a.mu.Lock()
	a.refuse = true
	a.mu.Unlock()
	time.Sleep(3500 * time.Millisecond)
	wantNoFailure(t, stop())

	a.mu.Lock()
	held := a.held
	a.mu.Unlock()
	inHold, _ := a.between(held, held.Add(2*time.Second))
	_, after := a.between(held.Add(2*time.Second), time.Now())
	last := time.Duration(0)
	if len(inHold) > 0 {
		last = inHold[len(inHold)-1].Sub(held)
	}
	t.Logf("%d requests in the hold, the last %v into it", len(inHold), last)
	resumed := len(slices.Compact(slices.Sorted(slices.Values(after))))
	if last > 250*time.Millisecond || resumed != 8 {
		miss = fmt.Errorf("want none after 250ms; %d members resumed", resumed)
	}
	return miss
}

func TestTheStoreIsKilledFrozenAndFlushed(t *testing.T) { timed(t, killFreezeAndFlush) }

func killFreezeAndFlush(t *testing.T) (miss error) {
	store := valkey(t)
	a, stop := startFleet(t, store, "rate=200/s",
		append([]traffic{{workers: 100}}, slices.Repeat([]traffic{{workers: 2}, {1, 80 * time.Millisecond}}, 4)[:7]...))
	for _, fault := range []struct {
		name       string
		begin, end func()
	}{
		{"killed", store.kill, store.start},
		{"frozen", func() { store.signal(syscall.SIGSTOP) }, func() { store.signal(syscall.SIGCONT) }},
		{
			"flushed", func() { rig.Must(t, store.client().FlushAll(t.Context()).Err()) }, func() {
				rig.Must(t, store.client().ScriptFlush(t.Context()).Err())
			},
		},
	} {
		fault.begin()
		began, ended := during(5 * time.Second)
		fault.end()
		time.Sleep(3 * time.Second)
		from, to := during(2 * time.Second)
		least, most := math.Inf(1), 0.0
		for at := began; at.Before(from); at = at.Add(100 * time.Millisecond) {
			rate := a.perSecond(at, at.Add(time.Second))
			least, most = min(least, rate), max(most, rate)
		}
		booked := func() (sum int64) {
			client := store.client()
			for _, key := range client.Keys(t.Context(), "*").Val() {
				n, _ := client.HGet(t.Context(), key, "booked").Int64()
				sum += n
			}
			return sum
		}
		before, resumed := booked(), a.perSecond(from, to)
		t.Logf("%s: %.0f a second meanwhile, from %.0f to %.0f in any one; %.1f a second from 3s after",
			fault.name, a.perSecond(began, ended), least, most, resumed)
		if most > 400 || least < 100 || math.Abs(resumed-200) > 10 || before == 0 {
			miss = errors.Join(miss,
				fmt.Errorf("%s: want from half to twice the rate, and then the rate, through the store", fault.name))
		}
	}
	printed := stop()
	wantNoFailure(t, printed)
	t.Logf("the observers were told %q", printed)
	for _, events := range printed {
		// A busy machine may add a loss of its own.
		if lost := strings.Count(events, "lost"); lost < 1 || lost > 4 || !strings.HasPrefix(events, "lost\nshared\n") {
			miss = errors.Join(miss, fmt.Errorf("a member was told %q", events))
		}
	}
	return miss
}

func TestTwoHundredRunsMeetAServiceThatIsDown(t *testing.T) { timed(t, meetAServiceThatIsDown) }

func meetAServiceThatIsDown(t *testing.T) (miss error) {
	store, log := valkey(t), filepath.Join(t.TempDir(), "attempts")
	var runs sync.WaitGroup
	starts := time.NewTicker(50 * time.Millisecond)
	defer starts.Stop()
	for range 200 {
		<-starts.C
		runs.Go(func() {
			cmd := exec.Command("ebb", "run", "--", "sh", "-c", `echo >>"$0"; exit 7`, log)
			cmd.Env = append(os.Environ(), "EBB_SHARED=redis://"+store.address)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 7 {
				t.Errorf("%v: %s", cmd.ProcessState, out)
			}
		})
	}
	runs.Wait()
	attempts, err := os.ReadFile(log)
	rig.Must(t, err)
	t.Logf("%.2f attempts each", float64(len(attempts))/200)
	if len(attempts) >= 300 || len(attempts) < 220 {
		miss = errors.New("want under 1.5, and the fleet's 20 retries")
	}
	return miss
}

func TestAFrozenStoreKeepsNoRunPastItsDeadline(t *testing.T) {
	timed(t, func(t *testing.T) error {
		store := valkey(t)
		store.signal(syscall.SIGSTOP)
		began := time.Now()
		out, err := exec.Command("ebb", "run", "--shared", "redis://"+store.address, "--deadline", "200ms", "echo",
			"ran").Output()
		if took := time.Since(began); err != nil || string(out) != "ran\n" || took > 900*time.Millisecond {
			return fmt.Errorf("after %v, it printed %q: %w", took, out, err)
		}
		return nil
	})
}

func TestRunsShareARateByHost(t *testing.T) { timed(t, shareARateByHost) }

func shareARateByHost(t *testing.T) (miss error) {
	store := valkey(t, "--requirepass", "hunter2")
	run := func(password string, args ...string) (string, error) {
		out, err := exec.Command("ebb",
			append([]string{"run", "--shared", "valkey://:" + password + "@" + store.address, "--policy",
				"rate=1/h within=1m"}, args...)...).CombinedOutput()
		return string(out), err
	}
	for _, c := range []struct {
		args  []string
		turns bool
	}{
		{[]string{"echo", "https://a.example/1"}, true},
		{[]string{"printf", "https://user@A.example/2"}, false},
		{[]string{"echo", "https://b.example/1"}, true},
		{[]string{"--shared-name", "deploy", "echo", "one"}, true},
		{[]string{"--shared-name", "deploy", "echo", "two"}, false},
	} {
		out, err := run("hunter2", c.args...)
		if (err == nil) != c.turns ||
			!c.turns && !strings.HasPrefix(out, "ebb: no attempt made: its turn at the send rate comes too late") {
			miss = errors.Join(miss, fmt.Errorf("%q: %w: %s", c.args, err, out))
		}
	}
	if out, err := run("hunter3", "true"); err != nil || strings.Count(out, "WRONGPASS") != 1 ||
		strings.Contains(out, "hunter") {
		miss = errors.Join(miss, fmt.Errorf("with a wrong password: %w: %s", err, out))
	}
	return miss
}
