package ebbgrpc

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/ebbretry/ebb"
)

// call is what unary calls and streams share: an ebb.Call, and the duties
// that grpc-go would carry out for each attempt and that belong to the whole.
type call struct {
	ebb.Call
	interceptor *Interceptor
	conn        *grpc.ClientConn
	guards      *guards
	method      string
	within      time.Duration
	began       time.Time
	ctx         callContext
	release     context.CancelFunc // the timer of the service config's timeout
	asItCame    error              // if set, it is the ending

	opts     []grpc.CallOption // the caller's, without OnFinish
	onFinish []func(error)
	finished sync.Once
}

func (c *call) begin(ctx context.Context, i *Interceptor, conn *grpc.ClientConn, method string, policy ebb.Policy, opts []grpc.CallOption) {
	c.interceptor, c.conn, c.guards, c.method = i, conn, i.guards(conn), method
	c.within, c.began, c.ctx.caller = policy.Within, time.Now(), ctx
	if policy == i.Policy {
		c.Call = c.guards.retrier.Begin(&c.ctx)
	} else {
		c.Call = c.guards.retrier.BeginWith(&c.ctx, policy)
	}
	c.opts = slices.Clip(opts)
	for _, opt := range opts {
		if opt, ok := opt.(grpc.OnFinishCallOption); ok {
			c.onFinish = append(c.onFinish, opt.OnFinish)
		}
	}
	if c.onFinish != nil {
		c.opts = slices.Clip(slices.DeleteFunc(slices.Clone(opts), isOnFinish))
	}
}

func isOnFinish(opt grpc.CallOption) bool {
	_, ok := opt.(grpc.OnFinishCallOption)
	return ok
}

// attemptContext is the caller's own for a first attempt.
func (c *call) attemptContext() context.Context {
	if ctx := c.Context(); ctx != &c.ctx {
		return ctx
	}
	return c.ctx.current()
}

// report returns whether a retry is planned.
func (c *call) report(f failure) bool {
	if f.err == nil {
		return c.Report(ebb.Result{})
	}
	c.heedServiceConfig()
	if deadline, ok := c.ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		f.expired = true
	}
	got := f.reach(&c.ctx, c.conn)
	result := c.interceptor.judge(&c.ctx, c.method, f, got)
	// gRFC A6 forbids this call's retry. If nothing else does, an outer call may start afresh.
	if (f.headers || f.committed) && !result.Final && result.Class != ebb.ClassPermanent && c.ctx.Err() == nil {
		result.Final, c.asItCame = true, f.err
	}
	retry := c.Report(result)
	if retry && got == disconnected && c.conn != nil {
		c.guards.outage.await(&c.ctx, c.conn, c.timeToSpare())
	}
	return retry
}

// timeToSpare leaves a tenth of the call's time for an attempt, which will fail with the connection's own error.
func (c *call) timeToSpare() time.Duration {
	spare := restartTime
	if deadline, ok := c.ctx.Deadline(); ok {
		spare = min(spare, time.Until(deadline)-deadline.Sub(c.began)/10)
	}
	if c.within > 0 {
		spare = min(spare, c.within-c.within/10-time.Since(c.began))
	}
	return spare
}

// heedServiceConfig makes the method's timeout span all attempts, as gRFC A6 has it. It
// waits for a failure, since a connection has no config until its first call has begun.
func (c *call) heedServiceConfig() {
	if c.Attempt() > 1 || c.conn == nil {
		return
	}
	if timeout := c.conn.GetMethodConfig(c.method).Timeout; timeout != nil && *timeout >= 0 {
		limited, cancel := context.WithDeadline(c.ctx.caller, c.began.Add(*timeout))
		c.ctx.limited.Store(&limited)
		c.release = cancel
	}
}

// ending is the error for the caller, once the call has ended.
func (c *call) ending() error {
	if c.asItCame != nil {
		return c.asItCame
	}
	return withStatus(&c.ctx, c.Err())
}

// finish is for when the last attempt is over.
func (c *call) finish(err error) {
	c.finished.Do(func() {
		if c.release != nil {
			c.release()
		}
		for _, tell := range c.onFinish {
			tell(err)
		}
	})
}

// callContext is the caller's context until it is given a deadline, which an ebb.Call has no other way to take once begun.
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
