package ebbhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// net/http sends a request again when an HTTP/2 server refuses it or is closing the connection,
// which is safe, and when the server resets it with PROTOCOL_ERROR, which is not. If it cannot
// have the body again, it returns an error that says which happened. So where it can, the
// Transport keeps GetBody from net/http, and makes the safe sends itself.

// resendPause is the growth of the pause between sends, which lets a full server finish some streams.
const resendPause = 5 * time.Millisecond

var (
	errConnectionUnusable = errors.New("the HTTP/2 connection took no more requests")
	errTurnedAway         = errors.New("the HTTP/2 server turned the request away unprocessed")
	errReset              = errors.New("the HTTP/2 server reset the stream with PROTOCOL_ERROR")
)

// These end net/http's errors for a request that it would have sent again. The errors have no type, and nothing else
// tells the two causes apart. If the texts change, such a request fails like any other, and a write is not repeated.
const (
	wouldResend = "] after Request.Body was written; define Request.GetBody to avoid this error"
	resetText   = "PROTOCOL_ERROR; received from peer" + wouldResend
)

// turnedAwayTexts are those for a request that the server never began.
var turnedAwayTexts = []string{
	"REFUSED_STREAM; received from peer" + wouldResend,
	"graceful shutdown GOAWAY" + wouldResend,
	"net/http: cannot rewind body after connection loss",
}

func endsWithAny(err error, texts []string) bool {
	text := err.Error()
	return slices.ContainsFunc(texts, func(end string) bool { return strings.HasSuffix(text, end) })
}

// resendsItself reports whether the Transport takes the resending of req over from net/http. It does so only for
// HTTP/2, since HTTP/1's own resends are all safe. It does not for another kind of Base, which may need GetBody,
// as to sign the request.
func (d destination) resendsItself(req *http.Request) bool {
	if !hasBody(req) || req.GetBody == nil || d.conns.spokeHTTP1() {
		return false
	}
	base, isStandard := d.base().(*http.Transport)
	if !isStandard {
		return false
	}
	usesClearHTTP2 := base.Protocols != nil && base.Protocols.UnencryptedHTTP2() && !base.Protocols.HTTP1()
	return req.URL.Scheme == "https" || usesClearHTTP2
}

// sendTraced makes one attempt, of as many sends as it takes to find a connection that will have it.
func (d destination) sendTraced(
	ctx context.Context, timeout time.Duration, req *http.Request, body io.ReadCloser,
) attempt {
	limit := limitOf(timeout)
	resends := d.resendsItself(req)
	for sends := 1; ; sends++ {
		a := d.sendOnce(newTrace(ctx, d.conns, resends), limit, req, body)
		if !resends || a.err == nil {
			return a
		}
		if strings.HasSuffix(a.err.Error(), resetText) {
			d.conns.resets.Store(maxResets)
			return attempt{err: errReset}
		}
		if !errors.Is(a.err, errConnectionUnusable) && !endsWithAny(a.err, turnedAwayTexts) {
			return a
		}

		turnedAway := attempt{err: errTurnedAway, unsent: true}
		pause := time.Duration(sends-1) * resendPause
		outOfTime := timeout > 0 && time.Until(limit.ends) <= pause
		if sends == maxSends || outOfTime || !sleep(ctx, pause) {
			return turnedAway
		}
		var err error
		body, err = req.GetBody()
		if err != nil {
			return turnedAway
		}
	}
}

// sleep waits, and reports whether the context is still live.
func sleep(ctx context.Context, wait time.Duration) bool {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
