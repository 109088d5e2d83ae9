package ebbhttp_test

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func busy(header http.Header) handler {
	return func(n int, w http.ResponseWriter, r *http.Request) {
		maps.Copy(w.Header(), header)
		statuses(http.StatusServiceUnavailable)(n, w, r)
	}
}

func TestRetryAfter(t *testing.T) {
	const (
		ignored  = time.Millisecond // the policy's own wait
		returned = time.Duration(0)
	)
	cases := []struct {
		seconds, ms string
		want        time.Duration
	}{
		{"7", "", 7 * time.Second},
		{"120", "", 2 * time.Minute},
		{"2.5", "", 2500 * time.Millisecond},
		{"3\n9\nsoon", "", 9 * time.Second},
		{"Sun, 06 Nov 1994 08:50:07 GMT", "", 30 * time.Second},
		{"Sunday, 06-Nov-94 08:50:07 GMT", "", 30 * time.Second},
		{"Sun Nov  6 08:50:07 1994", "", 30 * time.Second},
		{"30, 30", "", 30 * time.Second}, {"10,30", "", 30 * time.Second}, {"", "1500, 1500", 1500 * time.Millisecond},
		{"30s", "", 30 * time.Second}, {"1m30s", "", 90 * time.Second}, {"", "250ms", 250 * time.Millisecond},
		{"Sun, 06 Nov 1994 08:50:07 UTC", "", 30 * time.Second},
		{"Sun, 06 Nov 1994 08:50:07 +0000", "", 30 * time.Second},
		{"Sun, 6 Nov 1994 10:50:07 +0200", "", 30 * time.Second},
		{"1994-11-06T08:50:07Z", "", 30 * time.Second},
		{"Sun, 06 Nov 1994 08:50:07 GMT, Sun, 06 Nov 1994 08:49:57 GMT", "", 30 * time.Second},
		{"", "1500", 1500 * time.Millisecond},
		{"1", "20.5", 20500 * time.Microsecond},
		{"4", "soon", 4 * time.Second},
		{"4", "0", 4 * time.Second},

		{"0", "", ignored}, {"-5s", "", ignored}, {"-5", "", ignored}, {"soon", "", ignored}, {"", "", ignored},
		{"NaN", "Inf", ignored}, {"1e3", "0x10", ignored},
		{"Sun, 06 Nov 1994 08:00:00 GMT", "", ignored},

		{"121", "", returned}, {"9999999999", "", returned}, {strings.Repeat("9", 400), "", returned},
		{"", "9223372036854775808", returned},
		{"Fri, 31 Dec 9999 23:59:59 GMT", "", returned},
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range cases {
			s := p.serve(t, ebb.Policy{Base: ignored, Cap: ignored, Jitter: ebb.NoJitter}, busy(http.Header{
				"Date":           {"Sun, 06 Nov 1994 08:49:37 GMT"},
				"Retry-After":    strings.Split(c.seconds, "\n"),
				"Retry-After-Ms": {c.ms},
			}))
			ctx, cancel := context.WithCancel(t.Context())
			s.events.onWait = cancel // the plan is enough
			got := fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ctx))
			cancel()
			if c.want == returned {
				got.want(t, 503, "answer 1")
			} else if waits := s.events.of(ebb.EventWait); len(waits) != 1 || waits[0].Duration != c.want {
				t.Errorf("Retry-After %q, in ms %q: waits %v; want %v", c.seconds, c.ms, waits, c.want)
			}
		}
	})
}

// gapBeforeRetry sends a request, in fake time, to a Base that answers 429 with header once.
func gapBeforeRetry(t *testing.T, transport *ebbhttp.Transport, header http.Header) time.Duration {
	transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
		if ebb.Attempt(req.Context()) == 1 {
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}, nil
		}
		return always(200)(req)
	})
	start := time.Now()
	fetch(transport, newRequest(t, http.MethodPost, "http://service.test", nil)).want(t, 200, "")
	return time.Since(start)
}

func TestRetryAfterIsAFloorWithJitterUpward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gaps := map[time.Duration]bool{}
		for range 200 {
			gap := gapBeforeRetry(t, new(ebbhttp.Transport), http.Header{"Retry-After": {"60"}})
			gaps[gap] = true
			if gap < 60*time.Second || gap > 75*time.Second {
				t.Fatalf("the retry came after %v", gap)
			}
		}
		if len(gaps) < 100 {
			t.Errorf("200 retries came at only %d different times", len(gaps))
		}
	})
}

func TestRetryAfterInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exact := ebb.Policy{Jitter: ebb.NoJitter}
		date := http.Header{"Retry-After": {time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)}}
		if gap := gapBeforeRetry(t, &ebbhttp.Transport{Policy: exact}, date); gap != time.Minute {
			t.Errorf("a date with no Date header gave %v", gap)
		}
		for value, want := range map[string]time.Duration{
			"1800000030": 30 * time.Second, "1800000030.5": 30500 * time.Millisecond, "1800000030250": 30250 * time.Millisecond,
			"1799999000": 250 * time.Millisecond, // past, so the policy's own wait
		} {
			unix := http.Header{"Retry-After": {value}, "Date": {time.Unix(1_800_000_000, 0).UTC().Format(http.TimeFormat)}}
			if gap := gapBeforeRetry(t, &ebbhttp.Transport{Policy: exact}, unix); gap != want {
				t.Errorf("the Unix time %s gave %v; want %v", value, gap, want)
			}
		}
		hour := http.Header{"Retry-After": {"3600"}}
		if gap := gapBeforeRetry(t, &ebbhttp.Transport{Policy: exact, MaxRetryAfter: time.Hour}, hour); gap != time.Hour {
			t.Errorf("a raised limit gave %v", gap)
		}
		translating := &ebbhttp.Transport{Policy: exact, Classify: func(_ *http.Request, resp *http.Response, _ error) ebb.Class {
			if resp.Header != nil {
				resp.Header.Set("Retry-After", resp.Header.Get("Ratelimit-Reset"))
			}
			return 0
		}}
		if gap := gapBeforeRetry(t, translating, http.Header{"Ratelimit-Reset": {"9"}}); gap != 9*time.Second {
			t.Errorf("a header set by Classify gave %v", gap)
		}
	})
}

func TestRetryAfterPastTheTimeLeft(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		header := http.Header{"Retry-After": {"100"}}
		s := p.serve(t, quick, busy(header))
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ctx)).want(t, 503, "answer 1")

		p.serve(t, ebb.Policy{Within: 90 * time.Second}, busy(header)).get(t).want(t, 503, "answer 1")
	})
}
