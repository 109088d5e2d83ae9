package ebbhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
)

// attempt is what one attempt at a request came to: a response or an error.
type attempt struct {
	resp      *http.Response
	err       error
	unsent    bool // the server cannot have begun on it
	malformed bool // net/http would not even try to send it
	repeat    bool // the server may have had the request before
	resumes   bool // it asks for the rest of a download
}

// body returns the response's body, or nil if there is no response.
func (a *attempt) body() io.ReadCloser {
	if a.resp == nil {
		return nil
	}
	return a.resp.Body
}

func (a *attempt) isPlainSuccess() bool {
	return a.resp != nil && a.resp.StatusCode < http.StatusBadRequest
}

// send makes the call's present attempt, and puts what it came to in a. It never changes req.
// Most requests go to Base just as they are, which costs no allocation.
func (d destination) send(a *attempt, call *ebb.Call, req *http.Request, body io.ReadCloser) {
	needsCopy := call.Attempt() > 1 || ebb.Attempt(req.Context()) > 1 || // to number it
		call.Timeout() > 0 || // to cancel it
		d.conns.protocol() != http1 || !idempotentMethod(req.Method) || // to trace it
		mayFailUnseen(req, body) // to watch its body
	if needsCopy {
		*a = d.sendTraced(call.Context(), call.Timeout(), req, body)
		return
	}
	a.resp, a.err = d.exchange(req) //nolint:bodyclose // it goes to the caller
	if a.resp == nil || a.resp.ProtoMajor == 2 {
		d.conns.noteResponse(a.resp)
	}
}

// sendOnce gives Base one copy of req, and follows what becomes of it.
func (d destination) sendOnce(tr *trace, limit timeLimit, req *http.Request, body io.ReadCloser) (a attempt) {
	defer func() { cancelWithBody(a.resp, tr.release) }()
	// net/http checks this only for HTTP/1. An HTTP/2 server answers by resetting the stream.
	if hasControl(req.URL.RawQuery) || hasControl(req.URL.Opaque) {
		closeBody(body)
		return attempt{err: ebb.Permanent(errors.New("ebbhttp: the URL holds a control character"))}
	}
	// An outer call's earlier attempts count too.
	earlier := ebb.Attempt(tr.ctx) - 1 + ebb.Attempt(req.Context()) - 1
	sent := d.copyToSend(tr, req, body, earlier)

	a.resp, a.err = d.exchangeWithin(sent, limit, tr.cancel) //nolint:bodyclose // it goes to the caller
	d.conns.noteResponse(a.resp)
	a.repeat = earlier > 0 || tr.connsGiven.Load() > 1
	_, isStandard := d.base().(*http.Transport)
	if a.resp != nil {
		// Over HTTP/2, net/http gives its own copy of a request that has a body.
		if isStandard || a.resp.Request == sent {
			a.resp.Request = req
		}
		return a
	}

	a.unsent = tr.provesUnsent(a.err)
	a.malformed = isStandard && !tr.soughtConnection() && tr.ctx.Err() == nil
	if cause := tr.cause.Load(); cause != nil {
		a.err = *cause
	} else if timedOut(req.Context(), a.err) && !sent.Close && tr.wentOverHTTP2() {
		d.conns.suspect(tr.epoch)
	}
	return a
}

// copyToSend returns the copy of req that goes to Base, after some earlier attempts.
func (d destination) copyToSend(tr *trace, req *http.Request, body io.ReadCloser, earlier int) *http.Request {
	sent := req.WithContext(tr.ctx)
	sent.Body = body
	if mayFailUnseen(req, body) {
		sent.Body = &watchedBody{ReadCloser: body, trace: tr}
	}
	if tr.sendsOnce {
		sent.GetBody = nil
	}
	if d.conns.takeSuspicion() {
		sent.Close = true
	}
	if earlier > 0 && req.Header != nil {
		sent.Header = req.Header.Clone()
		sent.Header.Set("Retry-Attempt", strconv.Itoa(earlier))
	}
	return sent
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// timedOut asks the clock too, since http.Client's timer can fire before its context's.
func timedOut(ctx context.Context, err error) bool {
	var timeout interface{ Timeout() bool }
	if errors.As(err, &timeout) && timeout.Timeout() {
		return true
	}
	deadline, limited := ctx.Deadline()
	return limited && time.Until(deadline) <= 0
}

// timeLimit is the policy's timeout for one attempt. The zero value is none.
type timeLimit struct {
	timeout time.Duration
	ends    time.Time
}

func limitOf(timeout time.Duration) timeLimit {
	if timeout == 0 {
		return timeLimit{}
	}
	return timeLimit{timeout: timeout, ends: time.Now().Add(timeout)}
}

// exchangeWithin limits the time to the response's headers. It cannot use a
// context deadline, which would go on to cut off the body.
func (t *Transport) exchangeWithin(
	req *http.Request, limit timeLimit, cancel context.CancelCauseFunc,
) (*http.Response, error) {
	if limit.timeout == 0 {
		return t.exchange(req)
	}
	expired := timeoutError(limit.timeout)
	timer := time.AfterFunc(time.Until(limit.ends), func() { cancel(expired) })
	resp, err := t.exchange(req)
	if timer.Stop() {
		return resp, err
	}
	cancel(expired)
	if resp != nil {
		closeBody(resp.Body)
	}
	return nil, expired
}

// exchange returns either a response or an error, whatever Base does.
func (t *Transport) exchange(req *http.Request) (*http.Response, error) {
	resp, err := t.base().RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, ebb.Permanent(fmt.Errorf("ebbhttp: Base (%T) returned neither a response nor an error", t.Base))
	}
	return resp, nil
}
