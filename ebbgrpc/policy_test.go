package ebbgrpc_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

func previousAttempts(stream grpc.ServerStream) []string {
	return metadata.ValueFromIncomingContext(stream.Context(), "grpc-previous-rpc-attempts")
}

func TestRetriesCarryTheirNumber(t *testing.T) {
	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		var mu sync.Mutex
		var got [][]string
		s := serveInMemory(t, &ebbgrpc.Interceptor{Policy: quick}, func(_ any, stream grpc.ServerStream) error {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, append(previousAttempts(stream), metadata.ValueFromIncomingContext(stream.Context(), "own")...))
			return refuse(0, stream)
		})
		_ = call(s, metadata.AppendToOutgoingContext(t.Context(), "own", "kept"))
		if want := [][]string{{"kept"}, {"1", "kept"}, {"2", "kept"}}; !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("the server saw %q", got)
		}
	})
}

func TestACallThatIsAlreadyARetryGetsOneAttempt(t *testing.T) {
	eachKindInFakeTime(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			marked string   // by the caller's own layer
			outer  int      // attempts of an ebb.Retrier around the call
			want   []string // the header of each attempt that the server sees
		}{
			{"2", 1, []string{"2"}},
			{"2", 2, []string{"2", "2"}},
			{"0", 1, []string{"0", "1", "2"}},
			{"soon", 1, []string{"soon", "1", "2"}},
			{"", 2, []string{"", "1", "2", "1", "2", "3"}},
		} {
			var mu sync.Mutex
			var got []string
			retries := &ebbgrpc.Interceptor{Policy: quick}
			s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
				mu.Lock()
				defer mu.Unlock()
				got = append(got, strings.Join(previousAttempts(stream), ","))
				return refuse(0, stream)
			})
			outer := &ebb.Retrier{Policy: ebb.Policy{Attempts: c.outer}}
			err := outer.Do(t.Context(), func(ctx context.Context) error {
				if c.marked != "" {
					ctx = metadata.AppendToOutgoingContext(ctx, "Grpc-Previous-Rpc-Attempts", c.marked)
				}
				return call(s, ctx)
			})
			if !slices.Equal(got, c.want) || status.Code(err) != codes.Unavailable {
				t.Errorf("%+v: the server saw %q, and the call ended with %v", c, got, err)
			}
		}
	})
}

func TestACallThatIsAlreadyARetryIsNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "grpc-previous-rpc-attempts", "1")
		var calls atomic.Int64
		policy := ebb.Policy{Hedge: 30 * time.Millisecond, HedgeBudget: 1}
		retries := &ebbgrpc.Interceptor{Policy: policy, Idempotent: everyMethod}
		s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
			calls.Add(1)
			time.Sleep(time.Second)
			return echo(0, stream)
		})
		if err := s.unary(ctx); err != nil || calls.Load() != 1 {
			t.Errorf("got %v after %d calls", err, calls.Load())
		}
		if err := s.unary(ebbgrpc.WithPolicy(ctx, ebb.Policy{Attempts: -1})); status.Code(err) != codes.Internal {
			t.Errorf("an invalid policy gave %v", err)
		}
	})
}

func TestOnlyAnIdempotentCallIsHedged(t *testing.T) {
	for idempotent, want := range map[bool]struct {
		took time.Duration
		from string
	}{true: {30 * time.Millisecond, "hedge"}, false: {time.Second, "first"}} {
		synctest.Test(t, func(t *testing.T) {
			var cancelled atomic.Bool
			retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Hedge: 30 * time.Millisecond}, Idempotent: func(string) bool { return idempotent }}
			s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
				from := "hedge"
				if previousAttempts(stream) == nil {
					select {
					case <-time.After(time.Second):
						from = "first"
					case <-stream.Context().Done():
						cancelled.Store(true)
						return nil
					}
				}
				_ = stream.SetHeader(metadata.Pairs("from", from))
				stream.SetTrailer(metadata.Pairs("from", from))
				return echo(0, stream)
			})
			var header, trailer metadata.MD
			began := time.Now()
			err := s.unary(t.Context(), grpc.Header(&header), grpc.Trailer(&trailer))
			took := time.Since(began)
			synctest.Wait()
			if err != nil || took != want.took || !slices.Equal(append(header["from"], trailer["from"]...), []string{want.from, want.from}) || cancelled.Load() != idempotent {
				t.Errorf("idempotent %v: %v after %v, with %v and %v; cancelled %v", idempotent, err, took, header, trailer, cancelled.Load())
			}
		})
	}
}

func TestAHedgesQuickErrorDoesNotWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Hedge: 30 * time.Millisecond}, Idempotent: everyMethod}
		s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
			if previousAttempts(stream) != nil {
				return status.Error(codes.Internal, "broken replica")
			}
			time.Sleep(time.Second)
			return echo(0, stream)
		})
		if err := s.unary(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestACallIsNotRefusedBecauseOfItsOwnHedge(t *testing.T) {
	for first, want := range map[codes.Code]codes.Code{codes.AlreadyExists: codes.OK, codes.NotFound: codes.OK, codes.InvalidArgument: codes.InvalidArgument} {
		synctest.Test(t, func(t *testing.T) {
			retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Hedge: 30 * time.Millisecond}, Idempotent: everyMethod}
			s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error {
				time.Sleep(time.Second)
				if previousAttempts(stream) == nil {
					return status.Error(first, "no")
				}
				return echo(0, stream)
			})
			if err := s.unary(t.Context()); status.Code(err) != want {
				t.Errorf("after %v, got %v", first, err)
			}
			time.Sleep(time.Second)
		})
	}
}

func TestAHedgedCallThatIsCancelledSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Hedge: 30 * time.Millisecond}, Idempotent: everyMethod}
		s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error { return hang(0, stream) })
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := s.unary(ctx); status.Code(err) != codes.Canceled {
			t.Error(err)
		}
	})
}

type tenantKey struct{}

func TestKeysHaveTheirOwnGuardsAndKeepThemUnderANewPolicy(t *testing.T) {
	eachKind(t, func(t *testing.T, call caller) {
		retries := &ebbgrpc.Interceptor{Policy: touchy, Key: func(ctx context.Context, _ string) string {
			tenant, _ := ctx.Value(tenantKey{}).(string)
			return tenant
		}}
		as := func(tenant string) context.Context { return context.WithValue(t.Context(), tenantKey{}, tenant) }
		s := serve(t, retries, refuse)
		s.want(t, call(s, as("a")), codes.Unavailable, 3)
		s.want(t, call(s, as("a")), codes.Unavailable, 3)

		changed := touchy
		changed.Attempts = 2
		if err := retries.SetPolicy(changed); err != nil {
			t.Fatal(err)
		}
		if err := retries.SetPolicy(ebb.Policy{Attempts: -1}); err == nil {
			t.Error("an invalid policy was taken")
		}
		s.want(t, call(s, as("a")), codes.Unavailable, 3)
		s.want(t, call(s, as("b")), codes.Unavailable, 5)
		s.want(t, call(s, as("")), codes.Unavailable, 7)
	})
}
