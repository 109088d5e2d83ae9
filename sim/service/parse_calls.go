package service

import (
	"errors"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/platform"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// readCalls reads a list of calls. It flattens each parallel group into calls that share a number.
func readCalls(list value) (calls []Call) {
	groups := 0
	list.items(func(v value) {
		if !v.hasKey("parallel") {
			calls = append(calls, readCall(v, 0))
			return
		}
		if len(v.node.Fields) > 1 {
			v.fail(errors.New("parallel stands alone; give the other keys to the calls inside it"))
		}
		groups++
		before := len(calls)
		v.fields(required("parallel", func(group value) {
			group.items(func(v value) { calls = append(calls, readCall(v, groups)) })
			if len(calls) == before {
				group.fail(errors.New("there must be at least one call"))
			}
		}))
	})
	return calls
}

// readCall reads a call, or the bare name of a service. The group is 0 outside a parallel one.
func readCall(v value, group int) Call {
	c := Call{Parallel: group}
	if v.node.Kind == yamldoc.Scalar {
		c.Service = v.node.Text
		return c
	}
	v.fields(
		required("service", into(&c.Service, asText)),
		optional("route", into(&c.Route, asRoute)),
		optional("retry_on", func(v value) { c.RetryOn = readRetryOn(v) }),
		optional("policy", into(&c.Policy, asPolicy)),
		optional("pinned", into(&c.Pinned, asBool)),
		optional("assumed", into(&c.Assumed, asBool)),
		optional("shared", into(&c.Shared, asBool)),
		optional("tunable", func(v value) { c.Tunable = readTunable(v) }),
		optional("timeout", into(&c.Timeout, aboveZero(units.Duration))),
		optional("latency", into(&c.Latency, units.Duration)),
		optional("share", into(&c.Share, aboveZero(units.Share))),
		optional("times", into(&c.Times, aboveZero(units.Count))),
		optional("optional", into(&c.Optional, asBool)),
		optional("pool", into(&c.Pool, aboveZero(units.Count))),
		optional("cache", func(v value) { c.Cache = readCache(v) }),
		optional("balance", into(&c.Balance, asWord[Balance])),
		optional("eject", func(v value) { c.Eject = readEject(v) }),
		// The key is listed here so that it is suggested for a misspelling.
		optional("parallel", func(v value) {
			v.fail(errors.New("these calls are already made at once; list them in the outer parallel"))
		}),
	)
	return c
}

// readWords takes words as one text or as a list, and returns them as one text.
func readWords(list value) string {
	var words []string
	list.items(func(v value) {
		var word string
		into(&word, asText)(v)
		words = append(words, word)
	})
	return strings.Join(words, " ")
}

// readRetryOn reads a list of failures. An empty list, or the word none, retries nothing.
func readRetryOn(list value) *RetryOn {
	r := new(RetryOn)
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(readWords(list)), ",", " "))
	if len(words) == 0 && list.node.Kind != yamldoc.List {
		list.fail(errNoValue)
	}
	if slices.Equal(words, []string{"none"}) {
		return r
	}
	for _, word := range words {
		if i := slices.Index(failureWords, word); i >= 0 {
			*r.fields()[i] = true
		} else {
			list.fail(suggest.Unknown("failure", word, failureWords))
		}
	}
	return r
}

func readTunable(list value) string {
	text := readWords(list)
	if _, err := platform.Parse(text); err != nil {
		list.fail(err)
	}
	return text
}

func readCache(v value) *Cache {
	c := new(Cache)
	v.fields(
		required("hit", into(&c.Hit, aboveZero(units.Share))),
		required("ttl", into(&c.TTL, aboveZero(units.Duration))),
	)
	return c
}

func readEject(v value) *Eject {
	e, panics := new(Eject), true
	on := v.onOrFields(
		optional("after", into(&e.After, aboveZero(units.Count))),
		optional("for", into(&e.For, aboveZero(units.Duration))),
		optional("max", into(&e.Max, aboveZero(units.Share))),
		optional("always_one", into(&e.AlwaysOne, asBool)),
		optional("panic", into(&panics, asBool)),
	)
	if !on {
		return nil
	}
	e.NoPanic = !panics
	return e
}
