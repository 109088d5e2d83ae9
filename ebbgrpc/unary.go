package ebbgrpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
)

// Unary is a [grpc.UnaryClientInterceptor].
func (i *Interceptor) Unary(
	ctx context.Context, method string, req, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	u := unary{call: call{interceptor: i, conn: conn, method: method}, req: req, invoke: invoke}
	u.begin(ctx, i.policy(ctx), opts)
	defer u.Close()
	for u.Next() {
		// A hedge needs a reply of its own, and only a protobuf message can be made afresh and copied back.
		if message, ok := reply.(proto.Message); ok && u.MayHedge() && i.idempotent(method) {
			u.sendHedged(message)
		} else {
			u.report(u.send(u.attemptContext(), u.Timeout(), reply, u.opts, new(outputs)))
		}
	}
	err := u.errForCaller()
	u.finish(err)
	return err
}

// unary is a call with one request and one reply.
type unary struct {
	call
	req    any
	invoke grpc.UnaryInvoker
}

// outputs is what grpc-go tells of one attempt through call options.
type outputs struct {
	header  metadata.MD
	trailer metadata.MD
	server  peer.Peer // It is set only if the attempt opened a stream.
}

// send makes one attempt, and fills in reply and out. A timeout of 0 is none.
func (u *unary) send(
	ctx context.Context, timeout time.Duration, reply any, opts []grpc.CallOption, out *outputs,
) failure {
	var deadline time.Time
	if timeout > 0 {
		var cancel context.CancelFunc
		deadline = time.Now().Add(timeout)
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	opts = append(slices.Clip(opts), grpc.Header(&out.header), grpc.Trailer(&out.trailer), grpc.Peer(&out.server))
	err := u.invoke(ctx, u.method, u.req, reply, u.conn, opts...)
	return failure{
		err:      err,
		trailer:  out.trailer,
		unopened: out.server.Addr == nil,
		headers:  out.header != nil,
		// The server knows the deadline too, and may report it before the context does. So the clock decides.
		expired: timeout > 0 && time.Until(deadline) <= 0,
	}
}
