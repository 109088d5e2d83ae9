package ebbhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// touchy opens its breaker at the second failure, for longer than any test runs.
var touchy = ebb.Policy{Base: time.Millisecond, Breaker: 0.5, BreakerVolume: 2, BreakerWindow: time.Hour, BreakerOpen: time.Hour}

func TestWithPolicy(t *testing.T) {
	s := http1.serve(t, touchy, statuses(503))
	with := func(policy ebb.Policy) reply {
		return fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ebbhttp.WithPolicy(t.Context(), policy)))
	}
	with(ebb.Policy{Base: time.Millisecond, Attempts: 5}).want(t, 503, "answer 5")
	// Those failures opened the host's breaker, which no override turns off.
	s.get(t).wantEnding(t, ebb.ReasonBreaker, 0)
	with(quick).wantEnding(t, ebb.ReasonBreaker, 0)
}

func TestCancelDuringAWait(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, ebb.Policy{Base: time.Hour, Jitter: ebb.NoJitter}, statuses(503))
		cause := errors.New("the user left")
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		s.events.onWait = func() { cancel(cause) }
		got := fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ctx))
		got.wantEnding(t, ebb.ReasonCanceled, 1)
		var status *ebbhttp.StatusError
		if !errors.Is(got.err, context.Canceled) || !errors.Is(got.err, cause) || !errors.As(got.err, &status) || status.Code != 503 {
			t.Errorf("%v lacks the context's error, its cause or the status", got.err)
		}
	})
}

func TestGuardStopsTheRetryOfAResponseThatWasSetAside(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, size := range []int{0, 5, 300_000} {
			for _, declared := range []bool{false, true} {
				page := strings.Repeat("sorry", size)[:size]
				s := p.serve(t, touchy, func(n int, w http.ResponseWriter, _ *http.Request) {
					if n > 1 {
						if declared {
							w.Header().Set("Content-Length", fmt.Sprint(size))
						}
						w.WriteHeader(http.StatusServiceUnavailable)
						fmt.Fprint(w, page)
					}
				})
				s.transport.Policy.BreakerVolume = 3
				s.get(t).want(t, 200, "")
				s.events.onWait = func() { s.get(t) } // another call fails, and opens the breaker

				got := s.get(t)
				got.want(t, 503, page)
				got.wantGaveUp(t, ebb.ReasonBreaker, 1)
				s.wantRequests(t, 3)
			}
		}
	})
}

func TestBudgetHoldsAndRefills(t *testing.T) {
	s := http1.serve(t, ebb.Policy{Curve: ebb.NoWait}, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "healed" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	down := newRequest(t, http.MethodGet, s.URL+"/down", nil)
	for range 100 {
		fetch(s.transport, down).want(t, 503, "")
	}
	if sent := s.requests.Load(); sent > 120 || !s.transport.State(down.URL).BudgetSpent {
		t.Fatalf("100 calls sent %d requests; want no more retries than the reserve of 20", sent)
	}
	fetch(s.transport, newRequest(t, http.MethodGet, s.URL+"/down?healed", nil)).want(t, 200, "")
	s.requests.Store(0)
	fetch(s.transport, down)
	s.wantRequests(t, 3)
}

func TestOnlyTheHostsFailuresCountAgainstIt(t *testing.T) {
	s := http1.serve(t, touchy, statuses(404))
	for i := range 10 {
		s.get(t).want(t, 404, fmt.Sprint("answer ", i+1))
	}

	cancels := make(chan context.CancelFunc, 1)
	s = http1.serve(t, touchy, func(n int, w http.ResponseWriter, r *http.Request) {
		(<-cancels)()
		hang(n, w, r)
	})
	for range 10 {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ctx)).wantEnding(t, ebb.ReasonCanceled, 1)
	}

	s = http1.serve(t, touchy, statuses(500))
	for range 2 {
		fetch(s.transport, newRequest(t, http.MethodPost, s.URL, nil))
	}
	s.get(t).wantEnding(t, ebb.ReasonBreaker, 0)
}

// Were 404s ignored, the few 503s would be all that the guards saw of a host that is mostly asked for what it lacks.
func TestNotFoundIsAHealthyAnswer(t *testing.T) {
	policy := ebb.Policy{Curve: ebb.NoWait, Breaker: 0.5, BreakerWindow: time.Hour, Throttle: 2, ThrottleWindow: time.Hour}
	s := http1.serve(t, policy, statuses(404, 404, 404, 404, 404, 404, 404, 404, 503))
	for call := range 300 {
		if got := s.get(t); got.status != http.StatusNotFound {
			t.Fatalf("call %d got %v", call, got)
		}
	}
}

func TestPanicInBaseHoldsNothing(t *testing.T) {
	transport := &ebbhttp.Transport{Policy: quick, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
		if ebb.Attempt(req.Context()) == 2 {
			panic("in Base")
		}
		return nil, io.EOF
	})}
	req := newRequest(t, http.MethodGet, "http://service.test", nil)
	defer func() {
		if recover() == nil || transport.State(req.URL).Retrying != 0 {
			t.Error("the panic was lost, or the call still counts as retrying")
		}
	}()
	fetch(transport, req)
}

func TestPanicInAHookLeavesNothingOpen(t *testing.T) {
	at := func(kind ebb.EventKind) func(*ebbhttp.Transport) {
		return func(transport *ebbhttp.Transport) {
			transport.Observer = func(_ context.Context, e ebb.Event) {
				if e.Kind == kind {
					panic("in Observer")
				}
			}
		}
	}
	for name, spoil := range map[string]func(*ebbhttp.Transport){
		"attempt": at(ebb.EventAttempt), "wait": at(ebb.EventWait), "end": at(ebb.EventEnd),
		"classify": func(transport *ebbhttp.Transport) {
			transport.Classify = func(*http.Request, *http.Response, error) ebb.Class { panic("in Classify") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := http1.serve(t, roomy, statuses(503, 200))
			s.base.MaxConnsPerHost = 1 // so a response that is left open stops the next call
			spoil(s.transport)
			panics := 0
			for range 10 {
				func() {
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					t.Cleanup(cancel)
					defer func() {
						if recover() != nil {
							panics++
						}
						if ctx.Err() != nil {
							t.Fatal("the call got no connection")
						}
					}()
					fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ctx))
				}()
			}
			if panics < 5 {
				t.Errorf("%d panics came through", panics)
			}
		})
	}
}

func TestCloseIdleConnections(t *testing.T) {
	s := http1.serve(t, quick, statuses(200))
	s.get(t)
	(&http.Client{Transport: s.transport}).CloseIdleConnections()
	s.get(t)
	if got := s.connections.Load(); got != 2 {
		t.Errorf("%d connections; want 2", got)
	}
}

func TestSecretsStayOut(t *testing.T) {
	broken := http1.serve(t, quick, func(int, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	raw := func(format string) *site {
		return http1.serve(t, quick, func(_ int, w http.ResponseWriter, r *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprintf(conn, format, r.RequestURI)
				conn.Close()
			}
		})
	}
	for name, c := range map[string]struct {
		url  string
		base http.RoundTripper
	}{
		"refused":             {"http://" + refusingAddress(t), broken.base},
		"broken":              {broken.URL, broken.base},
		"unknown scheme":      {"gopher://service.test", broken.base},
		"echoed in a status":  {raw("HTTP/1.1 503 %s\r\nConnection: close\r\n\r\n").URL, broken.base},
		"echoed in a garbage": {raw("%s\r\n\r\n").URL, broken.base},
		"Base is a client":    {broken.URL, baseFunc(broken.Client().Do)},
		"Base quotes the URL": {broken.URL, baseFunc(func(req *http.Request) (*http.Response, error) {
			return nil, fmt.Errorf("%v, or %s, or %q: %w", req.URL, req.URL.Redacted(), req.URL.Path, io.EOF)
		})},
	} {
		t.Run(name, func(t *testing.T) {
			var text bytes.Buffer
			logger := slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: slog.LevelDebug}))
			transport := &ebbhttp.Transport{Policy: quick, Base: c.base, Observer: ebb.LogTo(logger)}
			req := newRequest(t, http.MethodGet, strings.Replace(c.url, "//", "//SECRET1:SECRET2@", 1)+"/SECRET3?key=SECRET4", nil)
			req.Header.Set("Authorization", "Bearer SECRET5")
			resp, err := transport.RoundTrip(req)
			if err == nil {
				resp.Body.Close()
			}
			fmt.Fprintf(&text, "%v %+v", err, err)
			if got := text.String(); strings.Contains(got, "SECRET") || !strings.Contains(got, "name="+req.URL.Host) {
				t.Errorf("want the host and no secret in:\n%s", got)
			}
		})
	}
}

func TestLogsSayWhyAFailureWasNotRetried(t *testing.T) {
	for _, c := range []struct {
		method string
		body   io.Reader
		status int
		want   string
	}{
		{http.MethodPost, nil, 500, "500 Internal Server Error (the request may have been processed, and has no Idempotency-Key)"},
		{http.MethodPut, track(strings.NewReader("stream")), 503, "no GetBody"},
		{http.MethodGet, nil, 429, "MaxRetryAfter"},
		{http.MethodGet, nil, 507, `507 Insufficient Storage"`},
		{http.MethodPost, nil, 404, ""},
	} {
		var log strings.Builder
		transport := &ebbhttp.Transport{
			Observer: ebb.LogTo(slog.New(slog.NewTextHandler(&log, nil))),
			Base: baseFunc(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: c.status, Header: http.Header{"Retry-After": {"3600"}}, Body: http.NoBody}, nil
			}),
		}
		fetch(transport, newRequest(t, c.method, "http://shop.test", c.body)).want(t, c.status, "")
		if got := log.String(); !strings.Contains(got, c.want) || strings.Contains(got, "WARN") != (c.want != "") {
			t.Errorf("%s answered with %d logged %q; want %q", c.method, c.status, got, c.want)
		}
	}
}

func TestGetAllocatesNothing(t *testing.T) {
	ok := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	transport := &ebbhttp.Transport{Base: baseFunc(func(*http.Request) (*http.Response, error) { return ok, nil })}
	req := newRequest(t, http.MethodGet, "https://service.test:443/items", nil)
	if got := testing.AllocsPerRun(100, func() {
		if resp, err := transport.RoundTrip(req); err == nil {
			resp.Body.Close()
		}
	}); got != 0 {
		t.Errorf("%v allocations", got)
	}
}
