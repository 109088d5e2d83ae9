package ebbgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/retriers"
)

// Interceptor retries the calls of any number of connections. Each connection
// has guards of its own, which its unary and streaming calls share.
//
// The zero value uses the default policy. An Interceptor is safe for concurrent
// use. Do not copy it or change its fields after first use.
type Interceptor struct {
	// Policy is the one that it starts with; see SetPolicy.
	Policy ebb.Policy
	// Name identifies the dependency to the Observer. The default is the
	// connection's target, without any user or query.
	Name string
	// Observer, if set, is told of attempts, waits, endings and changes in the guards.
	Observer ebb.Observer
	// Codes are the statuses to retry. The default is UNAVAILABLE, and RESOURCE_EXHAUSTED
	// that names a time. Listing a code does not make a call safe to repeat: see Idempotent.
	Codes []codes.Code
	// Idempotent, if set, names methods that are safe to run twice, beside those
	// whose idempotency_level says so. Only these are hedged, or repeated after an attempt
	// that may have run. The method is in the form "/package.Service/Method".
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
	// Key, if set, gives calls guards of their own, apart from the rest of their connection's: one
	// set for each method, say, or for each tenant. "" is the connection's own set. Only a hash of
	// it is kept, and only for the 4096 keys last used.
	Key func(ctx context.Context, method string) string
	// Shared, if set, shares the guards of each Name, and of each Key, with every Interceptor that
	// uses the same store under the same name. The store sees only a SHA-256 digest of either.
	Shared ebb.Store

	conns retriers.Set[connID, outage]
}

// DialOptions installs Unary and Stream. It also turns off the retries that a service config may ask of
// grpc-go, which would multiply with these. The Interceptor makes those in its place, under its own policy.
func (i *Interceptor) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(i.Unary),
		grpc.WithChainStreamInterceptor(i.Stream),
		grpc.WithDisableRetry(),
	}
}

type policyKey struct{}

// WithPolicy returns a context whose calls take their waits, attempts, hedge and time
// limits from policy, in place of the Interceptor's. They share the connection's
// guards with all other calls, so the guards that policy names are ignored.
func WithPolicy(ctx context.Context, policy ebb.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, policy)
}

// policy returns the policy of a call that is made with ctx.
func (i *Interceptor) policy(ctx context.Context) ebb.Policy {
	if policy, ok := ctx.Value(policyKey{}).(ebb.Policy); ok {
		return policy
	}
	return *i.inForce()
}
