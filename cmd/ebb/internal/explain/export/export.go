// Package export writes a policy as another tool's configuration, and says what that tool cannot express.
package export

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/suggest"
)

// Config is a policy in another tool's terms.
type Config struct {
	Text    string
	Changes []Change
	Notes   []string // what else differs, or is left for the user to do
}

// A Change is a setting that the tool cannot express.
type Change struct {
	Key      string
	From, To string // "" where the key does not apply
	Why      string
}

var writers = map[string]struct {
	title string
	write func(*translation) string
}{
	"istio":        {"Istio", writeIstio},
	"envoy":        {"Envoy", writeEnvoy},
	"gateway-api":  {"the Gateway API", writeGateway},
	"grpc":         {"gRPC", writeGRPC},
	"resilience4j": {"resilience4j", writeResilience4j},
	"urllib3":      {"urllib3", writeURLLib3},
	"tenacity":     {"tenacity", writeTenacity},
}

// Tools lists the names that Write takes.
func Tools() []string { return slices.Sorted(maps.Keys(writers)) }

// A translation is the work of one writer, which sets in kept what its configuration will do.
type translation struct {
	want, kept ebb.Policy // want has its defaults filled in
	why        map[string]string
	notes      []string
}

// Write returns the configuration with which a tool comes closest to the policy.
func Write(tool string, policy ebb.Policy) (*Config, error) {
	writer, known := writers[strings.ToLower(tool)]
	if !known {
		return nil, suggest.Unknown("tool", tool, Tools())
	}
	wanted, err := policytext.Resolve(policy)
	if err != nil {
		return nil, err
	}
	t := &translation{kept: ebb.Policy{Budget: ebb.NoBudget}, why: map[string]string{}}
	if t.want, err = ebb.ParsePolicy(wanted); err != nil {
		return nil, err
	}
	c := &Config{Text: writer.write(t)}
	kept, err := policytext.Resolve(t.kept)
	if err != nil {
		return nil, err
	}
	c.Notes = t.notes
	from, to := settings(wanted), settings(kept)
	for _, word := range strings.Fields(wanted + " " + kept) {
		key, _, _ := strings.Cut(word, "=")
		group, _, _ := strings.Cut(key, ".")
		if from[key] == to[key] || slices.ContainsFunc(c.Changes, func(c Change) bool { return c.Key == key }) {
			continue
		}
		why := cmp.Or(t.why[key], t.why[group], writer.title+" has no such setting")
		if t.kept.Attempts == 1 && slices.Contains([]string{"curve", "base", "factor", "cap", "jitter", "within", "budget", "inflight"}, group) {
			why = "with one attempt it has no effect"
		}
		c.Changes = append(c.Changes, Change{key, from[key], to[key], why})
	}
	return c, nil
}

func settings(policy string) map[string]string {
	all := map[string]string{}
	for word := range strings.FieldsSeq(policy) {
		key, value, _ := strings.Cut(word, "=")
		all[key] = value
	}
	return all
}

// because gives the reason for any change to some keys.
func (t *translation) because(why string, keys ...string) {
	for _, key := range keys {
		t.why[key] = why
	}
}

func (t *translation) hasBudget() bool { return t.want.Budget != ebb.NoBudget }

func (t *translation) retries() bool { return t.kept.Attempts > 1 }

// keepAttempts keeps the attempts, up to most. Where they cannot be unlimited, it keeps a cautious number.
func (t *translation) keepAttempts(most int, why string) {
	const forUnlimited = 10
	if t.kept.Attempts = min(t.want.Attempts, most); t.want.Attempts == ebb.Unlimited {
		t.kept.Attempts = min(forUnlimited, most)
	}
	t.because(why, "attempts")
}

// firstWait is the ceiling of the first wait, or 0 for none.
func (t *translation) firstWait() time.Duration {
	if t.want.Curve == ebb.NoWait {
		return 0
	}
	return t.want.Base
}

// growth is the factor of the exponential curve that is nearest to the policy's.
func (t *translation) growth() float64 {
	switch {
	case t.want.Curve == ebb.Constant || t.want.Curve == ebb.NoWait:
		return 1
	case t.want.Curve == ebb.Exponential && t.want.Jitter != ebb.Decorrelated:
		return t.want.Factor
	}
	return 2
}

// longest is a time that every tool can hold, and no call outlasts.
const longest = 24 * time.Hour

// wholeMilliseconds rounds a time that is set to what most tools can hold.
func wholeMilliseconds(d time.Duration) time.Duration {
	if d == 0 || d == ebb.AdaptiveTimeout {
		return 0
	}
	return max(time.Millisecond, min(d, longest).Round(time.Millisecond))
}
