package ebbredis_test

import (
	"context"
	"io"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbredis"
)

// The tests with a real server are in dev/redis.

func dialing(dial func() (net.Conn, error)) *ebbredis.Store {
	return &ebbredis.Store{Client: redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) { return dial() }})}
}

func silent() (net.Conn, error) {
	ours, theirs := net.Pipe()
	go io.Copy(io.Discard, theirs) //nolint:errcheck // it ends when ours is closed
	return ours, nil
}

// shutDown lets the store's goroutines end before the bubble does.
func shutDown(store *ebbredis.Store) {
	time.Sleep(time.Second)
	if store != nil {
		store.Client.Close()
	}
	time.Sleep(time.Minute)
}

func succeed(context.Context) error { return nil }

func TestAStoreThatCannotBeReachedCostsOneTimeout(t *testing.T) {
	for want, store := range map[string]func() *ebbredis.Store{
		"no Client":          func() *ebbredis.Store { return nil },
		"refused":            func() *ebbredis.Store { return dialing(func() (net.Conn, error) { return nil, syscall.ECONNREFUSED }) },
		"no answer in 100ms": func() *ebbredis.Store { return dialing(silent) },
	} {
		synctest.Test(t, func(t *testing.T) {
			store := store()
			var told []error
			r := &ebb.Retrier{Shared: store, Policy: ebb.Policy{Rate: 1000, RateBurst: 10}, Observer: func(_ context.Context, e ebb.Event) {
				if e.Kind == ebb.EventStore {
					told = append(told, e.Err)
				}
			}}
			var lost time.Duration
			for range 20 {
				began := time.Now()
				if err := r.Do(t.Context(), succeed); err != nil {
					t.Fatal(err)
				}
				lost += time.Since(began)
				time.Sleep(20 * time.Millisecond)
			}
			if lost > 100*time.Millisecond || len(told) != 1 || !strings.Contains(told[0].Error(), want) {
				t.Errorf("the calls lost %v, and the observer was told %v; want %q", lost, told, want)
			}
			shutDown(store)
		})
	}
}

func TestAProcessThatStartsWithNoStoreTakesItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := dialing(func() (net.Conn, error) { return nil, syscall.ECONNREFUSED })
		defer shutDown(store)
		store.Processes = 20
		r, began := &ebb.Retrier{Shared: store, Policy: ebb.Policy{Rate: 100}}, time.Now()
		for range 11 {
			if err := r.Do(t.Context(), succeed); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took.Round(100*time.Millisecond) != 2*time.Second {
			t.Errorf("ten turns at five a second took %v", took)
		}
	})
}

func TestCloseDoesNotWaitForAStoreThatIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := dialing(silent)
		defer shutDown(store)
		r := &ebb.Retrier{Shared: store}
		// The call ends during a try at rejoining.
		err := r.Do(t.Context(), func(context.Context) error {
			time.Sleep(510 * time.Millisecond)
			return nil
		})
		began := time.Now()
		store.Close()
		if err != nil || time.Since(began) != 0 {
			t.Errorf("the call gave %v, and Close took %v", err, time.Since(began))
		}
		runtime.KeepAlive(r)
	})
}

// Later versions of go-redis than this module asks for finish a dial whatever its context, so dev/redis cannot show this.
func TestAConnectionMayTakeLongerThanTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var entries atomic.Int64
		serve := func(conn net.Conn) {
			for buffer := make([]byte, 4096); ; {
				n, err := conn.Read(buffer)
				reply := "-ERR unknown command\r\n"
				switch command := string(buffer[:n]); {
				case err != nil:
					return
				case strings.Contains(command, "subscribe"):
					reply = "*3\r\n+subscribe\r\n+holds\r\n:1\r\n"
				case strings.Contains(command, "evalsha"):
					entries.Add(1)
				}
				_, _ = io.WriteString(conn, reply)
			}
		}
		store := &ebbredis.Store{Client: redis.NewClient(&redis.Options{DisableIdentity: true, Dialer: func(ctx context.Context, _, _ string) (net.Conn, error) {
			time.Sleep(250 * time.Millisecond)
			if ctx.Err() != nil { // as a name's lookup may take
				return nil, ctx.Err()
			}
			ours, theirs := net.Pipe()
			go serve(theirs)
			return ours, nil
		}})}
		defer shutDown(store)
		r := &ebb.Retrier{Shared: store}
		for range 20 {
			_ = r.Do(t.Context(), succeed)
			time.Sleep(100 * time.Millisecond)
		}
		if entries.Load() == 0 {
			t.Error("no entry reached the store")
		}
	})
}
