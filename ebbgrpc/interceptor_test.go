package ebbgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

func TestZeroValueRetriesARefusal(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		s := serve(t, new(ebbgrpc.Interceptor), firstThen(2, refuse, echo))
		s.want(t, call(s, t.Context()), codes.OK, 3)
	})
}

func TestCodes(t *testing.T) {
	counted := map[codes.Code]ebb.Class{
		codes.Unavailable: ebb.ClassTransient, codes.Internal: ebb.ClassTransient, codes.Unknown: ebb.ClassTransient,
		codes.DataLoss: ebb.ClassTransient, codes.DeadlineExceeded: ebb.ClassTimeout, codes.ResourceExhausted: ebb.ClassRateLimited,
	}
	eachKind(t, func(t *testing.T, call caller) {
		for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
			sent, _ := status.New(code, "as it was").WithDetails(&errdetails.ErrorInfo{Reason: "DETAIL"})
			var class ebb.Class
			observer := on(ebb.EventAttempt, func(e ebb.Event) { class = e.Class })
			retries := &ebbgrpc.Interceptor{Policy: quick, Idempotent: everyMethod, Observer: observer}
			s := serve(t, retries, fail(sent.Err()))
			err := call(s, t.Context())
			if code == codes.Unavailable {
				s.want(t, err, code, 3)
				wantEnding(t, err, ebb.ReasonAttempts, 3)
			} else {
				s.want(t, err, code, 1)
			}
			if got, ok := status.FromError(err); !ok || !proto.Equal(got.Proto(), sent.Proto()) || !errors.Is(err, sent.Err()) {
				t.Errorf("%v came back as %v", sent, got)
			}
			if want, ok := counted[code]; ok && class != want || !ok && class != ebb.ClassPermanent {
				t.Errorf("%v is classed %v", code, class)
			}

			retries = &ebbgrpc.Interceptor{Policy: quick, Idempotent: everyMethod, Codes: []codes.Code{code}}
			s = serve(t, retries, fail(sent.Err()))
			s.want(t, call(s, t.Context()), code, 3)
		}
	})
}

func TestAnswerReadsAsItWouldWithoutEbb(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		sent := status.Error(codes.NotFound, "no such key")
		err := call(serve(t, new(ebbgrpc.Interceptor), fail(sent)), t.Context())
		if wantEnding(t, err, ebb.ReasonPermanent, 1); err.Error() != sent.Error() {
			t.Errorf("got %q", err)
		}
	})
}

func TestResourceExhaustedIsRetriedWithRetryInfo(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		quota, _ := status.New(codes.ResourceExhausted, "slow down").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Millisecond)})
		s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, firstThen(2, fail(quota.Err()), echo))
		s.want(t, call(s, t.Context()), codes.OK, 3)

		s = serve(t, &ebbgrpc.Interceptor{Policy: quick, Codes: []codes.Code{codes.Unavailable}}, fail(quota.Err()))
		s.want(t, call(s, t.Context()), codes.ResourceExhausted, 1)
	})
}

func TestGuardStopsTheRetryAfterItsWait(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		sent, _ := status.New(codes.Unavailable, "busy").WithDetails(&errdetails.ErrorInfo{Reason: "DETAIL"})
		var s *site
		retries := &ebbgrpc.Interceptor{Policy: touchy, Observer: on(ebb.EventWait, func(ebb.Event) {
			_ = s.unary(t.Context()) // another call fails, and opens the breaker
		})}
		retries.Policy.BreakerVolume, retries.Idempotent = 3, everyMethod
		s = serve(t, retries, firstThen(1, echo, func(n int, stream grpc.ServerStream) error {
			stream.SetTrailer(metadata.Pairs("call", fmt.Sprint(n)))
			return sent.Err()
		}))
		s.want(t, s.unary(t.Context()), codes.OK, 1)
		var trailer metadata.MD
		err := call(s, t.Context(), grpc.Trailer(&trailer))
		wantEnding(t, err, ebb.ReasonBreaker, 1)
		if got := status.Convert(err); !proto.Equal(got.Proto(), sent.Proto()) || strings.Join(trailer["call"], "") != "2" {
			t.Errorf("got %v, with the trailer %v", got, trailer)
		}
	})
}

func TestPanicInAHookHoldsNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		failures := 0
		retries := &ebbgrpc.Interceptor{Policy: quick, Classify: func(string, error) ebb.Class {
			if failures++; failures == 2 {
				panic("in Classify")
			}
			return 0
		}}
		s := serve(t, retries, refuse)
		defer func() {
			if recover() == nil || retries.State(s.conn).Retrying != 0 {
				t.Error("the panic was lost, or the call still counts as retrying")
			}
		}()
		_ = call(s, t.Context())
	})
}

func TestClassifyAndWithPolicy(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		s := serve(t, &ebbgrpc.Interceptor{Policy: quick, Classify: func(name string, _ error) ebb.Class {
			if name == method {
				return ebb.ClassPermanent
			}
			return 0
		}}, refuse)
		s.want(t, call(s, t.Context()), codes.Unavailable, 1)

		s = serve(t, &ebbgrpc.Interceptor{Policy: quick}, refuse)
		s.want(t, call(s, ebbgrpc.WithPolicy(t.Context(), ebb.Policy{Base: time.Millisecond, Attempts: 5})), codes.Unavailable, 5)
		s.want(t, call(s, ebbgrpc.WithPolicy(t.Context(), ebb.Policy{Base: -1})), codes.Internal, 5)
	})
}

func TestPushbackAndRetryInfo(t *testing.T) {
	const own, stop = time.Millisecond, time.Duration(0)
	eachKind(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			pushback []string
			info     *durationpb.Duration
			want     time.Duration
		}{
			{[]string{"7000"}, nil, 7 * time.Second},
			{nil, durationpb.New(9 * time.Second), 9 * time.Second},
			{[]string{"7000"}, durationpb.New(time.Second), 7 * time.Second},
			{[]string{"0"}, nil, own},
			{nil, durationpb.New(-time.Second), own},
			{[]string{"-1"}, nil, stop}, {[]string{"soon"}, nil, stop}, {[]string{"1", "2"}, nil, stop},
			{[]string{"120001"}, nil, stop}, {[]string{"9223372036854775807"}, nil, stop},
			{nil, &durationpb.Duration{Seconds: 1 << 62}, stop},
			{[]string{"100000"}, nil, stop}, // past the deadline
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
			var planned time.Duration
			s := serve(t, &ebbgrpc.Interceptor{
				Policy:     ebb.Policy{Base: own, Jitter: ebb.NoJitter},
				Idempotent: everyMethod,
				Observer:   on(ebb.EventWait, func(e ebb.Event) { planned = e.Duration; cancel() }),
			}, func(_ int, stream grpc.ServerStream) error {
				stream.SetTrailer(metadata.MD{"grpc-retry-pushback-ms": c.pushback})
				busy, _ := status.New(codes.Unavailable, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: c.info})
				return busy.Err()
			})
			err := call(s, ctx)
			cancel()
			if planned != c.want || c.want == stop && status.Code(err) != codes.Unavailable {
				t.Errorf("pushback %q, RetryInfo %v: planned %v and returned %v; want %v", c.pushback, c.info, planned, err, c.want)
			}
		}
	})
}

func TestContextEnds(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s := serve(t, &ebbgrpc.Interceptor{
			Policy: ebb.Policy{Base: time.Hour}, Observer: on(ebb.EventWait, func(ebb.Event) { cancel() }),
		}, refuse)
		err := call(s, ctx)
		s.want(t, err, codes.Canceled, 1)
		if !errors.Is(err, context.Canceled) || !errors.Is(err, errUnavailable) {
			t.Errorf("%v lacks the context's error or the last status", err)
		}
		s.want(t, call(s, ctx), codes.Canceled, 1)

		s = serve(t, &ebbgrpc.Interceptor{Policy: quick}, hang)
		ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		for range 2 { // in the attempt, then before it
			if err := call(s, ctx); status.Code(err) != codes.DeadlineExceeded {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAttemptTimeout(t *testing.T) {
	impatient := ebb.Policy{Curve: ebb.NoWait, Attempts: 200, Timeout: 50 * time.Millisecond}
	s := serve(t, &ebbgrpc.Interceptor{Policy: impatient, Idempotent: everyMethod}, firstThen(1, hang, echo))
	if err := s.unary(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestEachConnectionHasItsOwnGuards(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		retries := &ebbgrpc.Interceptor{Policy: touchy}
		ill, well := serve(t, retries, refuse), serve(t, retries, echo)
		ill.want(t, call(ill, t.Context()), codes.Unavailable, 3)
		for _, err := range []error{ill.unary(t.Context()), ill.firstMessage(t.Context())} {
			ill.want(t, err, codes.Unavailable, 3)
			wantEnding(t, err, ebb.ReasonBreaker, 0)
		}
		well.want(t, call(well, t.Context()), codes.OK, 1)
	})
}

func TestBudgetHoldsAcrossGoroutines(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		s := serve(t, &ebbgrpc.Interceptor{Policy: ebb.Policy{Curve: ebb.NoWait}}, refuse)
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() { _ = call(s, t.Context()) })
		}
		callers.Wait()
		if calls := s.calls.Load(); calls <= 100 || calls > 122 {
			t.Errorf("100 calls made %d attempts; want some retries, and no more than the reserve and the first call's", calls)
		}
	})
}

func TestABrokenMethodDoesNotCostTheOthersTheirRetries(t *testing.T) {
	const broken = "/test.Service/Broken"
	synctest.Test(t, func(t *testing.T) {
		retries := &ebbgrpc.Interceptor{Idempotent: everyMethod}
		var attempts atomic.Int64
		s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
			if name, _ := grpc.MethodFromServerStream(stream); name == broken || attempts.Add(1)%2 == 1 {
				time.Sleep(time.Second)
				return errUnavailable
			}
			return echo(0, stream)
		})
		invoke := func(name string) error {
			return s.conn.Invoke(t.Context(), name, wrapperspb.String("a"), new(wrapperspb.StringValue))
		}
		for range 10 {
			for range 30 {
				_ = invoke(broken)
			}
			if err := invoke(method); err != nil {
				t.Fatal(err)
			}
		}
		if limits := retries.Limits(); len(limits) != 1 || limits[0].Route != broken {
			t.Errorf("got %v", limits)
		}
	})
}

func TestCallersMistakesDoNotCount(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		retries := &ebbgrpc.Interceptor{Policy: touchy, Codes: []codes.Code{codes.ResourceExhausted}}
		s := serve(t, retries, echo)
		for range 5 {
			if err := call(s, t.Context(), grpc.MaxCallSendMsgSize(1)); status.Code(err) != codes.ResourceExhausted {
				t.Fatalf("got %v", err)
			}
		}
		if state := retries.State(s.conn); state.Breaker != ebb.BreakerClosed {
			t.Errorf("messages that were too big left the guards at %+v", state)
		}
	})
}

func TestNotFoundIsAHealthyAnswer(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		policy := ebb.Policy{Curve: ebb.NoWait, Breaker: 0.5, BreakerWindow: time.Hour}
		s := serve(t, &ebbgrpc.Interceptor{Policy: policy}, func(n int, stream grpc.ServerStream) error {
			if n%9 == 0 {
				return refuse(n, stream)
			}
			return status.Error(codes.NotFound, "no such key")
		})
		for n := range 300 {
			if err := call(s, t.Context()); status.Code(err) != codes.NotFound {
				t.Fatalf("call %d got %v", n, err)
			}
		}
	})
}

func TestServerOutOfReach(t *testing.T) {
	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		var classes []string
		retries := &ebbgrpc.Interceptor{Policy: quick, Observer: on(ebb.EventAttempt, func(e ebb.Event) {
			classes = append(classes, e.Name+" "+e.Class.String())
		})}
		s := &site{conn: connect(t, "passthrough://me:SECRET@registry.test/orders?token=SECRET", append(retries.DialOptions(), unreachable)...)}
		err := call(s, t.Context())
		s.want(t, err, codes.Unavailable, 0)
		if len(classes) != 3 || classes[0] != "registry.test/orders refused" || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v after %q", err, classes)
		}
	})
}

func TestCallersOptionsSeeTheLastAttempt(t *testing.T) {
	s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, firstThen(1, refuse, func(n int, stream grpc.ServerStream) error {
		stream.SetTrailer(metadata.MD{"seen": metadata.ValueFromIncomingContext(stream.Context(), "note")})
		return echo(n, stream)
	}))
	var trailer metadata.MD
	s.want(t, s.unary(metadata.AppendToOutgoingContext(t.Context(), "note", "once"), grpc.Trailer(&trailer)), codes.OK, 2)
	if got := strings.Join(trailer["seen"], ","); got != "once" {
		t.Errorf("the trailer has %q", got)
	}
}

func TestBesideGRPCsOwnRetries(t *testing.T) {
	config := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 4,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)
	retries := &ebbgrpc.Interceptor{Policy: quick}
	s := serve(t, retries, func(_ int, stream grpc.ServerStream) error {
		// Newer grpc-go loses the status if its own retries run out while it is still sending.
		_ = stream.RecvMsg(new(emptypb.Empty))
		return refuse(0, stream)
	}, config)
	s.want(t, s.unary(t.Context()), codes.Unavailable, 3)

	s.calls.Store(0)
	s.conn = connect(t, "passthrough:///"+s.address, grpc.WithUnaryInterceptor(retries.Unary), config)
	s.want(t, s.unary(t.Context()), codes.Unavailable, 3*4)
}

// DialOptions turns a service config's retries off, so ebb has to make those that grpc-go would have made.
func TestWhatAServiceConfigRetriesIsStillRetried(t *testing.T) {
	config := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
		"retryableStatusCodes": ["UNAVAILABLE", "ABORTED"]}}]}`)
	eachKind(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			code     codes.Code
			failures int
			want     codes.Code
			calls    int
		}{
			{codes.Unavailable, 1, codes.OK, 2},
			{codes.Aborted, 1, codes.OK, 2},
			{codes.Unavailable, 2, codes.Unavailable, 2}, // The config allows no third run.
			{codes.Internal, 1, codes.Internal, 1},
		} {
			failOnceRead := func(_ int, stream grpc.ServerStream) error {
				_ = stream.RecvMsg(new(emptypb.Empty))
				return status.Error(c.code, "no")
			}
			s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, firstThen(c.failures, failOnceRead, echo), config)
			withoutEbb := connect(t, "passthrough:///"+s.address, config)
			for _, s.conn = range []*grpc.ClientConn{withoutEbb, s.conn} {
				s.calls.Store(0)
				s.want(t, call(s, t.Context()), c.want, c.calls)
			}
		}
	})
}

func TestGuardsGoWithTheirConnection(t *testing.T) {
	var guards weak.Pointer[ebb.Retrier]
	retries := &ebbgrpc.Interceptor{Policy: quick, Observer: on(ebb.EventEnd, func(e ebb.Event) { guards = weak.Make(e.Retrier) })}
	conn, err := grpc.NewClient("passthrough:///service.test", append(retries.DialOptions(), unreachable, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	wantEnding(t, (&site{conn: conn}).unary(ebbgrpc.WithPolicy(t.Context(), ebb.Policy{Attempts: 1})), ebb.ReasonAttempts, 1)
	conn.Close()
	for start := time.Now(); guards.Value() != nil; {
		if time.Since(start) > time.Minute {
			t.Fatal("the guards outlive the connection")
		}
		runtime.GC()
	}
	runtime.KeepAlive(retries)
}
