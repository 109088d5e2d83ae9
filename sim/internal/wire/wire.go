// Package wire is what the service model shares with the network under a live run,
// so that the model need not import net/http.
package wire

import (
	"context"
	"time"

	"github.com/ebbretry/ebb"
)

// Status is how an attempt ended.
type Status uint8

// The statuses.
const (
	OK       Status = iota
	Error           // the service failed
	Refused         // the connection was refused
	Limited         // the service is over its rate limit
	TimedOut        // the caller stopped waiting, or the service says that it did
	Shed            // the replica's gate refused it, and did none of the work
	Canceled        // the caller had its answer from another attempt
)

// Reply is a service's answer.
type Reply struct {
	Status     Status
	RetryAfter uint8 // seconds
	Final      bool  // the request is not to be repeated
}

// Network carries the requests of a run in real time.
type Network interface {
	// Listen starts one service's server.
	Listen(Handler) (Endpoint, error)
}

// Handler answers the request of that number, or gives up when ctx ends.
type Handler func(ctx context.Context, request uint64) Reply

// Endpoint returns a new caller of one server. It has guards of its own, which it shares through the store if given.
type Endpoint func(ebb.Policy, ebb.Store) Caller

// Caller makes one call, and says why it ended. It runs attempt for each of the call's attempts.
type Caller func(ctx context.Context, call Call, attempt Attempt) ebb.Reason

// Call describes a call to the client that is to make it.
type Call struct {
	Route string // empty if the service names none
	Write bool   // the request is not safe to repeat
	// RetryOn, if set, reports whether a failure is retried, in place of the client's own judgement.
	RetryOn func(Status) bool
}

// Attempt plays all that lies between a caller and the socket. It uses
// exchange at most once. A timeout of zero is no limit. It returns false if
// the attempt ended while it was still waiting for a connection.
type Attempt func(ctx context.Context, timeout time.Duration, exchange Exchange) (sent bool)

// Exchange sends the request of that number over the socket, and returns its reply.
type Exchange func(request uint64) Reply
