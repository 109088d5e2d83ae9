package ebbredis

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb/internal/core"
)

const (
	// A process counts soon again at first, while its fleet may still be starting, and later at every slowestBeat.
	firstBeat = 250 * time.Millisecond
	// censusLifetime is how long it is counted after its last sign of life.
	censusLifetime = 3 * slowestBeat
)

// PUBSUB NUMSUB would need no key, but it sees one node of a cluster, and a build of Valkey 9.1.0 miscounts.
var censusScript = redis.NewScript(`
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[2])
return redis.call('ZCARD', KEYS[1])`)

func (s *Store) censusKey() string { return s.prefix() + "members" }

// takeCensus counts the processes that have a rate, so that even one which
// is idle now knows its share, should the store be gone when it has calls again.
func (sub *subscription) takeCensus() {
	s, id := sub.store, rand.Text()
	for beat := firstBeat; ; beat = min(2*beat, slowestBeat) {
		ctx, cancel := s.limit()
		count, err := s.run(ctx, censusScript, []string{s.censusKey()}, id, int(censusLifetime.Seconds())).Int()
		if cancel(); errors.Is(err, redis.ErrClosed) {
			return
		} else if err == nil {
			s.counted.Store(int64(count))
			for _, member := range s.members(nil) {
				member.Hear(core.Notice{Members: count})
			}
		}
		select {
		case <-time.After(beat):
		case <-sub.ctx.Done():
			return
		}
	}
}
