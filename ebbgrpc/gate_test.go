package ebbgrpc_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

// ownRetries makes grpc-go itself try four times.
var ownRetries = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 4, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)

// serveGated has a unary method, a stream of replies at /test.Service/Watch, and the health service.
func serveGated(t *testing.T, gate *ebbgrpc.Gate, unary func(context.Context) error, watch grpc.StreamHandler) (target string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(gate.ServerOptions()...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "test.Service",
		Methods: []grpc.MethodDesc{{MethodName: "Method", Handler: func(_ any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			return intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: method}, func(ctx context.Context, _ any) (any, error) { return new(emptypb.Empty), unary(ctx) })
		}}},
		Streams: []grpc.StreamDesc{{StreamName: "Watch", ServerStreams: true, Handler: watch}, {StreamName: "Chat", ServerStreams: true, ClientStreams: true, Handler: watch}},
	}, nil)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "passthrough:///" + listener.Addr().String()
}

func invokeGated(ctx context.Context, conn *grpc.ClientConn) (trailer metadata.MD, err error) {
	err = conn.Invoke(ctx, method, new(emptypb.Empty), new(emptypb.Empty), grpc.Trailer(&trailer))
	return trailer, err
}

func TestEachMethodIsARouteUnlessItIsUnknown(t *testing.T) {
	var gate ebbgrpc.Gate
	_, _ = gate.Unary(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: method}, func(context.Context, any) (any, error) { return nil, nil })
	for name, service := range map[string]any{"/test.Service/Watch": t, "/secret/Word": nil} {
		_ = gate.Stream(service, idleStream{ctx: t.Context()}, &grpc.StreamServerInfo{FullMethod: name}, func(any, grpc.ServerStream) error { return nil })
	}
	var got []string
	for _, route := range gate.State().Routes {
		got = append(got, route.Name)
	}
	if want := []string{method, "/test.Service/Watch", "POST /*/*"}; !slices.Equal(got, want) {
		t.Errorf("the routes are %q, want %q", got, want)
	}
}

type idleStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s idleStream) Context() context.Context { return s.ctx }

func TestGRPCsOwnRetriesObeyTheGate(t *testing.T) {
	var handled atomic.Int64
	var exhaust atomic.Bool
	conn := connect(t, serveGated(t, &ebbgrpc.Gate{}, func(ctx context.Context) error {
		handled.Add(1)
		if exhaust.Load() {
			return (&ebb.Retrier{Policy: quick}).Do(ctx, func(context.Context) error { return errUnavailable })
		}
		_ = grpc.SetTrailer(ctx, metadata.Pairs("ebb-unprocessed", "true")) // as a proxy would copy it
		return errUnavailable
	}, nil), ownRetries)
	for _, want := range []int64{4, 1} {
		trailer, err := invokeGated(t.Context(), conn)
		if got := handled.Swap(0); got != want || status.Code(err) != codes.Unavailable || !slices.Contains(trailer.Get("ebb-unprocessed"), "false") {
			t.Errorf("%d attempts, want %d; the error is %v, and the trailer %v", got, want, err, trailer)
		}
		exhaust.Store(true)
	}
}

func TestWriteIsRepeatedOnlyIfTheGateRefusedIt(t *testing.T) {
	for _, c := range []struct {
		idempotent, full bool
		handled, refused uint64
	}{{false, false, 1, 0}, {true, false, 3, 0}, {false, true, 1, 3}} {
		gate := &ebbgrpc.Gate{Settings: ebb.GateSettings{Max: 1, Queue: ebb.NoQueue}}
		retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Base: time.Millisecond, Attempts: 3, Budget: ebb.NoBudget}, Idempotent: func(string) bool { return c.idempotent }}
		conn := connect(t, serveGated(t, gate, func(context.Context) error { return errUnavailable }, nil), retries.DialOptions()...)
		var err error
		if c.full {
			_, err = gate.Unary(t.Context(), nil, &grpc.UnaryServerInfo{}, func(context.Context, any) (any, error) { return invokeGated(t.Context(), conn) })
		} else {
			_, err = invokeGated(t.Context(), conn)
		}
		if s := gate.State(); status.Code(err) != codes.Unavailable || s.Admitted != c.handled || s.Refused != c.refused {
			t.Errorf("%+v: the error is %v, and the state %+v", c, err, s)
		}
	}
}

func TestFullGateRefusesAllButHealthChecks(t *testing.T) {
	gate := &ebbgrpc.Gate{Settings: ebb.GateSettings{Max: 1, Queue: ebb.NoQueue}}
	entered := make(chan struct{})
	conn := connect(t, serveGated(t, gate, func(ctx context.Context) error {
		close(entered)
		<-ctx.Done()
		return nil
	}, nil), ownRetries)
	go func() { _, _ = invokeGated(t.Context(), conn) }()
	<-entered
	trailer, err := invokeGated(t.Context(), conn)
	if status.Code(err) != codes.Unavailable || !slices.Equal(trailer.Get("ebb-unprocessed"), []string{"true"}) || gate.State().Refused != 4 {
		t.Errorf("the error is %v, the trailer %v, and the state %+v", err, trailer, gate.State())
	}
	if _, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}); err != nil {
		t.Error(err)
	}
}

func TestGateLetsGoOfStreams(t *testing.T) {
	gate := &ebbgrpc.Gate{}
	running := make(chan []int, 1)
	conn := connect(t, serveGated(t, gate, nil, func(_ any, stream grpc.ServerStream) error {
		before := gate.State().Running
		err := stream.SendMsg(new(emptypb.Empty))
		running <- []int{before, gate.State().Running}
		return err
	}))
	for name, want := range map[string][]int{"Watch": {1, 0}, "Chat": {0, 0}} {
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/test.Service/"+name)
		for err == nil {
			err = stream.RecvMsg(new(emptypb.Empty))
		}
		if got := <-running; !slices.Equal(got, want) || err != io.EOF { //nolint:errorlint // gRPC returns it bare
			t.Errorf("%s: running before and after the first message are %v; it ended with %v", name, got, err)
		}
	}
}
