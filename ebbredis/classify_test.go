package ebbredis_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbredis"
)

type reply string

func (r reply) Error() string { return string(r) }
func (reply) RedisError()     {}

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		err               error
		write, idempotent ebb.Class
	}{
		{redis.Nil, ebb.ClassAnswered, ebb.ClassAnswered},
		{reply("BUSYGROUP Consumer Group name already exists"), ebb.ClassAnswered, ebb.ClassAnswered},
		{reply("BUSY Redis is busy running a script."), ebb.ClassTransient, ebb.ClassTransient},
		{reply("READONLY You can't write against a read only replica."), ebb.ClassTransient, ebb.ClassTransient},
		{reply("ERR max number of clients reached"), ebb.ClassTransient, ebb.ClassTransient},
		{reply("NOAUTH Authentication required."), ebb.ClassPermanent, ebb.ClassPermanent},
		{redis.TxFailedErr, ebb.ClassNotReady, ebb.ClassNotReady},
		{redis.ErrClosed, ebb.ClassPermanent, ebb.ClassPermanent},
		{errors.New("redis: can't marshal main.T"), ebb.ClassPermanent, ebb.ClassPermanent},
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, ebb.ClassRefused, ebb.ClassRefused},
		{&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}, ebb.ClassTimeout, ebb.ClassTimeout},
		{&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}, ebb.ClassInDoubt, ebb.ClassTimeout},
		{&net.OpError{Op: "write", Err: syscall.EPIPE}, ebb.ClassInDoubt, ebb.ClassTransient},
		{io.EOF, ebb.ClassInDoubt, ebb.ClassTransient},
		{context.DeadlineExceeded, ebb.ClassInDoubt, ebb.ClassTimeout},
		{errors.Join(ebbredis.Idempotent(io.EOF), redis.TxFailedErr, io.EOF), ebb.ClassInDoubt, ebb.ClassTransient},
	} {
		write, idempotent := ebbredis.Classify(fmt.Errorf("cache: %w", c.err)), ebbredis.Classify(fmt.Errorf("cache: %w", ebbredis.Idempotent(c.err)))
		if write != c.write || idempotent != c.idempotent {
			t.Errorf("%v is %v, and %v if idempotent; want %v and %v", c.err, write, idempotent, c.write, c.idempotent)
		}
	}
}

func TestClassifyForHeedsTheClientsOwnRetries(t *testing.T) {
	cluster := func(redirects, retries int) redis.UniversalClient {
		return redis.NewClusterClient(&redis.ClusterOptions{MaxRedirects: redirects, MaxRetries: retries})
	}
	failoverCluster := func(retries int) redis.UniversalClient {
		return redis.NewFailoverClusterClient(&redis.FailoverOptions{MaxRetries: retries})
	}
	type wrapper struct{ redis.UniversalClient }
	for name, c := range map[string]struct {
		client  redis.UniversalClient
		repeats bool
	}{
		"one server":                     {redis.NewClient(&redis.Options{}), true},
		"one server, no retries":         {redis.NewClient(&redis.Options{MaxRetries: -1}), false},
		"a ring":                         {redis.NewRing(&redis.RingOptions{}), true},
		"a ring, no retries":             {redis.NewRing(&redis.RingOptions{MaxRetries: -1}), false},
		"failover":                       {redis.NewFailoverClient(&redis.FailoverOptions{}), true},
		"failover, no retries":           {redis.NewFailoverClient(&redis.FailoverOptions{MaxRetries: -1}), false},
		"a failover cluster":             {failoverCluster(0), true},
		"a failover cluster, no retries": {failoverCluster(-1), false},
		"a cluster, no retries":          {cluster(0, -1), true},
		"a cluster, no redirects":        {cluster(-1, 0), false},
		"a cluster, retries at a node":   {cluster(-1, 2), true},
		"a wrapper":                      {wrapper{cluster(-1, -1)}, true},
	} {
		defer c.client.Close()
		classify := ebbredis.ClassifyFor(c.client)
		for _, err := range []error{
			&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded},
			reply("CLUSTERDOWN The cluster is down"), reply("MOVED 1 127.0.0.1:7001"), redis.TxFailedErr,
		} {
			want := ebbredis.Classify(err)
			if got := classify(ebbredis.Idempotent(err)); got != want {
				t.Errorf("%s: a read's %q is %v, want %v", name, err, got, want)
			}
			if c.repeats {
				want = ebb.ClassInDoubt
			}
			if got := classify(err); got != want {
				t.Errorf("%s: a write's %q is %v, want %v", name, err, got, want)
			}
		}
		for _, err := range []error{nil, redis.Nil, reply("NOAUTH Authentication required."), io.EOF} {
			if got, want := classify(err), ebbredis.Classify(err); got != want {
				t.Errorf("%s: %v is %v, want %v", name, err, got, want)
			}
		}
	}
}

func TestAMissCostsOneAttempt(t *testing.T) {
	attempts := 0
	err := (&ebb.Retrier{Classify: ebbredis.Classify}).Do(t.Context(), func(context.Context) error {
		attempts++
		return ebbredis.Idempotent(redis.Nil)
	})
	if attempts != 1 || !errors.Is(err, redis.Nil) {
		t.Errorf("%d attempts: %v", attempts, err)
	}
}
