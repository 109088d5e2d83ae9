package ebbhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/retriers"
)

// destination is where a request goes: the Transport that sends it, the guards that it counts against,
// and what is known of its host's connections.
type destination struct {
	*Transport
	guards *guards
	conns  *connections
}

// roundTrip makes the attempts of one call.
func (t *Transport) roundTrip(req *http.Request) (*http.Response, error) {
	// unclaimed is the body that neither Base nor the caller has been given: the request's, and then
	// each response's. It is closed however the call ends, as by a panic in Observer or Classify.
	unclaimed := req.Body
	defer func() { closeBody(unclaimed) }()

	ctx, host := req.Context(), t.hostGuards(req.URL)
	to := destination{Transport: t, guards: t.requestGuards(host, req), conns: &host.Extra}
	call := to.guards.Begin(ctx) // A Call is large, so the usual case makes it in place.
	if isRetry(req.Header) {
		call = to.guards.BeginWith(ctx, retriers.WithOneAttempt(to.policy(ctx)))
	} else if policy, ok := ctx.Value(policyKey{}).(*ebb.Policy); ok {
		call = to.guards.BeginWith(ctx, *policy)
	}
	defer call.Close()

	var last attempt
	for call.Next() {
		body := unclaimed
		unclaimed = nil
		if call.Attempt() > 1 {
			closeBody(body)
			var err error
			body, err = rewind(req)
			if err != nil {
				err = fmt.Errorf("%w, and the body could not be read again: %w", call.Err(), redact(err, req.URL))
				call.Report(ebb.Result{Err: err, Class: ebb.ClassPermanent})
				return nil, endingError(req, &call)
			}
		}

		var result ebb.Result
		if call.MayHedge() && mayHedge(req) {
			last, result = to.race(&call, req, body)
			unclaimed = last.body()
		} else {
			to.send(&last, &call, req, body)
			unclaimed = last.body()
			if !last.isPlainSuccess() || t.Classify != nil {
				result = t.judge(req, &last)
			}
		}

		retry := to.report(&call, req, result)
		switch {
		case last.resp == nil:
			// Next says whether there is another attempt.
		case retry:
			setAside(ctx, last.resp, drainTime)
			unclaimed = last.resp.Body
		default:
			unclaimed = nil
			if result.Err == nil {
				to.watchBody(last.resp, req)
			}
			return handOver(last.resp, req, &call), nil
		}
	}

	err := endingError(req, &call)
	if last.resp == nil || ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	// A guard stopped the retry after its wait, so the caller gets the last response after all.
	unclaimed = nil
	takeBack(last.resp)
	return handOver(last.resp, req, &call), nil
}

// policy returns the one whose waits, attempts and time limits apply to a request with this context.
func (d destination) policy(ctx context.Context) ebb.Policy {
	if policy, ok := ctx.Value(policyKey{}).(*ebb.Policy); ok {
		return *policy
	}
	return d.guards.CurrentPolicy()
}

// report is [ebb.Call.ReportRoute]. It also keeps a rate limit's hold from being forgotten with its guards.
func (d destination) report(call *ebb.Call, req *http.Request, result ebb.Result) (retry bool) {
	retry = call.ReportRoute(result, func() ebb.Route { return d.routeOf(req) })
	if result.Class == ebb.ClassRateLimited {
		d.hosts.KeepWhileHeld(d.guards)
	}
	return retry
}

func (t *Transport) routeOf(req *http.Request) ebb.Route {
	route := ebb.Route{Method: req.Method, Path: req.URL.Path}
	if t.Route != nil {
		route.Name = t.Route(req)
	}
	return route
}

func closeBody(body io.Closer) {
	if body != nil {
		body.Close()
	}
}
