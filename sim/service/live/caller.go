package live

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strconv"
	"syscall"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// caller is one instance's client for one service. It is also the Base of its own
// retrying transport, which is how the model gets to see each attempt.
type caller struct {
	network  *loopback
	address  *url.URL
	retrying *ebbhttp.Transport
}

func newCaller(network *loopback, host string, policy ebb.Policy, store ebb.Store) *caller {
	c := &caller{network: network, address: &url.URL{Scheme: "http", Host: host}}
	c.retrying = &ebbhttp.Transport{
		Policy:   policy,
		Base:     c,
		Classify: classify,
		Observer: noteEnding,
		Shared:   store,
		Route:    func(req *http.Request) string { return stateOf(req.Context()).Route },
	}
	return c
}

// callState travels in a call's context, through the retrying transport, to RoundTrip and to the observer.
type callState struct {
	wire.Call
	attempt wire.Attempt
	reason  ebb.Reason
}

type callKey struct{}

func stateOf(ctx context.Context) *callState { return ctx.Value(callKey{}).(*callState) }

// noteEnding is the transport's observer, which records why a call ended.
func noteEnding(ctx context.Context, e ebb.Event) {
	if e.Kind == ebb.EventEnd {
		stateOf(ctx).reason = e.Reason
	}
}

// call is a [wire.Caller].
func (c *caller) call(ctx context.Context, call wire.Call, attempt wire.Attempt) ebb.Reason {
	state := &callState{call, attempt, ebb.ReasonPermanent} // until the observer says otherwise
	address := *c.address
	address.Path = "/" + call.Route
	req := &http.Request{Method: http.MethodGet, URL: &address, Header: http.Header{}}
	// A client with a list of its own repeats a write as it does a read, so the transport must not know it for one.
	if call.Write && call.RetryOn == nil {
		req.Method = http.MethodPost
	}
	if resp, err := c.retrying.RoundTrip(req.WithContext(context.WithValue(ctx, callKey{}, state))); err == nil {
		_, _ = io.Copy(io.Discard, resp.Body) // only so that the connection is reused
		resp.Body.Close()
	}
	return state.reason
}

// RoundTrip makes one attempt, by way of the model, which may delay it or refuse its connection.
func (c *caller) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	var resp *http.Response
	var err error = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED} // unless the model lets it connect
	state := stateOf(ctx)
	sent := state.attempt(ctx, c.retrying.State(c.address).Timeout, func(number uint64) wire.Reply {
		resp, err = c.network.exchange(req, number) //nolint:bodyclose // it is returned, or closed below
		reply := replyOf(resp)
		if resp != nil && state.RetryOn != nil {
			resp.Header.Set(shouldRetryHeader, strconv.FormatBool(state.RetryOn(reply.Status)))
		}
		return reply
	})
	if trace := httptrace.ContextClientTrace(ctx); !sent && trace != nil && trace.GetConn != nil {
		// This is how net/http shows a request that asked a full pool for a connection, and never got one.
		trace.GetConn(c.address.Host)
	}
	if ctx.Err() == nil {
		return resp, err
	}
	if resp != nil {
		resp.Body.Close()
	}
	return nil, ctx.Err()
}

// classify applies a call's RetryOn to an attempt that had no response. ClassInDoubt
// is the class that counts as a failure, and yet forbids a retry.
func classify(req *http.Request, _ *http.Response, err error) ebb.Class {
	retryOn := stateOf(req.Context()).RetryOn
	if err == nil || retryOn == nil {
		return 0
	}
	status := wire.Error
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		status = wire.Refused
	case os.IsTimeout(err):
		status = wire.TimedOut
	}
	if retryOn(status) {
		return 0
	}
	return ebb.ClassInDoubt
}
