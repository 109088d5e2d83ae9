package ebbhttp

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/ebbretry/ebb"
)

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// replayable reports whether req can be sent more than once.
func replayable(req *http.Request) bool { return !hasBody(req) || req.GetBody != nil }

// rewind returns the body for another attempt at a request that is replayable.
func rewind(req *http.Request) (io.ReadCloser, error) {
	if !hasBody(req) {
		return req.Body, nil
	}
	return req.GetBody()
}

// watchedBody tells a failure to read a request's body from a failure to send it.
type watchedBody struct {
	io.ReadCloser
	trace  *trace
	closed atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !b.closed.Load() && b.trace.ctx.Err() == nil {
		cause := ebb.Permanent(fmt.Errorf("reading the request's body: %w", err))
		b.trace.cause.CompareAndSwap(nil, &cause)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
}

// mayFailUnseen reports whether req's body needs to be watched for errors. A file's errors have a type. A body of known
// length that can write itself out is taken to be in memory, where it cannot fail. net/http has faster ways to send
// both, as long as they are not wrapped.
func mayFailUnseen(req *http.Request, body io.Reader) bool {
	if !hasBody(req) {
		return false
	}
	switch body.(type) {
	case *os.File, heldFile:
		return false
	case io.WriterTo:
		return req.ContentLength <= 0
	}
	return true
}
