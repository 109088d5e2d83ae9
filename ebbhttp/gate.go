package ebbhttp

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/ebbretry/ebb"
)

// Gate keeps a server's throughput under overload, and ends a retry storm from any client:
//
//	http.ListenAndServe(addr, (&ebbhttp.Gate{}).Wrap(mux))
//
// It is an [ebb.Gate], which judges each route by itself. A route is the method with the pattern of the ServeMux that
// the gate wraps or is in. With any other router, it is the method with the path, once its ids are taken out.
//
// A refusal is a 503 with "Ebb-Unprocessed: true", after which a [Transport] may
// repeat even a POST. If the handler answers with a 4xx or 5xx after one of its own calls, made with the
// request's context, has used up its retries, the answer gets "X-Should-Retry: false".
//
// A handler that sets X-Should-Retry itself keeps its value, but it cannot pass on another server's mark of a
// refusal. Once a route has been shedding for a second, a refusal also has a Retry-After of 1 to 10 s. A request is
// ranked as a retry by Retry-Attempt, X-Stainless-Retry-Count, X-Envoy-Attempt-Count or Amz-Sdk-Request.
//
// A request gives up its place when it first flushes, when its connection is hijacked, or when the gate finds it in
// the middle of writing a download. Flusher, Hijacker and ResponseController work as they do without the gate.
//
// The zero value is ready to use. A Gate must not be changed or copied after its first use.
type Gate struct {
	// Name, Settings and Observer are those of [ebb.Gate].
	Name     string
	Settings ebb.GateSettings
	Observer ebb.Observer
	// Priority, if set, ranks a request or exempts it. It should not trust what a stranger can send.
	Priority func(*http.Request) ebb.Priority
	// Route, if set, names a request's route, or returns "" to leave that to the gate.
	// The name appears in logs and metrics, so it should hold nothing that a stranger has sent.
	Route func(*http.Request) string

	setup sync.Once
	gate  ebb.Gate
}

// These are the headers by which a Gate speaks to its callers.
const (
	gateUnprocessed = "Ebb-Unprocessed"
	gateShouldRetry = "X-Should-Retry"
)

// inner returns the ebb.Gate, which is given the settings on first use.
func (g *Gate) inner() *ebb.Gate {
	g.setup.Do(func() { g.gate.Name, g.gate.Settings, g.gate.Observer = g.Name, g.Settings, g.Observer })
	return &g.gate
}

// State returns a snapshot.
func (g *Gate) State() ebb.GateState { return g.inner().State() }

// Wrap puts the gate before next, or before [http.DefaultServeMux] if that is nil.
// Handlers that one Gate wraps share its routes and its Settings. It panics if the Settings are invalid.
func (g *Gate) Wrap(next http.Handler) http.Handler {
	if err := g.Settings.Validate(); err != nil {
		panic(err)
	}
	if next == nil {
		next = http.DefaultServeMux
	}
	gate := g.inner()
	mux, _ := next.(*http.ServeMux)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var request ebb.GateRequest
		if g.Priority != nil {
			request.Priority = g.Priority(req)
		}
		if g.Route != nil {
			request.Route = g.Route(req)
		}
		if request.Route == "" && req.URL != nil {
			request.Method, request.Pattern, request.Path = req.Method, patternOf(req, mux), req.URL.Path
		}
		admitted := &gateWriter{ResponseWriter: w}
		var err error
		admitted.admission, err = gate.Admit(req.Context(), request, func() bool { return isRetry(req.Header) })
		if err != nil {
			refuseAsBusy(w, admitted.admission.RetryAfter())
			return
		}
		admitted.serve(next, req)
	})
}

// patternOf asks mux, which may be nil, since a request has no Pattern until a router has seen it.
func patternOf(req *http.Request, mux *http.ServeMux) string {
	if mux == nil {
		return req.Pattern
	}
	_, pattern := mux.Handler(req)
	return pattern
}

func refuseAsBusy(w http.ResponseWriter, retryAfter time.Duration) {
	w.Header().Set(gateUnprocessed, "true")
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Round(time.Second).Seconds())))
	}
	http.Error(w, "The server is busy, and did not process the request.", http.StatusServiceUnavailable)
}
