package ebbgrpc

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// failure is how an attempt ended. With a nil err it succeeded after all.
type failure struct {
	err       error
	trailer   metadata.MD
	unopened  bool // no stream was opened
	headers   bool // the server sent headers, which commits the call
	committed bool // the caller has a stream that cannot be replaced
	expired   bool // its time ran out
}

// reach is how far a failed attempt got.
type reach uint8

const (
	unknown      reach = iota // it left, and the server may have acted on it
	answered                  // the server ended it with a status
	unprocessed               // it never left, or the server turned it away unseen
	disconnected              // there was no connection for it
	dropped                   // the client refused it although there was a connection, as a balancer may
)

// grpc-go gives these errors no type, and a status code that others share.
var (
	connectingTexts = []string{"while dialing", "server preface", "authentication handshake failed", "resolver"}
	unseenTexts     = []string{"REFUSED_STREAM", "server is draining", "connection is draining", "received from server: 429"}
)

func (f failure) reach(ctx context.Context, conn *grpc.ClientConn) reach {
	s := status.Convert(f.err)
	says := func(texts []string) bool {
		return s.Code() == codes.Unavailable && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(s.Message(), text) })
	}
	switch {
	case f.headers:
		return unknown
	case slices.Contains(f.trailer[gateUnprocessed], "false"): // a gate says that the handler ran
		return unknown
	case len(f.trailer) > 0 && f.expired: // the server knows the deadline too, and may be first to say that it has passed
		return unknown
	case len(f.trailer) > 0: // a status with no headers before it comes with a content-type
		return answered
	case says(connectingTexts): // perhaps after a stream that went unseen, and that grpc-go tried again
		return disconnected
	case says(unseenTexts):
		return unprocessed
	case !f.unopened:
		return unknown
	case s.Code() != codes.Unavailable || conn == nil:
		return unprocessed
	}
	switch state := settledState(ctx, conn); {
	case state == connectivity.Ready || strings.Contains(s.Message(), "dropped"):
		return dropped
	case state == connectivity.TransientFailure:
		return disconnected
	}
	return unprocessed
}

// stateLag is ample for grpc-go to change a connection's state, which it does just after it fails the calls that were waiting.
const stateLag = 50 * time.Millisecond

func settledState(ctx context.Context, conn *grpc.ClientConn) connectivity.State {
	ctx, cancel := context.WithTimeout(ctx, stateLag)
	defer cancel()
	return waitOut(ctx, conn, connectivity.Idle, connectivity.Connecting)
}

// waitOut returns conn's state once it is none of those given, or ctx has ended.
func waitOut(ctx context.Context, conn *grpc.ClientConn, states ...connectivity.State) connectivity.State {
	for {
		if state := conn.GetState(); !slices.Contains(states, state) || !conn.WaitForStateChange(ctx, state) {
			return state
		}
	}
}
