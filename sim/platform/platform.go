// Package platform says which keys of a policy can be set where a call really runs.
//
// A mesh or a gRPC client offers only some of ebb's settings. A call in a scenario names its platform under
// "tunable", so that a search for a better policy proposes only what can be shipped there.
package platform

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
)

// Platform is what a search may change in a policy.
type Platform struct {
	Name         string   // empty for a plain list of keys
	Keys         []string // each stands for its dotted keys too
	MostAttempts int      // 0 if there is no limit
	CapOverBase  int      // if set, the cap is always so many times the base
}

// Any is ebb itself. It leaves out time limits and the send rate, because callers and providers dictate those.
var Any = Platform{Keys: []string{
	"attempts", "base", "cap", "curve", "factor", "jitter", "budget", "inflight", "breaker", "throttle",
}}

var named = map[string]Platform{
	"istio":        {Keys: []string{"attempts", "base", "inflight"}, CapOverBase: 10},
	"envoy":        {Keys: []string{"attempts", "base", "inflight"}, CapOverBase: 10},
	"gateway-api":  {Keys: []string{"attempts", "base"}, CapOverBase: 10},
	"grpc":         {Keys: []string{"attempts", "base", "cap"}, MostAttempts: 5},
	"resilience4j": {Keys: []string{"attempts", "base", "cap", "breaker"}},
}

// Parse reads a platform's name, or a list of keys.
func Parse(text string) (Platform, error) {
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))
	if len(words) == 0 {
		return Platform{}, errors.New("it is empty; name a platform, such as istio, or keys, such as 'attempts base'")
	}
	for _, word := range words {
		p, isPlatform := named[word]
		switch {
		case isPlatform && len(words) > 1:
			return Platform{}, errors.New("give one platform, or only keys")
		case isPlatform:
			p.Name = word
			return p, nil
		case !Any.Has(word):
			known := append(slices.Sorted(maps.Keys(named)), Any.Keys...)
			return Platform{}, suggest.Unknown("platform or tunable key", word, known)
		}
	}
	return Platform{Keys: words}, nil
}

// Has reports whether the key can be set.
func (p Platform) Has(key string) bool { return slices.Contains(p.Keys, key) }
