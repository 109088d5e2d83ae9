package ebbhttp

import (
	"net/http"
	"sync"

	"github.com/ebbretry/ebb"
)

// Gate keeps a server's throughput under overload, and ends a retry storm from any client:
//
//	http.ListenAndServe(addr, (&ebbhttp.Gate{}).Wrap(mux))
//
// It is an [ebb.Gate]. A refusal is a 503 with "Ebb-Unprocessed: true", after which a [Transport] may
// repeat even a POST. If the handler answers with a 4xx or 5xx after one of its own calls, made with the
// request's context, has used up its retries, the answer gets "X-Should-Retry: false".
//
// The zero value is ready to use. A Gate must not be changed or copied after its first use.
type Gate struct {
	// Name, Settings and Observer are those of [ebb.Gate].
	Name     string
	Settings ebb.GateSettings
	Observer ebb.Observer
	// Priority, if set, ranks a request or exempts it. It should not trust what a stranger can send.
	Priority func(*http.Request) ebb.Priority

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
// Handlers that one Gate wraps share its limit. It panics if the Settings are invalid.
func (g *Gate) Wrap(next http.Handler) http.Handler {
	if err := g.Settings.Validate(); err != nil {
		panic(err)
	}
	if next == nil {
		next = http.DefaultServeMux
	}
	gate := g.inner()
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var priority ebb.Priority
		if g.Priority != nil {
			priority = g.Priority(req)
		}
		admitted := &gateWriter{ResponseWriter: w}
		var err error
		admitted.admission, err = gate.Enter(req.Context(), priority, func() bool { return isRetry(req.Header) })
		if err != nil {
			refuseAsBusy(w)
			return
		}
		admitted.serve(next, req)
	})
}

func refuseAsBusy(w http.ResponseWriter) {
	w.Header().Set(gateUnprocessed, "true")
	http.Error(w, "The server is busy, and did not process the request.", http.StatusServiceUnavailable)
}
