package live

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

const (
	// maxOnWire is the most attempts in flight, each with a socket at both ends.
	maxOnWire = 8000
	// requestHeader carries the number by which the model knows a request.
	requestHeader     = "Ebb-Request"
	shouldRetryHeader = "X-Should-Retry"
)

var errTooManyOnWire = fmt.Errorf(
	"%w: a live run can have %d attempts on the wire; lower the load, or give the calls a timeout",
	sim.ErrLimit, maxOnWire)

var statusCodes = map[wire.Status]int{
	wire.OK:       http.StatusOK,
	wire.Error:    http.StatusInternalServerError,
	wire.Limited:  http.StatusTooManyRequests,
	wire.TimedOut: http.StatusGatewayTimeout,
	wire.Shed:     http.StatusServiceUnavailable,
}

// loopback is a [wire.Network] of HTTP servers and retrying transports.
type loopback struct {
	abort   context.CancelCauseFunc
	listen  func() (net.Listener, error)
	sockets *http.Transport
	servers []*http.Server
	serving sync.WaitGroup
	onWire  atomic.Int64
}

func newLoopback() *loopback {
	return &loopback{
		listen:  func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") },
		sockets: &http.Transport{MaxIdleConnsPerHost: maxOnWire},
	}
}

func (l *loopback) close() {
	for _, server := range l.servers {
		server.Close()
	}
	l.sockets.CloseIdleConnections()
	l.serving.Wait()
}

// Listen starts an HTTP server on a free port.
func (l *loopback) Listen(handle wire.Handler) (wire.Endpoint, error) {
	listener, err := l.listen()
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler(handle), ReadHeaderTimeout: time.Minute}
	l.servers = append(l.servers, server)
	l.serving.Go(func() { l.abort(server.Serve(listener)) })
	return func(policy ebb.Policy, store ebb.Store) wire.Caller {
		c := &caller{network: l, address: &url.URL{Scheme: "http", Host: listener.Addr().String()}}
		c.retrying = &ebbhttp.Transport{Policy: policy, Base: c, Observer: noteEnding, Shared: store}
		return c.call
	}, nil
}

// handler turns the model's reply into the status and the headers that a real server would send.
func handler(handle wire.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		number, err := strconv.ParseUint(req.Header.Get(requestHeader), 10, 64)
		if err != nil {
			http.NotFound(w, req)
			return
		}
		reply := handle(req.Context(), number)
		if reply.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(reply.RetryAfter)))
		}
		if reply.Final {
			w.Header().Set(shouldRetryHeader, "false")
		}
		w.WriteHeader(statusCodes[reply.Status])
	}
}

// caller is one instance's client for one service. It is also the Base of its own
// retrying transport, which is how the model gets to see each attempt.
type caller struct {
	network  *loopback
	address  *url.URL
	retrying *ebbhttp.Transport
}

// callState travels in a call's context, through the retrying transport, to RoundTrip and to the observer.
type callState struct {
	attempt wire.Attempt
	reason  ebb.Reason
}

type callKey struct{}

// noteEnding is the transport's observer, which records why a call ended.
func noteEnding(ctx context.Context, e ebb.Event) {
	if e.Kind == ebb.EventEnd {
		ctx.Value(callKey{}).(*callState).reason = e.Reason
	}
}

// call is a [wire.Caller].
func (c *caller) call(ctx context.Context, attempt wire.Attempt) ebb.Reason {
	state := &callState{attempt, ebb.ReasonPermanent} // until the observer says otherwise
	req := &http.Request{Method: http.MethodGet, URL: c.address, Header: http.Header{}}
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
	state := ctx.Value(callKey{}).(*callState)
	state.attempt(ctx, c.retrying.State(c.address).Timeout, func(number uint64) wire.Reply {
		resp, err = c.network.exchange(req, number) //nolint:bodyclose // it is returned, or closed below
		return replyOf(resp)
	})
	if ctx.Err() == nil {
		return resp, err
	}
	if resp != nil {
		resp.Body.Close()
	}
	return nil, ctx.Err()
}

// exchange sends one request over a real socket.
func (l *loopback) exchange(req *http.Request, number uint64) (*http.Response, error) {
	defer l.onWire.Add(-1)
	if l.onWire.Add(1) > maxOnWire {
		l.abort(errTooManyOnWire)
	}
	req = req.Clone(req.Context())
	req.Header.Set(requestHeader, strconv.FormatUint(number, 10))
	return l.sockets.RoundTrip(req)
}

// replyOf is the inverse of handler. No response at all is a plain error.
func replyOf(resp *http.Response) wire.Reply {
	for status, code := range statusCodes {
		if resp != nil && resp.StatusCode == code {
			return wire.Reply{Status: status, Final: resp.Header.Get(shouldRetryHeader) == "false"}
		}
	}
	return wire.Reply{Status: wire.Error}
}
