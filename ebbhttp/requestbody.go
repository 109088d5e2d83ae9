package ebbhttp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/ebbretry/ebb"
)

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func replayable(req *http.Request) bool { return !hasBody(req) || req.GetBody != nil }

func rewind(req *http.Request) (io.ReadCloser, error) {
	if !hasBody(req) {
		return req.Body, nil
	}
	return req.GetBody()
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
	case *bytes.Reader, *bytes.Buffer, *strings.Reader, *os.File, heldFile:
		return false
	}
	return true
}
