package ebbgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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

// unruly answers each attempt of a call as the next digit of its metadata asks.
type unruly struct {
	attempts sync.Map // a call's id to *atomic.Int64
	open     atomic.Int64
}

func (u *unruly) serve(_ any, stream grpc.ServerStream) error {
	u.open.Add(1)
	defer u.open.Add(-1)
	asked, _ := metadata.FromIncomingContext(stream.Context())
	count, _ := u.attempts.LoadOrStore(asked["id"][0], new(atomic.Int64))
	// A fourth attempt, which the policy forbids, would panic.
	switch asked["answers"][0][count.(*atomic.Int64).Add(1)-1] {
	case '0', '1':
		return refuse(0, stream)
	case '2':
		stream.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", "300"))
		return refuse(0, stream)
	case '3':
		_ = stream.SendHeader(nil)
		return errUnavailable
	case '4':
		time.Sleep(time.Second) // past the timeout
	case '5':
		return status.Error(codes.NotFound, "no such thing")
	}
	return echo(0, stream)
}

func TestOneInterceptorServesACrowdAndLeaksNothing(t *testing.T) {
	const calls = 1000
	for _, text := range []string{"budget=off", "timeout=500ms inflight=50 breaker=70% breaker.open=200ms throttle=3 rate=2000/s"} {
		t.Run(text, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var endings, waits atomic.Int64
				retries := &ebbgrpc.Interceptor{Observer: func(_ context.Context, e ebb.Event) {
					switch e.Kind {
					case ebb.EventEnd:
						endings.Add(1)
					case ebb.EventWait:
						waits.Add(1)
					default:
					}
				}}
				if err := retries.Policy.UnmarshalText([]byte(text)); err != nil {
					t.Fatal(err)
				}
				var handler unruly
				s := serveInMemory(t, retries, handler.serve)

				// A throttle whose first result is a failure may, by chance, refuse nearly everyone.
				for id := range 20 {
					if err := s.unary(metadata.AppendToOutgoingContext(t.Context(), "id", fmt.Sprint("warm", id), "answers", "9")); err != nil {
						t.Fatal(err)
					}
				}
				endings.Store(0)

				var group sync.WaitGroup
				for id := range calls {
					group.Go(func() { unrulyCall(t, s, id) })
				}
				group.Wait()
				time.Sleep(time.Minute)
				synctest.Wait()
				if state := retries.State(s.conn); handler.open.Load() != 0 || state.Retrying != 0 || endings.Load() != calls || waits.Load() < 50 {
					t.Errorf("after %d waits and %d endings, %d streams are open, and the state is %+v", waits.Load(), endings.Load(), handler.open.Load(), state)
				}
			})
		})
	}
}

// unrulyCall may be canceled at any point. Otherwise its context never ends, which would hide a leak.
func unrulyCall(t *testing.T, s *site, id int) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
	ctx := metadata.AppendToOutgoingContext(context.WithoutCancel(t.Context()), "id", fmt.Sprint(id), "answers", fmt.Sprintf("%03d", random.IntN(1000)))
	if random.IntN(3) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		time.AfterFunc(time.Duration(random.IntN(700))*time.Millisecond, cancel)
	}
	call := []caller{(*site).unary, (*site).firstMessage}[random.IntN(2)]
	err := call(s, ctx)
	if code := status.Code(err); code == codes.OK || code == codes.NotFound {
		return
	}
	var ending *ebb.Error
	if _, hasStatus := status.FromError(err); !hasStatus || !errors.As(err, &ending) {
		t.Errorf("call %d ended with %v, which lacks a status or a reason", id, err)
	}
}
