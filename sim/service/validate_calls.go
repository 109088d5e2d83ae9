package service

import (
	"cmp"
	"time"
)

// calls checks each call of a list, and that they do not add up to too many for one job.
func (v validator) calls(list callList) error {
	perJob := 0
	for i, path := range list.callPaths() {
		c := list.calls[i]
		if err := v.call(path, c); err != nil {
			return err
		}
		if c.Cache != nil {
			v.cached[v.target(c)] = true
		}
		perJob += c.Times
		if perJob > maxList {
			return invalid(path+".times", "this makes %d calls for one request, and the most is %d", perJob, maxList)
		}
	}
	return nil
}

func (v validator) call(path string, c Call) error {
	if err := v.knownService(path+".service", c.Service); err != nil {
		return err
	}
	return cmp.Or(
		v.knownRoute(path, c.Service, c.Route),
		at(path+".policy", c.Policy.Validate()),
		timeWithin(path+".timeout", c.Timeout, 0),
		timeWithin(path+".latency", c.Latency, 0),
		shareWithin(path+".share", c.Share),
		within(path+".times", c.Times, 1, maxList),
		within(path+".pool", c.Pool, 0, maxWorkers),
		c.Cache.validate(path+".cache"),
		oneOf(path+".balance", "balance", cmp.Or(c.Balance, Random), balances),
		c.Eject.validate(path+".eject"),
	)
}

func (c *Cache) validate(path string) error {
	switch {
	case c == nil:
		return nil
	case !(c.Hit > 0 && c.Hit < 1):
		return invalid(path+".hit", "it must be above 0%% and below 100%%, since an entry that has expired is missed")
	}
	return timeWithin(path+".ttl", c.TTL, time.Millisecond)
}

func (e *Eject) validate(path string) error {
	if e == nil {
		return nil
	}
	return cmp.Or(
		within(path+".after", e.After, 1, maxList),
		timeWithin(path+".for", e.For, time.Millisecond),
		shareWithin(path+".max", e.Max),
	)
}
