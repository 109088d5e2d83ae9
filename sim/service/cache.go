package service

import (
	"time"

	"github.com/ebbretry/ebb/sim"
)

// cacheAges is the number of batches into which one TTL's entries are put.
const cacheAges = 64

// cache is a look-aside cache over keys that are all asked for equally often, so
// a lookup hits as often as the share of the keys that it holds.
type cache struct {
	Cache
	// batches is a ring of those shares, by when they were filled. The oldest expires evenly while the newest fills.
	batches [cacheAges + 1]float64
	total   float64
	newest  int64
	lookups float64
	flushed bool
}

// newCache is warm, with entries of every age.
func newCache(spec Cache) *cache {
	c := &cache{Cache: spec, total: spec.Hit}
	for i := range cacheAges {
		c.batches[1+i] = spec.Hit / cacheAges
	}
	return c
}

func (c *cache) batch(n int64) *float64 { return &c.batches[n%int64(len(c.batches))] }

// held is the share of the keys that it has now.
func (c *cache) held(now time.Duration) float64 {
	age := float64(now) / float64(c.TTL) * cacheAges
	present := int64(age)
	for c.newest = max(c.newest, present-int64(len(c.batches))); c.newest < present; {
		c.newest++
		c.total -= *c.batch(c.newest)
		*c.batch(c.newest) = 0
	}
	return c.total - *c.batch(present + 1)*(age-float64(present))
}

func (c *cache) lookUp(now time.Duration, random *sim.Random) (hit bool) {
	c.lookups++
	return random.Float64() < c.held(now)
}

// refill adds one key. At the stated hit rate, the keys held are the misses of one
// TTL, and that tells how many keys there are.
func (c *cache) refill(now time.Duration) {
	if c.flushed || c.held(now) >= 1 {
		return
	}
	missesInTTL := (1 - c.Hit) * c.lookups * float64(c.TTL) / float64(now)
	added := min(c.Hit/missesInTTL, 1)
	c.total += added
	*c.batch(c.newest) += added
}

func (c *cache) setFlushed(flushed bool) {
	if c.flushed = flushed; flushed {
		c.total = 0
		clear(c.batches[:])
	}
}
