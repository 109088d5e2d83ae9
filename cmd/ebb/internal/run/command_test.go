package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

func TestRunPolicyFromFlags(t *testing.T) {
	t.Setenv("EBB_POLICY", "")
	for flags, want := range map[string]string{
		"":                             "base=1s cap=1m jitter=equal attempts=5",
		"--base 5m":                    "base=5m cap=5m jitter=equal attempts=5",
		"--cap 10ms":                   "base=10ms cap=10ms jitter=equal attempts=5",
		"--within 2m":                  "base=1s cap=1m jitter=equal attempts=unlimited within=2m",
		"--within 2m --attempts 3":     "base=1s cap=1m jitter=equal attempts=3 within=2m",
		"--policy default":             "default",
		"--policy base=2s --within 2m": "base=2s within=2m",
		"--timeout 1s --policy tcp":    "tcp timeout=1s",
	} {
		cmd := Command()
		if err := cmd.ParseFlags(strings.Fields(flags)); err != nil {
			t.Fatal(err)
		}
		got, err := choosePolicy(cmd.Flags())
		if wanted, _ := ebb.ParsePolicy(want); err != nil || got != wanted {
			t.Errorf("%q gives %v, %v; want %s", flags, got, err, want)
		}
	}
}

func TestCountDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var got []string
		countDown(began.Add(2500*time.Millisecond), nil, func(text string) {
			got = append(got, fmt.Sprintf("%v: %s", time.Since(began), strings.TrimSpace(text)))
		})
		want := []string{"0s: next attempt in 3s", "500ms: next attempt in 2s", "1.5s: next attempt in 1s", "2.5s: "}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
