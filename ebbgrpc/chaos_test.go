package ebbgrpc_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
)

var chaosRuns = flag.Int("chaos.runs", 3, "how many runs TestChaos makes")

// chaos is a server that restarts and misbehaves at random, and what it and its client have counted.
type chaos struct {
	t    *testing.T
	seed uint64
	gate ebbgrpc.Gate

	runs                               sync.Map // a call's id to *atomic.Int64
	handlers, calls, endings, finishes atomic.Int64

	restarting sync.Mutex
	server     *grpc.Server
	address    atomic.Pointer[string] // nil while it is down
}

func (c *chaos) ran(id int64) *atomic.Int64 {
	count, _ := c.runs.LoadOrStore(id, new(atomic.Int64))
	return count.(*atomic.Int64)
}

func (c *chaos) handle(_ any, stream grpc.ServerStream) error {
	c.handlers.Add(1)
	defer c.handlers.Add(-1)
	var id wrapperspb.Int64Value
	if err := stream.RecvMsg(&id); err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(c.seed, uint64(id.Value<<8+c.ran(id.Value).Add(1))))
	count, _ := strconv.Atoi(metadata.ValueFromIncomingContext(stream.Context(), "messages")[0])
	for sent := 0; ; sent++ {
		switch random.IntN(20) {
		case 0:
			return errUnavailable
		case 1:
			_ = stream.SendHeader(nil)
		case 2, 3:
			select {
			case <-stream.Context().Done():
			case <-time.After(time.Duration(random.IntN(80)) * time.Millisecond):
			}
		}
		if sent == count {
			stream.SetTrailer(metadata.Pairs("id", fmt.Sprint(id.Value)))
			return nil
		}
		if err := stream.SendMsg(wrapperspb.Int64(id.Value + int64(sent))); err != nil {
			return err
		}
	}
}

func (c *chaos) start() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		c.t.Error(err)
		return
	}
	var streams []grpc.StreamDesc
	for _, name := range []string{"Read", "Write"} {
		streams = append(streams, grpc.StreamDesc{StreamName: name, Handler: c.handle, ServerStreams: true})
	}
	server := grpc.NewServer(append(c.gate.ServerOptions(), grpc.MaxConcurrentStreams(uint32(4+c.seed%3*50)))...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "chaos", Streams: streams}, nil)
	go func() { _ = server.Serve(listener) }()
	address := listener.Addr().String()
	c.server = server
	c.address.Store(&address)
}

func (c *chaos) restart(gently bool) {
	c.restarting.Lock()
	defer c.restarting.Unlock()
	c.address.Store(nil)
	if gently {
		go c.server.GracefulStop()
	} else {
		c.server.Stop()
	}
	time.Sleep(15 * time.Millisecond)
	c.start()
}

func (c *chaos) dial(ctx context.Context, _ string) (net.Conn, error) {
	if address := c.address.Load(); address != nil {
		return new(net.Dialer).DialContext(ctx, "tcp", *address)
	}
	return nil, errors.New("connection refused")
}

func (c *chaos) call(conn *grpc.ClientConn, id int64) {
	random := rand.New(rand.NewPCG(c.seed, uint64(id)))
	ctx := context.Background() // one that ends would hide a leak
	if random.IntN(8) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		time.AfterFunc(time.Duration(random.IntN(5000))*time.Microsecond, cancel)
	}
	method := []string{"/chaos/Read", "/chaos/Write"}[random.IntN(2)]
	var trailer metadata.MD
	opts := []grpc.CallOption{grpc.Trailer(&trailer), grpc.OnFinish(func(error) { c.finishes.Add(1) })}
	var got []int64
	var err error
	count := 1
	c.calls.Add(1)
	kind := random.IntN(4)
	if kind < 2 {
		var reply wrapperspb.Int64Value
		err = conn.Invoke(metadata.AppendToOutgoingContext(ctx, "messages", "1"), method, wrapperspb.Int64(id), &reply, opts...)
		got = append(got, reply.Value)
	} else {
		count = random.IntN(4)
		ctx = metadata.AppendToOutgoingContext(ctx, "messages", strconv.Itoa(count))
		var stream grpc.ClientStream
		stream, err = conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: kind == 3}, method, opts...)
		if err == nil {
			got, err = converse(stream, id, random.IntN(3))
		}
	}
	if err == nil && (len(got) != count || count > 0 && got[count-1] != id+int64(count-1) || fmt.Sprint(trailer["id"]) != fmt.Sprintf("[%d]", id)) {
		c.t.Errorf("call %d got %v and %v; want %d messages", id, got, trailer, count)
	}
	if _, hasStatus := status.FromError(err); !hasStatus {
		c.t.Errorf("call %d ended with %v, which has no status", id, err)
	}
	c.t.Cleanup(func() {
		if runs := c.ran(id).Load(); runs > 1 && method == "/chaos/Write" {
			c.t.Errorf("write %d ran %d times", id, runs)
		}
	})
}

// converse asks for the headers not at all, first, or beside its reads.
func converse(stream grpc.ClientStream, id int64, headers int) (got []int64, err error) {
	if err := stream.SendMsg(wrapperspb.Int64(id)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	_ = stream.CloseSend()
	var asking sync.WaitGroup
	defer asking.Wait()
	if headers > 0 {
		asking.Go(func() { _, _ = stream.Header() })
	}
	if headers == 1 {
		asking.Wait()
	}
	for {
		var m wrapperspb.Int64Value
		if err := stream.RecvMsg(&m); errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		got = append(got, m.Value)
	}
}

// TestChaos runs on real sockets. The low bits of the seed choose a hedge and a timeout.
func TestChaos(t *testing.T) {
	for seed := range *chaosRuns {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) { (&chaos{t: t, seed: uint64(seed + 1)}).run() })
	}
}

func (c *chaos) run() {
	before := runtime.NumGoroutine()
	c.gate.Settings = ebb.GateSettings{Max: 6, Queue: 2}
	retries := &ebbgrpc.Interceptor{
		Policy:     ebb.Policy{Base: 10 * time.Millisecond, Attempts: 6, Budget: ebb.NoBudget},
		Idempotent: func(method string) bool { return method == "/chaos/Read" },
		Observer:   on(ebb.EventEnd, func(ebb.Event) { c.endings.Add(1) }),
	}
	if c.seed&1 != 0 {
		retries.Policy.Hedge, retries.Policy.HedgeBudget = 10*time.Millisecond, 1
	}
	if c.seed&2 != 0 {
		retries.Policy.Timeout = 60 * time.Millisecond
	}
	c.start()
	conn := connect(c.t, "passthrough:///chaos", append(retries.DialOptions(), grpc.WithContextDialer(c.dial),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}))...)

	const calls = 300
	var next atomic.Int64
	var clients sync.WaitGroup
	for range 12 {
		clients.Go(func() {
			for id := next.Add(1); id < calls; id = next.Add(1) {
				if id%60 == 0 {
					c.restart(id%120 == 0)
				}
				c.call(conn, id)
			}
		})
	}
	clients.Wait()

	settle := func(what string, left func() string) {
		for deadline := time.Now().Add(20 * time.Second); strings.Trim(left(), "0 ") != ""; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				var stacks strings.Builder
				_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
				c.t.Errorf("%s: %s\n%s", what, left(), &stacks)
				return
			}
		}
	}
	settle("handlers, places, waiters, retries, missing endings and OnFinish calls", func() string {
		gate := c.gate.State()
		return fmt.Sprint(c.handlers.Load(), gate.Running, gate.Waiting, retries.State(conn).Retrying, c.calls.Load()-c.endings.Load(), c.calls.Load()-c.finishes.Load())
	})
	conn.Close()
	c.server.Stop()
	settle("goroutines", func() string { return fmt.Sprint(max(0, runtime.NumGoroutine()-before)) })
}
