package service

import (
	"time"

	"github.com/ebbretry/ebb/sim"
)

// cacheAges is the number of batches in which a cache's entries expire.
const cacheAges = 64

// cache is a look-aside cache over keys that are all asked for equally often, so
// a lookup hits as often as the share of the keys that it holds.
type cache struct {
	Cache
	held    float64            // that share
	byAge   [cacheAges]float64 // its parts, in a ring by when they were filled
	newest  int64              // the batch now being filled
	lookups float64
	flushed bool
}

// newCache is warm, with entries of every age.
func newCache(spec Cache) *cache {
	c := &cache{Cache: spec, held: spec.Hit}
	for i := range c.byAge {
		c.byAge[i] = spec.Hit / (cacheAges - 1)
	}
	c.byAge[0] = 0
	return c
}

func (c *cache) lookUp(now time.Duration, random *sim.Random) (hit bool) {
	c.expire(now)
	c.lookups++
	return random.Float64() < c.held
}

// refill adds one key. At the stated hit rate, the keys held are the misses of one
// TTL, and that tells how many keys there are.
func (c *cache) refill(now time.Duration) {
	if c.flushed {
		return
	}
	c.expire(now)
	missesInTTL := (1 - c.Hit) * c.lookups * float64(c.TTL) / float64(now)
	added := max(0, min(c.Hit/missesInTTL, 1-c.held))
	c.held += added
	c.byAge[c.newest%cacheAges] += added
}

func (c *cache) expire(now time.Duration) {
	// An entry comes, on average, halfway through its batch.
	batch := int64(float64(now) / float64(c.TTL) * (cacheAges - 0.5))
	for c.newest = max(c.newest, batch-cacheAges); c.newest < batch; {
		c.newest++
		c.held -= c.byAge[c.newest%cacheAges]
		c.byAge[c.newest%cacheAges] = 0
	}
}

func (c *cache) setFlushed(flushed bool) {
	if c.flushed = flushed; flushed {
		c.held, c.byAge = 0, [cacheAges]float64{}
	}
}
