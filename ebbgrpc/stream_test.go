package ebbgrpc_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

func (s *site) mustWatch(t *testing.T) grpc.ClientStream {
	t.Helper()
	stream, err := s.watch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func TestNoRetryOnceAMessageIsReceived(t *testing.T) {
	s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, func(n int, stream grpc.ServerStream) error {
		_ = echo(n, stream)
		stream.SetTrailer(metadata.Pairs("last", "word"))
		return errUnavailable
	})
	stream := s.mustWatch(t)
	s.want(t, receive(stream, "hello"), codes.OK, 1)
	s.want(t, receive(stream, ""), codes.Unavailable, 1)
	if len(stream.Trailer()["last"]) != 1 {
		t.Errorf("the trailer is %v", stream.Trailer())
	}
}

func TestEmptyStreamIsASuccess(t *testing.T) {
	var reason ebb.Reason
	s := serve(t, &ebbgrpc.Interceptor{Policy: quick, Observer: on(ebb.EventEnd, func(e ebb.Event) { reason = e.Reason })},
		firstThen(1, refuse, fail(nil)))
	stream := s.mustWatch(t)
	for range 2 {
		if err := receive(stream, ""); err != io.EOF || reason != ebb.ReasonSuccess { //nolint:errorlint // callers compare it so
			t.Fatalf("got %v, and the ending %q", err, reason)
		}
	}
}

func TestTimeoutNeverEndsAnOpenStream(t *testing.T) {
	const timeout = 50 * time.Millisecond
	s := serve(t, &ebbgrpc.Interceptor{Policy: ebb.Policy{Curve: ebb.NoWait, Attempts: 200, Timeout: timeout}}, func(_ int, stream grpc.ServerStream) error {
		for range 2 {
			time.Sleep(3 * timeout) // sockets cannot run in fake time
			_ = stream.SendMsg(wrapperspb.String("news"))
		}
		return nil
	})
	stream := s.mustWatch(t)
	if err := errors.Join(receive(stream, "news"), receive(stream, "news")); err != nil {
		t.Fatal(err)
	}
}

func TestQuietStreamThatWasRetriedHoldsUpNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Curve: ebb.NoWait, Attempts: 30, Timeout: time.Second}}
		var calls atomic.Int32
		s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
			if calls.Add(1) == 2 {
				return hang(2, stream)
			}
			return refuse(0, stream)
		})
		stream := s.mustWatch(t)
		go func() { _ = receive(stream, "") }()
		time.Sleep(time.Minute)
		wantEnding(t, s.unary(t.Context()), ebb.ReasonAttempts, 30)
	})
}

func TestTimeoutLimitsTheOpening(t *testing.T) {
	retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Curve: ebb.NoWait, Timeout: 5 * time.Millisecond}}
	s := serve(t, retries, echo, unreachable)
	_, err := s.watch(t.Context(), grpc.WaitForReady(true))
	s.want(t, err, codes.DeadlineExceeded, 0)
	wantEnding(t, err, ebb.ReasonAttempts, 3)
}

func TestStreamsLeaveTheAdaptiveTimeoutAlone(t *testing.T) {
	retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Timeout: ebb.AdaptiveTimeout, TimeoutMin: time.Millisecond}}
	s := serve(t, retries, echo)
	s.want(t, s.firstMessage(t.Context()), codes.OK, 1)
	if got := retries.State(s.conn).Timeout; got != time.Second {
		t.Errorf("the timeout moved to %v", got)
	}
}

func TestHeaderComesFromTheAttemptThatIsKept(t *testing.T) {
	for _, concurrent := range []bool{false, true} {
		s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, firstThen(2, refuse, func(n int, stream grpc.ServerStream) error {
			_ = stream.SetHeader(metadata.Pairs("from", "third"))
			return echo(n, stream)
		}))
		stream := s.mustWatch(t)
		var reader sync.WaitGroup
		reader.Go(func() {
			if header, err := stream.Header(); len(header["from"]) != 1 {
				t.Errorf("the header is %v, %v", header, err)
			}
		})
		if !concurrent {
			reader.Wait()
		}
		s.want(t, receive(stream, "hello"), codes.OK, 3)
		reader.Wait()
	}
}

func TestHeaderOfAStreamThatFails(t *testing.T) {
	s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, refuse)
	stream := s.mustWatch(t)
	if header, err := stream.Header(); header != nil || err != nil {
		t.Errorf("got %v, %v; want the status left for RecvMsg", header, err)
	}
	s.want(t, receive(stream, ""), codes.Unavailable, 3)
}

func TestNoRetryOnceTheCallerHasTheContext(t *testing.T) {
	s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, refuse)
	stream := s.mustWatch(t)
	stream.Context()
	s.want(t, receive(stream, ""), codes.Unavailable, 1)
}

func TestClientStreams(t *testing.T) {
	twoWay := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	open := func(s *site) grpc.ClientStream {
		stream, err := s.conn.NewStream(t.Context(), twoWay, method)
		if err != nil {
			t.Fatal(err)
		}
		return stream
	}

	t.Run("send and receive at once", func(t *testing.T) {
		s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, func(n int, stream grpc.ServerStream) error {
			for echo(n, stream) == nil {
				continue
			}
			return nil
		})
		stream := open(s)
		go func() {
			for range 100 {
				_ = stream.SendMsg(wrapperspb.String("hello"))
			}
			_ = stream.CloseSend()
		}()
		received := 0
		for receive(stream, "hello") == nil {
			received++
		}
		if received != 100 {
			t.Errorf("received %d", received)
		}
	})

	t.Run("a failure counts and is not repeated", func(t *testing.T) {
		retries := &ebbgrpc.Interceptor{Policy: touchy}
		s := serve(t, retries, refuse)
		for n := range 2 {
			stream := open(s)
			_ = stream.SendMsg(wrapperspb.String("hello"))
			s.want(t, receive(stream, ""), codes.Unavailable, n+1)
		}
		if got := retries.State(s.conn).Breaker; got != ebb.BreakerOpen {
			t.Errorf("the breaker is %v", got)
		}
	})

	t.Run("the opening is retried", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			_, err := outOfReach(t, &ebbgrpc.Interceptor{Policy: quick}).conn.NewStream(t.Context(), twoWay, method)
			wantEnding(t, err, ebb.ReasonAttempts, 3)
		})
	})
}

func TestAbandonedStreamHoldsNothing(t *testing.T) {
	ended := make(chan ebb.Reason, 1)
	retries := &ebbgrpc.Interceptor{Policy: quick, Observer: on(ebb.EventEnd, func(e ebb.Event) { ended <- e.Reason })}
	s := serve(t, retries, firstThen(1, refuse, func(n int, stream grpc.ServerStream) error {
		_ = stream.SendHeader(nil)
		return hang(n, stream)
	}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := s.watch(ctx)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stream.Header(); err != nil || s.calls.Load() != 2 {
		t.Fatalf("got %v after %d calls", err, s.calls.Load())
	}
	cancel()
	if reason := <-ended; reason != ebb.ReasonCanceled || retries.State(s.conn).Retrying != 0 {
		t.Errorf("the call ended as %q, leaving %+v", reason, retries.State(s.conn))
	}
}

func TestReadAfterTheContextEndedGivesTheReason(t *testing.T) {
	for reason, code := range map[ebb.Reason]codes.Code{ebb.ReasonCanceled: codes.Canceled, ebb.ReasonDeadline: codes.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			s := serveInMemory(t, &ebbgrpc.Interceptor{}, func(_ any, stream grpc.ServerStream) error { return hang(0, stream) })
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			stream, err := s.watch(ctx)
			if err != nil {
				t.Fatal(err)
			}
			if reason == ebb.ReasonCanceled {
				cancel()
			}
			<-ctx.Done()
			synctest.Wait()
			err = receive(stream, "")
			wantEnding(t, err, reason, 1)
			if status.Code(err) != code {
				t.Errorf("got %v; want %v", err, code)
			}
		})
	}
}
