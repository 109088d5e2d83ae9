package ebbgrpc_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

func withRetryInfo(code codes.Code, delay *durationpb.Duration) error {
	s, _ := status.New(code, "come back").WithDetails(&errdetails.RetryInfo{RetryDelay: delay})
	return s.Err()
}

// Each status comes with no headers before it, which is also how Envoy sends its own.
func TestAWriteIsRepeatedOnlyIfItProvablyNeverRan(t *testing.T) {
	unavailable := func(message string) error { return status.Error(codes.Unavailable, message) }
	exhausted := status.Error(codes.ResourceExhausted, "slow down")
	second := durationpb.New(time.Second)
	pushback := metadata.Pairs("grpc-retry-pushback-ms", "1000")
	refused := metadata.Pairs("ebb-unprocessed", "true")
	handled := metadata.Pairs("ebb-unprocessed", "false")
	listed := []codes.Code{codes.Unavailable, codes.ResourceExhausted, codes.Aborted, codes.Internal}

	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			name         string
			err          error
			trailer      metadata.MD
			codes        []codes.Code
			writes, read int64 // the attempts that each gets
		}{
			{"a pod died", unavailable("upstream connect error or disconnect/reset before headers"), nil, nil, 1, 3},
			{"a route timed out", unavailable("upstream request timeout"), nil, nil, 1, 3},
			{"a handler's own call found no server", unavailable("name resolver error: no addresses"), nil, nil, 1, 3},
			{"unavailable, with a pushback", errUnavailable, pushback, nil, 1, 3},
			{"unavailable, with RetryInfo", withRetryInfo(codes.Unavailable, second), nil, nil, 1, 3},
			{"a gate refused", errUnavailable, refused, nil, 3, 3},
			{"a handler passed on a gate's refusal", errUnavailable, metadata.Join(refused, handled), nil, 1, 3},
			{"a gate's mark on another status", status.Error(codes.Internal, "broken"), refused, listed, 1, 3},
			{"a limit with RetryInfo", withRetryInfo(codes.ResourceExhausted, second), nil, nil, 3, 3},
			{"a limit with a pushback", exhausted, pushback, nil, 3, 3},
			{"a limit with no time", exhausted, nil, nil, 1, 1},
			{"a listed limit with no time", exhausted, nil, listed, 1, 3},
			{"a listed limit with empty RetryInfo", withRetryInfo(codes.ResourceExhausted, nil), nil, listed, 1, 3},
			{"a listed UNAVAILABLE", errUnavailable, nil, listed, 1, 3},
			{"a listed ABORTED", status.Error(codes.Aborted, "conflict"), nil, listed, 1, 3},
		} {
			for idempotent, want := range map[bool]int64{false: c.writes, true: c.read} {
				var runs atomic.Int64
				retries := &ebbgrpc.Interceptor{Codes: c.codes, Idempotent: func(string) bool { return idempotent }}
				s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
					runs.Add(1)
					stream.SetTrailer(c.trailer)
					return c.err
				})
				if err := call(s, t.Context()); runs.Load() != want || status.Code(err) != status.Code(c.err) {
					t.Errorf("%s, idempotent %v: %v after %d attempts; want %d",
						c.name, idempotent, err, runs.Load(), want)
				}
			}
		}
	})
}

func TestNeitherAHedgeNorAnOuterCallRepeatsAWrite(t *testing.T) {
	upload := func(s *site, ctx context.Context, _ ...grpc.CallOption) error {
		stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method)
		if err != nil {
			return err
		}
		_ = stream.SendMsg(wrapperspb.String("hello"))
		_ = stream.CloseSend()
		return receive(stream, "hello")
	}
	for name, call := range map[string]caller{"unary": (*site).unary, "watch": (*site).firstMessage, "upload": upload} {
		synctest.Test(t, func(t *testing.T) {
			var runs atomic.Int64
			var class ebb.Class
			retries := &ebbgrpc.Interceptor{
				Policy:   ebb.Policy{Hedge: time.Millisecond},
				Observer: on(ebb.EventAttempt, func(e ebb.Event) { class = e.Class }),
			}
			s := serveInMemory(t, retries, func(any, grpc.ServerStream) error {
				runs.Add(1)
				time.Sleep(time.Second)
				return errUnavailable
			})
			err := new(ebb.Retrier).Do(t.Context(), func(ctx context.Context) error { return call(s, ctx) })
			if runs.Load() != 1 || class != ebb.ClassTransient {
				t.Errorf("%s: %v after %d attempts, classed %v", name, err, runs.Load(), class)
			}
		})
	}
}
