package ebbhttp_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

var hedged = ebb.Policy{Hedge: 10 * time.Millisecond}

func TestTheWinnersBodyStaysReadableAndTheLoserIsCancelled(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		arrived, cancelled := make(chan struct{}), make(chan struct{})
		s := p.serve(t, hedged, func(_ int, w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) != "sent" {
				t.Errorf("the body was %q", body)
			}
			if r.Header.Get("Retry-Attempt") == "" {
				close(arrived)
				<-r.Context().Done()
				close(cancelled)
				return
			}
			<-arrived
			flush(w)
			<-cancelled
			_, _ = io.WriteString(w, content)
		})
		got := fetch(s.transport, newRequest(t, http.MethodPut, s.URL, strings.NewReader("sent")))
		got.want(t, http.StatusOK, content)
		if attempts := ebbhttp.Attempts(got.resp); attempts != 2 {
			t.Errorf("%d attempts", attempts)
		}
	})
}

func TestWhatIsHedged(t *testing.T) {
	for name, test := range map[string]struct {
		method, header string
		body           io.Reader
		want           int
	}{
		"GET":                     {http.MethodGet, "Accept", nil, 2},
		"POST":                    {http.MethodPost, "Accept", strings.NewReader("x"), 1},
		"POST with a key":         {http.MethodPost, "Idempotency-Key", strings.NewReader("x"), 2},
		"a body that has no copy": {http.MethodPut, "Accept", track(strings.NewReader("x")), 1},
		"an upgrade":              {http.MethodGet, "Upgrade", nil, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			bodies := make(chan *trackedBody, 2)
			transport := &ebbhttp.Transport{Policy: hedged, Base: baseFunc(func(*http.Request) (*http.Response, error) {
				time.Sleep(time.Second) // heedless of its context, so the loser has a response too
				body := track(strings.NewReader("ok"))
				bodies <- body
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			})}
			req := newRequest(t, test.method, "http://service.test", test.body)
			req.Header.Set(test.header, "x")
			fetch(transport, req).want(t, http.StatusOK, "ok")
			time.Sleep(time.Second)
			if len(bodies) != test.want {
				t.Errorf("%s was sent %d times", name, len(bodies))
			}
			for len(bodies) > 0 {
				(<-bodies).wantClosed(t)
			}
		})
	}
}

func TestAQuick503DoesNotWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := track(strings.NewReader("busy"))
		transport := &ebbhttp.Transport{Policy: hedged, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Retry-Attempt") != "" {
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: failed}, nil
			}
			time.Sleep(time.Second)
			return &http.Response{StatusCode: http.StatusOK, Body: track(strings.NewReader("ok"))}, nil
		})}
		fetch(transport, newRequest(t, http.MethodGet, "http://service.test", nil)).want(t, http.StatusOK, "ok")
		failed.wantClosed(t)
	})
}

// The hedge overtakes the first attempt and does the work, so the first is refused before the hedge is answered.
func TestAWriteIsNotRefusedBecauseOfItsOwnHedge(t *testing.T) {
	for _, test := range []struct {
		method             string
		first, hedge, want int
	}{
		{http.MethodDelete, 404, 204, 204},
		{http.MethodPut, 412, 200, 200},
		{http.MethodPost, 409, 201, 201},
		{http.MethodPost, 409, 503, 200}, // by a retry, as after any conflict with its own key
		{http.MethodPut, 400, 503, 400},
		{http.MethodGet, 404, 200, 404}, // a read can have changed nothing
	} {
		synctest.Test(t, func(t *testing.T) {
			bodies := make(chan *trackedBody, 3)
			transport := &ebbhttp.Transport{Policy: hedged, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
				time.Sleep(time.Second)
				body := track(strings.NewReader("ok"))
				bodies <- body
				return &http.Response{StatusCode: []int{test.first, test.hedge, 200}[ebb.Attempt(req.Context())-1], Body: body}, nil
			})}
			req := newRequest(t, test.method, "http://service.test", nil)
			req.Header.Set("Idempotency-Key", "k")
			if got := fetch(transport, req); got.status != test.want || got.body != "ok" {
				t.Errorf("%+v: got %d, %v", test, got.status, got.err)
			}
			time.Sleep(time.Second)
			for len(bodies) > 0 {
				(<-bodies).wantClosed(t)
			}
		})
	}
}

func TestARefusalThatWaitsForItsHedgeFreesTheConnection(t *testing.T) {
	refuseBesideAHedge(t, 0, 0)
	refuseBesideAHedge(t, 3<<20, 0)
	refuseBesideAHedge(t, 3<<20, 300*time.Millisecond)
}

// refuseBesideAHedge has a DELETE and its hedge share one connection, and after a pause pads each one's 404.
func refuseBesideAHedge(t *testing.T, padding int, pause time.Duration) {
	hedging := make(chan struct{})
	s := http1.serve(t, hedged, func(n int, w http.ResponseWriter, r *http.Request) {
		<-hedging
		statuses(http.StatusNotFound)(n, w, r)
		flush(w)
		time.Sleep(pause)
		_, _ = w.Write(make([]byte, padding))
	})
	s.base.MaxConnsPerHost = 1
	s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
		if ebb.Attempt(req.Context()) == 2 {
			close(hedging)
		}
		return s.base.RoundTrip(req)
	})
	if got := fetch(s.transport, newRequest(t, http.MethodDelete, s.URL, nil)); got.status != http.StatusNotFound || !strings.HasPrefix(got.body, "answer") || got.err != nil {
		t.Errorf("got %d %.20q, %v", got.status, got.body, got.err)
	}
}

func TestRequestKeepsItsTrailersUnderAHedge(t *testing.T) {
	s := http1.serve(t, ebb.Policy{Hedge: time.Hour}, func(_ int, w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, r.Trailer.Get("Sum"))
	})
	req := newRequest(t, http.MethodPut, s.URL, strings.NewReader("content"))
	req.ContentLength, req.Trailer = -1, http.Header{"Sum": nil}
	req.Body = io.NopCloser(io.MultiReader(req.Body, atEnd(func() { req.Trailer.Set("Sum", "7") })))
	fetch(s.transport, req).want(t, 200, "7")
}

// atEnd is an empty reader that is told when it is read.
type atEnd func()

func (f atEnd) Read([]byte) (int, error) { f(); return 0, io.EOF }
