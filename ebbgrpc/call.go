package ebbgrpc

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/retriers"
)

// call is what unary calls and streams share. It is an ebb.Call, with two duties added that grpc-go would carry out
// for each attempt although they belong to the whole call: the service config's timeout, and OnFinish.
type call struct {
	ebb.Call
	interceptor *Interceptor
	conn        *grpc.ClientConn
	guards      *guards
	outage      *outage
	method      string
	ctx         callContext
	began       time.Time
	within      time.Duration // It is the policy's Within.

	// callersRetry says that the caller's own layer has marked the call as a retry.
	callersRetry bool
	// bareErr, if set, is returned in place of the ebb.Call's error, so that an outer call may still retry it.
	bareErr error
	// stopTimeout frees the timer of the service config's timeout. It is nil until that timeout is applied.
	stopTimeout context.CancelFunc

	opts     []grpc.CallOption // They are the caller's, without OnFinish.
	onFinish []func(error)
	finished sync.Once
}

// begin starts the call. The Interceptor, the connection and the method must have been set.
func (c *call) begin(ctx context.Context, policy ebb.Policy, opts []grpc.CallOption) {
	i := c.interceptor
	c.ctx.caller = ctx
	c.began = time.Now()
	c.within = policy.Within
	c.takeOptions(opts)

	outgoing, _ := metadata.FromOutgoingContext(ctx)
	c.callersRetry = saysRetry(outgoing[previousAttemptsKey])
	if c.callersRetry {
		policy = retriers.WithOneAttempt(policy)
	}

	conn := i.connGuards(c.conn)
	c.guards, c.outage = i.callGuards(ctx, conn, c.method), &conn.Extra
	if policy == *i.inForce() {
		c.Call = c.guards.Begin(&c.ctx)
	} else {
		c.Call = c.guards.BeginWith(&c.ctx, policy)
	}
}

// takeOptions sets the caller's OnFinish functions apart from the options that each attempt gets.
func (c *call) takeOptions(opts []grpc.CallOption) {
	for _, opt := range opts {
		if opt, ok := opt.(grpc.OnFinishCallOption); ok {
			c.onFinish = append(c.onFinish, opt.OnFinish)
		}
	}
	if c.onFinish != nil {
		opts = slices.DeleteFunc(slices.Clone(opts), isOnFinish)
	}
	c.opts = slices.Clip(opts) // Attempts append to it, and must not write into the caller's array.
}

func isOnFinish(opt grpc.CallOption) bool {
	_, ok := opt.(grpc.OnFinishCallOption)
	return ok
}

// attemptContext is the context for the present attempt. A first attempt gets the caller's own.
func (c *call) attemptContext() context.Context {
	ctx := c.Context()
	if ctx == &c.ctx {
		ctx = c.ctx.current()
	}
	return c.numbered(ctx)
}

// numbered adds the header that tells the server how many attempts came before, an outer call's included.
// It keeps a number that the caller has set.
func (c *call) numbered(ctx context.Context) context.Context {
	previous := (ebb.Attempt(ctx) - 1) + (ebb.Attempt(c.ctx.caller) - 1)
	if previous == 0 || c.callersRetry {
		return ctx
	}
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	outgoing = metadata.Join(outgoing) // Join makes a map even if there was none.
	outgoing.Set(previousAttemptsKey, strconv.Itoa(previous))
	return metadata.NewOutgoingContext(ctx, outgoing)
}

// report takes the end of the present attempt, and returns whether a retry is planned.
func (c *call) report(f failure) (retry bool) {
	if f.err != nil {
		c.applyServiceConfigTimeout()
		f.permitted = c.serviceConfigRetries(f.err)
	}
	return c.reportVerdict(c.assess(f))
}

// serviceConfigRetries reports whether grpc-go would have retried the present attempt, but for DialOptions.
func (c *call) serviceConfigRetries(err error) bool {
	if c.conn == nil {
		return false
	}
	policy := c.conn.GetMethodConfig(c.method).RetryPolicy
	return policy != nil && c.Attempt() < policy.MaxAttempts && policy.RetryableStatusCodes[status.Code(err)]
}

// verdict is an attempt that has been judged and not yet reported. The zero value is a success.
type verdict struct {
	result  ebb.Result
	reach   reach
	bareErr error // See call.bareErr.
}

// assess judges an attempt. It changes nothing, so an attempt and its hedge may call it at the same time.
func (c *call) assess(f failure) verdict {
	if f.err == nil {
		return verdict{}
	}
	if deadline, ok := c.ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		f.expired = true
	}
	v := verdict{reach: f.reach(&c.ctx, c.conn)}
	v.result = c.interceptor.judge(&c.ctx, c.method, f, v.reach)

	// gRFC A6 forbids the retry of a committed call. If nothing else forbids it, an outer call may start afresh.
	retryable := !v.result.Final && v.result.Class != ebb.ClassPermanent && c.ctx.Err() == nil
	if retryable && (f.headers || f.committed) {
		v.result.Final = true
		v.bareErr = f.err
	}
	return v
}

// reportVerdict returns whether a retry is planned. If the retry needs a connection, it first waits a while for one.
func (c *call) reportVerdict(v verdict) (retry bool) {
	c.bareErr = v.bareErr
	retry = c.ReportRoute(v.result, c.route)
	if v.result.Class == ebb.ClassRateLimited {
		c.interceptor.conns.KeepWhileHeld(c.guards)
	}
	if retry && v.reach == disconnected && c.conn != nil {
		c.outage.awaitConnection(&c.ctx, c.conn, c.timeToSpare())
	}
	return retry
}

// route is the method, whose failures the retry budget judges apart from those of the others.
func (c *call) route() ebb.Route { return ebb.Route{Name: c.method} }

// timeToSpare is how long the call can wait for a connection. It keeps a tenth of the call's time for one more
// attempt, so that the caller gets the connection's own error and not just a deadline.
func (c *call) timeToSpare() time.Duration {
	spare := restartTime
	if deadline, ok := c.ctx.Deadline(); ok {
		kept := deadline.Sub(c.began) / 10
		spare = min(spare, time.Until(deadline)-kept)
	}
	if c.within > 0 {
		kept := c.within / 10
		spare = min(spare, c.within-time.Since(c.began)-kept)
	}
	return spare
}

// applyServiceConfigTimeout makes the method's timeout span all attempts, as gRFC A6 requires. It is called only
// after a failure, since a connection has no service config until its first call has begun.
func (c *call) applyServiceConfigTimeout() {
	if c.stopTimeout != nil || c.conn == nil {
		return
	}
	timeout := c.conn.GetMethodConfig(c.method).Timeout
	if timeout == nil || *timeout < 0 {
		return
	}
	limited, cancel := context.WithDeadline(c.ctx.caller, c.began.Add(*timeout))
	c.ctx.limited.Store(&limited)
	c.stopTimeout = cancel
}

// errForCaller is what the caller gets, once the call has ended.
func (c *call) errForCaller() error {
	if c.bareErr != nil {
		return c.bareErr
	}
	return withStatus(&c.ctx, c.Err())
}

// finish frees the call's timer and runs the caller's OnFinish functions, once the last attempt is over.
// Only its first use has any effect.
func (c *call) finish(err error) {
	c.finished.Do(func() {
		if c.stopTimeout != nil {
			c.stopTimeout()
		}
		for _, onFinish := range c.onFinish {
			onFinish(err)
		}
	})
}

// callContext is the caller's context until it is given the service config's deadline. An ebb.Call keeps the
// context that it began with, so this is the only way to give it a deadline later.
type callContext struct {
	caller  context.Context
	limited atomic.Pointer[context.Context]
}

func (c *callContext) current() context.Context {
	if limited := c.limited.Load(); limited != nil {
		return *limited
	}
	return c.caller
}

func (c *callContext) Deadline() (time.Time, bool) { return c.current().Deadline() }
func (c *callContext) Done() <-chan struct{}       { return c.current().Done() }
func (c *callContext) Err() error                  { return c.current().Err() }
func (c *callContext) Value(key any) any           { return c.current().Value(key) }
