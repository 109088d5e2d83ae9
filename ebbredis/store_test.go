package ebbredis_test

import (
	"context"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbredis"
)

// The tests with a real server are in dev/redis.
func TestAStoreThatCannotBeReachedCostsOneTimeout(t *testing.T) {
	dialing := func(dial func() (net.Conn, error)) *ebbredis.Store {
		return &ebbredis.Store{Client: redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) { return dial() }})}
	}
	for want, store := range map[string]func() *ebbredis.Store{
		"no Client": func() *ebbredis.Store { return nil },
		"refused":   func() *ebbredis.Store { return dialing(func() (net.Conn, error) { return nil, syscall.ECONNREFUSED }) },
		"no answer in 100ms": func() *ebbredis.Store {
			return dialing(func() (net.Conn, error) {
				ours, theirs := net.Pipe()
				go io.Copy(io.Discard, theirs) //nolint:errcheck // it ends when ours is closed
				return ours, nil
			})
		},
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
				if err := r.Do(t.Context(), func(context.Context) error { return nil }); err != nil {
					t.Fatal(err)
				}
				lost += time.Since(began)
				time.Sleep(20 * time.Millisecond)
			}
			if lost > 100*time.Millisecond || len(told) != 1 || !strings.Contains(told[0].Error(), want) {
				t.Errorf("the calls lost %v, and the observer was told %v; want %q", lost, told, want)
			}
			time.Sleep(time.Second)
			if store != nil {
				store.Client.Close()
			}
			time.Sleep(time.Minute)
		})
	}
}
