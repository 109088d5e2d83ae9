package ebb

import (
	"fmt"
	"strings"

	"github.com/ebbretry/ebb/internal/core"
)

// Reason is why a call ended.
type Reason uint8

// String is one lower-case word, such as "budget", fit for a metric label.
func (r Reason) String() string { return core.Reason(r).String() }

// The reasons.
const (
	ReasonSuccess   = Reason(core.Succeeded)     // an attempt succeeded; seen only by an Observer
	ReasonAttempts  = Reason(core.StopAttempts)  // the last attempt failed
	ReasonWithin    = Reason(core.StopWithin)    // a retry would start after Policy.Within
	ReasonDeadline  = Reason(core.StopDeadline)  // the context's deadline passed, or would before a retry
	ReasonCanceled  = Reason(core.StopCanceled)  // the caller gave up
	ReasonPermanent = Reason(core.StopPermanent) // the error is permanent, or the attempt is not safe to repeat
	ReasonBudget    = Reason(core.StopBudget)    // the retry budget held back its retries
	ReasonInflight  = Reason(core.StopInflight)  // too many calls are retrying
	ReasonBreaker   = Reason(core.StopBreaker)   // the circuit breaker is open
	ReasonThrottle  = Reason(core.StopThrottle)  // the adaptive throttle refused the attempt
	ReasonRate      = Reason(core.StopRate)      // the attempt's turn at the send rate would come too late
	ReasonQuota     = Reason(core.StopQuota)     // under a rate, the server's rate limit holds calls for too long
)

// Error is the ending of a call that did not succeed. It unwraps to the last
// attempt's error and, if the context ended, to the context's error and its cause.
//
// If the last attempt was permanent or not safe to repeat, an outer call that is
// given this error does not retry it either.
type Error struct {
	Reason   Reason
	Attempts int   // how many were made; 0 if the call was stopped before its first
	Err      error // of the last attempt, if there was one

	contextErrs []error      // the context's error and its cause, if it had ended
	evidence    fmt.Stringer // what a guard had seen when it ended or held the call, if it says
	class       Class        // the last attempt's
	finality    finality     // the last attempt's, whatever ended the call
}

// The text of an Error that forbids a repeat has both of these.
const (
	stoppedAfter = "ebb: stopped after "
	notRetryable = ": not retryable"
)

func (e *Error) forbidsRepeat() bool { return e.finality.final || e.Reason == ReasonPermanent }

// quotesFinalError reports whether err's text has that of an Error that forbids a repeat.
//
// When its Timeout ends a request, http.Client drops the transport's error and keeps only the text. Nothing else then
// tells an outer call that the request was a write which may have happened, so this one fact is read from the words.
func quotesFinalError(err error) bool {
	_, rest, quotes := strings.Cut(err.Error(), stoppedAfter)
	return quotes && strings.Contains(rest, notRetryable)
}

// Error gives the attempts made, the reason, and the last attempt's error.
func (e *Error) Error() string {
	var text strings.Builder
	switch e.Attempts {
	case 0:
		text.WriteString("ebb: no attempt made")
	case 1:
		text.WriteString(stoppedAfter + "1 attempt")
	default:
		fmt.Fprintf(&text, stoppedAfter+"%d attempts", e.Attempts)
	}
	if e.forbidsRepeat() {
		text.WriteString(notRetryable)
	}
	if why := e.why(); why != "" {
		text.WriteString(": " + why)
	}
	if e.Err != nil {
		fmt.Fprintf(&text, ": %v", e.Err)
	}
	return text.String()
}

// why puts the reason into words, or returns "" if there is nothing to add.
func (e *Error) why() string {
	var cause error
	if n := len(e.contextErrs); n > 0 {
		cause = e.contextErrs[n-1]
	}
	switch {
	case cause != nil && e.evidence != nil:
		return fmt.Sprintf("%v: %v", cause, e.evidence)
	case cause != nil:
		return cause.Error()
	case e.evidence != nil:
		return e.evidence.String()
	case e.Reason == ReasonPermanent:
		return ""
	}
	return core.Explain(core.Reason(e.Reason))
}

// Timeout reports whether the call ended by running out of time: the context's,
// or the last attempt's. [os.IsTimeout] and [net/url.Error] ask this of the
// error itself, without unwrapping it.
func (e *Error) Timeout() bool {
	cause := e.Err
	if len(e.contextErrs) > 0 {
		cause = e.contextErrs[0]
	}
	var facts errorFacts
	facts.read(cause)
	return facts.timeout
}

// Unwrap serves [errors.Is] and [errors.As].
func (e *Error) Unwrap() []error {
	if e.Err == nil {
		return e.contextErrs
	}
	return append([]error{e.Err}, e.contextErrs...)
}
