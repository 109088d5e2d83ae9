package ebbgrpc

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/ebbretry/ebb"
)

// race is a unary call's first attempt and its hedge. Each has a reply and outputs of its own, so that neither
// writes to the caller's while the other is running.
type race struct {
	call      *unary
	replyType protoreflect.MessageType
	opts      []grpc.CallOption // They are the call's, without those that ask for outputs.

	// Each attempt holds sending for reading while it uses the request. The caller may change the request once
	// it has the reply, so the call takes the lock before it returns, and sets over to stop a late starter.
	sending sync.RWMutex
	over    bool
}

// entrant is one attempt of a race.
type entrant struct {
	reply   proto.Message
	outputs outputs
	verdict verdict
}

// sendHedged makes and reports the first attempt, with a hedge if it is slow. The caller gets the reply and the
// outputs of the winner.
func (u *unary) sendHedged(reply proto.Message) {
	r := race{
		call:      u,
		replyType: reply.ProtoReflect().Type(),
		opts:      slices.DeleteFunc(slices.Clone(u.opts), asksForOutput),
	}
	winner, _, release := ebb.Race(&u.Call, r.send, nil)
	release()
	r.sending.Lock()
	r.over = true
	r.sending.Unlock()

	winner.outputs.copyTo(u.opts)
	if winner.verdict.result.Err == nil {
		proto.Reset(reply)
		proto.Merge(reply, winner.reply)
	} else {
		u.applyServiceConfigTimeout()
	}
	u.reportVerdict(winner.verdict)
}

// send makes one attempt of the race. An attempt that has lost is not judged, so the user's Classify never sees a
// cancellation that ebb itself caused.
func (r *race) send(ctx context.Context, timeout time.Duration) (*entrant, ebb.Result) {
	r.sending.RLock()
	defer r.sending.RUnlock()
	e := &entrant{reply: r.replyType.New().Interface()}
	e.verdict.result.Err = context.Canceled
	if r.lost(ctx) {
		return e, e.verdict.result
	}
	f := r.call.send(r.call.numbered(ctx), timeout, e.reply, r.opts, &e.outputs)
	if !r.lost(ctx) {
		e.verdict = r.call.assess(f)
		e.verdict.result.Provisional = mayBeCausedByHedge(r.call.method, f.err)
	}
	return e, e.verdict.result
}

// lost reports whether the other attempt has won: this one's context has then ended, though the call's has not.
func (r *race) lost(attempt context.Context) bool {
	return r.over || attempt.Err() != nil && r.call.ctx.Err() == nil
}

// mayBeCausedByHedge reports whether err is an answer that a write gets once its own hedge has overtaken it, as a
// delete gets NOT_FOUND.
func mayBeCausedByHedge(method string, err error) bool {
	switch status.Code(err) {
	case codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.Aborted:
		return idempotencyLevel(method) != descriptorpb.MethodOptions_NO_SIDE_EFFECTS
	}
	return false
}

func asksForOutput(opt grpc.CallOption) bool {
	switch opt.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption:
		return true
	}
	return false
}

// copyTo gives the outputs to those of the caller's options that ask for them.
func (o *outputs) copyTo(opts []grpc.CallOption) {
	for _, opt := range opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = o.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = o.trailer
		case grpc.PeerCallOption:
			*opt.PeerAddr = o.server
		}
	}
}
