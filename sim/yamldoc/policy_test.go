package yamldoc_test

import (
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/ebbretry/ebb"
)

// This is a promise of package ebb. It is tested here so that the library's module requires no YAML.
func TestPolicyInYAML(t *testing.T) {
	type config struct{ Retry ebb.Policy }
	want := config{ebb.Policy{Base: 50 * time.Millisecond, Jitter: 0.2, Attempts: 5}}
	written, err := yaml.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"retry: >\n  base=50ms, jitter=20%\n  attempts=5\n", string(written)} {
		got := config{ebb.Policy{Inflight: 3}} // replaced, not merged
		if err := yaml.Unmarshal([]byte(file), &got); err != nil || got != want {
			t.Errorf("%q gives %v, %v", file, got, err)
		}
	}
	if err := yaml.Unmarshal([]byte("retry: atempts=5"), new(config)); err == nil || !strings.Contains(err.Error(), "did you mean") {
		t.Errorf("a bad policy gives %v", err)
	}
	if written, err := yaml.Marshal(config{ebb.Policy{Base: -1}}); err == nil {
		t.Errorf("an invalid policy is written as %q", written)
	}
}
