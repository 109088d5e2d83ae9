package service

import (
	"cmp"
	"time"

	"github.com/ebbretry/ebb"
)

// calls checks each call of a list, and that they do not add up to too many for one job.
func (v validator) calls(list callList) error {
	perJob := 0
	for i, c := range list.calls {
		if err := v.call(c); err != nil {
			return under(list.callPaths()[i], err)
		}
		if c.Cache != nil {
			v.cached[v.target(c)] = true
		}
		perJob += c.Times
		if perJob > maxList {
			return invalid(list.callPaths()[i]+".times",
				"this makes %d calls for one request, and the most is %d", perJob, maxList)
		}
	}
	return nil
}

// call gives the path of a mistake from the call on.
func (v validator) call(c Call) error {
	if err := v.knownService(".service", c.Service); err != nil {
		return err
	}
	return cmp.Or(
		v.knownRoute("", c.Service, c.Route),
		at(".policy", v.policy(c.Policy)),
		timeWithin(".timeout", c.Timeout, 0),
		timeWithin(".latency", c.Latency, 0),
		shareWithin(".share", c.Share),
		within(".times", c.Times, 1, maxList),
		within(".pool", c.Pool, 0, maxWorkers),
		c.Cache.validate(),
		oneOf(".balance", "balance", cmp.Or(c.Balance, Random), balances),
		c.Eject.validate(),
	)
}

func (v validator) policy(p ebb.Policy) error {
	if v.compiler.rulesOf(p) != nil {
		return nil
	}
	return p.Validate() // for the error as the library words it
}

func (c *Cache) validate() error {
	switch {
	case c == nil:
		return nil
	case !(c.Hit > 0 && c.Hit < 1):
		return invalid(".cache.hit", "it must be above 0%% and below 100%%, since an entry that has expired is missed")
	}
	return timeWithin(".cache.ttl", c.TTL, time.Millisecond)
}

func (e *Eject) validate() error {
	if e == nil {
		return nil
	}
	return cmp.Or(
		within(".eject.after", e.After, 1, maxList),
		timeWithin(".eject.for", e.For, time.Millisecond),
		shareWithin(".eject.max", e.Max),
	)
}
