package service

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

func (v validator) calls(owner string, calls []Call) error {
	made := 0
	for i, path := range callPaths(owner, calls) {
		if err := v.call(path, calls[i]); err != nil {
			return err
		}
		if calls[i].Cache != nil {
			v.cached[calls[i].Service] = true
		}
		if made += calls[i].Times; made > maxList {
			return invalid(path+".times", "this makes %d calls for one request, and the most is %d", made, maxList)
		}
	}
	return nil
}

func (v validator) call(path string, c Call) error {
	return cmp.Or(
		v.knownService(path+".service", c.Service), at(path+".policy", c.Policy.Validate()),
		timeWithin(path+".timeout", c.Timeout, 0), timeWithin(path+".latency", c.Latency, 0),
		shareWithin(path+".share", c.Share), within(path+".times", c.Times, 1, maxList), within(path+".pool", c.Pool, 0, maxWorkers),
		c.Cache.validate(path+".cache"), oneOf(path+".balance", "balance", cmp.Or(c.Balance, Random), balances), c.Eject.validate(path+".eject"),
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
	return cmp.Or(within(path+".after", e.After, 1, maxList), timeWithin(path+".for", e.For, time.Millisecond), shareWithin(path+".max", e.Max))
}

// cycle finds a service that calls itself, at whatever remove.
func (v validator) cycle() error {
	clean := map[string]bool{}
	var visit func(trail []string) error
	visit = func(trail []string) error {
		name := trail[len(trail)-1]
		calls := v.Services[v.index[name]].Calls
		for i, call := range calls {
			if start := slices.Index(trail, call.Service); start >= 0 {
				return invalid(callPaths("services."+name, calls)[i]+".service",
					"the calls form a cycle: %s → %s", strings.Join(trail[start:], " → "), call.Service)
			}
			if !clean[call.Service] {
				if err := visit(append(trail, call.Service)); err != nil {
					return err
				}
			}
		}
		clean[name] = true
		return nil
	}
	for _, s := range v.Services {
		if err := visit([]string{s.Name}); err != nil {
			return err
		}
	}
	return nil
}
