package ebbhttp

import (
	"cmp"
	"context"
	"net/http"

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
	if e := (ending{call.Attempt(), call.Err()}); e.attempts > 1 || e.err != nil {
		req = cmp.Or(resp.Request, req)
		resp.Request = req.WithContext(context.WithValue(req.Context(), endingKey{resp}, e))
	}
	return resp
}
