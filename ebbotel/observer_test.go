package ebbotel_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/ebbotel"
)

var errDown = errors.New("down")

func fail(context.Context) error    { return errDown }
func succeed(context.Context) error { return nil }

func failOnce(ctx context.Context) error {
	time.Sleep(20 * time.Millisecond)
	if ebb.Attempt(ctx) == 1 {
		return errDown
	}
	return nil
}

func labels(attrs []attribute.KeyValue) string {
	var words []string
	for _, kv := range attrs {
		words = append(words, strings.TrimPrefix(string(kv.Key), "ebb.")+"="+kv.Value.Emit())
	}
	return strings.Join(words, " ")
}

// newObserver also returns a function that collects each series, by its name and
// labels. A histogram gives its sum.
func newObserver(t *testing.T, maxNames int) (ebb.Observer, func() map[string]float64) {
	reader := sdkmetric.NewManualReader()
	observer, err := ebbotel.NewObserver(ebbotel.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), MaxNames: maxNames})
	if err != nil {
		t.Fatal(err)
	}
	return observer, func() map[string]float64 {
		var collected metricdata.ResourceMetrics
		if err := reader.Collect(t.Context(), &collected); err != nil {
			t.Fatal(err)
		}
		series := map[string]float64{}
		for _, m := range collected.ScopeMetrics[0].Metrics {
			put := func(set attribute.Set, value float64) { series[m.Name+" "+labels(set.ToSlice())] = value }
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, p.Sum)
					if p.Bounds[0] != 0.001 {
						t.Errorf("%s has buckets that do not suit seconds: %v", m.Name, p.Bounds)
					}
				}
			}
		}
		return series
	}
}

func wantSeries(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if found, ok := got[name]; !ok || found != value {
			t.Errorf("%s is %v (present: %v); want %v", name, found, ok, value)
		}
	}
}

func TestMetricsOfOneRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, collect := newObserver(t, 0)
		db := &ebb.Retrier{Name: "db", Policy: ebb.Policy{Base: time.Second, Jitter: ebb.NoJitter}, Observer: observer}
		_ = db.Do(t.Context(), failOnce)
		got, want := collect(), map[string]float64{
			"ebb.attempts class=transient name=db retry=false": 1,
			"ebb.attempts class=success name=db retry=true":    1,
			"ebb.calls name=db reason=success":                 1,
			"ebb.attempt.duration name=db":                     0.04,
			"ebb.wait.duration name=db":                        1,
			"ebb.call.duration name=db":                        1.04,
			"ebb.budget.tokens name=db":                        db.State().Tokens,
			"ebb.budget.spent name=db":                         0,
			"ebb.retrying name=db":                             0,
		}
		wantSeries(t, got, want)
		if len(got) != len(want) {
			t.Errorf("there are series for guards that are off: %v", got)
		}
		runtime.KeepAlive(db)
	})
}

func TestARouteHasASeriesWhileItsRetriesAreHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const series = "ebb.budget.failing name=db route=report"
		observer, collect := newObserver(t, 0)
		db := &ebb.Retrier{Name: "db", Observer: observer}
		report := func(err error) {
			call := db.Begin(t.Context())
			for call.Next() {
				call.ReportRoute(ebb.Result{Err: err}, func() ebb.Route { return ebb.Route{Name: "report"} })
			}
		}
		for range 50 {
			report(context.DeadlineExceeded)
		}
		wantSeries(t, collect(), map[string]float64{series: 50})
		for range 300 {
			report(nil)
		}
		if _, found := collect()[series]; found {
			t.Error("the series outlasts the trouble")
		}
		runtime.KeepAlive(db)
	})
}

func TestCallsWhoseContextEndedAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, collect := newObserver(t, 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_ = (&ebb.Retrier{Name: "db", Observer: observer}).Do(ctx, func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		wantSeries(t, collect(), map[string]float64{
			"ebb.attempts class=timeout name=db retry=false": 1,
			"ebb.calls name=db reason=deadline":              1,
		})
	})
}

func TestGuards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, collect := newObserver(t, 0)
		retriers := []*ebb.Retrier{
			{Name: "budget", Observer: observer, Policy: ebb.Policy{Curve: ebb.NoWait, Timeout: 2 * time.Second}},
			{Name: "breaker", Observer: observer, Policy: ebb.Policy{Curve: ebb.NoWait, Breaker: 0.5}},
			{Name: "throttle", Observer: observer, Policy: ebb.Policy{Curve: ebb.NoWait, Throttle: 2}},
			{Name: "inflight", Observer: observer, Policy: ebb.Policy{Curve: ebb.NoWait, Inflight: 1, Budget: ebb.NoBudget}},
		}
		run := func(fn func(context.Context) error) {
			for _, r := range retriers {
				for range 30 {
					_ = r.Do(t.Context(), fn)
				}
			}
		}
		run(fail)
		wantSeries(t, collect(), map[string]float64{
			"ebb.budget.spent name=budget":                                  1,
			"ebb.timeout name=budget":                                       2,
			"ebb.calls name=budget reason=budget":                           20,
			"ebb.guard.changes guard=budget name=budget state=limiting":     1,
			"ebb.breaker.open name=breaker":                                 1,
			"ebb.guard.changes guard=breaker name=breaker state=open":       1,
			"ebb.throttle.refusing name=throttle":                           retriers[2].State().Throttled,
			"ebb.guard.changes guard=throttle name=throttle state=limiting": 1,
			"ebb.guard.changes guard=inflight name=inflight state=limiting": 1,
		})

		time.Sleep(time.Minute)
		wantSeries(t, collect(), map[string]float64{"ebb.throttle.refusing name=throttle": 0}) // with no call to say so
		run(succeed)
		wantSeries(t, collect(), map[string]float64{
			"ebb.budget.spent name=budget":                               0,
			"ebb.breaker.open name=breaker":                              0,
			"ebb.guard.changes guard=breaker name=breaker state=closed":  1,
			"ebb.guard.changes guard=inflight name=inflight state=clear": 1,
		})
		runtime.KeepAlive(retriers)
	})
}

func TestNamesAreBounded(t *testing.T) {
	observer, collect := newObserver(t, 5)
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			_ = (&ebb.Retrier{Name: fmt.Sprint("host\xff", i), Observer: observer}).Do(t.Context(), succeed)
		})
	}
	callers.Wait()
	runtime.GC()

	got := collect()
	wantSeries(t, got, map[string]float64{"ebb.calls name=_other reason=success": 195})
	// Two counters and two histograms for each name; the gauges went with their retriers.
	if len(got) != 4*(5+1) || !utf8.ValidString(fmt.Sprint(got)) {
		t.Errorf("%d series: %v", len(got), got)
	}
}

// spanEvents runs fn in a span, and returns a line for each of its events.
func spanEvents(t *testing.T, fn func(context.Context)) []string {
	recorder := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test").Start(t.Context(), "work")
	fn(ctx)
	span.End()
	var lines []string
	for _, e := range recorder.Ended()[0].Events() {
		lines = append(lines, e.Name+" "+labels(e.Attributes))
	}
	return lines
}

func TestASpanNamesTheGuardThatHoldsACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, _ := newObserver(t, 0)
		api := &ebb.Retrier{
			Name: "api", Policy: ebb.Policy{Attempts: 1, Rate: 100}, Observer: observer,
			Classify: func(error) ebb.Class { return ebb.ClassRateLimited },
		}
		_ = api.Do(t.Context(), func(context.Context) error { return ebb.After(errDown, time.Minute) })
		got := spanEvents(t, func(ctx context.Context) { _ = api.Do(ctx, succeed) })
		if want := "ebb.wait name=api attempt=0 duration=60 guard=quota"; !slices.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestSpanEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, _ := newObserver(t, 0)
		db := &ebb.Retrier{Name: "db", Policy: ebb.Policy{Base: time.Second, Jitter: ebb.NoJitter, Inflight: 1}, Observer: observer}
		got := spanEvents(t, func(ctx context.Context) {
			_ = db.Do(ctx, succeed)
			_ = db.Do(ctx, failOnce)
		})
		want := []string{
			"ebb.attempt name=db attempt=1 duration=0.02 class=transient error=down",
			"ebb.guard name=db attempt=1 guard=inflight state=limiting",
			"ebb.wait name=db attempt=1 duration=1",
			"ebb.attempt name=db attempt=2 duration=0.02 class=success",
			"ebb.end name=db attempt=2 duration=1.04 reason=success",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

func TestHTTPGivesTheHostAndNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	host := server.Listener.Addr().String()
	observer, collect := newObserver(t, 0)
	client := &http.Client{Transport: &ebbhttp.Transport{Policy: ebb.Policy{Curve: ebb.NoWait}, Base: server.Client().Transport, Observer: observer}}
	events := spanEvents(t, func(ctx context.Context) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://SECRET:SECRET@"+host+"/SECRET?key=SECRET", nil)
		if resp, err := client.Do(req); err == nil {
			resp.Body.Close()
		}
	})
	series := collect()
	wantSeries(t, series, map[string]float64{"ebb.calls name=" + host + " reason=attempts": 1, "ebb.retrying name=" + host: 0})
	if all := fmt.Sprint(series, events); len(events) != 6 || strings.Contains(all, "SECRET") {
		t.Errorf("got %s", all)
	}
	runtime.KeepAlive(client)
}

func TestHedgesAndALostStoreAreCounted(t *testing.T) {
	observer, collect := newObserver(t, 0)
	r := &ebb.Retrier{Name: "db", Observer: observer}
	if err := r.SetPolicy(ebb.Policy{Hedge: time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	_ = r.Do(t.Context(), func(ctx context.Context) error {
		if ebb.Attempt(ctx) == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	observer(t.Context(), ebb.Event{Kind: ebb.EventStore, Name: "db", Position: "lost", Retrier: r})
	wantSeries(t, collect(), map[string]float64{
		"ebb.hedges name=db": 1, "ebb.hedge.delay name=db": 0.001, "ebb.guard.changes guard=store name=db state=lost": 1,
	})
	runtime.KeepAlive(r)
}
