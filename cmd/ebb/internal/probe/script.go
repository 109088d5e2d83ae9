package probe

import (
	"time"
)

// A Fault is a way to fail a request: an HTTP status, the name of a gRPC code, or one of these.
type Fault string

// The faults that are not answers.
const (
	Reset   Fault = "reset"
	Refused Fault = "refused"
	Timeout Fault = "timeout" // no answer, until the client gives up
	Cut     Fault = "cut"     // a body that ends early
	noFault Fault = ""
)

// A call picks out the attempts of the command's first call with some method.
type call struct {
	method string
	same   func(a, b request) bool
	// alike counts the calls that look the same, this one included. Past 1, only the number of requests in a whole run
	// tells a retry from the next call.
	alike int
}

// A script says how the server behaves during one run of the command.
// The first attempts of one call get a fault, and every other request succeeds.
type script struct {
	call      call
	fault     Fault
	failures  int  // how many attempts get the fault
	everyCall bool // every request counts as an attempt, whatever its call
	stop      bool // the run ends at the first attempt after the failures, since there is no more to see

	// delay is how long the server waits before it answers with each failure.
	delay time.Duration
	// failUntil, if set, ends the failures that long after the first attempt.
	failUntil time.Duration
	// retryAfter, if set, is the wait that each failure asks for.
	retryAfter time.Duration
	// closedFor is how long connections are refused, from the first failure or, if there are none, from the start.
	closedFor time.Duration
	// In a race nothing fails. The first attempt is answered once there is a second, or else after delay.
	race bool
	// listsProcesses has the first two attempts note the command's processes, which takes time.
	listsProcesses bool

	// deadline cuts the run short. So does patience, if it is set and no request has come by then.
	deadline time.Time
	patience time.Duration
}

// startsClosed reports whether the port is closed before the command's first request.
func (s script) startsClosed() bool { return s.closedFor > 0 && s.failures == 0 }
