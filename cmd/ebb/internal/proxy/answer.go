package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/internal/core"
)

// statusCallerLeft is nginx's status for a request whose caller has gone. It is only counted, and never sent.
const statusCallerLeft = 499

// acceptAnswer sees the upstream's last answer before it is passed on.
func acceptAnswer(resp *http.Response) error {
	x := exchangeOf(resp.Request.Context())
	x.fromUpstream = true
	if x.upstream.strain != nil && x.caller.Err() == nil {
		x.upstream.strain.noteAnswer()
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		x.status = resp.StatusCode
		x.upstream.beginStream()
		return nil
	}
	if resp.ContentLength < 0 {
		x.upstream.beginStream()
	}
	if resp.StatusCode >= http.StatusBadRequest {
		forbidMoreRetries(resp.Header, ebbhttp.Err(resp))
	}
	if x.body != nil && !x.body.source.ended.Load() && resp.ProtoMajor == 2 {
		resp.Body = cancelOnClose{resp.Body, x.upstream.cancel}
	}
	return nil
}

// cancelOnClose is an HTTP/2 answer that came before the end of its request. Unless its context has ended, net/http's
// Close waits for the request's next bytes, and the caller may be waiting for the answer's end before it sends any.
type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	b.cancel()
	return b.ReadCloser.Close()
}

// forbidMoreRetries tells the caller if the policy has used up its retries, as a gate does for a handler's calls.
// Whether the request is safe to repeat is left out, since the caller knows that as well as the proxy does.
func forbidMoreRetries(header http.Header, ending error) {
	var e *ebb.Error
	if !errors.As(ending, &e) || header.Get(shouldRetryHeader) != "" {
		return
	}
	if core.Exhausted(core.Reason(e.Reason), e.Attempts, false) {
		header.Set(shouldRetryHeader, "false")
	}
}

// answerFailure answers a request that got no answer from the upstream.
func answerFailure(w http.ResponseWriter, req *http.Request, err error) {
	x := exchangeOf(req.Context())
	forbidMoreRetries(w.Header(), err)
	if x.bodyIsBroken() {
		answer(w, http.StatusBadRequest)
		return
	}
	x.proxy.logFailure(req.Context(), err)
	switch {
	case neverSent(err):
		// Without the proxy, the caller would have seen for itself that even a write may be sent again.
		x.unprocessed = true
		answer(w, http.StatusServiceUnavailable)
	case isTimeout(err):
		answer(w, http.StatusGatewayTimeout)
	default:
		answer(w, http.StatusBadGateway)
	}
}

// neverSent reports whether a guard allowed no attempt, or the last one could not connect. An earlier attempt may
// have reached the upstream, but only if the request is safe to repeat.
func neverSent(err error) bool {
	var ending *ebb.Error
	var op *net.OpError
	return errors.As(err, &ending) && ending.Attempts == 0 || errors.As(err, &op) && op.Op == "dial"
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.Is(err, context.DeadlineExceeded) || errors.As(err, &timeout) && timeout.Timeout()
}

// answer gives the proxy's own answer, which tells a stranger nothing of the upstream.
func answer(w http.ResponseWriter, status int) {
	http.Error(w, "ebb proxy: "+http.StatusText(status), status)
}
