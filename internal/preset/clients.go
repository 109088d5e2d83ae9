package preset

// clients are other people's defaults. The tests in dev/presets compare those
// that are Go modules with the real thing, and those in dev/probe the other programs.
//
// ebb's jitter only goes down, so a client's "±20%" is written as a base and cap
// 1.2 times its own, less a third.
var clients = []Preset{
	{
		Name:    "aws",
		Text:    "base=50ms cap=20s attempts=3 budget=7.14% budget.reserve=35 budget.kind=plain",
		Summary: "the AWS SDK for Go's standard mode, with its bucket of 35 retries",
		Source:  "aws-sdk-go-v2 v1.51.2, aws/retry; the default from v1.48.0",
		Notes: []string{
			"A throttling error starts from 1s, not 50ms, and costs 5 of the bucket's 500 tokens, not 14.",
			"A retry that succeeds gets its whole cost back. " +
				"Here it earns what any success does, so the bucket drains sooner on a flaky service.",
			"DynamoDB's client makes 4 attempts from 25ms: aws base=25ms attempts=4",
		},
	},
	{
		Name:    "aws-legacy",
		Text:    "base=2s cap=20s attempts=3 budget=20% budget.reserve=100 budget.kind=plain",
		Summary: "the AWS SDK for Go's standard mode before v1.48, with its bucket of 100 retries",
		Source:  "aws-sdk-go-v2 v1.41.0, aws/retry",
		Notes: []string{
			"A retry after a timeout costs twice as much, and a retry that succeeds gets its cost back.",
			"From the fifth retry, if attempts is raised that far, the SDK waits exactly 20s, with no jitter.",
		},
	},
	{
		Name:    "grpc-connect",
		Text:    "base=1.2s factor=1.6 cap=144s jitter=33.3% attempts=unlimited budget=off",
		Summary: "gRPC's connection backoff: 1s to 120s, ±20%, without end",
		Source:  "gRPC's doc/connection-backoff.md, and grpc-go v1.86.0",
		Notes: []string{
			"The first wait is exactly 1s, with no jitter.",
			"This is for connections. Calls are retried only as a service config says: see ebb check.",
		},
	},
	{
		Name:    "envoy",
		Text:    "base=25ms cap=250ms attempts=2 within=15s budget=off inflight=3",
		Summary: "an Envoy route with a retry policy: one retry, and three at once for each cluster",
		Source: "Envoy's v3 route and cluster API (go-control-plane envoy v1.40.0), " +
			"and source/common/router/retry_state_impl.cc",
		Notes: []string{
			"Envoy retries only what retry_on names, and nothing without it.",
			"The route's 15s timeout also cuts short an attempt that is under way; within only stops new ones.",
			"Envoy's documentation gives ceilings of 25, 75 and 175ms. Its code doubles them, as here.",
		},
	},
	{
		Name:    "istio",
		Text:    "base=25ms cap=250ms attempts=3 budget=off",
		Summary: "Istio's mesh default: two retries, with no limit on how many run at once",
		Source:  "istio/api v1.32.2, and pilot/pkg/networking/core/route/retry/retry.go",
		Notes: []string{
			"Istio retries only connect-failure, refused-stream, unavailable and cancelled; before 1.24, also 503.",
		},
	},
	{
		Name:    "k8s-backoff",
		Text:    "base=11ms factor=5 cap=off jitter=9.09% attempts=4 budget=off",
		Summary: "Kubernetes client-go's retry.DefaultBackoff: 10, 50 and 250ms, plus up to 10%",
		Source:  "k8s.io/client-go v0.38.0, util/retry",
	},
	{
		Name:    "k8s-workqueue",
		Text:    "base=5ms cap=1000s jitter=none attempts=unlimited budget=off rate=10/s rate.burst=100",
		Summary: "a Kubernetes controller's workqueue: 5ms to 1000s for each item, and 10 a second in all",
		Source:  "k8s.io/client-go v0.38.0, util/workqueue: DefaultTypedControllerRateLimiter",
		Notes: []string{
			"The workqueue's rate applies to retries alone, and ebb's to first attempts too. " +
				"Above 10 new items a second, add rate=off.",
			"The workqueue waits for the longer of the backoff and its turn at the rate. " +
				"Here the turn is taken after the backoff.",
		},
	},
	{
		Name:    "k8s-crashloop",
		Text:    "base=10s cap=5m jitter=none attempts=unlimited budget=off",
		Summary: "Kubernetes CrashLoopBackOff: 10s doubling to 5m, with no jitter",
		Source:  "Kubernetes v1.37.3, pkg/kubelet",
		Notes: []string{
			"The kubelet makes the first restart at once; these waits come after it.",
			"It starts again from 10s once a container has run for 10 minutes.",
		},
	},
	{
		Name:    "gax",
		Text:    "base=1s cap=30s attempts=unlimited budget=off",
		Summary: "Google Cloud's gax.Backoff: full jitter from 1s to 30s, until the deadline",
		Source:  "googleapis/gax-go v2.27.1",
		Notes: []string{
			"Generated clients set their own base, cap and factor for each method. " +
				"Run ebb check on the API's service config to see them.",
		},
	},
	{
		Name:    "temporal",
		Text:    "base=1s cap=100s jitter=none attempts=unlimited budget=off",
		Summary: "a Temporal activity's default: 1s doubling to 100s, without jitter or end",
		Source:  "go.temporal.io/sdk v1.53.0, and the server's common/retrypolicy",
		Notes:   []string{"Temporal's cap is 100 times the first interval, so change cap with base."},
	},
	{
		Name:    "resilience4j",
		Text:    "curve=constant base=500ms jitter=none attempts=3 budget=off",
		Summary: "resilience4j's Retry: three attempts, exactly 500ms apart",
		Source:  "resilience4j 2.x, RetryConfig.java",
	},
	{
		Name:    "cenkalti",
		Text:    "base=750ms factor=1.5 cap=90s jitter=66.7% attempts=unlimited within=15m budget=off",
		Summary: "cenkalti/backoff: 500ms to 60s, ±50%, for 15 minutes",
		Source:  "cenkalti/backoff v7.1.4; v4 and v5 have the same defaults",
	},
	{
		Name:    "retryablehttp",
		Text:    "base=1s cap=30s jitter=none attempts=5 budget=off",
		Summary: "HashiCorp's go-retryablehttp: five attempts, 1s doubling, with no jitter",
		Source:  "hashicorp/go-retryablehttp v0.7.8",
		Notes:   []string{"On a 429 or 503, Retry-After replaces its wait. ebb waits for the longer of the two."},
	},
	{
		Name:    "curl",
		Text:    "base=1s cap=10m jitter=none attempts=4 budget=off",
		Summary: "curl --retry 3: 1s doubling to 10m, with no jitter",
		Source:  "curl 8.22, src/tool_operate.c",
		Notes: []string{
			"curl retries nothing without --retry. For --retry N, set attempts to N+1.",
			"Retry-After replaces its wait. ebb waits for the longer of the two.",
		},
	},
	{
		Name:    "boto3",
		Text:    "base=1s cap=off attempts=5 budget=off",
		Summary: "the AWS SDK for Python's default, its legacy mode: five attempts, full jitter from 1s",
		Source:  "botocore 1.43, data/_retry.json and retryhandler.py",
		Notes:   []string{"Its standard mode makes 3 attempts, to a cap of 20s, and has a bucket of 100 retries."},
	},
	{
		Name:    "boto3-dynamodb",
		Text:    "base=50ms cap=off jitter=none attempts=10 budget=off",
		Summary: "boto3's DynamoDB client: ten attempts, 50ms doubling, with no jitter",
		Source:  "botocore 1.43, data/_retry.json",
	},
	{
		Name:    "urllib3",
		Text:    "curve=none attempts=4 budget=off",
		Summary: "Python's urllib3: four attempts, with no wait",
		Source:  "urllib3 2.8, util/retry.py: Retry.DEFAULT",
		Notes: []string{
			"It retries a status only if status_forcelist names it, or it is 413, 429 or 503 with Retry-After.",
			"The requests library turns these retries off, unless its adapter is given max_retries.",
		},
	},
	{
		Name:    "tenacity",
		Text:    "curve=none attempts=unlimited budget=off",
		Summary: "Python's bare @tenacity.retry: no wait and no end",
		Source:  "tenacity 9.2, BaseRetrying",
	},
	{
		Name:    "got",
		Text:    "base=1.1s cap=off jitter=9.09% attempts=3 budget=off",
		Summary: "Node's got: three attempts, after 1s and 2s, plus up to 100ms",
		Source:  "got 11.8, calculate-retry-delay",
		Notes:   []string{"It adds up to 100ms to every wait. Here that grows with the wait, to 200ms for the second."},
	},
	{
		Name:    "nginx",
		Text:    "curve=none attempts=2 timeout=1m budget=off",
		Summary: "nginx before an upstream of two servers: each is tried once, with no wait",
		Source:  "nginx 1.22, ngx_http_proxy_module",
		Notes: []string{
			"Set attempts to the number of servers, or to proxy_next_upstream_tries if that is less.",
			"It retries only errors and timeouts, unless proxy_next_upstream names more.",
		},
	},
	{
		Name:    "haproxy",
		Text:    "curve=constant base=1s jitter=none attempts=4 budget=off",
		Summary: "HAProxy's retries of a failed connection: four attempts, 1s apart",
		Source:  "HAProxy 2.6, configuration manual: retries and retry-on",
		Notes: []string{
			"The wait is timeout connect, if that is under 1s. There is none before a retry on another server.",
			"What retry-on adds, such as 503, is retried with no wait: haproxy curve=none",
		},
	},
}
