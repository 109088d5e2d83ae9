package ebbhttp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// answering is a Base, for fake time, whose responses take a while and have the URL's path in their body.
func answering(took time.Duration, padding int, status func(*http.Request) int) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(took)
		body := strings.NewReader(req.URL.Path + strings.Repeat(" ", padding))
		return &http.Response{StatusCode: status(req), ContentLength: -1, Body: io.NopCloser(body)}, nil
	}
}

func failOnce(status int) func(*http.Request) int {
	return func(req *http.Request) int {
		if ebb.Attempt(req.Context()) == 1 {
			return status
		}
		return http.StatusOK
	}
}

func getAtOnce(t *testing.T, transport http.RoundTripper, calls int) []reply {
	replies := make([]reply, calls)
	var group sync.WaitGroup
	for n := range calls {
		req := newRequest(t, http.MethodGet, fmt.Sprint("http://service.test/", n), nil)
		group.Go(func() { replies[n] = fetch(transport, req) })
	}
	group.Wait()
	return replies
}

func TestOneBadURLDoesNotCostTheOthersTheirRetries(t *testing.T) {
	for _, badCalls := range []int{1, 3, 10} {
		synctest.Test(t, func(t *testing.T) {
			transport := &ebbhttp.Transport{Base: answering(20*time.Millisecond, 0, func(req *http.Request) int {
				switch req.URL.Path {
				case "/bad":
					return http.StatusGatewayTimeout
				case "/once":
					return failOnce(http.StatusGatewayTimeout)(req)
				}
				return http.StatusOK
			})}
			get := func(path string) reply {
				return fetch(transport, newRequest(t, http.MethodGet, "http://service.test"+path, nil))
			}
			for range badCalls {
				get("/bad").want(t, 504, "/bad")
			}
			for range 8 {
				get("/good").want(t, 200, "/good")
			}
			if got := get("/once"); got.status != http.StatusOK {
				t.Errorf("after %d calls of the bad URL: %v", badCalls, ebbhttp.Err(got.resp))
			}
		})
	}
}

func TestBatchThatFailsOnceEachSucceeds(t *testing.T) {
	for _, status := range []int{503, 429, 504} {
		for _, took := range []time.Duration{time.Millisecond, 50 * time.Millisecond, time.Second} {
			synctest.Test(t, func(t *testing.T) {
				for _, got := range getAtOnce(t, &ebbhttp.Transport{Base: answering(took, 0, failOnce(status))}, 200) {
					if got.status != http.StatusOK {
						t.Fatalf("%d after %v: %v", status, took, errors.Join(got.err, ebbhttp.Err(got.resp)))
					}
				}
			})
		}
	}
}

// Each name is a route of its own at first, which has no history but the call's.
func TestACallOnANewRouteOfAHealthyHostGetsEveryAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &ebbhttp.Transport{Base: answering(300*time.Millisecond, 0, func(req *http.Request) int {
			if req.URL.Path != "/good" && ebb.Attempt(req.Context()) < 3 {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		})}
		transport.Policy.Jitter = ebb.NoJitter
		steadily(1000, 20*time.Millisecond, func(n int) {
			path := "/good"
			if n%10 == 9 {
				path = fmt.Sprintf("/users/%c%c", 'g'+n/100, 'g'+n/10%10)
			}
			fetch(transport, newRequest(t, http.MethodGet, "http://service.test"+path, nil)).want(t, 200, path)
		})
	})
}

func TestABrokenRouteDoesNotCostTheOthersTheirHedges(t *testing.T) {
	for _, failsAfter := range []time.Duration{time.Millisecond, 150 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var stalls atomic.Bool
			transport := &ebbhttp.Transport{Base: byPath(func(req *http.Request) (int, time.Duration) {
				switch {
				case req.URL.Path == "/bad":
					return http.StatusInternalServerError, failsAfter
				case stalls.Swap(false):
					return http.StatusOK, time.Minute
				}
				return http.StatusOK, time.Millisecond
			})}
			transport.Policy.Hedge = 200 * time.Millisecond
			get := func(path string) { fetch(transport, newRequest(t, http.MethodGet, "http://service.test"+path, nil)) }
			for range 20 {
				get("/bad")
				get("/good")
			}
			stalls.Store(true)
			began := time.Now()
			get("/good")
			if took := time.Since(began); took > time.Second || len(transport.Limits()) != 1 {
				t.Errorf("the call took %v, beside %v", took, transport.Limits())
			}
			time.Sleep(time.Minute) // The attempt that lost must end within the bubble.
		})
	}
}

func TestADownloadOutlastsARiseInItsRoundTrip(t *testing.T) {
	const part = 1000
	for _, parts := range []int{1, 50, 150} {
		synctest.Test(t, func(t *testing.T) {
			transport := &ebbhttp.Transport{Base: baseFunc(func(req *http.Request) (*http.Response, error) {
				var offset int
				_, _ = fmt.Sscanf(req.Header.Get("Range"), "bytes=%d-", &offset)
				roundTrip := 20 * time.Millisecond
				if offset >= parts*part {
					roundTrip = 150 * time.Millisecond
				}
				time.Sleep(roundTrip)

				recorded := httptest.NewRecorder()
				recorded.Header().Set("Etag", `"1"`)
				http.ServeContent(recorded, req, "", time.Time{}, strings.NewReader(content))
				resp := recorded.Result()
				if offset+part < len(content) {
					resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, part), iotest.ErrReader(io.ErrUnexpectedEOF)))
				}
				return resp, nil
			})}
			fetch(transport, newRequest(t, http.MethodGet, "http://service.test/file", nil)).want(t, http.StatusOK, content)
		})
	}
}

func TestCallThatTheBudgetEndsGetsItsWholeResponse(t *testing.T) {
	for _, padding := range []int{0, 70_000} {
		synctest.Test(t, func(t *testing.T) {
			const took = 20 * time.Millisecond
			var events recorder
			transport := &ebbhttp.Transport{Observer: events.observe, Base: answering(took, padding, func(*http.Request) int { return 503 })}
			for n, got := range getAtOnce(t, transport, 100) {
				got.want(t, 503, fmt.Sprint("/", n, strings.Repeat(" ", padding)))
			}
			waited := 0
			for _, e := range events.of(ebb.EventEnd) {
				if e.Reason == ebb.ReasonBudget && e.Attempt == 1 && e.Duration > took {
					waited++
				}
			}
			if waited == 0 {
				t.Error("no call waited for the budget and was then refused")
			}
		})
	}
}

// Calls that wait for the budget must not keep the connections that the retries they wait for need.
func TestLongResponsesThatWaitDoNotStarveTheRetries(t *testing.T) {
	for _, size := range []int{100_000, 2 << 20} {
		synctest.Test(t, func(t *testing.T) {
			connections := make(chan struct{}, 2)
			transport := &ebbhttp.Transport{Base: baseFunc(func(req *http.Request) (*http.Response, error) {
				select {
				case connections <- struct{}{}:
				case <-time.After(time.Hour):
					t.Error("no connection came free")
					return nil, ebb.Permanent(io.EOF)
				}
				resp := &http.Response{StatusCode: failOnce(503)(req)}
				if resp.StatusCode != http.StatusOK {
					resp.ContentLength = int64(size)
				}
				body := track(io.LimitReader(new(zeros), resp.ContentLength))
				go func() { <-body.closed; <-connections }()
				resp.Body = body
				return resp, nil
			})}
			for _, got := range getAtOnce(t, transport, 50) {
				got.want(t, 200, "")
			}
		})
	}
}
