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

// Where resending is left to net/http (see resend.go), it does not say why it sends a request again, and on new
// connections it never stops. But the safe causes spare a connection's first request. So a first request that
// net/http takes to another connection is a sign that the server reset its stream.
const (
	// maxResets is how many such signs end an attempt.
	maxResets = 2
	// maxSends stops a request that, among others that succeed, is seldom a connection's first.
	// A crowd's new connections to a server that takes one stream at a time needed 11.
	maxSends = 16
)

var errKeptResending = errors.New(
	"net/http kept sending the request again, as it does when an HTTP/2 server resets its streams")

// trace follows what net/http does with one request, through package httptrace. It finds out whether a request that
// failed can have reached the server, and stops net/http from sending one again and again.
type trace struct {
	ctx       context.Context // for the request
	cancel    context.CancelCauseFunc
	hooks     httptrace.ClientTrace
	conns     *connections
	epoch     uint64 // of conns, when the attempt began
	sendsOnce bool   // whether net/http is to be kept from sending the request again

	connsGiven atomic.Int32
	answered   atomic.Bool           // on the latest connection, so that a further send is Base's own doing
	cause      atomic.Pointer[error] // of a failure, if it is known better than Base can tell

	mu          sync.Mutex
	conn        net.Conn // the latest that the request was given
	firstOnConn bool     // whether it was the first request to go out on conn
	seeking     bool     // whether Base has asked for a connection since it was given conn
	sentBefore  bool     // whether the server may have had it on a connection before conn
	sends       int32
	resets      int32
}

func newTrace(ctx context.Context, conns *connections, sendsOnce bool) *trace {
	t := &trace{conns: conns, epoch: conns.epoch.Load(), sendsOnce: sendsOnce}
	t.hooks = httptrace.ClientTrace{
		GetConn:              t.getConn,
		GotConn:              t.gotConn,
		WroteHeaders:         t.wroteHeaders,
		GotFirstResponseByte: func() { t.answered.Store(true) },
		Got100Continue:       func() { t.answered.Store(false) },
	}
	t.ctx, t.cancel = context.WithCancelCause(httptrace.WithClientTrace(ctx, &t.hooks))
	return t
}

// release ends the request's context, once nothing needs it.
func (t *trace) release() { t.cancel(nil) }

// stop ends the request with err.
func (t *trace) stop(err error) {
	t.cause.CompareAndSwap(nil, &err)
	t.cancel(err)
}

func (t *trace) getConn(string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seeking = true
}

func (t *trace) gotConn(info httptrace.GotConnInfo) {
	if !info.Reused {
		t.conns.noteOpened(idOf(info.Conn))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.connsGiven.Load() > 0 && !t.wroteNothing() {
		t.sentBefore = true
	}
	wasAnswered := t.answered.Swap(false)
	switch {
	case t.sendsOnce && t.conn != nil && t.sends == 0:
		// net/http has closed the body, and would go on to read it.
		t.stop(errConnectionUnusable)
	case t.sends > 0 && (t.isOverHTTP2() || t.conns.protocol() != http1):
		// HTTP/1 needs no limit. It goes on only past kept connections that have died, of which there may be many.
		t.limitSends(t.firstOnConn && !wasAnswered)
	}
	t.conn = info.Conn
	t.firstOnConn, t.seeking = false, false
	t.connsGiven.Add(1)
}

func (t *trace) wroteHeaders() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.firstOnConn = t.conns.noteWritten(idOf(t.conn))
	t.sends++
}

// limitSends is for a request that net/http is about to send again. The caller has the lock.
func (t *trace) limitSends(seemsReset bool) {
	if seemsReset {
		t.resets++
		t.conns.resets.Add(1)
	}
	if max(t.resets, t.conns.resets.Load()) >= maxResets || t.sends >= maxSends && t.isOverHTTP2() {
		t.stop(errKeptResending)
	}
}

// isOverHTTP2 reports whether the latest connection speaks HTTP/2. The caller has the lock.
func (t *trace) isOverHTTP2() bool {
	if conn, ok := t.conn.(*tls.Conn); ok {
		return conn.ConnectionState().NegotiatedProtocol == "h2"
	}
	return t.conns.protocol() == http2
}

// wroteNothing is for when Base has turned to another connection, and reports whether the latest took nothing of a
// write. Over HTTP/1, net/http goes on with a write only if not a byte of it was written. The caller has the lock.
func (t *trace) wroteNothing() bool {
	_, isTLS := t.conn.(*tls.Conn)
	isHTTP1 := !t.isOverHTTP2() && (isTLS || t.conns.spokeHTTP1())
	return isHTTP1 && !t.answered.Load()
}

// deadConnectionTexts end net/http's errors for a connection that it had closed before it came to write the request.
// They have no type, and nothing else shows that such a write is safe to send.
var deadConnectionTexts = []string{
	"http: server closed idle connection",
	"http2: client conn could not be established",
}

// provesUnsent reports whether a request that failed with err cannot have reached the server.
// It needs evidence, since silence may only mean that Base does not trace.
func (t *trace) provesUnsent(err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var op *net.OpError
	dialFailed := errors.As(err, &op) && op.Op == "dial"
	switch {
	case t.connsGiven.Load() == 0:
		return t.seeking || dialFailed
	case t.sentBefore:
		return false
	case t.seeking:
		return dialFailed && t.wroteNothing()
	}
	return !t.answered.Load() && endsWithAny(err, deadConnectionTexts)
}

// soughtConnection reports whether Base got as far as asking for a connection.
func (t *trace) soughtConnection() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seeking || t.connsGiven.Load() > 0
}

// wentOverHTTP2 reports whether the request was given an HTTP/2 connection.
func (t *trace) wentOverHTTP2() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.conn != nil && t.isOverHTTP2()
}
