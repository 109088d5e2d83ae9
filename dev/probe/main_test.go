// Package probe_test runs ebb probe on real clients, and compares what it finds with what their source says.
package probe_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/core/coretest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && goClients[os.Args[1]] != nil {
		if goClients[os.Args[1]]() != nil {
			os.Exit(1)
		}
		return
	}
	defer built.OnPath()()
	m.Run()
}

// A probe mostly waits, so more run at once than t.Parallel would allow.
func TestClients(t *testing.T) {
	const atOnce = 3
	var group sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for _, c := range []struct {
		name string
		test func(*testing.T)
	}{
		{"boto3-dynamodb", testDynamoDB}, {"tenacity", testTenacity}, {"boto3", testBoto3}, {"curl", testCurl},
		{"retryablehttp", testRetryableHTTP}, {"haproxy", testHAProxy},
		{"got", testGot}, {"grpc", testGRPC}, {"nginx", testNginx}, {"haproxy-retry-on", testHAProxyRetryOn},
		{"ebbhttp-budget", testBudget},
		{"urllib3", testURLLib3}, {"urllib3-backoff", testURLLib3Backoff}, {"nested", testNested},
		{"as-urllib3", testAsURLLib3}, {"as-tenacity", testAsTenacity}, {"as-axios-retry", testAsAxiosRetry},
	} {
		places <- struct{}{}
		group.Go(func() {
			defer func() { <-places }()
			t.Run(c.name, c.test)
		})
	}
	group.Wait()
}

type report struct {
	Policy          *string
	Attempts        *int
	RetriesOn       map[string]*bool `json:"retries_on"`
	HeedsRetryAfter *bool            `json:"heeds_retry_after"`
	RepeatsPost     *bool            `json:"repeats_post"`
	StillRetrying   bool             `json:"still_retrying"`
	Busy            bool             `json:"machine_was_busy"`
	Guard           struct{ Kind string }
	Nested, Notes   []string
	NotMeasured     map[string]string `json:"not_measured"`
	Runs            int
}

// probe allows so much time that a busy machine cuts nothing short. Each client has a timeout, so little of it is used.
func probe(t *testing.T, args ...string) (r report) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "ebb",
		append([]string{"probe", "--json", "--no-sim", "--limit", "3m"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	out, err := cmd.Output()
	if err := cmp.Or(err, json.Unmarshal(out, &r)); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	summary, _ := json.Marshal(r)
	t.Logf("%v: %s", time.Since(began).Round(time.Second), summary)
	return r
}

// samePolicy requires the attempts exactly, each wait's ceiling and the time limits within 15%, and the jitter within
// 10 points.
// If the probe says that the machine was too busy to time the waits, only the attempts can be required.
func (r report) samePolicy(t *testing.T, found *string, expected string) {
	t.Helper()
	if found == nil {
		t.Fatalf("no policy, want %s", expected)
	}
	got, want := coretest.Rules(t, *found), coretest.Rules(t, expected)
	if r.Busy && got.Attempts == want.Attempts {
		t.Logf("the machine was busy, so %s is not compared further with %s", *found, expected)
		return
	}
	near := func(got, want time.Duration) bool { return (got - want).Abs() <= want*15/100 }
	same := got.Attempts == want.Attempts && near(got.Timeout, want.Timeout) && near(got.Within, want.Within)
	for n := 1; n < min(want.Attempts, 10); n++ {
		same = same && near(got.Ceiling(n), want.Ceiling(n))
	}
	if !same || want.Curve != core.NoWait && math.Abs(got.Jitter-want.Jitter) > 0.1 {
		t.Errorf("the policy is %s, want %s", *found, expected)
	}
}

// retries checks the faults that are named. A ? marks one that may also be not measured.
func (r report) retries(t *testing.T, yes, no string) {
	t.Helper()
	for want, faults := range map[bool]string{true: yes, false: no} {
		for word := range strings.FieldsSeq(faults) {
			if fault, unsure := strings.CutSuffix(word, "?"); !unsure || r.RetriesOn[fault] != nil {
				is(t, "retries on "+fault, r.RetriesOn[fault], want)
			}
		}
	}
}

func is[T comparable](t *testing.T, what string, got *T, want T) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is not measured, want %v", what, want)
	} else if *got != want {
		t.Errorf("%s is %v, want %v", what, *got, want)
	}
}
