package ebbhttp_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// byPath is a Base, for fake time, that answers each request with a status after some time.
func byPath(answer func(req *http.Request) (status int, took time.Duration)) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		status, took := answer(req)
		time.Sleep(took)
		return &http.Response{StatusCode: status, Body: http.NoBody}, nil
	}
}

// steadily starts calls a gap apart, and waits for them all.
func steadily(calls int, gap time.Duration, call func(n int)) {
	var group sync.WaitGroup
	for n := range calls {
		group.Go(func() { call(n) })
		time.Sleep(gap)
	}
	group.Wait()
}

func TestAHealthyRouteKeepsItsRetriesWhateverFailsBesideIt(t *testing.T) {
	const work = 20 * time.Millisecond
	for name, other := range map[string]struct {
		status int
		took   time.Duration
	}{
		"quick errors": {503, time.Millisecond},
		"slow errors":  {500, 3 * time.Second},
		"timeouts":     {504, 30 * time.Second},
		"a slow batch": {200, 5 * time.Second},
		"a rate limit": {429, time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			blips := rand.New(rand.NewPCG(1, 2)).Perm(1500)
			var otherAttempts atomic.Int64
			transport := &ebbhttp.Transport{Base: byPath(func(req *http.Request) (int, time.Duration) {
				var n int
				if _, err := fmt.Sscanf(req.URL.Path, "/orders/%d", &n); err != nil {
					otherAttempts.Add(1)
					return other.status, other.took
				}
				if blips[n]%20 == 0 && ebb.Attempt(req.Context()) == 1 {
					return 503, work
				}
				return 200, work
			})}
			steadily(2*len(blips), 100*time.Millisecond, func(n int) {
				if n%2 == 0 {
					fetch(transport, newRequest(t, http.MethodGet, fmt.Sprint("http://shop.test/reports/", n), nil))
					return
				}
				began := time.Now()
				got := fetch(transport, newRequest(t, http.MethodGet, fmt.Sprint("http://shop.test/orders/", n/2), nil))
				if took := time.Since(began); got.status != 200 || took > 2*work+250*time.Millisecond {
					t.Errorf("beside %s, a call got %d after %v: %v", name, got.status, took, ebbhttp.Err(got.resp))
				}
			})
			// The other route has a trial of a few seconds at the start, and another after four minutes.
			trial := 2 * int64((other.took+4*time.Second)/(200*time.Millisecond))
			if retries := otherAttempts.Load() - int64(len(blips)); retries > 2*trial {
				t.Errorf("%s got %d retries", name, retries)
			}
		})
	}
}

func TestADeadHostGetsFewRetriesWithAnyNumberOfRoutes(t *testing.T) {
	const calls = 1000
	for _, routes := range []int{1, 40, calls} {
		for _, gap := range []time.Duration{0, time.Second} {
			for _, warmBlips := range []int{0, 400} {
				synctest.Test(t, func(t *testing.T) {
					var attempts atomic.Int64
					dead := false
					transport := &ebbhttp.Transport{
						Route: func(req *http.Request) string { return req.URL.Path },
						Base: byPath(func(req *http.Request) (int, time.Duration) {
							if dead {
								attempts.Add(1)
								return 503, 5 * time.Millisecond
							}
							return failOnce(503)(req), 5 * time.Millisecond
						}),
					}
					get := func(n int) {
						fetch(transport, newRequest(t, http.MethodGet, fmt.Sprint("http://shop.test/", n%routes), nil))
					}
					steadily(warmBlips, time.Second, get)
					dead = true
					steadily(calls, gap, get)
					if attempts.Load() > calls*11/10 {
						t.Errorf("%d routes, %v apart, after %d blips: %d attempts", routes, gap, warmBlips, attempts.Load())
					}
				})
			}
		}
	}
}

func TestASuccessDoesNotLookForItsRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		transport := &ebbhttp.Transport{
			Route: func(*http.Request) string { asked++; return "" },
			Base: byPath(func(req *http.Request) (int, time.Duration) {
				if req.URL.Path == "/blip" {
					return failOnce(503)(req), 0
				}
				return 200, 0
			}),
		}
		for _, path := range []string{"/a", "/b", "/blip", "/a", "/blip/no"} {
			fetch(transport, newRequest(t, http.MethodGet, "http://shop.test"+path, nil))
		}
		if asked != 2 {
			t.Errorf("the route was asked for %d times, where one call made two attempts", asked)
		}
	})
}

func TestLimitsListsEachHostKeyAndRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		healed := false
		transport := &ebbhttp.Transport{
			Observer: ebb.LogTo(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))),
			Key:      func(req *http.Request) string { return req.Header.Get("Authorization") },
			Base: byPath(func(req *http.Request) (int, time.Duration) {
				if healed || req.URL.Path == "/health" {
					return 200, 0
				}
				return 500, time.Millisecond
			}),
		}
		callAll := func(int) {
			for _, call := range [][2]string{
				{"http://b.test/orders/48213", ""},
				{"http://b.test/health", ""},
				{"http://b.test/users/secret-name/cart", "secret-token"},
				{"http://a.test/search?q=secret", ""},
			} {
				req := newRequest(t, http.MethodGet, call[0], nil)
				req.Header.Set("Authorization", call[1])
				fetch(transport, req)
			}
		}
		steadily(30, 2*time.Second, callAll)

		var got []string
		for _, limit := range transport.Limits() {
			if limit.Guard != ebb.ReasonBudget || limit.Failed != 30 || limit.FailingFor < 55*time.Second {
				t.Errorf("got %#v", limit)
			}
			subject, _, _ := strings.Cut(limit.String(), ", so the retry budget")
			got = append(got, subject)
		}
		want := "a.test GET /search: the last 30 calls failed; b.test GET /orders/*: the last 30 calls failed; " +
			"b.test GET /users/*/cart (key " + ebb.KeyID("secret-token") + "): the last 30 calls failed"
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q", got)
		}
		if text := log.String(); strings.Contains(text, "secret") || !strings.Contains(text, "spent=true route=") {
			t.Errorf("the log is:\n%s", text)
		}

		healed = true
		callAll(0)
		if limits := transport.Limits(); len(limits) > 0 {
			t.Errorf("after a success on each route: %v", limits)
		}
	})
}
