package ebbhttp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// To read a body that is longer or slower than this costs more than a new connection would.
const (
	drainBytes = 64 << 10
	drainTime  = 250 * time.Millisecond
)

func closeBody(body io.Closer) {
	if body != nil {
		body.Close()
	}
}

// setAside frees the connection of a response that is to be retried, if its body is
// short and quick. Either way the body stays whole, since a guard may yet stop the retry.
func setAside(ctx context.Context, resp *http.Response) {
	if resp.Body == nil || resp.Body == http.NoBody || resp.ContentLength > drainBytes {
		return
	}
	held := &heldBody{source: resp.Body, close: sync.OnceValue(resp.Body.Close), stopped: make(chan struct{})}
	resp.Body = held
	go held.readAhead()
	timer := time.NewTimer(drainTime)
	defer timer.Stop()
	select {
	case <-held.stopped:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// heldBody is a body whose start has been read into memory, or is being.
type heldBody struct {
	source  io.Reader
	close   func() error  // it also ends a read that is still waiting
	stopped chan struct{} // closed once readAhead has let go of source

	mu     sync.Mutex
	ahead  bytes.Buffer
	err    error // from source, to follow ahead
	wanted bool  // the caller has begun to read
}

func (b *heldBody) readAhead() {
	defer close(b.stopped)
	chunk := make([]byte, 4096)
	for room := drainBytes + 1; room > 0; {
		n, err := b.source.Read(chunk[:min(room, len(chunk))])
		room -= n
		b.mu.Lock()
		b.ahead.Write(chunk[:n])
		if b.err = err; err != nil || b.wanted {
			room = 0
		}
		b.mu.Unlock()
	}
	if b.err != nil {
		b.Close()
	}
}

func (b *heldBody) Read(p []byte) (int, error) {
	if n := b.take(p); n > 0 || len(p) == 0 {
		return n, nil
	}
	<-b.stopped
	if n := b.take(p); n > 0 {
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.source.Read(p)
}

func (b *heldBody) take(p []byte) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wanted = true
	return copy(p, b.ahead.Next(len(p)))
}

func (b *heldBody) Close() error { return b.close() }

// cancelOnClose keeps an attempt's context alive for as long as its body is.
func cancelOnClose(body io.ReadCloser, cancel context.CancelCauseFunc) io.ReadCloser {
	wrapped := &cancelingBody{body, cancel}
	if writer, ok := body.(io.Writer); ok {
		return upgradedBody{wrapped, writer}
	}
	return wrapped
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

// Read lets go of the context at the end, since net/http lets a caller that reads it all forget Close.
func (b *cancelingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.cancel(nil)
	}
	return n, err
}

func (b *cancelingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// upgradedBody is the body of a 101 response, which is the connection itself.
type upgradedBody struct {
	io.ReadCloser
	io.Writer
}

// CloseWrite lets a proxy pass on a half-close.
func (b upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
