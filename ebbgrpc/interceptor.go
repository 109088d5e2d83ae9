package ebbgrpc

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"sync"
	"time"
	"weak"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/ebbretry/ebb"
)

// Interceptor retries the calls of any number of connections. Each connection
// has guards of its own, which its unary and streaming calls share.
//
// The zero value uses the default policy. An Interceptor is safe for concurrent
// use. Do not copy it or change its fields after first use.
type Interceptor struct {
	Policy ebb.Policy
	// Name identifies the dependency to the Observer. The default is the
	// connection's target, without any user or query.
	Name string
	// Observer, if set, is told of attempts, waits, endings and changes in the guards.
	Observer ebb.Observer
	// Codes are the statuses to retry. The default is UNAVAILABLE, and
	// RESOURCE_EXHAUSTED when it carries RetryInfo.
	Codes []codes.Code
	// Idempotent, if set, names methods that are safe to run twice, beside those
	// whose idempotency_level says so. Only these are repeated after a broken
	// connection or a timeout. The method is in the form "/package.Service/Method".
	Idempotent func(method string) bool
	// Classify, if set, decides the class of a failed attempt, in place of Codes.
	// Returning 0 leaves it to the usual rules.
	//
	// A call that may have run is still not repeated, unless its method is idempotent or the
	// class is ClassRefused or ClassRateLimited, which say that the server did not act on it.
	Classify func(method string, err error) ebb.Class
	// MaxPushback is the longest wait that a server may ask for. If it asks for
	// more, the call ends at once. The default is two minutes.
	MaxPushback time.Duration

	byConn sync.Map // weak.Pointer[grpc.ClientConn] to *guards
}

// DialOptions installs Unary and Stream. It also turns off the retries that a
// service config may ask of grpc-go, which would multiply with these.
func (i *Interceptor) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(i.Unary),
		grpc.WithChainStreamInterceptor(i.Stream),
		grpc.WithDisableRetry(),
	}
}

type policyKey struct{}

// WithPolicy returns a context whose calls take their waits, attempts and time
// limits from policy, in place of the Interceptor's. They share the connection's
// guards with all other calls, so the guards that policy names are ignored.
func WithPolicy(ctx context.Context, policy ebb.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, policy)
}

func (i *Interceptor) policy(ctx context.Context) ebb.Policy {
	if policy, ok := ctx.Value(policyKey{}).(ebb.Policy); ok {
		return policy
	}
	return i.Policy
}

// Unary is a [grpc.UnaryClientInterceptor].
func (i *Interceptor) Unary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	var c call
	c.begin(ctx, i, conn, method, i.policy(ctx), opts)
	defer c.Close()

	var seen struct {
		header, trailer metadata.MD
		server          peer.Peer // set only by an attempt that got a stream
	}
	opts = append(c.opts, grpc.Header(&seen.header), grpc.Trailer(&seen.trailer), grpc.Peer(&seen.server)) //nolint:gocritic // c.opts has no room to share
	send := func(ctx context.Context, limit time.Duration) failure {
		seen.header, seen.trailer, seen.server = nil, nil, peer.Peer{}
		var deadline time.Time
		if limit > 0 {
			var cancel context.CancelFunc
			deadline = time.Now().Add(limit)
			ctx, cancel = context.WithDeadline(ctx, deadline)
			defer cancel()
		}
		err := invoke(ctx, method, req, reply, conn, opts...)
		return failure{
			err: err, trailer: seen.trailer, unopened: seen.server.Addr == nil, headers: seen.header != nil,
			expired: limit > 0 && time.Until(deadline) <= 0, // by the clock, since the server may be quicker than the context
		}
	}
	for c.Next() {
		c.report(send(c.attemptContext(), c.Timeout()))
	}
	err := c.ending()
	c.finish(err)
	return err
}

// State returns a snapshot of the guards of conn.
func (i *Interceptor) State(conn *grpc.ClientConn) ebb.State { return i.guards(conn).retrier.State() }

// guards is what the calls of one connection share.
type guards struct {
	retrier ebb.Retrier
	outage  outage
}

// guards keeps a connection's guards for as long as the program keeps the connection.
func (i *Interceptor) guards(conn *grpc.ClientConn) *guards {
	key := weak.Make(conn)
	found, ok := i.byConn.Load(key)
	if !ok {
		name := cmp.Or(i.Name, targetName(conn))
		found, ok = i.byConn.LoadOrStore(key, &guards{retrier: ebb.Retrier{Policy: i.Policy, Name: name, Observer: i.Observer}})
		if !ok && conn != nil {
			runtime.AddCleanup(conn, i.byConn.Delete, any(key))
		}
	}
	return found.(*guards)
}

// targetName drops the parts of a target in which some resolvers take credentials.
func targetName(conn *grpc.ClientConn) string {
	if conn == nil {
		return ""
	}
	name, _, _ := strings.Cut(conn.Target(), "?")
	return name[strings.LastIndex(name, "@")+1:]
}
