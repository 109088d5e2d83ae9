package infer

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	// A timeout shows as fewestTimeouts failures or more that took equally long.
	fewestTimeouts = 4
	// Retries that follow under rareRetries of the failures are taken for coincidence.
	rareRetries = 0.2
)

// retries is what a link's attempts show of its policy.
type retries struct {
	timeout  time.Duration
	timeouts int
	failures int  // attempts
	retried  int  // of those
	counted  bool // the retries have resend counts
	// repeatsWrites is set if a write that may have run was sent again.
	repeatsWrites bool
}

// markCancelled finds the calls that a failing request called off when another had failed. They say nothing of their
// service.
func (s *system) markCancelled() {
	for _, r := range s.requests {
		if !r.failed || len(r.calls) < 2 {
			continue
		}
		lastSent := r.calls[len(r.calls)-1].sent
		failures := filter(r.calls, func(c *request) bool { return c.failed && c.received > lastSent })
		if len(failures) < 2 {
			continue
		}
		cause := slices.MinFunc(failures, func(a, b *request) int { return cmp.Compare(a.received, b.received) })
		for _, c := range failures {
			soonAfter := c != cause && c.received-cause.received <= 2*clockGrain
			// Calls to one service that all go unanswered have one cause, which is that service.
			c.cancelled = soonAfter && !c.client.Answered && (cause.client.Answered || c.service != cause.service)
		}
	}
}

// findRetries finds which of a link's attempts repeat a failed one, and then the link's timeout.
func (l *link) findRetries() {
	callers := l.byCaller()
	l.failures = count(l.attempts, func(r *request) bool { return r.failed && !r.cancelled })
	for _, own := range callers {
		l.pairRetries(own)
	}
	l.counted = l.countsResends()
	if l.counted {
		l.forgetRetries()
		for _, own := range callers {
			l.pairRetries(own)
		}
	} else {
		l.endAtTheNextCall()
	}
	// A loop that carries on after a failure looks like a retry, but its length does not grow with the failures.
	var attempts, calls moments
	for _, own := range callers {
		retried := count(own, func(r *request) bool { return r.isRetry })
		l.retried += retried
		if !own[0].caller.failed {
			attempts.add(float64(len(own)))
			calls.add(float64(len(own) - retried))
		}
	}
	if !l.counted && (attempts.variance() < calls.variance() || float64(l.retried) < rareRetries*float64(l.failures)) {
		l.retried = 0
		l.forgetRetries()
	}
	several, overlapping := 0, 0
	for _, own := range callers {
		if first := filter(own, func(r *request) bool { return !r.isRetry }); len(first) > 1 {
			several++
			if peak(mapped(first, inFlight)) > 1 {
				overlapping++
			}
		}
	}
	l.fansOut = 2*overlapping > several
	l.findTimeout()
	l.repeatsWrites = slices.ContainsFunc(l.attempts, func(r *request) bool {
		mayHaveRun := !r.unseen || r.client.Answered || r.timedOut
		return r.retry != nil && mayHaveRun && r.writes()
	})
}

// countsResends reports whether the attempts that seem to be retries carry a resend count. That some span has one
// shows little: it counts redirects too, and a loop in the application does not set it.
func (l *link) countsResends() bool {
	repeated := filter(l.attempts, func(r *request) bool { return r.retry != nil })
	counted := count(repeated, func(r *request) bool { return r.retry.client.Resend > r.client.Resend })
	hasCount := func(r *request) bool { return r.client.Resend > 0 }
	return 3*counted >= len(repeated) && slices.ContainsFunc(l.attempts, hasCount)
}

func (l *link) forgetRetries() {
	for _, r := range l.attempts {
		r.retry, r.isRetry = nil, false
	}
}

// inFlight is a call with its retries, less the margins within which clocks cannot tell an overlap.
func inFlight(call *request) interval {
	end := call.last().received
	margin := min((end-call.sent)/10, clockGrain)
	return interval{call.sent + margin, end - margin}
}

// pairRetries joins each of one caller's attempts to the failure that it repeats.
func (l *link) pairRetries(attempts []*request) {
	var failures []*request
	for _, r := range attempts {
		repeats := func(failure *request) bool {
			a, b := failure.client, r.client
			if failure.received > inFlight(r).from || l.counted && b.Resend <= a.Resend {
				return false
			}
			sameKindOfSpan := (a.Kind == traces.Server) == (b.Kind == traces.Server)
			sameRequest := l.counted || a.Request == b.Request || a.Request == 0 || b.Request == 0
			return !sameKindOfSpan || a.Operation == b.Operation && sameRequest
		}
		i := slices.IndexFunc(failures, func(f *request) bool {
			return repeats(f) && f.client.Parent == r.client.Parent && f.client.Request == r.client.Request
		})
		if i < 0 {
			i = slices.IndexFunc(failures, repeats)
		}
		if i >= 0 {
			failures[i].retry, r.isRetry = r, true
			failures = slices.Delete(failures, i, i+1)
		}
		if r.failed {
			failures = append(failures[max(0, len(failures)-nearestSpans):], r)
		}
	}
}

// endAtTheNextCall parts a call that gave up from the one after it. That comes at once, where the retries before it
// waited.
func (l *link) endAtTheNextCall() {
	gaps, attempts := l.gaps(), 2
	for attempts <= len(gaps) {
		if gaps[attempts-1].median() < clockGrain && gaps[attempts-2].median() >= 4*clockGrain {
			break
		}
		attempts++
	}
	for _, r := range l.attempts { // in order, so that a part is cut in its turn
		if r.isRetry {
			continue
		}
		for n := 1; n < attempts && r.retry != nil; n++ {
			r = r.retry
		}
		if r.retry != nil {
			r.retry.isRetry, r.retry = false, nil
		}
	}
}

// findTimeout looks for failures with no answer that all took as long as the slowest successes, or longer.
func (l *link) findTimeout() {
	successes := sampleOf(filter(l.attempts, func(r *request) bool { return !r.failed }), (*request).elapsed)
	least := max(successes.at(0.98)*9/10, successes.median()*5/4, 2*clockGrain)
	suspects := filter(l.attempts, func(r *request) bool {
		return r.failed && !r.cancelled && !r.client.Answered && r.elapsed() >= least
	})
	times := sampleOf(suspects, (*request).elapsed)
	// A timer is never early, and on a busy machine it is late.
	timeout := times.at(0.25)
	margin := timeout/50 + clockGrain
	quicker, _ := slices.BinarySearch(successes, timeout)
	if len(times) < fewestTimeouts+3*(len(successes)-quicker) || times.at(0.6) > timeout+min(margin, timeout/10) {
		return
	}
	l.timeout = roundest(timeout-margin/4, timeout-2*margin, timeout+margin/2)
	for _, r := range suspects {
		if r.elapsed() >= timeout-2*margin {
			l.timeouts++
			r.timedOut = true
			r.lost = r.unseen || r.span.Failed || (r.end-r.start-r.elapsed()).Abs() < 2*margin
		}
	}
}
