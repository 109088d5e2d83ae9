package ebbhttp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// drainBytes is the most of a failed response that is kept in memory.
	// drainTime is the longest that its retry waits for that.
	drainBytes = 1 << 20
	drainTime  = 250 * time.Millisecond
)

// setAside reads the body of a response that is to be retried into memory, which frees its connection. Nothing is
// thrown away until the retry starts, since a guard may yet stop it. So a body that is too long for memory keeps its
// connection until then. setAside waits no longer than patience, and reports whether the connection is free by then.
func setAside(ctx context.Context, resp *http.Response, patience time.Duration) (isFree bool) {
	if resp.Body == nil || resp.Body == http.NoBody {
		return true
	}
	if resp.ContentLength > drainBytes {
		return false
	}
	buffered := &bufferedBody{source: resp.Body, close: sync.OnceValue(resp.Body.Close), stopped: make(chan struct{})}
	resp.Body = buffered
	go buffered.readAhead(drainBytes + 1)
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-buffered.stopped:
		return buffered.err != nil
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// takeBack stops reading ahead, for a response that goes to the caller after all.
func takeBack(resp *http.Response) {
	if buffered, ok := resp.Body.(*bufferedBody); ok {
		buffered.mu.Lock()
		defer buffered.mu.Unlock()
		buffered.wanted = true
	}
}

// bufferedBody is a body whose start has been read into memory, or is being.
type bufferedBody struct {
	source  io.Reader
	close   func() error  // it also ends a read that is still waiting
	stopped chan struct{} // closed once readAhead has let go of source

	mu     sync.Mutex
	ahead  bytes.Buffer
	err    error // to follow ahead
	wanted bool  // the caller has the response
}

// readAhead reads up to room bytes into memory. It stops sooner if the caller has been given the response.
func (b *bufferedBody) readAhead(room int) {
	defer close(b.stopped)
	chunk := make([]byte, 4096)
	for room > 0 {
		n, err := b.source.Read(chunk[:min(room, len(chunk))])
		room -= n
		b.mu.Lock()
		b.ahead.Write(chunk[:n])
		b.err = err
		if b.err != nil || b.wanted {
			room = 0
		}
		b.mu.Unlock()
		if err != nil {
			_ = b.close()
		}
	}
}

// Read gives what is in memory first. It turns to the source only once readAhead has let go of that.
func (b *bufferedBody) Read(p []byte) (int, error) {
	if n, err := b.take(p); n > 0 || err != nil || len(p) == 0 {
		return n, err
	}
	<-b.stopped
	if n, err := b.take(p); n > 0 || err != nil {
		return n, err
	}
	return b.source.Read(p)
}

func (b *bufferedBody) take(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ahead.Len() == 0 {
		return 0, b.err
	}
	return b.ahead.Read(p)
}

func (b *bufferedBody) Close() error { return b.close() }

// cancelWithBody keeps an attempt's context alive for as long as the body of its response is, if it has one.
func cancelWithBody(resp *http.Response, cancel context.CancelFunc) {
	if resp == nil || resp.Body == nil || resp.Body == http.NoBody {
		cancel()
		return
	}
	wrapped := &cancelingBody{resp.Body, cancel}
	if writer, ok := resp.Body.(io.Writer); ok {
		resp.Body = upgradedBody{wrapped, writer}
	} else {
		resp.Body = wrapped
	}
}

// cancelingBody ends a context when the body has been read or closed.
type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

// Read lets go of the context at the end, since net/http lets a caller that reads it all forget Close.
func (b *cancelingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.cancel()
	}
	return n, err
}

func (b *cancelingBody) Close() error {
	defer b.cancel()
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
