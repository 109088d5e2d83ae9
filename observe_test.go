package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

// recorder keeps the events of calls made on one goroutine.
type recorder struct{ events []ebb.Event }

func (r *recorder) observe(_ context.Context, e ebb.Event) { r.events = append(r.events, e) }

func (r *recorder) of(kind ebb.EventKind) []ebb.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e ebb.Event) bool { return e.Kind != kind })
}

func TestObserverSeesEachStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen recorder
		r := &ebb.Retrier{Name: "db", Policy: parse(t, "base=1s jitter=none"), Observer: seen.observe}
		_ = r.Do(t.Context(), succeed)
		time.Sleep(time.Hour)
		seen.events = nil
		_ = r.Do(t.Context(), func(ctx context.Context) error { return taking(5*ms, failingFirst(1)(ctx))(ctx) })
		want := []ebb.Event{
			{Kind: ebb.EventAttempt, Retrier: r, Name: "db", Attempt: 1, Class: ebb.ClassTransient, Err: errDown, Duration: 5 * ms},
			{Kind: ebb.EventWait, Retrier: r, Name: "db", Attempt: 1, Class: ebb.ClassTransient, Err: errDown, Duration: sec},
			{Kind: ebb.EventAttempt, Retrier: r, Name: "db", Attempt: 2, Class: ebb.ClassSuccess, Duration: 5 * ms},
			{Kind: ebb.EventEnd, Retrier: r, Name: "db", Attempt: 2, Class: ebb.ClassSuccess, Reason: ebb.ReasonSuccess, Duration: 1010 * ms},
		}
		if !slices.Equal(seen.events, want) {
			t.Errorf("got  %+v\nwant %+v", seen.events, want)
		}
	})
}

func TestObserverSeesOneEndingOfACallWithNoAttempt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var seen recorder
	err := (&ebb.Retrier{Observer: seen.observe}).Do(ctx, succeed)
	if len(seen.events) != 1 || seen.events[0].Reason != ebb.ReasonCanceled || !errors.Is(seen.events[0].Err, err) {
		t.Errorf("got %+v", seen.events)
	}
}

func TestObserverHoldsNoLock(t *testing.T) {
	r, kinds := fresh(t, "curve=none inflight=1"), map[ebb.EventKind]bool{}
	r.Observer = func(_ context.Context, e ebb.Event) {
		r.State() // would never return
		kinds[e.Kind] = true
	}
	_ = r.Do(t.Context(), fail)
	if fmt.Sprint(kinds) != "map[attempt:true wait:true end:true guard:true]" {
		t.Errorf("saw only %v", kinds)
	}
}

// logged runs calls against a Retrier that logs, and returns the lines.
func logged(t *testing.T, level slog.Level, policy string, calls func(*ebb.Retrier)) string {
	var log strings.Builder
	timeless := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: level, ReplaceAttr: timeless}))
	calls(&ebb.Retrier{Policy: parse(t, policy), Observer: ebb.LogTo(logger)})
	return log.String()
}

func TestLogTo(t *testing.T) {
	inBubble(t, "a healthy dependency is silent", func(t *testing.T) {
		if got := logged(t, slog.LevelInfo, "rate=1/s", func(r *ebb.Retrier) {
			repeat(t, r, 3, succeed)
			repeat(t, r, 3, returning(ebb.Permanent(errDown)))
			_ = r.Poll(t.Context(), func(ctx context.Context) (bool, error) { return ebb.Attempt(ctx) == 3, nil })
		}); got != "" {
			t.Errorf("got %s", got)
		}
	})
	inBubble(t, "a call that fails", func(t *testing.T) {
		got := logged(t, slog.LevelDebug, "base=1s jitter=none attempts=2", func(r *ebb.Retrier) {
			r.Name = "db"
			repeat(t, r, 1, fail)
		})
		const want = `level=DEBUG msg="attempt finished" name=db attempt=1 class=transient took=0s error=down
level=INFO msg=retrying name=db attempt=1 wait=1s error=down
level=DEBUG msg="attempt finished" name=db attempt=2 class=transient took=0s error=down
level=WARN msg="gave up" name=db attempts=2 reason=attempts took=1s error="ebb: stopped after 2 attempts: no attempts left: down"
`
		if got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
	for policy, want := range map[string][]string{
		"budget.kind=plain budget.reserve=2":     {"guard=budget spent=true", "guard=budget spent=false"},
		"budget=off inflight=1":                  {"guard=inflight retrying=1", "guard=inflight retrying=0"},
		"budget=off breaker=on breaker.volume=3": {"guard=breaker state=open", "guard=breaker state=half-open", "guard=breaker state=closed"},
		"budget=off throttle=on":                 {"guard=throttle refusing=0.9090909090909091", "guard=throttle refusing=0"},
	} {
		inBubble(t, "guard changes: "+policy, func(t *testing.T) {
			var got []string
			for line := range strings.Lines(logged(t, slog.LevelWarn, "curve=none "+policy, func(r *ebb.Retrier) {
				repeat(t, r, 5, fail)
				time.Sleep(20 * sec)
				repeat(t, r, 50, taking(sec, nil))
			})) {
				if _, change, ok := strings.Cut(line, `msg="guard changed" `); ok {
					got = append(got, strings.TrimSpace(change))
				}
			}
			if len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
				t.Errorf("got %q, want %q first", got, want)
			}
		})
	}
}

// trouble makes 300 calls a second for a minute, with a share of attempts failing, and then healthy ones for another.
func trouble(t *testing.T, r *ebb.Retrier, share float64) {
	var group sync.WaitGroup
	for id := range 300 * 60 {
		time.Sleep(sec / 300)
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(id)))
			_ = r.Do(t.Context(), func(context.Context) error {
				if random.Float64() < share {
					return errDown
				}
				return nil
			})
		})
	}
	group.Wait()
	for range 600 {
		time.Sleep(100 * ms)
		_ = r.Do(t.Context(), succeed)
	}
}

func TestAnOutageDoesNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := logged(t, slog.LevelInfo, "none", func(r *ebb.Retrier) {
			trouble(t, r, 1)
			repeat(t, r, 1, fail)
			repeat(t, &ebb.Retrier{Name: "other", Policy: r.Policy, Observer: r.Observer}, 10, fail)
		})
		lines := strings.Count(log, `msg="gave up" attempts=`)
		told := lines
		for _, match := range regexp.MustCompile(`skipped=(\d+)`).FindAllStringSubmatch(log, -1) {
			skipped, _ := strconv.Atoi(match[1])
			told += skipped
		}
		if others := strings.Count(log, "name=other"); lines != 10+59+1 || told != 300*60+1 || others != 10 {
			t.Errorf("%d lines told of %d calls, and another name got %d lines", lines, told, others)
		}
	})
	inBubble(t, "Debug has every line", func(t *testing.T) {
		log := logged(t, slog.LevelDebug, "none", func(r *ebb.Retrier) { repeat(t, r, 25, fail) })
		if warned, rest := strings.Count(log, `WARN msg="gave up"`), strings.Count(log, `DEBUG msg="gave up"`); warned != 10 || rest != 15 {
			t.Errorf("%d lines at Warn, and %d at Debug", warned, rest)
		}
	})
}

func TestAGuardAtItsThresholdDoesNotFlap(t *testing.T) {
	for policy, share := range map[string]float64{"default": 0.97, "budget=off inflight=5": 0.3, "none throttle=on": 0.5} {
		inBubble(t, policy, func(t *testing.T) {
			log := logged(t, slog.LevelWarn, policy, func(r *ebb.Retrier) { trouble(t, r, share) })
			changes := regexp.MustCompile(`guard=.*`).FindAllString(log, -1)
			// There is room for a change each way in every ten seconds of trouble, and no more.
			if n := len(changes); n < 2 || n > 14 || !regexp.MustCompile(`=(0|false)$`).MatchString(changes[n-1]) {
				t.Errorf("got %d changes, want a few that end clear: %.200s", n, strings.Join(changes, "; "))
			}
		})
	}
}
