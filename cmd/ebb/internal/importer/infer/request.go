package infer

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// request is one attempt at a call, and the handling of it.
type request struct {
	sent, received time.Duration // on the caller's clock
	start, end     time.Duration // on the service's, like the times of its own calls
	queued         time.Duration // from start until it had a worker
	held           time.Duration // before it was sent, for want of a place in a pool

	// span is the first in the service, and client the caller's. If only one was recorded, it is both.
	span, client *traces.Span
	caller       *request
	calls        []*request // in the order in which they were sent
	retry        *request   // the next attempt
	node         *node
	service      traces.Name
	operation    traces.Name // its route: its span's name, unless that is a proxy's or does not tell

	isRetry   bool
	unseen    bool // the service recorded no span for it
	isMended  bool // its parent span is lost, and it is a fragment or was adopted
	isChore   bool // it begins a trace, but no user waits for it
	failed    bool // in the caller's eyes
	timedOut  bool
	cancelled bool // by its caller, when another call failed
	// leadHidden is set if its first call waited for a pool, and so does not show when it got a worker.
	leadHidden bool
	lost       bool // it timed out, and how long it would have taken is not known
}

func (r *request) elapsed() time.Duration { return r.received - r.sent }

// transit is the time that the caller saw and the service did not. Skewed clocks leave it alone.
func (r *request) transit() time.Duration { return max(0, r.elapsed()-(r.end-r.start)) }

// last is the attempt that ended the call.
func (r *request) last() *request {
	for r.retry != nil {
		r = r.retry
	}
	return r
}

// isFragment reports whether its first span is lost. It then tells only of the calls that are left.
func (r *request) isFragment() bool { return r.isMended && r.caller == nil }

// isAdopted reports whether its client span is lost, so that its place among its caller's calls is a guess.
func (r *request) isAdopted() bool { return r.isMended && r.caller != nil }

// isWhole reports whether the service's own spans show all of it.
func (r *request) isWhole() bool { return !r.unseen && !r.isFragment() }

// instance is the replica that handled it, or 0.
func (r *request) instance() uint32 {
	if r.unseen {
		return 0
	}
	return r.span.Instance
}

// writes reports whether it is unsafe to repeat. A proxy's request is, if the one that it passed on is.
func (r *request) writes() bool {
	if r.span.Writes || r.client.Writes {
		return true
	}
	return r.operation != r.span.Operation && r.forwarded() != nil && r.forwarded().writes()
}

// abandoned reports whether it failed only because a caller above it gave up.
func (r *request) abandoned() bool {
	return r.cancelled || r.failed && r.caller != nil && (r.caller.lost || r.caller.abandoned())
}
