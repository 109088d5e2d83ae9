package ebbhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/ebbretry/ebb"
)

// Err says why a [Transport] gave up with resp. The error is an [*ebb.Error], which has the
// number of attempts and the reason, and wraps a [*StatusError]. It is nil if resp is a
// success, or did not come from a Transport. Nothing that a server sends can set it.
//
// Return it from a function that an outer [ebb.Retrier] calls, and that
// Retrier will not repeat a request that was unsafe or useless to repeat.
func Err(resp *http.Response) error { return endingOf(resp).err }

// Attempts is the number of attempts that a [Transport] made to get resp, whether or not
// it is a success. After redirects, it counts the last hop's. It is 1 for any other response.
func Attempts(resp *http.Response) int { return endingOf(resp).attempts }

// ending travels in the context of the response's request, since http.Client may replace the body.
type ending struct {
	attempts int
	err      error
}

// endingKey holds the response, so that a later request made with the same context inherits nothing.
type endingKey struct{ resp *http.Response }

// endingOf returns that of a success at the first attempt, unless handOver has given resp another.
func endingOf(resp *http.Response) ending {
	if resp != nil && resp.Request != nil {
		if e, ok := resp.Request.Context().Value(endingKey{resp}).(ending); ok {
			return e
		}
	}
	return ending{attempts: 1}
}

// handOver gives resp the ending of its call, unless that is a success at the first attempt.
func handOver(resp *http.Response, req *http.Request, call *ebb.Call) *http.Response {
	if hasContent(resp) && (isWrite(req) || redirectedWrite(req) != nil) {
		resp.Body = answerToWrite{resp.Body, call.Attempt()}
	}
	if e := (ending{call.Attempt(), endingError(req, call)}); e.attempts > 1 || e.err != nil {
		req = cmp.Or(resp.Request, req)
		resp.Request = req.WithContext(context.WithValue(req.Context(), endingKey{resp}, e))
	}
	return resp
}

// answerToWrite keeps an outer call from repeating a write whose answer is cut.
type answerToWrite struct {
	io.ReadCloser
	attempts int
}

func (b answerToWrite) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	// Callers such as httputil.ReverseProxy know a cancellation by ==.
	if err != nil && err != io.EOF && err != context.Canceled { //nolint:errorlint // as they do
		err = fmt.Errorf("%w (%s)", err, mayHaveBeenProcessed)
		err = &ebb.Error{Reason: ebb.ReasonPermanent, Attempts: b.attempts, Err: err}
	}
	return n, err
}

// redirectedWrite is the answer to a write that req follows from, or nil.
func redirectedWrite(req *http.Request) *http.Response {
	for hop := req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		passedOn := hop.StatusCode == http.StatusTemporaryRedirect || hop.StatusCode == http.StatusPermanentRedirect
		if !passedOn && isWrite(hop.Request) {
			return hop
		}
	}
	return nil
}

// endingError is the call's, unless req follows a redirect that answered a write. That
// hop may be repeated, but an outer call would start again from the write.
func endingError(req *http.Request, call *ebb.Call) error {
	err := call.Err()
	if err == nil {
		return nil
	}
	if hop := redirectedWrite(req); hop != nil { //nolint:bodyclose // http.Client has closed it
		write := &ebb.Error{Reason: ebb.ReasonPermanent, Attempts: Attempts(hop), Err: errRedirectedWrite}
		return afterWrite{hop: err, write: write}
	}
	return err
}

var errRedirectedWrite = errors.New("it may have been processed, and has no Idempotency-Key")

// afterWrite is the error of a hop that follows a write. It wraps both the hop's own ending and one that is final.
type afterWrite struct{ hop, write error }

func (e afterWrite) Error() string {
	return fmt.Sprintf("%v (the request that was redirected here: %v)", e.hop, e.write)
}

func (e afterWrite) Timeout() bool { return os.IsTimeout(e.hop) }

func (e afterWrite) Unwrap() []error { return []error{e.hop, e.write} }
