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
	if retrier := i.retrier(ctx, c.guards, method); policy == *i.inForce() {
		c.Call = retrier.Begin(&c.ctx)
	} else {
		c.Call = retrier.BeginWith(&c.ctx, policy)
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
		return c.numbered(ctx)
	}
	return c.ctx.current()
}

// numbered tells the server how many attempts came before, an outer call's included, as gRFC A6 has it.
func (c *call) numbered(ctx context.Context) context.Context {
	earlier := ebb.Attempt(ctx) - 1 + ebb.Attempt(c.ctx.caller) - 1
	if earlier == 0 {
		return ctx
	}
	sent, _ := metadata.FromOutgoingContext(ctx)
	sent = metadata.Join(sent)
	sent.Set("grpc-previous-rpc-attempts", strconv.Itoa(earlier))
	return metadata.NewOutgoingContext(ctx, sent)
}

// report returns whether a retry is planned.
func (c *call) report(f failure) bool {
	if f.err != nil {
		c.heedServiceConfig()
	}
	return c.settle(c.assess(f))
}

type verdict struct {
	result   ebb.Result
	reach    reach
	asItCame error
}

// assess changes nothing, so the attempts of a race may call it.
func (c *call) assess(f failure) (v verdict) {
	if f.err == nil {
		return v
	}
	if deadline, ok := c.ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		f.expired = true
	}
	v.reach = f.reach(&c.ctx, c.conn)
	v.result = c.interceptor.judge(&c.ctx, c.method, f, v.reach)
	// gRFC A6 forbids this call's retry. If nothing else does, an outer call may start afresh.
	if (f.headers || f.committed) && !v.result.Final && v.result.Class != ebb.ClassPermanent && c.ctx.Err() == nil {
		v.result.Final, v.asItCame = true, f.err
	}
	return v
}

func (c *call) settle(v verdict) (retry bool) {
	c.asItCame, retry = v.asItCame, c.Report(v.result)
	if retry && v.reach == disconnected && c.conn != nil {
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
	if c.release != nil || c.conn == nil {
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
