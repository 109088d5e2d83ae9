package ebbhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
)

// watchBody makes a response's body resume if it is cut, or at least be reported to the Observer.
// It leaves alone a body that could do neither.
func (d destination) watchBody(resp *http.Response, req *http.Request) {
	if !hasContent(resp) {
		return
	}
	if d.Observer == nil && len(resp.Header["Etag"]) == 0 && len(resp.Header["Last-Modified"]) == 0 {
		return
	}
	// The headers are read now, since the caller may change them, as one that decompresses does.
	v, wanted, hasVersion := versionOf(resp)
	isGet := (req.Method == "" || req.Method == http.MethodGet) && !hasBody(req)
	resumable := hasVersion && isGet && len(resp.Trailer) == 0 // The rest would come without the trailers.
	if !resumable && d.Observer == nil {
		return
	}
	body := &download{
		from:      d,
		req:       req,
		resumable: resumable,
		partial:   resp.StatusCode == http.StatusPartialContent,
		version:   v,
		wanted:    wanted,
		partEnd:   unbounded,
		source:    resp.Body,
	}
	if resumable {
		body.stallLimit = stallLimit(d.policy(req.Context()))
	}
	resp.Body = body
}

// hasContent reports whether resp has a body to read. That of a 101 is the connection itself.
func hasContent(resp *http.Response) bool {
	return resp.Body != nil && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols
}

// stallLimit is how long one Read may wait before the rest is asked for afresh, or 0 for no limit.
func stallLimit(policy ebb.Policy) time.Duration {
	switch {
	case policy.Attempts == 1:
		return 0 // It could not be resumed, so it is better to wait.
	case policy.Timeout == ebb.AdaptiveTimeout:
		// That follows round trips, which say little of the gaps in a body.
		_, highest := core.TimeoutBounds(policy.TimeoutMin, policy.TimeoutMax)
		return highest
	}
	return policy.Timeout
}

// download is a response's body that carries on after it is cut or stalls. It reads from one part after another:
// first the response's own body, and then those of the responses that resume.go asks for.
type download struct {
	from       destination
	req        *http.Request
	resumable  bool
	partial    bool // whether the first response was a range
	version    version
	wanted     extent // the bytes that the caller is to get
	stallLimit time.Duration

	read    int64 // by the caller, so far
	partEnd int64 // what read will be at the end of the present part, or unbounded
	err     error // that ended the download

	mu     sync.Mutex // for what follows, since Close may interrupt Read
	source io.ReadCloser
	closed bool
	cancel context.CancelFunc // of the latest call for the rest
}

// unbounded is the end of a part that is trusted to know its own, as the first response is.
const unbounded = -1

func (d *download) Read(p []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.readPart(p)
	switch {
	case err == nil:
		return n, nil
	case err == io.EOF: //nolint:errorlint // a Reader never wraps it
		d.setCancel(nil) // net/http lets a caller that reads it all forget Close.
		return n, err
	case n > 0:
		d.setSource(failedBody{err}) // The caller first has what did arrive.
		return n, nil
	}
	n, d.err = d.resume(p, err)
	return n, d.err
}

// readPart reads from the present part. It takes no more than the part claimed to have, or than is wanted.
// If the part ends with more still wanted, that is a cut.
func (d *download) readPart(p []byte) (n int, err error) {
	if d.partEnd == unbounded {
		n, err = d.readSource(p)
		d.read += int64(n)
		return n, err
	}
	if left := d.partEnd - d.read; left > 0 {
		n, err = d.readSource(p[:min(int64(len(p)), left)])
		d.read += int64(n)
	} else {
		d.setSource(http.NoBody)
		err = io.EOF
	}
	if err == io.EOF && d.read < d.wanted.size() { //nolint:errorlint // as in Read
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// readSource makes one Read, and breaks it off if it stalls. The caller's own pauses between reads do not count.
func (d *download) readSource(p []byte) (int, error) {
	source, ok := d.source.(*cancelingBody) // Under a timeout, every response's body is one.
	if d.stallLimit == 0 || !ok {
		return d.source.Read(p)
	}
	epoch := d.from.conns.epoch.Load()
	timer := time.AfterFunc(d.stallLimit, source.cancel)
	n, err := source.Read(p)
	if timer.Stop() || errors.Is(err, io.EOF) {
		return n, err
	}
	if d.from.conns.protocol() == http2 {
		d.from.conns.suspect(epoch)
	}
	return n, stallError(d.stallLimit)
}

// setCancel ends the last call for the rest, and has Close end the next by calling cancel.
// It reports whether the body is still open.
func (d *download) setCancel(cancel context.CancelFunc) (open bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cancel != nil {
		d.cancel()
	}
	d.cancel = cancel
	return !d.closed
}

// setSource closes the present part, and goes on to another.
func (d *download) setSource(source io.ReadCloser) {
	d.mu.Lock()
	defer d.mu.Unlock()
	closeBody(d.source)
	d.source = source
	if d.closed {
		closeBody(source)
	}
}

func (d *download) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.cancel != nil {
		defer d.cancel()
	}
	return d.source.Close()
}

// failedBody is a part that has only an error to give.
type failedBody struct{ err error }

func (b failedBody) Read([]byte) (int, error) { return 0, b.err }

func (failedBody) Close() error { return nil }
