package ebbhttp

import (
	"bufio"
	"io"
	"math"
	"net"
	"net/http"

	"github.com/ebbretry/ebb"
)

// gateWriter is the ResponseWriter of an admitted request. It learns how the handler answered, and when its work is
// done. It also has room for the request's admission and copy, so that all of them take one allocation.
type gateWriter struct {
	http.ResponseWriter
	admission ebb.Admission
	request   http.Request
	reader    *readerWatch
	written   int32 // bytes, until there is a readerWatch
	failed    bool
	flushed   bool
}

// serve runs the handler, and frees the request's place afterwards.
func (w *gateWriter) serve(next http.Handler, req *http.Request) {
	w.request = *req.WithContext(w.admission.Context())
	returned := false
	defer func() {
		w.reader.stop()
		w.admission.Done(w.failed || !returned)
		// The server removes the files of a form by its own request, and outer middleware reads the route there.
		if form := w.request.MultipartForm; form != req.MultipartForm {
			req.MultipartForm = form
		}
		if pattern := w.request.Pattern; pattern != req.Pattern {
			req.Pattern = pattern
		}
	}()
	if canHijack(w.ResponseWriter) {
		next.ServeHTTP(gateHijacker{w}, &w.request)
	} else {
		next.ServeHTTP(w, &w.request)
	}
	returned = true
}

func (w *gateWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		header := w.Header()
		// The handler has run, whatever it copied from another server's answer.
		header.Del(gateUnprocessed)
		w.failed = status >= http.StatusInternalServerError
		if w.admission.Exhausted() && header.Get(gateShouldRetry) == "" {
			header.Set(gateShouldRetry, "false")
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// FlushError ends the work that the gate measures. What follows is a stream, which lasts as long as its reader likes.
func (w *gateWriter) FlushError() error {
	w.flushed = true
	w.admission.Done(w.failed)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *gateWriter) Flush() { _ = w.FlushError() }

// Unwrap serves [http.ResponseController].
func (w *gateWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *gateWriter) Write(p []byte) (int, error) {
	defer w.beginWrite(len(p)).endWrite()
	return w.ResponseWriter.Write(p)
}

func (w *gateWriter) WriteString(s string) (int, error) {
	defer w.beginWrite(len(s)).endWrite()
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps the server's use of sendfile.
func (w *gateWriter) ReadFrom(r io.Reader) (int64, error) {
	defer w.beginWrite(math.MaxInt).endWrite()
	return io.Copy(w.ResponseWriter, r)
}

// beginWrite starts to watch the reader, once the response is too large for the buffers. Until then it returns nil.
func (w *gateWriter) beginWrite(size int) *readerWatch {
	if w.flushed {
		return nil
	}
	if w.reader == nil {
		if size <= int(bufferedResponse-w.written) {
			w.written += int32(size)
			return nil
		}
		w.reader = watchReader(&w.admission)
	}
	w.reader.beginWrite()
	return w.reader
}

// CloseNotify is deprecated, but some frameworks assert it without a check.
func (w *gateWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// canHijack looks through other middleware, as [http.ResponseController] does.
func canHijack(w http.ResponseWriter) bool {
	switch w := w.(type) {
	case http.Hijacker:
		return true
	case interface{ Unwrap() http.ResponseWriter }:
		return canHijack(w.Unwrap())
	}
	return false
}

// gateHijacker is for a connection that can be hijacked, which one of HTTP/2 cannot.
type gateHijacker struct{ *gateWriter }

func (w gateHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	ebb.LeaveGate(w.admission.Context())
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
