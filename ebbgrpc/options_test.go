package ebbgrpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

func TestAPushbackPastMaxPushbackEndsTheCall(t *testing.T) {
	for milliseconds, want := range map[string]int{"1000": 3, "1001": 1} {
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			refuse := func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
				attempts++
				for _, opt := range opts {
					if trailer, ok := opt.(grpc.TrailerCallOption); ok {
						*trailer.TrailerAddr = metadata.Pairs("grpc-retry-pushback-ms", milliseconds)
					}
				}
				return status.Error(codes.ResourceExhausted, "slow down")
			}
			retries := &ebbgrpc.Interceptor{MaxPushback: time.Second}
			err := retries.Unary(t.Context(), method, nil, nil, nil, refuse)
			if attempts != want || status.Code(err) != codes.ResourceExhausted {
				t.Errorf("a pushback of %s ms gave %d attempts and %v, want %d", milliseconds, attempts, err, want)
			}
		})
	}
}

func TestAFullGateAdmitsWhatPriorityExempts(t *testing.T) {
	const exempt = "/test.Service/Status"
	gate := &ebbgrpc.Gate{
		Settings: ebb.GateSettings{Max: 1, Queue: ebb.NoQueue},
		Priority: func(_ context.Context, fullMethod string) ebb.Priority {
			if fullMethod == exempt {
				return ebb.PriorityExempt
			}
			return ebb.PriorityNormal
		},
	}
	call := func(fullMethod string, handle func()) codes.Code {
		info := &grpc.UnaryServerInfo{FullMethod: fullMethod}
		_, err := gate.Unary(t.Context(), nil, info, func(context.Context, any) (any, error) {
			handle()
			return nil, nil
		})
		return status.Code(err)
	}
	var usual, exempted codes.Code
	call(method, func() {
		usual = call(method, func() {})
		exempted = call(exempt, func() {})
	})
	if usual != codes.Unavailable || exempted != codes.OK {
		t.Errorf("with the only place taken, a usual call got %v and an exempt one %v", usual, exempted)
	}
}
