package proxy

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/ebbretry/ebb"
)

// exchange is one request on its way through the proxy, and the writer of its answer.
type exchange struct {
	http.ResponseWriter
	proxy  *proxy
	caller context.Context // It ends when the caller leaves.
	body   *keptBody       // nil if there is none
	isGRPC bool

	upstream upstreamContext
	// fromUpstream is set once there is an answer to pass on. Until then, any answer is the proxy's own.
	fromUpstream bool
	// unprocessed says that the request never reached the upstream.
	unprocessed bool
	// dropsBody is set for a gRPC error, which is all in its headers.
	dropsBody bool
	// callerLeftFirst says that the answer came too late.
	callerLeftFirst bool
	status          int // as it was judged, which for gRPC is not as it is sent
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (x *exchange) bodyIsBroken() bool { return x.body != nil && x.body.source.broken.Load() }

// WriteHeader has the last word on the headers, after the gate.
func (x *exchange) WriteHeader(status int) {
	if status < http.StatusOK {
		x.ResponseWriter.WriteHeader(status)
		return
	}
	x.status, x.callerLeftFirst = status, x.caller.Err() != nil
	header := x.Header()
	if _, hasType := header["Content-Type"]; !hasType {
		header["Content-Type"] = nil // Otherwise net/http would guess one.
	}
	if x.unprocessed {
		header.Set(unprocessedHeader, "true")
	}
	// An HTTP/1 connection cannot be used again if the rest of a body may still be on its way.
	isEarly := x.body != nil && x.body.source.isHTTP1 && !x.body.source.ended.Load()
	if isEarly || x.proxy.draining.Load() {
		header.Set("Connection", "close")
	}
	if x.isGRPC && status != http.StatusOK && (!x.fromUpstream || header.Get(grpcStatusHeader) != "") {
		toGRPCError(status, header)
		status, x.dropsBody = http.StatusOK, true
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	if x.dropsBody {
		return len(p), nil
	}
	return x.ResponseWriter.Write(p)
}

// Unwrap serves [http.ResponseController].
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// upstreamContext is the context of a request to the upstream. It may outlive the caller's.
//
// A server such as gunicorn goes on with a request whose connection has closed. If the request ended with its caller,
// the gate would give its place to another, and the server's queue would grow out of the gate's sight. So while the
// upstream is under strain, an attempt whose caller leaves has some time to finish. Nothing new is begun for it.
type upstreamContext struct {
	cancel context.CancelFunc
	linger time.Duration
	strain *strain // nil if there is no gate

	mu        sync.Mutex // for all that follows
	left      bool
	streaming bool
	waitEnds  time.Time // of the policy's latest wait
	timer     *time.Timer
}

// detach returns the context, and the function to call when the request is over.
func (u *upstreamContext) detach(caller context.Context, linger time.Duration) (context.Context, func()) {
	if linger == 0 {
		ctx, cancel := context.WithCancel(caller)
		u.cancel = cancel
		return ctx, cancel
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	u.cancel, u.linger = cancel, linger
	stop := context.AfterFunc(caller, u.callerLeft)
	return ctx, func() {
		stop()
		cancel()
		u.mu.Lock()
		defer u.mu.Unlock()
		u.streaming = true // A callerLeft that has already been started then sets no timer.
		if u.timer != nil {
			u.timer.Stop()
		}
	}
}

func (u *upstreamContext) callerLeft() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.left = true
	if u.streaming || time.Now().Before(u.waitEnds) || !u.strain.noteLeaver() {
		u.cancel()
	} else {
		u.timer = time.AfterFunc(u.linger, u.cancel)
	}
}

// beginWait is told of each [ebb.EventWait], during which the upstream has nothing of the request.
func (u *upstreamContext) beginWait(e ebb.Event) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.waitEnds = time.Now().Add(e.Duration)
	if u.left {
		u.cancel()
	}
}

// beginStream is told of an answer with no set length, which may go on for as long as someone listens.
func (u *upstreamContext) beginStream() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.streaming = true
	if u.left {
		u.cancel()
	}
}
