package probe_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
)

func probePython(t *testing.T, script string) report {
	t.Helper()
	return probe(t, append(pythonCommand(t, script), "{url}")...)
}

// pythonCommand runs a script that has url, which is the next argument.
func pythonCommand(t *testing.T, script string) []string {
	t.Helper()
	python := need.Python(t,
		"import boto3; from tenacity import stop_before_delay; import urllib3; urllib3.Retry(backoff_max=1)")
	// No real account, profile or metadata service may be reached.
	return []string{"env", "-i", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "PATH=" + os.Getenv("PATH"),
		python, "-c", "import sys\nurl = sys.argv[1]\n" + script}
}

const awsClient = `import boto3, botocore.config
client = boto3.client(%q, endpoint_url=url, region_name="us-east-1", config=botocore.config.Config(read_timeout=2))
`

// The legacy mode retries these statuses and any failure of the connection, and does not read Retry-After.
func testDynamoDB(t *testing.T) {
	r := probePython(t, fmt.Sprintf(awsClient, "dynamodb")+"client.list_tables()")
	r.samePolicy(t, r.Policy, "boto3-dynamodb timeout=2s")
	r.retries(t, "429 500 502 503 504 reset refused timeout", "408")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, false)
	is(t, "repeats a POST", r.RepeatsPost, true)
}

func testBoto3(t *testing.T) {
	r := probePython(t, fmt.Sprintf(awsClient, "kinesis")+"client.list_streams()")
	r.samePolicy(t, r.Policy, "boto3 timeout=2s")
}

// Retry.DEFAULT covers failures of the connection, and a status only if it comes with Retry-After.
func testURLLib3(t *testing.T) {
	r := probePython(t, `import urllib3
urllib3.PoolManager(timeout=2).request("GET", url)`)
	r.samePolicy(t, r.Policy, "urllib3 timeout=2s")
	r.retries(t, "reset timeout cut refused?", "408 429 500 502 503 504")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, true)
}

// get_backoff_time gives 0, and then backoff_factor × 2^(n−1).
func testURLLib3Backoff(t *testing.T) {
	r := probePython(t, `import urllib3
urllib3.PoolManager(timeout=2, retries=urllib3.Retry(4, backoff_factor=0.2, status_forcelist=[503])).request("GET", url)`)
	r.samePolicy(t, r.Policy, "base=200ms jitter=none attempts=5 timeout=2s")
	r.retries(t, "503 reset refused timeout", "500")
	if !r.Busy && !slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, "at once") }) {
		t.Error("no note says that the first retry has no wait")
	}
}

const fetch = `import urllib.request
def fetch(): urllib.request.urlopen(url, timeout=%d).read()
`

func testTenacity(t *testing.T) {
	r := probePython(t, fmt.Sprintf(fetch, 3)+"import tenacity\ntenacity.retry(fetch)()")
	r.samePolicy(t, r.Policy, "tenacity timeout=3s")
	r.retries(t, "408 429 500 502 503 504 reset refused timeout cut", "")
	is(t, "still retrying", &r.StillRetrying, true)
}

func testNested(t *testing.T) {
	r := probePython(t, `import tenacity, urllib3
http = urllib3.PoolManager(timeout=3, retries=urllib3.Retry(4, backoff_factor=0.1, status_forcelist=[503]))
tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_fixed(0.5))(lambda: http.request("GET", url))()`)
	is(t, "attempts", r.Attempts, 15)
	if r.Policy != nil || len(r.Nested) != 2 {
		t.Fatal("want two loops, and no one policy")
	}
	r.samePolicy(t, &r.Nested[0], "curve=constant base=500ms jitter=none attempts=3")
	r.samePolicy(t, &r.Nested[1], "base=100ms jitter=none attempts=5")
}
