package ebbgrpc_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

func TestServiceConfigsTimeoutSpansAllAttempts(t *testing.T) {
	config := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "timeout": "1s"}]}`)
	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			work, wait, took time.Duration
			code             codes.Code
		}{
			{700 * time.Millisecond, time.Millisecond, time.Second, codes.DeadlineExceeded},
			{time.Minute, time.Millisecond, time.Second, codes.DeadlineExceeded},
			{700 * time.Millisecond, time.Second, 700 * time.Millisecond, codes.Unavailable},
		} {
			retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Base: c.wait, Jitter: ebb.NoJitter, Budget: ebb.NoBudget}, Idempotent: everyMethod}
			s := serveInMemory(t, retries, func(any, grpc.ServerStream) error {
				time.Sleep(c.work)
				return errUnavailable
			}, config)
			for range 2 { // the first finds the connection with no config yet
				start := time.Now()
				if err := call(s, t.Context()); time.Since(start) != c.took || status.Code(err) != c.code {
					t.Errorf("%+v: got %v after %v", c, err, time.Since(start))
				}
			}
		}
		time.Sleep(time.Minute) // for the handlers
	})
}

func TestOnFinishRunsOnceWithTheCallsStatus(t *testing.T) {
	readToTheEnd := func(s *site, ctx context.Context, opts ...grpc.CallOption) error {
		stream, err := s.watch(ctx, opts...)
		for err == nil {
			err = stream.RecvMsg(new(wrapperspb.StringValue))
		}
		return err
	}
	synctest.Test(t, func(t *testing.T) {
		for _, call := range []caller{(*site).unary, readToTheEnd} {
			check := func(s *site, want codes.Code, opts ...grpc.CallOption) {
				var got []codes.Code
				_ = call(s, t.Context(), append(opts, grpc.OnFinish(func(err error) { got = append(got, status.Code(err)) }))...)
				onReturn := len(got)
				synctest.Wait()
				if onReturn != 1 || !slices.Equal(got, []codes.Code{want}) {
					t.Errorf("OnFinish had %v; want %v", got, want)
				}
			}
			retries := &ebbgrpc.Interceptor{Policy: quick}
			check(failingInMemory(t, retries, 2, echo), codes.OK)
			check(failingInMemory(t, retries, 3, echo), codes.Unavailable)
			check(failingInMemory(t, retries, 0, echo), codes.ResourceExhausted, grpc.MaxCallSendMsgSize(1))
			check(outOfReach(t, retries), codes.Unavailable)
		}
	})
}

func failingInMemory(t *testing.T, retries *ebbgrpc.Interceptor, failures int, then handler) *site {
	var calls atomic.Int64
	handle := firstThen(failures, refuse, then)
	return serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error { return handle(int(calls.Add(1)), stream) })
}

func TestOnFinishOfAStreamThatNoOneReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct{ read, closeConn bool }{{false, false}, {true, false}, {true, true}} {
			s := failingInMemory(t, &ebbgrpc.Interceptor{Policy: quick}, 1, func(n int, stream grpc.ServerStream) error {
				_ = echo(n, stream)
				return hang(n, stream)
			})
			ctx, cancel := context.WithCancel(t.Context())
			finished := make(chan error, 3)
			stream, err := s.watch(ctx, grpc.OnFinish(func(err error) { finished <- err }))
			if err == nil && c.read {
				err = receive(stream, "hello")
			}
			synctest.Wait()
			if err != nil || len(finished) != 0 {
				t.Fatalf("got %v, and OnFinish ran %d times for an open stream", err, len(finished))
			}
			if c.closeConn {
				s.conn.Close()
			} else {
				cancel()
			}
			synctest.Wait()
			if len(finished) != 1 || status.Code(<-finished) != codes.Canceled {
				t.Errorf("%+v: OnFinish did not run once, with CANCELLED", c)
			}
			cancel()
		}
	})
}
