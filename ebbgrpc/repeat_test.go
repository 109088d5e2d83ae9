package ebbgrpc_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

// serveAndBreak breaks the connection while the first call's handler runs.
func serveAndBreak(t *testing.T, retries *ebbgrpc.Interceptor) *site {
	conns := make(chan net.Conn, 100)
	return serve(t, retries, firstThen(1, func(n int, stream grpc.ServerStream) error {
		_ = stream.RecvMsg(new(wrapperspb.StringValue))
		(<-conns).Close()
		return hang(n, stream)
	}, echo), grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		conns <- conn
		return conn, err
	}))
}

func TestCallWhoseConnectionBrokeIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	classed := func(class ebb.Class) func(string, error) ebb.Class {
		return func(string, error) ebb.Class { return class }
	}
	eachKind(t, func(t *testing.T, call caller) {
		for _, unsafe := range []*ebbgrpc.Interceptor{
			{}, {Codes: []codes.Code{codes.Unavailable}}, {Classify: classed(ebb.ClassTransient)}, {Idempotent: func(string) bool { return false }},
		} {
			var class ebb.Class
			unsafe.Observer = on(ebb.EventAttempt, func(e ebb.Event) { class = e.Class })
			s := serveAndBreak(t, unsafe)
			err := call(s, t.Context())
			s.want(t, err, codes.Unavailable, 1)
			wantEnding(t, err, ebb.ReasonPermanent, 1)
			if class != ebb.ClassTransient {
				t.Errorf("classed %v", class)
			}
		}
		for _, safe := range []*ebbgrpc.Interceptor{{Policy: quick, Idempotent: everyMethod}, {Policy: quick, Classify: classed(ebb.ClassRefused)}} {
			s := serveAndBreak(t, safe)
			s.want(t, call(s, t.Context()), codes.OK, 2)
		}
	})
}

// This registers a service as generated code does, with a method named for each idempotency_level.
func init() {
	service := &descriptorpb.ServiceDescriptorProto{Name: proto.String("Levels")}
	for name, level := range descriptorpb.MethodOptions_IdempotencyLevel_value {
		service.Method = append(service.Method, &descriptorpb.MethodDescriptorProto{
			Name: &name, InputType: proto.String("Note"), OutputType: proto.String("Note"),
			Options: &descriptorpb.MethodOptions{IdempotencyLevel: descriptorpb.MethodOptions_IdempotencyLevel(level).Enum()},
		})
	}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: proto.String("levels.proto"), Package: proto.String("test"),
		MessageType: []*descriptorpb.DescriptorProto{{Name: proto.String("Note")}}, Service: []*descriptorpb.ServiceDescriptorProto{service},
	}, nil)
	if err == nil {
		err = protoregistry.GlobalFiles.RegisterFile(file)
	}
	if err != nil {
		panic(err)
	}
}

func TestIdempotencyLevel(t *testing.T) {
	for name, calls := range map[string]int64{"IDEMPOTENCY_UNKNOWN": 1, "NO_SIDE_EFFECTS": 2, "IDEMPOTENT": 2, "Missing": 1} {
		s := serveAndBreak(t, &ebbgrpc.Interceptor{Policy: quick})
		err := s.conn.Invoke(t.Context(), "/test.Levels/"+name, wrapperspb.String("hello"), new(wrapperspb.StringValue))
		if s.calls.Load() != calls || (err == nil) != (calls == 2) {
			t.Errorf("%s: got %v after %d calls", name, err, s.calls.Load())
		}
	}
}

func TestCallThatTimedOutIsRepeatedOnlyIfItNeverLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Timeout: time.Second}}
		for _, handle := range []handler{hang, func(n int, stream grpc.ServerStream) error { _ = hang(n, stream); return errUnavailable }} {
			s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error { return handle(0, stream) })
			wantEnding(t, s.unary(t.Context()), ebb.ReasonPermanent, 1)
		}
		wantEnding(t, outOfReach(t, retries).unary(t.Context(), grpc.WaitForReady(true)), ebb.ReasonAttempts, 3)
	})
}

func TestHeadersCommitTheCall(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		s := serve(t, &ebbgrpc.Interceptor{Policy: quick, Idempotent: everyMethod}, func(_ int, stream grpc.ServerStream) error {
			_ = stream.SendHeader(nil)
			return errUnavailable
		})
		err := call(s, t.Context())
		s.want(t, err, codes.Unavailable, 1)
		if status.Convert(err).Message() != "try later" {
			t.Errorf("got %v", status.Convert(err))
		}
	})

	s := serve(t, &ebbgrpc.Interceptor{Policy: quick}, func(n int, stream grpc.ServerStream) error {
		_ = echo(n, stream)
		return errUnavailable
	})
	s.want(t, s.unary(t.Context()), codes.Unavailable, 1)
}

func TestProxysOwnStatusIsTakenAsOverHTTP(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		for code, want := range map[int]int64{429: 3, 502: 1, 503: 1, 504: 1} {
			var requests atomic.Int64
			proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				// grpc-go quotes these in its error, where they must not pass for its own words.
				const words = "no resolver; error while dialing; REFUSED_STREAM; the connection is draining"
				w.Header().Set("Content-Type", "text/plain; note="+words)
				w.WriteHeader(code)
				fmt.Fprint(w, words)
			}))
			proxy.Config.Protocols = new(http.Protocols)
			proxy.Config.Protocols.SetUnencryptedHTTP2(true)
			proxy.Start()
			t.Cleanup(proxy.Close)
			s := &site{conn: connect(t, "passthrough:///"+proxy.Listener.Addr().String(), (&ebbgrpc.Interceptor{Policy: quick}).DialOptions()...)}
			if err := call(s, t.Context()); requests.Load() != want {
				t.Errorf("%d: got %v after %d requests", code, err, requests.Load())
			}
		}
	})
}

// shedder is a balancer that drops every call once it has a connection.
type shedder struct{}

func (shedder) Build(info base.PickerBuildInfo) balancer.Picker {
	if len(info.ReadySCs) == 0 {
		return base.NewErrPicker(balancer.ErrNoSubConnAvailable)
	}
	return base.NewErrPicker(status.Error(codes.Unavailable, "too many calls"))
}

func init() { balancer.Register(base.NewBalancerBuilder("shedder", shedder{}, base.Config{})) }

func TestCallThatTheBalancerDropsGetsOneAttemptAndDoesNotCount(t *testing.T) {
	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		retries := &ebbgrpc.Interceptor{Policy: touchy, Idempotent: everyMethod}
		s := serveInMemory(t, retries, nil, grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"shedder": {}}]}`))
		for range 5 {
			wantEnding(t, call(s, t.Context()), ebb.ReasonPermanent, 1)
		}
		if got := retries.State(s.conn).Breaker; got != ebb.BreakerClosed {
			t.Errorf("the breaker is %v", got)
		}
	})
}

func TestOuterCallRepeatsOnlyWhatIsSafe(t *testing.T) {
	around := func(ctx context.Context, policy ebb.Policy, attempt func(context.Context) error) (attempts int) {
		_ = (&ebb.Retrier{Policy: policy}).Do(ctx, func(ctx context.Context) error {
			attempts++
			return attempt(ctx)
		})
		return attempts
	}
	eachKind(t, func(t *testing.T, call caller) {
		for _, verb := range []string{"%w", "%v"} {
			for name, c := range map[string]struct {
				site     *site
				attempts int
			}{
				"broken":                     {serveAndBreak(t, &ebbgrpc.Interceptor{Policy: quick}), 1},
				"broken on its last attempt": {serveAndBreak(t, &ebbgrpc.Interceptor{Policy: ebb.Policy{Attempts: 1}}), 1},
				"failed":                     {serve(t, new(ebbgrpc.Interceptor), fail(status.Error(codes.Internal, "half done"))), 1},
				"refused":                    {serve(t, &ebbgrpc.Interceptor{Policy: quick}, refuse), 3},
			} {
				got := around(t.Context(), quick, func(ctx context.Context) error { return fmt.Errorf("ordering: "+verb, call(c.site, ctx)) })
				if got != c.attempts {
					t.Errorf("%s, wrapped by %s: %d outer attempts; want %d", name, verb, got, c.attempts)
				}
			}
		}
		s := serve(t, new(ebbgrpc.Interceptor), fail(status.Error(codes.NotFound, "no such key")))
		if got := around(t.Context(), quick, func(ctx context.Context) error { return call(s, ctx) }); got != 1 {
			t.Errorf("NOT_FOUND had %d outer attempts", got)
		}
	})

	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		for attempts, idempotent := range map[int]func(string) bool{1: nil, 3: everyMethod} {
			hanging := func() *site {
				return serveInMemory(t, &ebbgrpc.Interceptor{Idempotent: idempotent}, func(_ any, stream grpc.ServerStream) error { return hang(0, stream) })
			}
			s := hanging()
			if got := around(t.Context(), ebb.Policy{Timeout: time.Second}, func(ctx context.Context) error { return call(s, ctx) }); got != attempts {
				t.Errorf("past the outer timeout: %d attempts; want %d", got, attempts)
			}
			s = hanging()
			if got := around(t.Context(), quick, func(ctx context.Context) error {
				ctx, cancel := context.WithCancel(ctx)
				time.AfterFunc(time.Second, cancel)
				return call(s, ctx)
			}); got != attempts {
				t.Errorf("canceled: %d attempts; want %d", got, attempts)
			}
		}
	})
}

func TestOuterCallMayOpenACommittedStreamAgainIfThatIsSafe(t *testing.T) {
	for calls, idempotent := range map[int]func(string) bool{1: nil, 3: everyMethod} {
		s := serve(t, &ebbgrpc.Interceptor{Policy: quick, Idempotent: idempotent}, func(_ int, stream grpc.ServerStream) error {
			_ = stream.SendHeader(nil)
			return errUnavailable
		})
		err := (&ebb.Retrier{Policy: quick}).Do(t.Context(), func(ctx context.Context) error { return s.firstMessage(ctx) })
		s.want(t, err, codes.Unavailable, calls)
	}
}

func TestInterceptorHeedsAnInnerCall(t *testing.T) {
	var runs int
	inner := grpc.WithChainUnaryInterceptor(func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		return new(ebb.Retrier).Do(ctx, func(context.Context) error {
			runs++
			return ebb.Permanent(errUnavailable)
		})
	})
	s := serve(t, &ebbgrpc.Interceptor{Policy: quick, Idempotent: everyMethod}, echo, inner)
	if err := s.unary(t.Context()); runs != 1 {
		t.Errorf("got %v after %d runs", err, runs)
	}
}
