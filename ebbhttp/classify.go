package ebbhttp

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
)

const defaultMaxRetryAfter = 2 * time.Minute

// judge says what an attempt means for the host, and whether it may be repeated.
func (t *Transport) judge(req *http.Request, a *attempt) (result ebb.Result) {
	var class ebb.Class
	if t.Classify != nil {
		class = t.Classify(req, a.resp, a.err)
	}
	switch {
	case a.resp == nil:
		result = judgeError(req, a, class)
	case class == ebb.ClassSuccess || class == 0 && a.isPlainSuccess():
		return ebb.Result{}
	default:
		result = judgeResponse(req, a, class)
	}

	// A reason is worth naming only if it is all that stops the retry.
	wouldRetry := !result.Final && result.Class != ebb.ClassPermanent && result.Class != ebb.ClassCanceled &&
		req.Context().Err() == nil
	reason := t.obstacle(req, a, result)
	if reason != "" {
		result.Final = true
	} else if !a.resumes && isRetry(req.Header) {
		reason = "the request says that it is already a retry"
	}
	if reason != "" && wouldRetry {
		result.Err = fmt.Errorf("%w (%s)", result.Err, reason)
	}
	if result.After > t.maxRetryAfter() {
		result.After = 0 // It is too long to hold other calls for, as well.
	}
	return result
}

// judgeResponse is for a response that is no success. The class is Classify's, or 0.
func judgeResponse(req *http.Request, a *attempt, class ebb.Class) ebb.Result {
	status, header := a.resp.StatusCode, a.resp.Header
	result := ebb.Result{Class: class, Answered: status < http.StatusInternalServerError}
	switch {
	case class != 0:
	case status == http.StatusConflict && a.repeat && hasIdempotencyKey(req):
		result.Class = ebb.ClassNotReady // An earlier attempt is still running.
	case status == http.StatusForbidden && showsRateLimit(header):
		result.Class = ebb.ClassRateLimited
	default:
		result.Class, result.Final = statusClass(status)
		if result.Final && shouldRetry(header) == "true" {
			result.Class, result.Final = ebb.ClassTransient, false
		}
	}
	if shouldRetry(header) == "false" {
		result.Final = true
	}

	result.Err = Err(a.resp) // Base may lead to another Transport, which has had its say.
	if result.Err == nil {
		result.Err = &StatusError{status}
	}
	result.After, _ = retryAfter(header)
	if result.After <= 0 && result.Class == ebb.ClassRateLimited {
		result.After = quotaReset(header)
	}
	return result
}

// judgeError is for an attempt with no response. The class is Classify's, or 0.
func judgeError(req *http.Request, a *attempt, class ebb.Class) ebb.Result {
	if class == 0 || class == ebb.ClassSuccess {
		class = errorClass(req, a)
	}
	return ebb.Result{Class: class, Err: redact(nameSchemeMismatch(a.err), req.URL)}
}

func (t *Transport) maxRetryAfter() time.Duration {
	return cmp.Or(max(0, t.MaxRetryAfter), defaultMaxRetryAfter)
}

// shouldRetry is a server's own word on a failure: "true", "false" or "".
func shouldRetry(header http.Header) string {
	return strings.ToLower(cmp.Or(header.Get("X-Should-Retry"), header.Get("Stripe-Should-Retry")))
}

// obstacle says why a failed request may not be sent again, or is "".
func (t *Transport) obstacle(req *http.Request, a *attempt, result ebb.Result) string {
	unprocessed := a.unsent || result.Class == ebb.ClassRefused || result.Class == ebb.ClassRateLimited ||
		a.resp != nil && turnedAway(a.resp)
	switch {
	case !replayable(req):
		return "the request has a body and no GetBody"
	case !unprocessed && isWrite(req):
		return mayHaveBeenProcessed
	case result.After > t.maxRetryAfter():
		return "the server asked for a longer wait than MaxRetryAfter"
	}
	return ""
}

const mayHaveBeenProcessed = "the request may have been processed, and has no Idempotency-Key"

// Statuses that no RFC defines. The first five are Cloudflare's, and speak of the server behind it.
const (
	statusOriginError       = 520
	statusOriginDown        = 521
	statusConnectTimeout    = 522
	statusOriginUnreachable = 523
	statusOriginTimeout     = 524
	statusOverloaded        = 529
)

// statusClass returns the class of a status that is no success, and whether it is final.
func statusClass(code int) (class ebb.Class, final bool) {
	switch code {
	case http.StatusRequestTimeout, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable,
		statusOriginError, statusOriginDown, statusOriginUnreachable, statusOverloaded:
		return ebb.ClassTransient, false
	case http.StatusTooManyRequests:
		return ebb.ClassRateLimited, false
	case http.StatusTooEarly:
		return ebb.ClassNotReady, false
	case http.StatusGatewayTimeout, statusConnectTimeout, statusOriginTimeout:
		return ebb.ClassTimeout, false
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return ebb.ClassPermanent, true
	}
	if code < http.StatusInternalServerError {
		return ebb.ClassPermanent, true
	}
	// The host is unwell, but nothing says that a retry would help.
	return ebb.ClassTransient, true
}

// errorClass returns 0 for what package ebb tells apart itself: timeouts, refused connections and the rest.
func errorClass(req *http.Request, a *attempt) ebb.Class {
	select {
	case <-req.Cancel: //nolint:staticcheck // deprecated, but a RoundTripper must still heed it
		return ebb.ClassCanceled
	default:
	}
	if a.malformed || hopeless(a.err) {
		return ebb.ClassPermanent
	}
	return 0
}
