package ebbgrpc_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

// flakyServer is a health service that refuses its first call, as a full gate would.
func flakyServer() (target string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	var failed atomic.Bool
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if !failed.Swap(true) {
			_ = grpc.SetTrailer(ctx, metadata.Pairs("ebb-unprocessed", "true"))
			return nil, status.Error(codes.Unavailable, "starting")
		}
		return handle(ctx, req)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	return "passthrough:///" + listener.Addr().String(), server.Stop
}

func Example() {
	target, stop := flakyServer()
	defer stop()
	credentials := grpc.WithTransportCredentials(insecure.NewCredentials())

	retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Base: 50 * time.Millisecond, Attempts: 4}}
	conn, err := grpc.NewClient(target, append(retries.DialOptions(), credentials)...)
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}

func ExampleInterceptor_idempotent() {
	target, stop := flakyServer()
	defer stop()

	retries := &ebbgrpc.Interceptor{
		Idempotent: func(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") },
	}

	conn, err := grpc.NewClient(target, append(retries.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}

// A call with one attempt still answers to the guards.
func ExampleWithPolicy() {
	target, stop := flakyServer()
	defer stop()
	conn, err := grpc.NewClient(target, append(new(ebbgrpc.Interceptor).DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	ctx := context.Background()

	ctx = ebbgrpc.WithPolicy(ctx, ebb.Policy{Attempts: 1})

	_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	fmt.Println(status.Code(err))
	// Output: Unavailable
}
