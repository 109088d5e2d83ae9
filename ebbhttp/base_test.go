package ebbhttp_test

import (
	"net/http"
	"testing"

	"github.com/ebbretry/ebb/ebbhttp"
)

// wrapper is middleware of the usual kind: it copies the request, and passes on CloseIdleConnections.
type wrapper struct {
	next  http.RoundTripper
	calls int
}

func (w *wrapper) RoundTrip(req *http.Request) (*http.Response, error) {
	w.calls++
	return w.next.RoundTrip(req.Clone(req.Context()))
}

func (w *wrapper) CloseIdleConnections() { (&http.Client{Transport: w.next}).CloseIdleConnections() }

func setDefault(t *testing.T, transport http.RoundTripper) {
	saved := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = saved })
	http.DefaultTransport = transport
}

func TestTransportCanBeInTheDefaultTransport(t *testing.T) {
	for name, wrap := range map[string]func(http.RoundTripper) http.RoundTripper{
		"itself":        func(inner http.RoundTripper) http.RoundTripper { return inner },
		"in a struct":   func(inner http.RoundTripper) http.RoundTripper { return &wrapper{next: &wrapper{next: inner}} },
		"in a function": func(inner http.RoundTripper) http.RoundTripper { return baseFunc(inner.RoundTrip) },
	} {
		t.Run(name, func(t *testing.T) {
			setDefault(t, wrap(&ebbhttp.Transport{Policy: quick}))
			http.DefaultClient.CloseIdleConnections()
			s := http1.serve(t, quick, statuses(503, 503, 503, 503, 200))
			fetch(nil, newRequest(t, http.MethodGet, s.URL, nil)).want(t, 503, "answer 3")
			fetch(nil, newRequest(t, http.MethodGet, s.URL, nil)).want(t, 200, "answer 5")
		})
	}
}

func TestWrapperInTheDefaultTransportSeesLaterCallsOnce(t *testing.T) {
	outer := &wrapper{next: &ebbhttp.Transport{Policy: quick}}
	setDefault(t, outer)
	s := http1.serve(t, quick, statuses(503, 200))
	fetch(nil, newRequest(t, http.MethodGet, s.URL, nil))
	outer.calls = 0
	fetch(nil, newRequest(t, http.MethodGet, s.URL, nil)).want(t, 200, "answer 4")
	if outer.calls != 1 {
		t.Errorf("the wrapper ran %d times", outer.calls)
	}
}

func TestReplacedDefaultTransportSendsEveryAttempt(t *testing.T) {
	s := http1.serve(t, quick, statuses(503, 200))
	mock := &wrapper{next: s.base}
	setDefault(t, mock)
	got := fetch(&ebbhttp.Transport{Policy: quick}, newRequest(t, http.MethodGet, s.URL, nil))
	got.want(t, 200, "answer 2")
	if mock.calls != 2 {
		t.Errorf("the replacement sent %d attempts", mock.calls)
	}
}
