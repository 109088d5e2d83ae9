package ebbgrpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbgrpc"
	"github.com/ebbretry/ebb/internal/fleet"
)

func TestInterceptorsShareARateByNameAndKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(fleet.Memory)
		for _, c := range []struct {
			name, key string
			waits     time.Duration
		}{{"a", "", 0}, {"b", "", 0}, {"a", "k", 0}, {"ak", "", 0}, {"a", "", time.Second}, {"a", "k", 0}, {"a", "k", time.Second}} {
			retries := &ebbgrpc.Interceptor{Policy: ebb.Policy{Rate: 1}, Shared: store, Name: c.name, Key: func(context.Context, string) string { return c.key }}
			s := serveInMemory(t, retries, func(_ any, stream grpc.ServerStream) error { return echo(0, stream) })
			began := time.Now()
			if err := s.unary(t.Context()); err != nil || time.Since(began) != c.waits {
				t.Errorf("%v: after %v, %v", c, time.Since(began), err)
			}
		}
	})
}
