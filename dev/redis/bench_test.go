//go:build unix

package redis_test

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

var (
	scriptCalls = regexp.MustCompile(`cmdstat_eval(?:sha)?:calls=(\d+)`)
	serverTime  = regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`)
)

// measure runs call once in each gap, and reports the time that it adds and what it costs the store.
func measure(b *testing.B, client *redis.Client, gap time.Duration, call func() error) {
	sum := func(section string, figures *regexp.Regexp) (total float64) {
		for _, match := range figures.FindAllStringSubmatch(client.Info(b.Context(), section).Val(), -1) {
			n, _ := strconv.ParseFloat(match[1], 64)
			total += n
		}
		return total
	}
	rig.Must(b, call())
	scripts, seconds := sum("commandstats", scriptCalls), sum("cpu", serverTime)
	var took time.Duration
	for b.Loop() {
		var began time.Time
		if gap > 0 {
			time.Sleep(gap)
			began = time.Now()
		}
		if err := call(); err != nil {
			b.Fatal(err)
		}
		if gap > 0 {
			took += time.Since(began)
		}
	}
	if gap > 0 {
		b.ReportMetric(float64(took)/float64(b.N), "ns/op")
	}
	b.ReportMetric((sum("commandstats", scriptCalls)-scripts)/float64(b.N), "trips/op")
	b.ReportMetric((sum("cpu", serverTime)-seconds)*1e9/float64(b.N), "store-ns/op")
}

// The rate is never reached, so all of the time is overhead.
func BenchmarkSharedRate(b *testing.B) {
	const rate, burst = 100_000_000, 1_000_000
	client, ctx := valkey(b).client(), b.Context()
	for _, load := range []struct {
		name string
		gap  time.Duration
	}{{"50_a_second", 20 * time.Millisecond}, {"1000_a_second", time.Millisecond}, {"flat_out", 0}} {
		b.Run("calls="+load.name+"/impl=redis_rate", func(b *testing.B) {
			limiter := redis_rate.NewLimiter(client)
			measure(b, client, load.gap, func() error {
				_, err := limiter.Allow(ctx, "test", redis_rate.Limit{Rate: rate, Burst: burst, Period: time.Second})
				return err
			})
		})
		b.Run("calls="+load.name+"/impl=ebb", func(b *testing.B) {
			r := &ebb.Retrier{Shared: patient(b, client, "test"), Policy: ebb.Policy{Rate: rate, RateBurst: burst}}
			measure(b, client, load.gap, func() error { return r.Do(ctx, succeed) })
		})
	}
}

func BenchmarkSharedBudget(b *testing.B) {
	client, ctx, errOnce := valkey(b).client(), b.Context(), errors.New("once")
	b.Run("call=success/impl=ebb", func(b *testing.B) {
		r := &ebb.Retrier{Shared: patient(b, client, "test")}
		measure(b, client, 0, func() error { return r.Do(ctx, succeed) })
	})
	b.Run("call=retry/impl=ebb", func(b *testing.B) {
		r := &ebb.Retrier{Shared: patient(b, client, "test"), Policy: ebb.Policy{Curve: ebb.NoWait}}
		measure(b, client, 5*time.Millisecond, func() error {
			return r.Do(ctx, func(ctx context.Context) error {
				if ebb.Attempt(ctx) == 1 {
					return errOnce
				}
				return nil
			})
		})
	})
}

// Many members, each with a call that wants one turn, keep the store busy. Its time for each sets the size of a fleet.
func BenchmarkSharedStore(b *testing.B) {
	client := valkey(b).client()
	store := patient(b, client, "test")
	measure(b, client, 0, func() error {
		var group errgroup.Group
		for range 16 {
			group.Go(func() error {
				return (&ebb.Retrier{Shared: store, Policy: ebb.Policy{Rate: 1e8}}).Do(b.Context(), succeed)
			})
		}
		return group.Wait()
	})
}
