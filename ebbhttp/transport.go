package ebbhttp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/retriers"
)

// Transport is an [http.RoundTripper] that retries. Each host has guards of its
// own, so one that fails does not spend another's budget.
//
// The zero value uses the default policy over [http.DefaultTransport]. A Transport
// is safe for concurrent use. Do not copy it or change its fields after first use.
type Transport struct {
	// Policy is the one that it starts with; see SetPolicy. Its Timeout limits each attempt until
	// the response's headers arrive. After that, it only says when a download that has stalled is resumed.
	Policy ebb.Policy
	// Base sends each attempt. The default is http.DefaultTransport.
	Base http.RoundTripper
	// Observer, if set, is told of attempts, waits, endings and changes in the
	// guards. The Name of each event is the host.
	Observer ebb.Observer
	// Classify, if set, decides the class of each attempt, which has either a
	// response or an error. Returning 0 leaves it to the usual rules.
	//
	// A request that is not idempotent is still not repeated, unless the class
	// is ClassRefused or ClassRateLimited, which say that the server did not act
	// on it. Retry-After is read afterwards, so Classify may set it. If it reads
	// the response's body, it must put one back for the caller.
	Classify func(*http.Request, *http.Response, error) ebb.Class
	// MaxRetryAfter is the longest wait that a server may ask for. A response
	// that asks for more is returned at once. The default is two minutes.
	MaxRetryAfter time.Duration
	// Route, if set, names a request's route, whose failures the retry budget judges apart from the others'. The name
	// may appear in logs and metrics. By default, and for "", it is the method and the path without its ids.
	// It is called only for a failure, or while one of the host's routes has failed and not succeeded since.
	Route func(*http.Request) string
	// Key, if set, gives requests guards of their own, apart from the rest of their host's: one set
	// for each tenant, say, or for each token that has a quota. "" is the host's own set. Only a
	// hash of it is kept, so it may be a secret.
	Key func(*http.Request) string
	// Shared, if set, shares the guards of each host, and of each Key, with every Transport that
	// uses the same store under the same name. The store sees only a SHA-256 digest of either.
	Shared ebb.Store
	// MaxHosts is the most hosts whose guards are kept, and the most keys. Past it, one that has
	// not been used lately is forgotten, unless a rate limit is holding it. The default is 4096.
	MaxHosts int

	hosts          retriers.Set[string, connections]
	inDefault      atomic.Bool // whether http.DefaultTransport has been seen to lead back here
	closingDefault atomic.Bool // whether CloseIdleConnections is on its way through http.DefaultTransport
}

type policyKey struct{}

// WithPolicy returns a context whose requests take their waits, attempts, hedge and time
// limits from policy, in place of the Transport's. They share the host's guards
// with all other requests, so the guards that policy names are ignored.
func WithPolicy(ctx context.Context, policy ebb.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, &policy)
}

// RoundTrip sends req until it has an answer worth returning, or until the
// policy, a guard or the request's context ends the call.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		closeBody(req.Body)
		return nil, errors.New("ebbhttp: nil Request.URL")
	}
	if t.Base == nil && t.cameBack(req) {
		return startingDefault.RoundTrip(req)
	}
	replayed, release := withFileReplayed(req)
	if replayed == nil {
		return t.roundTrip(req)
	}
	defer release() //nolint:errcheck // the file was only read
	resp, err := t.roundTrip(replayed)
	if resp != nil && resp.Request == replayed {
		resp.Request = req
	}
	return resp, err
}
