package ebbhttp_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// replying takes headers as lines of "Name: value".
func replying(status int, lines string, seen func(*http.Request)) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		seen(req)
		header := http.Header{}
		for line := range strings.Lines(lines) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			header.Add(name, value)
		}
		return &http.Response{StatusCode: status, Header: header, Body: http.NoBody}, nil
	}
}

func TestARateLimitsResetHoldsTheHostUnderARate(t *testing.T) {
	const date = "Date: Sun, 09 Sep 2001 02:00:00 GMT\n" // Unix time 1000000800
	for _, test := range []struct {
		status  int
		headers string
		seconds time.Duration
	}{
		{429, "Retry-After: 7", 7},
		{403, "Retry-After: 7", 7},
		{429, "Retry-After: 7\nRateLimit-Reset: 30", 7},
		{429, "RateLimit-Remaining: 0\nRateLimit-Reset: 30", 30},
		{429, `RateLimit: "burst";r=0;t=3, "day";r=900;t=50`, 3},
		{429, `RateLimit: "burst";t=4;r=0`, 4},
		{429, "RateLimit: limit=100, remaining=0, reset=5", 5},
		{403, date + "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1000000860", 60},
		{403, "X-RateLimit-Reset: 9", 9},
		{429, date + "X-Rate-Limit-Reset: 1000000820000", 20},
		{429, "X-RateLimit-Remaining: 0.0\nX-RateLimit-Reset-After: 2", 2},
		{429, "x-ratelimit-remaining-requests: 59\nx-ratelimit-reset-requests: 1m30s\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 6s", 6},
		{429, date + "anthropic-ratelimit-requests-remaining: 0\nanthropic-ratelimit-requests-reset: 2001-09-09T02:00:11Z", 11},

		// With no wait of its own, a 429 waits for the quota that is nearest to being spent.
		{429, "Retry-After: 0\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30", 30},
		{429, date + "Retry-After: Sun, 09 Sep 2001 01:59:00 GMT\nRateLimit-Reset: 30", 30},
		{429, "X-RateLimit-Remaining: 3\nX-RateLimit-Reset: 12", 12},
		{429, "X-RateLimit-Limit: 100, 100;w=60\nX-RateLimit-Remaining: 3\nX-RateLimit-Reset: 12", 12},
		{429, "x-ratelimit-limit-requests: 60\nx-ratelimit-remaining-requests: 20\nx-ratelimit-reset-requests: 40s\n" +
			"x-ratelimit-limit-tokens: 90000\nx-ratelimit-remaining-tokens: 800\nx-ratelimit-reset-tokens: 6s", 6},
		{429, `RateLimit: "burst";r=0;t=3, "day";r=0;t=50`, 50},
		{429, "RateLimit: reset=5, limit=100, remaining=0", 5},
		{429, "RateLimit: remaining=2, limit=100, reset=5", 5},
		{429, `RateLimit: "a, b;r=9=";t=8;pk=:cHsdsRa894==:;r=1, "c";t=70;r=40`, 8},
		{429, "RateLimit-Policy: \"day\";q=9000\nRateLimit: \"day\";r=8000;t=50", 0},
		{429, "X-RateLimit-Limit: 5000\nX-RateLimit-Remaining: 4999\nX-RateLimit-Reset: 60", 0},

		{403, date + "X-RateLimit-Remaining: 4999\nX-RateLimit-Reset: 1000000860", 0},
		{403, "", 0},
		{429, "x-ratelimit-reset-requests: -1", 0},
		{403, date + "RateLimit-Remaining: 599\nRateLimit-Reset: 1000000860\nRateLimit-ResetTime: Sun, 09 Sep 2001 02:01:00 GMT", 0},
		{403, "X-RateLimit-Remaining-Minute: 59\nX-RateLimit-Reset: 9", 0},
		{403, "X-RateLimit-Remaining-Minute: 0\nX-RateLimit-Remaining-Day: 59\nX-RateLimit-Reset: 9", 9},
		{429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset-Ms: 3000", 3},
		{429, "Retry-After: 3600", 0}, // past MaxRetryAfter
		{503, "Retry-After: 7", 0},    // perhaps of one replica
		{404, "X-RateLimit-Reset: 9", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var sent []time.Duration
			began := time.Now()
			transport := &ebbhttp.Transport{Policy: ebb.Policy{Attempts: 1, Rate: 1000, RateBurst: 10}, Base: replying(test.status, test.headers, func(*http.Request) {
				sent = append(sent, time.Since(began))
			})}
			for _, host := range []string{"a", "b", "a"} {
				fetch(transport, newRequest(t, http.MethodGet, "http://"+host+".test", nil)).want(t, test.status, "")
			}
			if !slices.Equal(sent, []time.Duration{0, 0, test.seconds * time.Second}) {
				t.Errorf("%d with %q: sent at %v", test.status, test.headers, sent)
			}
		})
	}
}

func TestAServersWordOnRetrying(t *testing.T) {
	for _, test := range []struct {
		method  string
		status  int
		headers string
		want    int
	}{
		{http.MethodGet, 503, "X-Should-Retry: false", 1},
		{http.MethodGet, 429, "Stripe-Should-Retry: False", 1},
		{http.MethodGet, 409, "X-Should-Retry: true", 3},
		{http.MethodGet, 200, "X-Should-Retry: true", 1},
		{http.MethodPost, 500, "X-Should-Retry: true", 1},
		{http.MethodPost, 503, "Ebb-Unprocessed: true", 3},
		{http.MethodPost, 502, "Ebb-Unprocessed: true", 1},
		{http.MethodPost, 403, "Retry-After: 1", 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			var numbers []string
			transport := &ebbhttp.Transport{Base: replying(test.status, test.headers, func(req *http.Request) {
				numbers = append(numbers, req.Header.Get("Retry-Attempt"))
			})}
			req := newRequest(t, test.method, "http://service.test", nil)
			fetch(transport, req).want(t, test.status, "")
			if !slices.Equal(numbers, []string{"", "1", "2"}[:test.want]) || len(req.Header) > 0 {
				t.Errorf("%+v: the attempts were numbered %q, and the request has %v", test, numbers, req.Header)
			}
		})
	}
}

func TestKeysHaveTheirOwnGuardsAndKeepThemUnderANewPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		touchy := ebb.Policy{Breaker: 0.5, BreakerVolume: 2, BreakerOpen: time.Hour}
		transport := &ebbhttp.Transport{
			Policy: touchy, Base: replying(500, "", func(*http.Request) { sent++ }),
			Key: func(req *http.Request) string { return req.URL.RawQuery },
			Observer: func(_ context.Context, e ebb.Event) {
				if strings.Contains(e.Name, "secret") {
					t.Errorf("an event is named %q", e.Name)
				}
			},
		}
		want := func(url string, attempts int) {
			t.Helper()
			sent = 0
			fetch(transport, newRequest(t, http.MethodGet, url, nil))
			if sent != attempts {
				t.Errorf("%s got %d attempts, want %d", url, sent, attempts)
			}
		}
		want("http://a.test?secret", 3)
		want("http://a.test?secret", 0)
		touchy.Attempts = 2
		if transport.SetPolicy(touchy) != nil || transport.SetPolicy(ebb.Policy{Attempts: -1}) == nil {
			t.Error("the wrong policy was refused")
		}
		want("http://a.test?secret", 0)
		want("http://a.test?other", 2)
		want("http://a.test", 2)
		want("http://b.test?secret", 2)
	})
}
