package ebbhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// net/http sends a request again when an HTTP/2 server refuses it or is closing
// the connection, which is safe, and when the server resets it with PROTOCOL_ERROR,
// which is not. It does not say which happened, and on new connections it never
// stops. But the safe causes spare a connection's first request, so one of those
// that comes back, a bounce, tells of a reset.
const (
	maxBounces = 2
	// maxSends stops a request that, among others that succeed, is seldom a connection's
	// first. A crowd's new connections to a server that takes one stream at a time needed 11.
	maxSends = 16
)

// watch follows what net/http does with one attempt.
type watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	trace  httptrace.ClientTrace
	link   *link
	epoch  uint64 // the link's, when the attempt began

	sought   atomic.Bool
	conns    atomic.Int32          // that it has been given
	answered atomic.Bool           // on the latest, so it is Base that sends it again, as for a redirect
	cause    atomic.Pointer[error] // of a failure, if it is known better than Base can tell

	mu             sync.Mutex
	conn           net.Conn // the latest
	first          bool     // it was the first request to go out on conn
	sends, bounces int32
}

func newWatch(ctx context.Context, link *link) *watch {
	w := &watch{link: link, epoch: link.epoch.Load()}
	w.trace = httptrace.ClientTrace{
		GetConn:              func(string) { w.sought.Store(true) },
		GotConn:              w.gotConn,
		WroteHeaders:         w.wroteHeaders,
		GotFirstResponseByte: func() { w.answered.Store(true) },
		Got100Continue:       func() { w.answered.Store(false) },
	}
	w.ctx, w.cancel = context.WithCancelCause(httptrace.WithClientTrace(ctx, &w.trace))
	return w
}

func (w *watch) gotConn(info httptrace.GotConnInfo) {
	if !info.Reused {
		w.link.opened(idOf(info.Conn))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	bounced := !w.answered.Swap(false) && w.first
	// HTTP/1 goes on only past kept connections that have died, of which there may be many.
	if w.sends > 0 && (w.overHTTP2() || w.link.version() != http1) {
		w.limitSends(bounced)
	}
	w.conn, w.first = info.Conn, false
	w.conns.Add(1)
}

func (w *watch) wroteHeaders() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.first = w.link.wroteFirst(idOf(w.conn))
	w.sends++
}

func (w *watch) limitSends(bounced bool) {
	if bounced {
		w.bounces++
		w.link.bounces.Add(1)
	}
	if max(w.bounces, w.link.bounces.Load()) >= maxBounces || w.sends >= maxSends && w.overHTTP2() {
		err := errors.New("net/http kept sending the request again, as it does when an HTTP/2 server resets its streams")
		w.cause.CompareAndSwap(nil, &err)
		w.cancel(err)
	}
}

// overHTTP2 needs mu.
func (w *watch) overHTTP2() bool {
	if conn, ok := w.conn.(*tls.Conn); ok {
		return conn.ConnectionState().NegotiatedProtocol == "h2"
	}
	return w.link.version() == http2
}

// provesUnsent needs evidence either way: silence may only mean that Base does not trace.
func (w *watch) provesUnsent(err error) bool {
	var op *net.OpError
	return w.conns.Load() == 0 && (w.sought.Load() || errors.As(err, &op) && op.Op == "dial")
}

// heardNothing reports whether the attempt had an HTTP/2 connection, and the host
// has answered no request since it began. Of attempts that overlap, one is told so.
func (w *watch) heardNothing() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.conn != nil && w.overHTTP2() && w.link.epoch.CompareAndSwap(w.epoch, w.epoch+1)
}
