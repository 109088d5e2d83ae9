package ebbhttp

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
)

// refusalTime is how long the body of a refusal has to arrive, if the refusal is to wait for its hedge.
const refusalTime = 2 * time.Second

// mayHedge leaves out an upgrade, since a second connection is no repeat of the
// first, and a request with trailers, which its body fills in as it is read.
func mayHedge(req *http.Request) bool {
	return !isWrite(req) && replayable(req) && req.Header.Get("Upgrade") == "" && len(req.Trailer) == 0
}

// mayBeHedgesDoing reports whether resp refuses a change that the request's own hedge may already have made.
// An example is the 412 of a PUT whose hedge has overtaken it.
func mayBeHedgesDoing(req *http.Request, resp *http.Response) bool {
	if resp == nil {
		return false
	}
	if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests {
		return false
	}
	return !idempotentMethod(req.Method) || req.Method == http.MethodPut || req.Method == http.MethodDelete
}

// race makes a call's first attempt, with a hedge if it is slow, and returns the one that decides.
func (d destination) race(call *ebb.Call, req *http.Request, body io.ReadCloser) (attempt, ebb.Result) {
	// The request is cloned because a loser may still be reading it after the caller has had it back.
	r := &race{to: d, req: req.Clone(req.Context()), firstBody: body}
	a, result, release := ebb.Race(call, r.run, discard)
	if a.resp != nil && a.resp.Request == r.req {
		a.resp.Request = req
	}
	if a.resp != nil {
		takeBack(a.resp)
	}
	cancelWithBody(a.resp, release)
	return a, result
}

func discard(a attempt) { closeBody(a.body()) }

// A race is what a first attempt and its hedge share.
type race struct {
	to        destination
	req       *http.Request
	firstBody io.ReadCloser
	hedged    atomic.Bool
}

// run makes and judges either of the two attempts.
func (r *race) run(ctx context.Context, timeout time.Duration) (attempt, ebb.Result) {
	isHedge := ebb.Attempt(ctx) > 1
	body := r.firstBody
	if isHedge {
		r.hedged.Store(true)
		var err error
		body, err = rewind(r.req)
		if err != nil {
			return attempt{err: err}, ebb.Result{Err: redact(err, r.req.URL), Class: ebb.ClassPermanent}
		}
	}
	a := r.to.sendTraced(ctx, timeout, r.req, body)
	if err := ctx.Err(); err != nil && r.req.Context().Err() == nil {
		return a, ebb.Result{Err: err} // It has lost, which is nothing for Classify to see.
	}
	a.repeat = a.repeat || r.hedged.Load() // The hedge may have arrived first.

	judged := false
	defer func() {
		if !judged { // Classify has panicked.
			discard(a)
		}
	}()
	result := r.to.judge(r.req, &a)
	judged = true
	if !isHedge && r.hedged.Load() && result.Err != nil && mayBeHedgesDoing(r.req, a.resp) {
		// The hedge may be waiting for this connection, so a response that has to keep it cannot wait for the hedge.
		result.Provisional = setAside(ctx, a.resp, refusalTime)
	}
	return a, result
}
