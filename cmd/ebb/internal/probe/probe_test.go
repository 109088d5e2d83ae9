package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/ebbhttp"
)

// A wire carries a run with no socket, so that it can run on a fake clock.
type wire struct {
	run   *liveRun
	mu    sync.Mutex
	opens time.Time
}

func (w *wire) refuse() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.opens = time.Now().Add(w.run.closedFor)
	w.run.record(func(t *transcript) { t.closed = w.run.closedFor })
}

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Millisecond)
	w.mu.Lock()
	closed := time.Now().Before(w.opens)
	w.mu.Unlock()
	if closed {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	fault, number := w.run.answer(summarize(r), time.Now(), r.Context().Done())
	if number == 1 && fault != noFault && w.run.closedFor > 0 {
		w.refuse()
	}
	switch {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case fault == Reset:
		return nil, &net.OpError{Op: "read", Err: syscall.ECONNRESET}
	case fault == Cut:
		return &http.Response{StatusCode: http.StatusOK, ContentLength: 100, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
	}
	answer := httptest.NewRecorder()
	writeAnswer(answer, fault, false, w.run.retryAfter)
	return answer.Result(), nil
}

// A program stands for a command. Its error is an exit status of 1.
type program func(ctx context.Context, base http.RoundTripper) error

func probeProgram(t *testing.T, c Config, run program) (r *Result, took time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		c.Progress = func(int, int) {}
		began := time.Now()
		r, err = newProber(c, func(t *liveRun) error {
			w, status := &wire{run: t}, 0
			if t.closedFor > 0 && t.failures == 0 {
				w.refuse()
			}
			// A real command does not know when it will be killed.
			ctx, kill := context.WithCancel(context.Background())
			defer context.AfterFunc(t.running, kill)()
			if run(ctx, w) != nil {
				status = 1
			}
			t.record(func(seen *transcript) { seen.ended, seen.status = t.running.Err() == nil, status })
			kill()
			time.Sleep(50 * time.Millisecond) // a real server, too, lets its handlers end
			return nil
		}).probe(t.Context())
		took = time.Since(began)
	})
	return r, took, err
}

// probed also holds the probe to its time.
func probed(t *testing.T, run program) *Result {
	t.Helper()
	r, took, err := probeProgram(t, Config{Limit: time.Minute}, run)
	if err != nil {
		t.Fatal(err)
	}
	if took > 40*time.Second {
		t.Errorf("the probe took %v", took)
	}
	return r
}

func policyOf(text string) ebb.Policy {
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		panic(err)
	}
	return policy
}

func retrying(policy string, base http.RoundTripper) http.RoundTripper {
	return &ebbhttp.Transport{Policy: policyOf(policy), Base: base}
}

func send(ctx context.Context, through http.RoundTripper, method, path, key string) error {
	request, _ := http.NewRequestWithContext(ctx, method, "http://probe.test"+path, nil)
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := through.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return err
}

func get(policy string) program {
	return func(ctx context.Context, base http.RoundTripper) error {
		return send(ctx, retrying(policy, base), http.MethodGet, "/", "")
	}
}

// loop is a retry loop such as people write, which repeats on any error that it is told to.
func loop(ctx context.Context, attempts int, wait time.Duration, try func() error) (err error) {
	for n := range attempts {
		if n > 0 {
			time.Sleep(wait)
		}
		err = try()
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return err
}

func retriedFaults(r *Result) string {
	var words []string
	for _, fault := range r.Faults {
		if retried := r.RetriesOn[fault]; retried == nil {
			words = append(words, string(fault)+"?")
		} else if *retried {
			words = append(words, string(fault))
		}
	}
	return strings.Join(words, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func shown[T any](value *T) string {
	if value == nil {
		return "not measured"
	}
	return fmt.Sprint(*value)
}

// Each run takes the next seed, so the probe sees the same waits in whatever order it plays its runs.
func TestAClientWithJitterGetsRunsEnoughToFitIt(t *testing.T) {
	var runs atomic.Uint64
	r := probed(t, func(ctx context.Context, base http.RoundTripper) (err error) {
		seed := uint64(0)
		if base.(*wire).run.failures == mostAttempts {
			seed = runs.Add(1)
		}
		random := rand.New(rand.NewPCG(1, seed))
		for n := range 6 {
			if n > 0 {
				time.Sleep(time.Duration((0.5 + random.Float64()/2) * float64(50*time.Millisecond<<n)))
			}
			err = send(ctx, base, http.MethodGet, "/", "")
			if err == nil || ctx.Err() != nil {
				break
			}
		}
		return err
	})
	expect(t, "policy", shown(r.Policy()), "base=100ms factor=2 jitter=equal attempts=6 budget=off")
	if len(r.Gaps) < jitterRuns {
		t.Errorf("the fit rests on %d runs", len(r.Gaps))
	}
}

func TestPoliciesComeBackAsText(t *testing.T) {
	for _, text := range []string{
		"base=50ms factor=2 jitter=none attempts=6 budget=off",
		"base=100ms factor=3 cap=1s jitter=none attempts=6 timeout=2s budget=off",
		"curve=none attempts=3 budget=off",
		"attempts=1 timeout=3s budget=off",
		"base=100ms factor=2 jitter=none attempts=3 within=5s budget=off",
		"base=100ms factor=2 cap=off jitter=none attempts=unlimited within=4s budget=off",
		"curve=constant base=200ms jitter=none attempts=unlimited within=3s timeout=500ms budget=off",
		"curve=constant base=200ms jitter=none attempts=5 within=2s timeout=1s budget=off",
	} {
		expect(t, "policy", shown(probed(t, get(text)).Policy()), text)
	}
}

func TestRunsThatTakeTurnsSeeTheSame(t *testing.T) {
	const text = "curve=constant base=1s jitter=none attempts=4 timeout=2s budget=off"
	r, took, err := probeProgram(t, Config{Limit: time.Minute, Addr: "fixed"}, get(text))
	if err != nil || took > time.Minute {
		t.Fatal(err, took)
	}
	expect(t, "policy", shown(r.Policy()), text)
}

func TestFaultsAndRetryAfter(t *testing.T) {
	r := probed(t, get("base=200ms jitter=none attempts=4 timeout=1s"))
	expect(t, "ebbhttp", retriedFaults(r), "408 429 500 502 503 504 reset refused timeout")
	expect(t, "ebbhttp heeds Retry-After", shown(r.HeedsRetryAfter), "true")
	expect(t, "POST", r.NotMeasured["post"], "the command makes no POST")
	expect(t, "guard", shown(r.Guard), "not measured")

	r = probed(t, func(ctx context.Context, base http.RoundTripper) error {
		return loop(ctx, 3, 300*time.Millisecond, func() error {
			if err := send(ctx, base, http.MethodGet, "/", ""); !errors.Is(err, syscall.ECONNREFUSED) && !strings.Contains(fmt.Sprint(err), "429") {
				return err
			}
			return nil
		})
	})
	expect(t, "a loop", retriedFaults(r), "408 500 502 503 504 reset timeout? cut")
	expect(t, "a loop heeds Retry-After", shown(r.HeedsRetryAfter), "false")

	expect(t, "with no waits", retriedFaults(probed(t, get("curve=none"))), "408 429 500 502 503 504 reset refused? timeout?")
}

func TestAClientThatRetriesOnlyRefusalsIsNotSaidToMakeOneAttempt(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		return loop(ctx, 4, time.Second, func() error {
			if err := send(ctx, base, http.MethodGet, "/", ""); errors.Is(err, syscall.ECONNREFUSED) {
				return err
			}
			return nil
		})
	})
	expect(t, "faults", retriedFaults(r), "refused timeout?")
	expect(t, "policy", shown(r.Policy()), "not measured")
}

func TestSlowAttemptsDoNotMakeARefusalLookFinal(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) (err error) {
		for range 200 {
			err = send(ctx, base, http.MethodGet, "/", "")
			if err == nil || ctx.Err() != nil {
				break
			} else if !errors.Is(err, syscall.ECONNREFUSED) {
				time.Sleep(3 * time.Millisecond) // to read the answer
			}
		}
		return err
	})
	if retried := r.RetriesOn[Refused]; retried != nil && !*retried {
		t.Error("a refusal is said not to be retried")
	}
}

func TestARetryFromANewProcessCountsItsStartAsNoise(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("processes are found by their environment")
	}
	for line, want := range map[string]bool{"client 1 || client 1": true, "client 2": false} {
		batch := process.NewBatch()
		defer batch.Close()
		p := newProber(Config{Limit: 5 * time.Minute, Progress: func(int, int) {}}, client{batch, []string{"sh", "-c", line}, "", new(atomic.Int64)}.play)
		p.ctx, p.fail = context.WithCancelCause(t.Context())
		if err := p.survey(); err != nil {
			t.Fatal(err)
		}
		p.tryRestarts()
		if (p.noiseMeter.noise() > 0) != want {
			t.Errorf("%s has a noise of %v", line, p.noiseMeter.noise())
		}
	}
}

func TestAFloodOfConnectionsEndsTheProbe(t *testing.T) {
	running, finish := context.WithTimeout(t.Context(), time.Minute)
	defer finish()
	var connections atomic.Int64
	connections.Store(mostConnections)
	s, err := startServer("127.0.0.1:0", &liveRun{running: running, finish: finish}, &connections)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", s.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	<-running.Done()
	if err := s.stop(); !errors.Is(err, errFlood) {
		t.Error(err)
	}
}

func TestADeadlineIsNotTakenForATimeout(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		return get("base=100ms jitter=none attempts=4")(ctx, base)
	})
	expect(t, "policy", shown(r.Policy()), "base=100ms factor=2 jitter=none attempts=4 within=3s budget=off")
}

// lateCloser hangs up on a timed-out attempt only after the wait that follows it.
func lateCloser(ctx context.Context, base http.RoundTripper) (err error) {
	const timeout, wait = 2 * time.Second, 500 * time.Millisecond
	for n := range 3 {
		attempt, hangUp := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func() { done <- send(attempt, base, http.MethodGet, "/", "") }()
		select {
		case err = <-done:
		case <-time.After(timeout):
			err = context.DeadlineExceeded
		}
		if err != nil && n < 2 && ctx.Err() == nil {
			time.Sleep(wait)
		}
		hangUp()
		if err == nil {
			break
		}
	}
	return err
}

func TestAWaitBeforeHangingUpIsNoPartOfTheTimeout(t *testing.T) {
	expect(t, "policy", shown(probed(t, lateCloser).Policy()), "curve=constant base=500ms jitter=none attempts=3 timeout=2s budget=off")
}

func TestAHedgeIsNotTakenForATimeoutOrARetry(t *testing.T) {
	const waits = "base=200ms factor=2 jitter=none attempts=4"
	for extra, want := range map[string]string{"hedge=30ms": "30ms", "hedge=30ms within=3s": "30ms", "hedge=2s timeout=2.2s": "2s", "timeout=30ms": "not measured"} {
		r := probed(t, get(waits+" "+extra))
		expect(t, extra, shown(r.Hedge), want)
		if r.Hedge != nil {
			expect(t, extra, shown(r.Policy()), waits+" budget=off")
			expect(t, extra, retriedFaults(r), "408 429 500 502 503 504 reset refused timeout?")
		}
	}
}

// stalling holds back the first answer, as a machine that was busy for a moment does.
type stalling struct {
	base http.RoundTripper
	done atomic.Bool
}

func (s *stalling) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.base.RoundTrip(r)
	if !s.done.Swap(true) {
		time.Sleep(40 * time.Millisecond)
	}
	return response, err
}

func TestAHedgeThatAStallSetsOffIsNoRetry(t *testing.T) {
	var seen sync.Map
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		s := base.(*wire).run.script
		if _, again := seen.LoadOrStore(fmt.Sprint(s.everyCall, s.fault, s.retryAfter), true); !again && (s.everyCall || s.failures == 1) {
			base = &stalling{base: base}
		}
		return get("base=200ms jitter=none attempts=4 hedge=30ms")(ctx, base)
	})
	expect(t, "faults", retriedFaults(r), "408 429 500 502 503 504 reset refused timeout?")
	expect(t, "heeds Retry-After", shown(r.HeedsRetryAfter), "true")
}

func TestAClientThatLeavesAHungAttemptOpenIsNotSaidToHedgeOrToMakeOneAttempt(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		for range 3 {
			done := make(chan error, 1)
			go func() { done <- send(ctx, base, http.MethodGet, "/", "") }()
			select {
			case err := <-done:
				return err
			case <-time.After(2 * time.Second):
			}
		}
		return context.DeadlineExceeded
	})
	expect(t, "hedge", shown(r.Hedge), "not measured")
	expect(t, "attempts", shown(r.Attempts), "not measured")
}

func TestASlowStartDoesNotMakeALongCallEndless(t *testing.T) {
	const text = "base=50ms factor=2 jitter=none attempts=10 budget=off"
	r, _, err := probeProgram(t, Config{Limit: time.Minute}, func(ctx context.Context, base http.RoundTripper) error {
		if s := base.(*wire).run.script; s.fault == "429" && s.retryAfter == 0 {
			defer time.Sleep(22 * time.Second)
		}
		return get(text)(ctx, base)
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "policy", shown(r.Policy()), text)
}

func TestABudgetThatEndsTheFirstCallHidesItsAttempts(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		client := retrying("curve=constant base=10ms jitter=none attempts=30 budget.kind=plain budget.reserve=5", base)
		for i := range 12 {
			_ = send(ctx, client, http.MethodGet, fmt.Sprint("/", i), "") // a guard shows only if the calls go on
		}
		return nil
	})
	expect(t, "attempts", shown(r.Attempts), "not measured")
}

func TestAChildThatIsKilledWithItsParentHasNotGivenUp(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		err := send(ctx, base, http.MethodGet, "/", "")
		base.(*wire).run.record(func(t *transcript) { t.orphans = err != nil })
		return nil
	})
	expect(t, "503", shown(r.RetriesOn["503"]), "not measured")
	expect(t, "attempts", shown(r.Attempts), "not measured")
}

func TestAClientThatNeverGivesUpIsStopped(t *testing.T) {
	for _, text := range []string{"base=100ms factor=2 cap=2s jitter=none attempts=unlimited budget=off", "curve=none attempts=unlimited budget=off"} {
		r, took, err := probeProgram(t, Config{Limit: time.Minute}, get(text))
		if err != nil || took > time.Minute+time.Second || !r.Endless || r.Attempts != nil {
			t.Fatalf("%s: %+v, %v after %v", text, r, err, took)
		}
		expect(t, "policy", shown(r.Policy()), text)
	}
}

func TestNestedRetriesGetNoPolicy(t *testing.T) {
	r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
		return loop(ctx, 3, time.Second, func() error { return get("base=50ms jitter=none attempts=5")(ctx, base) })
	})
	if len(r.Layers) != 2 || r.Layers[0].Attempts != 3 || r.Layers[1].Attempts != 5 || shown(r.Attempts) != "15" || r.Policy() != nil {
		t.Errorf("got %+v", r)
	}
}

func TestPost(t *testing.T) {
	const policy = "base=50ms jitter=none"
	post := func(key string) program {
		return func(ctx context.Context, base http.RoundTripper) error {
			return send(ctx, retrying(policy, base), http.MethodPost, "/", key)
		}
	}
	freshKeys := func(ctx context.Context, base http.RoundTripper) error {
		n := 0
		return loop(ctx, 3, time.Second, func() error { n++; return send(ctx, base, http.MethodPost, "/", fmt.Sprint(n)) })
	}
	for name, c := range map[string]struct {
		run                    program
		repeated, keyed, fresh bool
	}{
		"no key":          {run: post("")},
		"one key":         {run: post("k"), repeated: true, keyed: true},
		"a key each time": {run: freshKeys, repeated: true, fresh: true},
		"after a GET": {repeated: true, fresh: true, run: func(ctx context.Context, base http.RoundTripper) error {
			return errors.Join(get(policy)(ctx, base), freshKeys(ctx, base))
		}},
	} {
		r := probed(t, c.run)
		if p := r.Post; p == nil || len(p.RepeatedOn) > 0 != c.repeated || p.Keyed != c.keyed || p.NewKey != c.fresh {
			t.Errorf("%s: got %+v", name, p)
		}
		var rules []string
		for _, f := range r.Audit("client").Findings {
			rules = append(rules, f.Rule)
		}
		expect(t, name+" has a finding", slices.Contains(rules, "non-idempotent"), c.fresh)
	}
}

func TestGuardsShowInManyCalls(t *testing.T) {
	const waits = "curve=constant base=100ms jitter=none attempts=3 "
	for _, c := range []struct {
		guard      string
		stopsEarly bool
		want       GuardKind
	}{
		{"budget=off", false, NoGuard},
		{"", false, Budget},
		{"budget.kind=plain budget.reserve=10", false, Budget},
		{"budget=off breaker=on", false, Breaker},
		{"budget=off", true, ""},
	} {
		for _, paths := range []int{1, 40} {
			r := probed(t, func(ctx context.Context, base http.RoundTripper) error {
				client := retrying(waits+c.guard, base)
				for i := range 40 {
					if err := send(ctx, client, http.MethodGet, fmt.Sprint("/", i%paths), ""); err != nil && c.stopsEarly {
						return err
					}
				}
				return nil
			})
			var got GuardKind
			if r.Guard != nil {
				got = r.Guard.Kind
			}
			expect(t, fmt.Sprintf("%+v, on %d paths", c, paths), got, c.want)
			expect(t, "policy", shown(r.Policy()), waits+"budget=off")
		}
	}
}

func TestAClientThatCannotUseTheAnswerIsNotSaidToMakeOneAttempt(t *testing.T) {
	picky := func(ctx context.Context, base http.RoundTripper) error {
		return loop(ctx, 4, 100*time.Millisecond, func() error {
			return errors.Join(send(ctx, base, http.MethodGet, "/", ""), errors.New("no such field"))
		})
	}
	expect(t, "if it fails", shown(probed(t, picky).Attempts), "4")
	expect(t, "if it hides that", shown(probed(t, func(ctx context.Context, base http.RoundTripper) error { _ = picky(ctx, base); return nil }).Attempts), "not measured")
}

func TestACommandThatMakesNoCallIsAnErrorWithinSeconds(t *testing.T) {
	_, took, err := probeProgram(t, Config{Limit: time.Minute}, func(ctx context.Context, _ http.RoundTripper) error { <-ctx.Done(); return nil })
	if err == nil || !strings.Contains(err.Error(), "did not call the URL within 7.5s") || took > 8*time.Second {
		t.Errorf("got %v after %v", err, took)
	}
}

func TestParseAddr(t *testing.T) {
	for text, want := range map[string]string{
		"8081": "127.0.0.1:8081", ":8081": "127.0.0.1:8081", "localhost:8081": "127.0.0.1:8081", "[::1]:8081": "[::1]:8081",
		"0.0.0.0:8081": "", "probe.test:80": "", "127.0.0.1": "", "0": "", "70000": "",
	} {
		if got, err := ParseAddr(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
