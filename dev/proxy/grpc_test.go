//go:build linux

package proxy_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb/dev/internal/rig"
)

// echoService sends each payload back, and fails if the request asks it to.
type echoService struct {
	testpb.UnimplementedTestServiceServer
	began, canceled chan bool
}

func (echoService) UnaryCall(ctx context.Context, req *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	if values := metadata.ValueFromIncomingContext(ctx, "echo-bin"); values != nil {
		_ = grpc.SetTrailer(ctx, metadata.MD{"echo-bin": values})
	}
	if s := req.GetResponseStatus(); s != nil {
		return nil, status.Error(codes.Code(s.Code), s.Message)
	}
	return &testpb.SimpleResponse{Payload: req.Payload}, nil
}

// EmptyCall runs until its caller leaves.
func (s echoService) EmptyCall(ctx context.Context, _ *testpb.Empty) (*testpb.Empty, error) {
	s.began <- true
	<-ctx.Done()
	s.canceled <- true
	return nil, ctx.Err()
}

func (echoService) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if s := req.GetResponseStatus(); s != nil {
			return status.Error(codes.Code(s.Code), s.Message)
		}
		if err == nil {
			err = stream.Send(&testpb.StreamingOutputCallResponse{Payload: req.Payload})
		}
		if err != nil {
			return err
		}
	}
}

func serveGRPC(t testing.TB) (address string, service echoService) {
	service = echoService{began: make(chan bool, 1), canceled: make(chan bool, 1)}
	server, listener := grpc.NewServer(), listen(t)
	testpb.RegisterTestServiceServer(server, service)
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // it ends when it is stopped
	t.Cleanup(server.Stop)
	return listener.Addr().String(), service
}

func dialGRPC(t testing.TB, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func payload(size int) *testpb.Payload {
	return &testpb.Payload{Body: bytes.Repeat([]byte("0123456"), size/7)}
}

func TestGRPCThroughTwoProxies(t *testing.T) {
	address, service := serveGRPC(t)
	server := startProxy(t, "ebb", "proxy", "--to", "http://"+address, "--gate", "max=1 wait=200ms", "--linger", "1h")
	sidecar := startProxy(t, "ebb", "proxy", "--to", server.url(), "--gate", "off", "--policy", "attempts=2 base=1ms")
	conn := dialGRPC(t, sidecar.address)
	client := testpb.NewTestServiceClient(conn)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	t.Run("unary", func(t *testing.T) {
		for _, size := range []int{0, 100, 3 << 20} {
			got, err := client.UnaryCall(ctx, &testpb.SimpleRequest{Payload: payload(size)})
			rig.Must(t, err)
			if !bytes.Equal(got.GetPayload().GetBody(), payload(size).Body) {
				t.Errorf("%d bytes came back changed", size)
			}
		}
	})

	t.Run("every error, with its trailers", func(t *testing.T) {
		for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
			var trailer metadata.MD
			req := &testpb.SimpleRequest{ResponseStatus: &testpb.EchoStatus{Code: int32(code), Message: "100% ☹"}}
			_, err := client.UnaryCall(metadata.AppendToOutgoingContext(ctx, "echo-bin", "\x00\xff"), req,
				grpc.Trailer(&trailer))
			if s := status.Convert(err); s.Code() != code || s.Message() != "100% ☹" || len(trailer["echo-bin"]) != 1 {
				t.Errorf("%v: got %v, with %v", code, err, trailer)
			}
		}
	})

	t.Run("a stream that the server ends while the client is sending", func(t *testing.T) {
		for _, size := range []int{10, 400_000} {
			stream, err := client.FullDuplexCall(ctx)
			rig.Must(t, err)
			for range 5 {
				rig.Must(t, stream.Send(&testpb.StreamingOutputCallRequest{Payload: payload(size)}))
				got, err := stream.Recv()
				rig.Must(t, err)
				if !bytes.Equal(got.Payload.Body, payload(size).Body) {
					t.Errorf("%d bytes came back changed", size)
				}
			}
			rig.Must(t, stream.Send(&testpb.StreamingOutputCallRequest{
				ResponseStatus: &testpb.EchoStatus{Code: int32(codes.Aborted)},
			}))
			if _, err := stream.Recv(); status.Code(err) != codes.Aborted {
				t.Errorf("it ended with %v", err)
			}
		}
	})

	t.Run("a refusal, a health check and a cancellation", func(t *testing.T) {
		holding, leave := context.WithCancel(ctx)
		defer leave()
		go client.EmptyCall(holding, &testpb.Empty{}) //nolint:errcheck // it is canceled
		rig.Eventually(t, "the call begins", func() bool { return len(service.began) == 1 })

		var trailer metadata.MD
		_, err := client.UnaryCall(ctx, &testpb.SimpleRequest{}, grpc.Trailer(&trailer))
		if status.Code(err) != codes.Unavailable || len(trailer["ebb-unprocessed"]) != 1 {
			t.Errorf("got %v, with %v", err, trailer)
		}
		if refused := server.metric(t, `ebb_gate_requests_total{outcome="refused"}`); refused != 2 {
			t.Errorf("the gate refused %v attempts, and the policy allows 2", refused)
		}
		_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
		rig.Must(t, err)
		leave()
		rig.Eventually(t, "the server hears of it", func() bool { return len(service.canceled) == 1 })
	})
}
