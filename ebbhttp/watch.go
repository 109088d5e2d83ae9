package ebbhttp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ebbretry/ebb"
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

	sought atomic.Bool
	conns  atomic.Int32          // that it has been given
	wrote  atomic.Bool           // it has gone out, and has had no response, which a Base may itself follow up
	cause  atomic.Pointer[error] // of a failure, if it is known better than Base can tell

	mu                  sync.Mutex
	conn                net.Conn // the latest
	first               bool     // it was the first request to go out on conn
	unanswered, bounces int32
}

func newWatch(ctx context.Context, link *link) *watch {
	w := &watch{link: link, epoch: link.epoch.Load()}
	w.trace = httptrace.ClientTrace{GetConn: w.getConn, GotConn: w.gotConn, WroteHeaders: w.wroteHeaders, GotFirstResponseByte: w.answered}
	w.ctx, w.cancel = context.WithCancelCause(httptrace.WithClientTrace(ctx, &w.trace))
	return w
}

func (w *watch) getConn(string) { w.sought.Store(true) }

func (w *watch) gotConn(info httptrace.GotConnInfo) {
	if !info.Reused {
		w.link.opened(idOf(info.Conn))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// HTTP/1 goes on only past kept connections that have died, of which there may be many.
	if w.wrote.Swap(false) && (w.overHTTP2() || w.link.version() != http1) {
		w.sentAgain()
	}
	w.conn = info.Conn
	w.conns.Add(1)
}

func (w *watch) wroteHeaders() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.first = w.link.wroteFirst(idOf(w.conn))
	w.wrote.Store(true)
}

func (w *watch) answered() { w.wrote.Store(false) }

func (w *watch) sentAgain() {
	w.unanswered++
	if w.first {
		w.bounces++
		w.link.bounces.Add(1)
	}
	if max(w.bounces, w.link.bounces.Load()) >= maxBounces || w.unanswered >= maxSends && w.overHTTP2() {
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

// watchedBody tells a failure to read a request's body from a failure to send it.
type watchedBody struct {
	io.ReadCloser
	watch  *watch
	closed atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !b.closed.Load() && b.watch.ctx.Err() == nil {
		cause := ebb.Permanent(fmt.Errorf("reading the request's body: %w", err))
		b.watch.cause.CompareAndSwap(nil, &cause)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
}

var nopCloser = reflect.TypeOf(io.NopCloser(http.NoBody))

// mayFailUnseen is false for the bodies that net/http has a faster way to send, if they
// are not wrapped: those in memory, which cannot fail, and files, whose errors have a type.
func mayFailUnseen(body io.Reader) bool {
	if reflect.TypeOf(body) == nopCloser {
		body, _ = reflect.TypeAssert[io.Reader](reflect.ValueOf(body).Field(0))
	}
	switch body.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader, *os.File:
		return false
	}
	return true
}
