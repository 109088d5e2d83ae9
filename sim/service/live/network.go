package live

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

const (
	// maxOnWire is the most attempts in flight, each with a socket at both ends.
	maxOnWire = 8000
	// requestHeader carries the number by which the model knows a request.
	requestHeader = "Ebb-Request"
	// A gate sends these two: the first with a failure that is not to be retried, and the second with a refusal.
	shouldRetryHeader = "X-Should-Retry"
	unprocessedHeader = "Ebb-Unprocessed"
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
		return newCaller(l, listener.Addr().String(), policy, store).call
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
		if reply.Status == wire.Shed {
			w.Header().Set(unprocessedHeader, "true")
		}
		w.WriteHeader(statusCodes[reply.Status])
	}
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
