package check_test

import (
	"context"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ebbretry/ebb/dev/internal/built"
)

func newClient(config string, listener *bufconn.Listener) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///memory", grpc.WithDefaultServiceConfig(config),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return listener.DialContext(ctx)
		}))
}

func TestGRPCRunsWhatExplainWrites(t *testing.T) {
	var seen atomic.Int64
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		seen.Add(1)
		return status.Error(codes.Unavailable, "down")
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	for policy, want := range map[string]int64{
		"default": 3, "none": 1, "none timeout=1h": 1, "curve=none attempts=4": 4,
		"base=7ms factor=1.3 cap=off attempts=unlimited within=1h": 5,
		"curve=linear base=1ns attempts=2 budget=off":              2, "base=1ms attempts=5 budget.reserve=2": 3,
		"base=1ms budget.reserve=0": 1, "base=1ms budget=500% budget.reserve=9000": 3,
	} {
		conn, err := newClient(built.Output(t, "", "explain", policy, "--as", "grpc"), listener)
		if err != nil {
			t.Fatalf("%s: %v", policy, err)
		}
		seen.Store(0)
		err = conn.Invoke(t.Context(), "/shop.Orders/Get", &emptypb.Empty{}, &emptypb.Empty{})
		conn.Close()
		if status.Code(err) != codes.Unavailable || seen.Load() != want {
			t.Errorf("%s: %d attempts and %v, want %d", policy, seen.Load(), err, want)
		}
	}
}

// Each value of a valid config is replaced in turn by others.
func TestWhatGRPCRefusesIsRejected(t *testing.T) {
	const config = `{"methodConfig": [<{"name": <[<{"service": <"a.B">, "method": <"Get">}>]>, "timeout": <"9s">, ` +
		`"waitForReady": <true>, "maxRequestMessageBytes": <9>, ` +
		`"retryPolicy": <{"maxAttempts": <3>, "initialBackoff": <"0.1s">, "maxBackoff": <"1s">, ` +
		`"backoffMultiplier": <2>, "retryableStatusCodes": <[<"UNAVAILABLE">]>}>}>], ` +
		`"retryThrottling": <{"maxTokens": <10>, "tokenRatio": <0.1>}>}`
	marks := regexp.MustCompile(`[<>]`)
	var open []int
	refused := 0
	for end, c := range config {
		if c == '<' {
			open = append(open, end)
		}
		if c != '>' {
			continue
		}
		begin := open[len(open)-1]
		open = open[:len(open)-1]
		for _, other := range []string{
			`null`, `true`, `3`, `3.0`, `1e1`, `0`, `2000`, `"3"`, `""`, `"2s"`, `"2.s"`, `".5s"`, `"2ms"`, `" 2s"`,
			`[]`, `["a.B"]`, `{}`, `3,`, `'2s'`, `03`,
		} {
			text := marks.ReplaceAllString(config[:begin]+other+config[end:], "")
			conn, err := newClient(text, nil)
			if err == nil {
				conn.Close()
			} else {
				refused++
			}
			// grpc-go reads a null code as OK. The specification has no such code.
			want := err != nil || strings.Contains(text, `"retryableStatusCodes": [null]`)
			if rejected := check(t, text).has("rejected", 0); rejected != want {
				t.Errorf("%s for %s: ebb's rejection is %v, and grpc-go says %v",
					other, config[begin:end+1], rejected, err)
			}
		}
	}
	if refused < 100 {
		t.Errorf("only %d were refused", refused)
	}
}
