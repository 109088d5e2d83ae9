package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb/internal/units"
)

// survey runs the command with no fault, to learn which calls it makes.
func (p *prober) survey() error {
	patience := max(p.Limit/8, min(p.Limit/2, 7*time.Second)).Round(100 * time.Millisecond)
	t := p.run(script{everyCall: true, patience: patience, deadline: p.timeAt(0.5)})
	if err := p.whyUnfit(t, patience); err != nil {
		return err
	}
	first := t.attempts[0]
	// Two requests that look alike may be a call and its hedge, which a stall set off. The run with fewer is believed.
	for runs := 1; runs < hedgerRuns && firstCall(t, first.method).alike == 2; runs++ {
		again := p.run(script{everyCall: true, deadline: p.timeAt(0.5)})
		fewer := again.requests > 0 && again.requests < t.requests
		if again.ended && fewer && again.attempts[0].method == first.method {
			t = again
		}
	}
	p.healthy = t
	p.call = firstCall(t, first.method)
	// A program that fails, after sending one request over and over, has been retrying an answer that it cannot use.
	p.rejectsSuccess = t.status != 0 && p.call.alike == t.requests && t.requests > 1
	if p.rejectsSuccess {
		p.note("The command failed on the answer 200 with {}, after %d attempts. They are taken to be one call.",
			t.requests)
		p.healthy.attempts, p.healthy.requests = t.attempts[:1], 1
		p.call = firstCall(p.healthy, first.method)
	}
	p.result.Method = first.method
	if first.grpc {
		p.result.Method = "gRPC"
	}
	p.result.Calls = p.healthy.requests
	return nil
}

// whyUnfit says why a command cannot be probed, given its run with no fault, or is nil.
func (p *prober) whyUnfit(t transcript, patience time.Duration) error {
	hint := "put {url} in its arguments, or have it read EBB_URL, and use http, not https"
	if p.takesTurns() {
		hint = "check that the proxy is running and points at " + p.Addr
	}
	switch {
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	case t.requests == 0 && t.connected:
		return fmt.Errorf("the command connected, but sent no whole request; it must use http, not https, "+
			"keep its headers under %d KiB, and end its body within %s, which --limit raises",
			mostHeaderBytes>>10, units.FormatDuration(patience))
	case t.requests > mostRequests:
		return fmt.Errorf("the command made over %d requests, which is the most for one run, though each was "+
			"answered with 200 and {}; it must make fewer calls, accept that answer and exit", mostRequests)
	case t.requests == 0 && t.ended && t.status != 0:
		return fmt.Errorf("the command exited with status %d and never called the URL; "+
			"run it by itself to see why, and %s", t.status, hint)
	case t.requests == 0 && t.ended:
		return errors.New("the command ended and never called the URL; " + hint)
	case t.requests == 0:
		return fmt.Errorf("the command did not call the URL within %s; %s, or raise --limit if it is slow to start",
			units.FormatDuration(patience), hint)
	case !t.ended:
		return fmt.Errorf("the command had not ended after %d requests that were each answered with 200 and {}; "+
			"it must make its calls, accept that answer and exit", t.requests)
	}
	return nil
}

// firstCall tells the first call with a method from the others by as little as it can,
// since a client may change the rest from one attempt to the next.
func firstCall(healthy transcript, method string) call {
	calls := slices.DeleteFunc(slices.Clone(healthy.attempts), func(a attempt) bool { return a.method != method })
	by := func(same func(a, b request) bool) call {
		c := call{method: method, same: same}
		for _, other := range calls {
			if same(calls[0].request, other.request) {
				c.alike++
			}
		}
		return c
	}
	byPath := by(func(a, b request) bool { return a.path == b.path })
	byWhole := by(func(a, b request) bool { return a.whole == b.whole })
	for _, c := range []call{by(anyRequest), byPath, byWhole} {
		if c.alike == 1 {
			return c
		}
	}
	return byPath
}

func anyRequest(_, _ request) bool { return true }
