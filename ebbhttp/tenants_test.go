package ebbhttp_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// An api is one host with tenants and routes. Some of those have a rate limit, and any request may get a stray 429.
type api struct {
	seed   uint64
	calls  []apiCall
	limits map[string]float64 // calls a second, by tenant or route
	stray  float64
	hint   func(header http.Header, wait time.Duration)
}

type apiCall struct {
	at, work, deadline    time.Duration
	method, tenant, route string
}

// hints are the ways in which a 429 says how long to wait.
var hints = []func(http.Header, time.Duration){
	func(http.Header, time.Duration) {},
	func(h http.Header, wait time.Duration) { h.Set("Retry-After", fmt.Sprint(math.Ceil(wait.Seconds()))) },
	func(h http.Header, wait time.Duration) { h.Set("Retry-After-Ms", fmt.Sprint(wait.Milliseconds()+1)) },
	func(h http.Header, wait time.Duration) { h.Set("X-RateLimit-Reset", fmt.Sprint(wait.Seconds())) },
	func(h http.Header, _ time.Duration) { h.Set("Retry-After", "60") },
}

func drawAPI(seed uint64) api {
	random := rand.New(rand.NewPCG(2026, seed))
	between := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	a := api{seed: seed, limits: map[string]float64{}, stray: between(1e-4, 0.1), hint: hints[random.IntN(len(hints))]}

	tenants, routes, perSecond := 1+random.IntN(20), 1+random.IntN(12), between(2, 200)
	for range random.IntN(3) {
		a.limits[fmt.Sprint("tenant", random.IntN(tenants))] = perSecond / float64(tenants) * between(0.05, 2)
	}
	for range random.IntN(3) {
		a.limits[fmt.Sprint("route", random.IntN(routes))] = perSecond / float64(routes) * between(0.05, 2)
	}
	var at time.Duration
	for range 400 {
		at += seconds(random.ExpFloat64() / perSecond)
		work := seconds(between(0.001, 2))
		a.calls = append(a.calls, apiCall{
			at:       at,
			work:     work,
			deadline: []time.Duration{time.Hour, work + seconds(between(0.01, 10))}[random.IntN(2)],
			method:   []string{http.MethodGet, http.MethodPost}[random.IntN(2)],
			tenant:   fmt.Sprint("tenant", random.IntN(tenants)),
			route:    fmt.Sprint("route", random.IntN(routes)),
		})
	}
	return a
}

// A fate is what became of one call.
type fate struct {
	firstSent     time.Duration // after the call began
	firstAccepted bool
	attempts      int
	served        bool
	took          time.Duration
}

// play makes the calls through whatever wrap puts before the server.
func (a api) play(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) []fate {
	fates := make([]fate, len(a.calls))
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		buckets := map[string]*rate.Limiter{}
		for name, limit := range a.limits {
			buckets[name] = rate.NewLimiter(rate.Limit(limit), 1+int(limit))
		}
		// refusal is how long an attempt is told to wait, or 0 if it is accepted.
		refusal := func(id int) time.Duration {
			// A stray depends only on the call and the attempt, so that every client meets the same ones.
			if rand.New(rand.NewPCG(a.seed, uint64(id*10+fates[id].attempts))).Float64() < a.stray {
				return 20 * time.Second
			}
			for _, name := range []string{a.calls[id].tenant, a.calls[id].route} {
				if bucket := buckets[name]; bucket != nil && !bucket.Allow() {
					return time.Duration(float64(time.Second) / a.limits[name])
				}
			}
			return 0
		}
		transport := wrap(baseFunc(func(req *http.Request) (*http.Response, error) {
			id, _ := strconv.Atoi(req.URL.RawQuery)
			f, wait := &fates[id], refusal(id)
			f.attempts++
			if f.attempts == 1 {
				f.firstSent, f.firstAccepted = time.Since(began)-a.calls[id].at, wait == 0
			}
			resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
			if wait > 0 {
				resp.StatusCode = http.StatusTooManyRequests
				a.hint(resp.Header, wait)
			} else if !sleep(req.Context(), a.calls[id].work) {
				return nil, req.Context().Err()
			}
			return resp, nil
		}))

		var callers sync.WaitGroup
		for id, c := range a.calls {
			callers.Go(func() {
				time.Sleep(c.at)
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				req := newRequest(t, c.method, fmt.Sprintf("http://api.test/%s?%d", c.route, id), nil)
				req.Header.Set("Authorization", c.tenant)
				fates[id].served = fetch(transport, req.WithContext(ctx)).status == http.StatusOK
				fates[id].took = time.Since(began) - c.at
			})
		}
		callers.Wait()
	})
	return fates
}

// harmed counts the calls that fared worse through a client than they had to.
//
// Every call must go out at once, and be served at once if the server accepts it. One that no real limit applies to
// must also fare exactly as well as with plain net/http. Under a real limit the two may serve different calls, since a
// retry that is accepted has used some of the quota.
func (a api) harmed(plain, got []fate) (calls int) {
	for id, c := range a.calls {
		atOnce := got[id].served && got[id].took == c.work
		isLimited := a.limits[c.tenant] > 0 || a.limits[c.route] > 0
		due := got[id].firstAccepted || plain[id].served && !isLimited
		if got[id].attempts == 0 || got[id].firstSent > 0 || due && !atOnce {
			calls++
		}
	}
	return calls
}

func TestByDefaultNoCallFailsOrWaitsThatPlainHTTPServes(t *testing.T) { wantNoHarm(t, 0, 10) }

// wantNoHarm draws an api from each of some seeds.
func wantNoHarm(t *testing.T, firstSeed, draws uint64) {
	under := func(policy ebb.Policy) func(http.RoundTripper) http.RoundTripper {
		return func(base http.RoundTripper) http.RoundTripper { return &ebbhttp.Transport{Policy: policy, Base: base} }
	}
	var servedPlainly, served, harmedByARate int
	for seed := firstSeed; seed < firstSeed+draws; seed++ {
		a := drawAPI(seed)
		plain := a.play(t, func(base http.RoundTripper) http.RoundTripper { return base })
		got := a.play(t, under(ebb.Policy{}))
		if calls := a.harmed(plain, got); calls > 0 {
			t.Errorf("seed %d: %d calls were harmed, with limits of %v and strays of %.4f", seed, calls, a.limits, a.stray)
		}
		for id := range plain {
			servedPlainly += btoi(plain[id].served)
			served += btoi(got[id].served)
		}
		if harmedByARate == 0 {
			harmedByARate += a.harmed(plain, a.play(t, under(ebb.Policy{Rate: ebb.AdaptiveRate})))
		}
	}
	t.Logf("of %d calls, %d were served, and %d by plain net/http", draws*400, served, servedPlainly)
	if served < servedPlainly {
		t.Errorf("%d calls were served, and %d by plain net/http", served, servedPlainly)
	}
	// A rate does hold other calls, which shows that this test can see harm.
	if harmedByARate == 0 {
		t.Error("no call was held under an adaptive rate")
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func TestOneUsersRefusalHoldsNoOtherBehindAReverseProxy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refuse := replying(http.StatusTooManyRequests, "Retry-After: 20", func(*http.Request) {})
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "site.test"})
		proxy.Transport = &ebbhttp.Transport{Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/login" {
				return refuse.RoundTrip(req)
			}
			return always(http.StatusOK)(req)
		})}
		var users sync.WaitGroup
		users.Go(func() { proxy.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/login", nil)) })
		for user := range 30 {
			users.Go(func() {
				time.Sleep(time.Duration(1+user) * time.Second)
				began, page := time.Now(), httptest.NewRecorder()
				proxy.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/page", nil))
				if took := time.Since(began); page.Code != http.StatusOK || took > 0 {
					t.Errorf("user %d got %d after %v", user, page.Code, took)
				}
			})
		}
		users.Wait()
	})
}

func TestAHoldOutlastsTheEvictionOfItsKey(t *testing.T) {
	const hold = time.Minute
	// With a slow answer, a key is forgotten even before its refusal has come.
	for _, test := range []struct {
		keys, kept int
		answerTime time.Duration
	}{{keys: 5000}, {keys: 500, kept: 100, answerTime: time.Second}} {
		keys := test.keys
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			sent := 0
			transport := &ebbhttp.Transport{
				Policy:   ebb.Policy{Rate: ebb.AdaptiveRate, Attempts: 1, Within: time.Second},
				Key:      func(req *http.Request) string { return req.URL.RawQuery },
				MaxHosts: test.kept,
				Base: replying(http.StatusTooManyRequests, "Retry-After: 60", func(req *http.Request) {
					sleep(req.Context(), test.answerTime)
					mu.Lock()
					defer mu.Unlock()
					sent++
				}),
			}
			callAll := func() int {
				sent = 0
				var callers sync.WaitGroup
				for key := range keys {
					callers.Go(func() { fetch(transport, newRequest(t, http.MethodGet, fmt.Sprint("http://a.test?", key), nil)) })
				}
				callers.Wait()
				return sent
			}
			before, during := callAll(), callAll()
			time.Sleep(2 * hold)
			if after := callAll(); before != keys || during != 0 || after != keys {
				t.Errorf("%d calls were sent before the hold, %d during it and %d after it", before, during, after)
			}
		})
	}
}

func TestARequestThatIsAlreadyARetryGetsOneAttempt(t *testing.T) {
	for _, test := range []struct {
		header, value string
		attempts      int
	}{
		{"X-Stainless-Retry-Count", "0", 3},
		{"X-Stainless-Retry-Count", "1", 1},
		{"Amz-Sdk-Request", "attempt=1; max=1", 3},
		{"Amz-Sdk-Request", "ttl=20270101T000000Z; attempt=2; max=3", 1},
		{"X-Envoy-Attempt-Count", "1", 3},
		{"X-Envoy-Attempt-Count", "2", 1},
		{"Retry-Attempt", "1", 1},
		{"Retry-Attempt", "soon", 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			transport := &ebbhttp.Transport{Base: replying(503, "", func(*http.Request) { sent++ })}
			for _, ctx := range []context.Context{t.Context(), ebbhttp.WithPolicy(t.Context(), ebb.Policy{Hedge: time.Hour})} {
				sent = 0
				req := newRequest(t, http.MethodGet, "http://a.test", nil).WithContext(ctx)
				req.Header.Set(test.header, test.value)
				// The ending is not final, so the sender's own loop may go on.
				fetch(transport, req).wantGaveUp(t, ebb.ReasonAttempts, test.attempts)
				if sent != test.attempts {
					t.Errorf("%+v: it was sent %d times", test, sent)
				}
			}
		})
	}
}
