package export

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/preset"
)

// randomPolicy sets about half of the keys, to everyday values and to extremes.
func randomPolicy(random *rand.Rand) string {
	times := func() string {
		return []string{fmt.Sprint(1+random.IntN(3000), "ms"), fmt.Sprint(1+random.IntN(200), "s"), fmt.Sprint(1+random.IntN(1e7), "ns"), "61001ms", "100h"}[random.IntN(5)]
	}
	oneOf := func(choices string) string { return strings.Fields(choices)[random.IntN(len(strings.Fields(choices)))] }
	for {
		var words []string
		for _, word := range []string{
			"curve=" + oneOf("exponential polynomial linear fibonacci constant none"), "base=" + times(), "factor=" + oneOf("1 1.3 2 3 1000"),
			"cap=" + oneOf("off "+times()), "jitter=" + oneOf(fmt.Sprint("full equal none decorrelated 33.3% 0.01% ", random.IntN(100), "%")),
			"attempts=" + oneOf("1 2 3 4 5 6 40 unlimited"), "within=" + times(), "timeout=" + oneOf("adaptive "+times()+" "+times()),
			oneOf("budget=off budget=10% budget=0.01% budget=500% budget.kind=plain budget.reserve=0 budget.reserve=4 budget.reserve=9000"),
			"inflight=" + oneOf("1 2 7 50 5000 3,inflight.share=20% 2,inflight.share=12.345% 1,inflight.share=100% 2,inflight.share=5%,inflight.window=10s 2,inflight.share=20%,inflight.window=1500us"), oneOf("breaker=on breaker=33.3%,breaker.window=1500ms,breaker.volume=5000 breaker=1,breaker.slow=1s,breaker.probes=3 throttle=on rate=10/s hedge=p95 hedge=20ms"),
		} {
			if random.IntN(2) == 0 {
				words = append(words, word)
			}
		}
		if _, err := ebb.ParsePolicy(strings.Join(words, " ")); err == nil {
			return strings.Join(words, " ")
		}
	}
}

func parse(t *testing.T, text string) ebb.Policy {
	t.Helper()
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func resolve(t *testing.T, text string) map[string]string {
	t.Helper()
	resolved, err := policytext.Resolve(parse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return settings(resolved)
}

// readableTools leaves out those that are code, which dev/probe runs.
func readableTools() []string {
	return slices.DeleteFunc(Tools(), func(tool string) bool {
		return tool == "urllib3" || tool == "tenacity" || tool == "axios-retry"
	})
}

// somePolicies returns the presets, and some policies drawn at random.
func somePolicies() []string {
	random := rand.New(rand.NewPCG(1, 2))
	policies := preset.Names()
	for range 80 {
		policies = append(policies, randomPolicy(random))
	}
	return policies
}

// changed returns a policy's settings after the changes.
func changed(t *testing.T, policy string, changes []Change) map[string]string {
	t.Helper()
	all := resolve(t, policy)
	for _, change := range changes {
		all[change.Key] = change.To
		if change.To == "" {
			delete(all, change.Key)
		}
	}
	return all
}

func write(t *testing.T, tool, policy string) *Config {
	t.Helper()
	c, err := Write(tool, parse(t, policy))
	if err != nil {
		t.Fatalf("%s as %s: %v", policy, tool, err)
	}
	return c
}

// The writers and the readers share no code, so each checks the other.
func TestCheckGivesThePolicyBackLessWhatWasNamed(t *testing.T) {
	for _, policy := range somePolicies() {
		for _, tool := range readableTools() {
			c := write(t, tool, policy)
			want := changed(t, policy, c.Changes)
			if want["attempts"] == "1" {
				// ebb check looks at a breaker only as a limit on retries.
				maps.DeleteFunc(want, func(key, _ string) bool { return strings.HasPrefix(key, "breaker") })
			}
			r, err := scan.Paths([]string{"-"}, strings.NewReader(c.Text))
			if err != nil || len(r.Policies) == 0 {
				t.Fatalf("%s as %s: no policy, and %v, in\n%s", policy, tool, err, c.Text)
			}
			if tool == "gateway-api" && len(r.Policies) == 2 {
				if writes := r.Policies[1].Policy; writes.Attempts != 1 {
					t.Fatalf("%s as %s retries writes: %v", policy, tool, writes)
				}
				r.Policies = r.Policies[:1]
			}
			for _, p := range r.Policies {
				if got := resolve(t, p.Policy.String()); !maps.Equal(got, want) {
					t.Fatalf("%s as %s reads back as\n%v, want\n%v, from\n%s", policy, tool, got, want, c.Text)
				}
			}
			for _, f := range r.Findings {
				// The rest are faults of the policy itself.
				if !slices.Contains([]string{"no-limit", "no-jitter", "cannot-fit"}, f.Rule) {
					t.Fatalf("%s as %s: %+v, in\n%s", policy, tool, f, c.Text)
				}
			}
		}
	}
}

func TestWhatAToolCanExpressIsNotChanged(t *testing.T) {
	for tool, policy := range map[string]string{
		"istio":        "base=50ms cap=500ms attempts=4 timeout=1s within=9s budget=off inflight=2",
		"envoy":        "base=50ms cap=3s attempts=4 timeout=1s within=9s budget=off inflight=2",
		"gateway-api":  "base=50ms cap=500ms attempts=4 timeout=2s within=9s budget=off inflight=3 inflight.share=20% inflight.window=5s",
		"grpc":         "base=250ms factor=1.5 cap=20s jitter=33.3% attempts=5 within=9s budget=10% budget.kind=plain",
		"urllib3":      "curve=polynomial base=50ms factor=1.5 cap=off jitter=30% attempts=6 timeout=2s budget=10% budget.kind=plain",
		"axios-retry":  "curve=linear base=50ms cap=1s jitter=equal attempts=6 timeout=2s budget.kind=plain",
		"tenacity":     "curve=linear base=50ms cap=1s jitter=equal attempts=unlimited within=9s budget=off",
		"resilience4j": "base=150ms factor=3 cap=5s jitter=66.7% attempts=5 budget=off breaker=40% breaker.open=30s",
	} {
		if c, err := Write(tool, parse(t, policy)); err != nil || len(c.Changes) > 0 {
			t.Errorf("%s: %+v, %v", tool, c, err)
		}
	}
}

func TestTheDefaultStaysLimited(t *testing.T) {
	for _, tool := range readableTools() {
		c, _ := Write(tool, ebb.Policy{})
		if r, err := scan.Paths([]string{"-"}, strings.NewReader(c.Text)); err != nil || len(r.Findings) > 0 {
			t.Errorf("%s: %+v, %v", tool, r, err)
		}
	}
}

var headerPolicy = regexp.MustCompile(`\A(?:# |// |\{\n  "description": ")As an ebb policy, this is: ([^;"\n]*)`)

func TestAnExportThatDiffersBeginsWithThePolicyThatItIs(t *testing.T) {
	for _, policy := range somePolicies() {
		for _, tool := range Tools() {
			c := write(t, tool, policy)
			header := headerPolicy.FindStringSubmatch(c.Text)
			switch {
			case tool == "grpc" && !json.Valid([]byte(c.Text)):
				t.Fatalf("%s is no JSON:\n%s", policy, c.Text)
			case header == nil && len(c.Changes) > 0:
				t.Fatalf("%s as %s has no comment:\n%s", policy, tool, c.Text)
			case header != nil && !maps.Equal(resolve(t, header[1]), changed(t, policy, c.Changes)):
				t.Fatalf("%s as %s is said to be %s, with %v", policy, tool, header[1], c.Changes)
			}
		}
	}
}

func TestTheCommentSaysWhatIsRetried(t *testing.T) {
	const policy = "base=50ms cap=500ms attempts=3 timeout=1s budget=off"
	for tool, want := range map[string]string{
		"istio":        "retry_on: [refused, timeout, error], or [refused] for a write.",
		"envoy":        "retry_on: [refused, timeout, error], or none for a write.",
		"gateway-api":  "retry_on: [refused, error], or none for a write.",
		"grpc":         "retry_on: [refused, error].",
		"resilience4j": "retry_on: [refused, timeout, error].",
		"tenacity":     "retry_on: [refused, timeout, error, limited].",
	} {
		if text := write(t, tool, policy).Text; !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%s", tool, want, text)
		}
	}
	for _, tool := range []string{"urllib3", "axios-retry"} {
		if text := write(t, tool, policy).Text; !strings.HasPrefix(text, "import ") {
			t.Errorf("%s does what the policy does, yet has a comment:\n%s", tool, text)
		}
	}
}

func TestExportsHaveWhatTheirToolsNeed(t *testing.T) {
	for _, c := range []struct{ why, tool, policy, want string }{
		{"Istio counts every request of the interval", "gateway-api", "default", "{percent: 17, interval: 1s}"},
		{"so the policy has a window", "gateway-api", "default", "inflight.share=17% inflight.window=1s\n"},
		{"a fixed limit has no share", "gateway-api", "inflight=2", "{percent: 0, interval: 1s}"},
		{"Istio drops a write's backendRequest", "gateway-api", "timeout=2s", "request: 2s\n      retry:\n        attempts: 0"},
		{"the route's timeout ends an attempt", "istio", "within=9s", "Give the client a deadline of 9s."},
		{"Spring wraps an IOException", "resilience4j", "default", "  - org.springframework.web.client.ResourceAccessException"},
		{"a 503 is no IOException", "resilience4j", "default", "  - org.springframework.web.client.HttpServerErrorException"},
		{"a breaker counts any exception unless told", "resilience4j", "default", "record-exceptions: *failures"},
		{"a breaker needs no retries", "resilience4j", "none breaker=40%", "failure-rate-threshold: 40"},
	} {
		if text := write(t, c.tool, c.policy).Text; !strings.Contains(text, c.want) {
			t.Errorf("%s, but %s as %s lacks %q:\n%s", c.why, c.policy, c.tool, c.want, text)
		}
	}
}

// resilience4j caps a wait after its jitter, so it does what a policy does only while the cap takes nothing off.
func TestResilience4jsJitterStaysUnderItsCap(t *testing.T) {
	growing := 0
	for _, policy := range append(somePolicies(), "base=100ms cap=1s attempts=10", "cap=1s attempts=unlimited") {
		header := headerPolicy.FindStringSubmatch(write(t, "resilience4j", policy).Text)
		if header == nil {
			continue
		}
		p := parse(t, header[1])
		if p.Factor <= 1 || p.Jitter == ebb.NoJitter || p.Cap == ebb.NoCap {
			continue
		}
		growing++
		if last := float64(p.Base) * math.Pow(p.Factor, float64(p.Attempts-2)); last > float64(p.Cap+time.Millisecond) {
			t.Errorf("%s becomes %s, whose last wait may be %v", policy, header[1], time.Duration(last))
		}
	}
	if growing < 10 {
		t.Errorf("only %d policies have waits that grow", growing)
	}
}
