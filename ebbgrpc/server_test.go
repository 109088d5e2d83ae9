package ebbgrpc_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

const method = "/test.Service/Method"

var (
	quick = ebb.Policy{Base: time.Millisecond}
	// touchy opens its breaker at the second failure, for longer than any test runs.
	touchy = ebb.Policy{Base: time.Millisecond, Breaker: 0.5, BreakerVolume: 2, BreakerWindow: time.Hour, BreakerOpen: time.Hour}

	errUnavailable = status.Error(codes.Unavailable, "try later")
)

// handler serves every method, of any kind. It is told which call this is, from 1.
type handler func(n int, stream grpc.ServerStream) error

// site is a grpc-go server on loopback, and a connection to it.
type site struct {
	address string
	conn    *grpc.ClientConn
	calls   atomic.Int64
}

func serve(t *testing.T, retries *ebbgrpc.Interceptor, handle handler, opts ...grpc.DialOption) *site {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &site{address: listener.Addr().String()}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return handle(int(s.calls.Add(1)), stream)
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	s.conn = connect(t, "passthrough:///"+s.address, append(retries.DialOptions(), opts...)...)
	return s
}

// serveInMemory runs on fake time, where a goroutine that is left behind fails the test. It counts no calls.
func serveInMemory(t *testing.T, retries *ebbgrpc.Interceptor, handle grpc.StreamHandler, opts ...grpc.DialOption) *site {
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer(grpc.UnknownServiceHandler(handle))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	dial := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })
	return &site{conn: connect(t, "passthrough:///memory", append(append(retries.DialOptions(), dial), opts...)...)}
}

func connect(t *testing.T, target string, opts ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(target, append(opts, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// unreachable fails every dial, with no socket.
var unreachable = grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
	return nil, errors.New("connection refused")
})

// outOfReach is for fake time, since its calls wait for a connection.
func outOfReach(t *testing.T, retries *ebbgrpc.Interceptor) *site {
	return &site{conn: connect(t, "passthrough:///service.test", append(retries.DialOptions(), unreachable)...)}
}

func everyMethod(string) bool { return true }

func echo(_ int, stream grpc.ServerStream) error {
	var m wrapperspb.StringValue
	if err := stream.RecvMsg(&m); err != nil {
		return err
	}
	return stream.SendMsg(&m)
}

func hang(_ int, stream grpc.ServerStream) error {
	<-stream.Context().Done()
	return status.FromContextError(stream.Context().Err()).Err()
}

func fail(err error) handler { return func(int, grpc.ServerStream) error { return err } }

// refuse answers as a gate does when it is full, so that a call to any method may be sent again.
func refuse(_ int, stream grpc.ServerStream) error {
	stream.SetTrailer(metadata.Pairs("ebb-unprocessed", "true"))
	return errUnavailable
}

// firstThen serves the first count calls one way, and the rest another.
func firstThen(count int, first, then handler) handler {
	return func(n int, stream grpc.ServerStream) error {
		if n <= count {
			return first(n, stream)
		}
		return then(n, stream)
	}
}

func (s *site) unary(ctx context.Context, opts ...grpc.CallOption) error {
	var reply wrapperspb.StringValue
	err := s.conn.Invoke(ctx, method, wrapperspb.String("hello"), &reply, opts...)
	if err == nil && reply.Value != "hello" {
		return errors.New("the reply is " + reply.Value)
	}
	return err
}

// watch opens a server stream, as generated code does.
func (s *site) watch(ctx context.Context, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method, opts...)
	if err != nil {
		return nil, err
	}
	request := wrapperspb.String("hello")
	if err := stream.SendMsg(request); err != nil {
		return nil, err
	}
	request.Value = "changed after sending"
	return stream, stream.CloseSend()
}

// firstMessage is unary's like, over a server stream.
func (s *site) firstMessage(ctx context.Context, opts ...grpc.CallOption) error {
	stream, err := s.watch(ctx, opts...)
	if err != nil {
		return err
	}
	return receive(stream, "hello")
}

func receive(stream grpc.ClientStream, want string) error {
	var m wrapperspb.StringValue
	err := stream.RecvMsg(&m)
	if err == nil && m.Value != want {
		return errors.New("the message is " + m.Value)
	}
	return err
}

type caller func(*site, context.Context, ...grpc.CallOption) error

// eachKind runs a test that must hold for unary calls and server streams alike.
func eachKind(t *testing.T, test func(*testing.T, caller)) {
	t.Run("unary", func(t *testing.T) { test(t, (*site).unary) })
	t.Run("stream", func(t *testing.T) { test(t, (*site).firstMessage) })
}

func eachKindInFakeTime(t *testing.T, test func(*testing.T, caller)) {
	eachKind(t, func(t *testing.T, call caller) { synctest.Test(t, func(t *testing.T) { test(t, call) }) })
}

func (s *site) want(t *testing.T, err error, code codes.Code, calls int) {
	t.Helper()
	if status.Code(err) != code || int(s.calls.Load()) != calls {
		t.Fatalf("got %v (%v) after %d calls; want %v after %d", status.Code(err), err, s.calls.Load(), code, calls)
	}
}

func wantEnding(t *testing.T, err error, reason ebb.Reason, attempts int) {
	t.Helper()
	var ending *ebb.Error
	if !errors.As(err, &ending) || ending.Reason != reason || ending.Attempts != attempts {
		t.Fatalf("got %v; want the ending %q after %d attempts", err, reason, attempts)
	}
}

// on is an Observer of one kind of event.
func on(kind ebb.EventKind, see func(ebb.Event)) ebb.Observer {
	return func(_ context.Context, e ebb.Event) {
		if e.Kind == kind {
			see(e)
		}
	}
}
