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

// failure is what the client saw of an attempt that failed. If err is nil, the attempt succeeded.
type failure struct {
	err       error
	trailer   metadata.MD
	unopened  bool // No stream was opened, so nothing was sent.
	headers   bool // The server sent headers.
	committed bool // The caller has used the stream in a way that ties it to this attempt.
	expired   bool // The attempt's time, or the call's, ran out.
	permitted bool // The service config asks for a retry, which is its word that the call is safe to repeat.
}

// reach is how far a failed attempt got. Every value but mayHaveRun is proof that no handler ran.
type reach uint8

const (
	mayHaveRun   reach = iota // It was sent, and nothing shows that the server left it alone.
	unprocessed               // It was never sent, or was turned away before any handler saw it.
	disconnected              // There was no connection for it.
	dropped                   // The client's own balancer refused it, although there was a connection.
)

// grpc-go gives the errors below no type, and a code that others share, so only their messages tell them apart.
// Only the start of a message counts, since the rest may quote a proxy's page or a server's reason for leaving.
// A message that is not listed is taken to mean that the call may have run.
var (
	disconnectedPrefixes = []string{
		`connection error: desc = "transport: Error while dialing`,
		`connection error: desc = "transport: error while dialing`,
		`connection error: desc = "transport: authentication handshake failed`,
		`connection error: desc = "error reading server preface`,
		"last connection error: ",
		"last resolver error: ",
		"name resolver error: ",
	}
	unprocessedPrefixes = []string{
		"stream terminated by RST_STREAM with error code: REFUSED_STREAM",
		"the stream is rejected because server is draining",
		"the connection is draining",
		"unexpected HTTP status code received from server: 429",
	}
)

// reach works out how far the attempt got. conn is nil only if the interceptor was called by hand.
func (f failure) reach(ctx context.Context, conn *grpc.ClientConn) reach {
	s := status.Convert(f.err)
	switch {
	case f.headers:
		return mayHaveRun
	case s.Code() == codes.Unavailable && refusedByGate(f.trailer):
		return unprocessed
	case len(f.trailer) > 0:
		// The status is the server's, or a proxy's: one that has no headers before it always brings a
		// content-type. Its message proves nothing, since a handler may pass on the error of a call of its own.
		return mayHaveRun
	case unavailableWith(s, disconnectedPrefixes):
		// A stream may have been opened. If so the server never saw it, and grpc-go was trying it again.
		return disconnected
	case unavailableWith(s, unprocessedPrefixes):
		return unprocessed
	case !f.unopened:
		return mayHaveRun
	case s.Code() != codes.Unavailable || conn == nil:
		return unprocessed
	}
	// Nothing was sent, and the connection's state tells why.
	switch stateAfterFailure(ctx, conn) {
	case connectivity.Ready:
		return dropped
	case connectivity.TransientFailure:
		return disconnected
	}
	return unprocessed
}

// unavailableWith reports whether s is UNAVAILABLE, with a message that starts with one of the prefixes.
func unavailableWith(s *status.Status, prefixes []string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(s.Message(), prefix) }
	return s.Code() == codes.Unavailable && slices.ContainsFunc(prefixes, starts)
}

// stateLag is ample time for grpc-go to change a connection's state, which it does just after it has failed the
// calls that were waiting for the connection.
const stateLag = 50 * time.Millisecond

// stateAfterFailure returns conn's state once it has caught up with the failure of a call.
func stateAfterFailure(ctx context.Context, conn *grpc.ClientConn) connectivity.State {
	ctx, cancel := context.WithTimeout(ctx, stateLag)
	defer cancel()
	return waitWhile(ctx, conn, connectivity.Idle, connectivity.Connecting)
}

// waitWhile waits while conn is in one of the states, or until ctx ends, and returns the state that it saw last.
func waitWhile(ctx context.Context, conn *grpc.ClientConn, states ...connectivity.State) connectivity.State {
	for {
		state := conn.GetState()
		if !slices.Contains(states, state) || !conn.WaitForStateChange(ctx, state) {
			return state
		}
	}
}
