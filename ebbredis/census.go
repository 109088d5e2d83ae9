package ebbredis

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb/internal/core"
)

const (
	// A process counts its fleet often at first, while others may still be starting.
	// The interval then doubles, up to the last.
	firstCensusInterval = 250 * time.Millisecond
	lastCensusInterval  = 5 * time.Second
	// censusLifetime is how long a process is counted after it last counted itself.
	censusLifetime = 3 * lastCensusInterval
)

// censusScript records the process ARGV[1], forgets those that have been silent for ARGV[2] seconds, and returns
// how many are left. PUBSUB NUMSUB would need no key, but it sees one node of a cluster, and a build of Valkey 9.1.0
// miscounts.
var censusScript = redis.NewScript(`
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[2])
return redis.call('ZCARD', KEYS[1])`)

// runCensus counts the processes that have a rate, until the subscription is stopped. So even a process that is idle
// now knows its share of the rate, should the store be gone when it has calls again.
func (sub *subscription) runCensus() {
	id := rand.Text()
	for interval := firstCensusInterval; ; interval = min(2*interval, lastCensusInterval) {
		err := sub.store.countProcesses(id)
		if errors.Is(err, redis.ErrClosed) || !sub.sleep(interval) {
			return
		}
	}
}

// countProcesses counts this process under id, and tells its members the size of the fleet.
func (s *Store) countProcesses(id string) error {
	ctx, cancel := s.timeoutContext()
	defer cancel()
	count, err := s.runScript(ctx, censusScript, []string{s.censusKey()}, id, int(censusLifetime.Seconds())).Int()
	if err != nil {
		return err
	}
	s.lastCensus.Store(int64(count))
	for _, member := range s.allMembers() {
		member.Hear(core.Notice{Members: count})
	}
	return nil
}
