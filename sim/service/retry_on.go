package service

import (
	"strings"

	"github.com/ebbretry/ebb/sim/internal/wire"
)

// RetryOn lists the failures that a client other than ebb's will retry. Such a client goes by this list alone:
// it repeats a write as it does a read, and knows nothing of the headers that a gate sends.
type RetryOn struct {
	Refused bool // the connection was refused
	Timeout bool // the attempt ran out of time, or the service answered with a timeout
	Error   bool // the service answered with an error, as a full queue and a gate also do
	Limited bool // the service is over its rate limit
}

// Words lists the failures as a scenario file does.
func (r RetryOn) Words() []string {
	var words []string
	for i, listed := range r.fields() {
		if *listed {
			words = append(words, failureWords[i])
		}
	}
	return words
}

// String is the value of retry_on in a scenario file.
func (r RetryOn) String() string {
	if r == (RetryOn{}) {
		return "none"
	}
	return "[" + strings.Join(r.Words(), ", ") + "]"
}

// failureWords has the word for each of [RetryOn.fields].
var failureWords = []string{"refused", "timeout", "error", "limited"}

func (r *RetryOn) fields() []*bool { return []*bool{&r.Refused, &r.Timeout, &r.Error, &r.Limited} }

// lists reports whether a failure with the status is to be retried.
func (r *RetryOn) lists(status wire.Status) bool {
	switch status {
	case wire.Refused:
		return r.Refused
	case wire.TimedOut:
		return r.Timeout
	case wire.Limited:
		return r.Limited
	}
	return r.Error
}

// forbidsRetry reports whether the call's attempt, which has just failed, may not be repeated.
// With no RetryOn it is what ebbhttp would decide, and the tests of package live hold the two together.
func (e *edge) forbidsRetry(c *call) bool {
	if e.RetryOn != nil {
		return !e.RetryOn.lists(c.reply.Status)
	}
	mayHaveRun := c.sent && (c.reply.Status == wire.Error || c.reply.Status == wire.TimedOut)
	return c.reply.Final || e.route.isWrite && mayHaveRun
}

// mayHedge reports whether the caller would send a request twice at once. ebbhttp does not if it is a write.
func (e *edge) mayHedge() bool { return e.RetryOn != nil || !e.route.isWrite }
