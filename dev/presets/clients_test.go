package presets

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/cenkalti/backoff/v7"
	"github.com/ebbretry/ebb/internal/core/coretest"
	"github.com/googleapis/gax-go/v2"
	"github.com/hashicorp/go-retryablehttp"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/client-go/util/flowcontrol"
	k8sretry "k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
)

var errDown = errors.New("down")

func awsWaits(t *testing.T, count int, delay func(int, error) (time.Duration, error)) func() []time.Duration {
	return func() []time.Duration {
		return draw(count, func(n int) time.Duration {
			wait, err := delay(n, errDown)
			if err != nil {
				t.Fatal(err)
			}
			return wait
		})
	}
}

func TestAWS(t *testing.T) {
	client := awsretry.NewStandard()
	compareAttempts(t, "aws", client.MaxAttempts())
	compareWaits(t, "aws", 1, 12, awsWaits(t, 12, client.RetryDelay))
}

func TestAWSBucket(t *testing.T) {
	var client aws.RetryerV2 = awsretry.NewStandard()
	drain := func() (retries int) {
		for ; ; retries++ {
			if _, err := client.GetRetryToken(t.Context(), errDown); err != nil {
				return retries
			}
		}
	}
	rules := coretest.Rules(t, "aws")
	if got := drain(); got != rules.BudgetReserve {
		t.Errorf("a full bucket buys %d retries, and the preset's %d", got, rules.BudgetReserve)
	}
	const successes = 280
	for range successes {
		release, err := client.GetAttemptToken(t.Context())
		if err := errors.Join(err, release(nil)); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := drain(), math.Round(successes*rules.Budget); float64(got) != want {
		t.Errorf("%d successes buy %d retries, and the preset's %v", successes, got, want)
	}
}

// The SDK keeps its earlier curve under this name.
func TestAWSLegacy(t *testing.T) {
	earlier := awsretry.NewExponentialJitterBackoff(awsretry.DefaultMaxBackoff)
	compareWaits(t, "aws-legacy", 1, 4, awsWaits(t, 4, earlier.BackoffDelay))
}

func TestGRPCConnect(t *testing.T) {
	const retries = 13
	synctest.Test(t, func(t *testing.T) {
		compareWaits(t, "grpc-connect", 2, retries, func() []time.Duration {
			dials := make(chan time.Time, retries+1)
			conn, err := grpc.NewClient("passthrough:///down",
				grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
					dials <- time.Now()
					return nil, errDown
				}))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			conn.Connect()
			var times []time.Time
			for range retries + 1 {
				times = append(times, <-dials)
			}
			waits := gaps(times)
			if waits[0] != time.Second {
				t.Fatalf("the first wait is %v, and the preset's note says 1s", waits[0])
			}
			return waits
		})
	})
}

func TestKubernetesBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := func() []time.Duration {
			var times []time.Time
			_ = k8sretry.OnError(k8sretry.DefaultBackoff, func(error) bool { return true }, func() error {
				times = append(times, time.Now())
				return errDown
			})
			return gaps(times)
		}
		compareAttempts(t, "k8s-backoff", len(call())+1)
		compareWaits(t, "k8s-backoff", 1, 3, call)
	})
}

func TestKubernetesWorkqueue(t *testing.T) {
	compareWaits(t, "k8s-workqueue", 1, 22, func() []time.Duration {
		limiter := workqueue.DefaultTypedControllerRateLimiter[int]()
		return draw(22, func(int) time.Duration { return limiter.When(0) })
	})
	synctest.Test(t, func(t *testing.T) {
		rules, limiter := coretest.Rules(t, "k8s-workqueue"), workqueue.DefaultTypedControllerRateLimiter[int]()
		waits := draw(rules.RateBurst+1, limiter.When)
		turn := time.Duration(float64(time.Second) / rules.Rate)
		if last, next := waits[rules.RateBurst-1], waits[rules.RateBurst]; last != rules.Base || next != turn {
			t.Errorf("the last item of the burst waits %v and the next %v, want %v and %v",
				last, next, rules.Base, turn)
		}
	})
}

// The kubelet cannot be imported. This is the backoff that it uses, given its two constants.
func TestKubernetesCrashLoop(t *testing.T) {
	compareWaits(t, "k8s-crashloop", 1, 8, func() []time.Duration {
		restarts := flowcontrol.NewBackOff(10*time.Second, 300*time.Second)
		return draw(8, func(int) time.Duration {
			restarts.Next("container", time.Now())
			return restarts.Get("container")
		})
	})
}

func TestGax(t *testing.T) {
	compareWaits(t, "gax", 1, 8, func() []time.Duration {
		var client gax.Backoff
		return draw(8, func(int) time.Duration { return client.Pause() })
	})
}

// Temporal's server times the retries. This is the SDK's stand-in for it, whose
// default cap is not the server's, so the documented one is given.
func TestTemporal(t *testing.T) {
	const retries = 9
	compareWaits(t, "temporal", 1, retries, func() []time.Duration {
		env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
		var times []time.Time
		activity := func(context.Context) error {
			times = append(times, env.Now())
			return errDown
		}
		env.RegisterActivity(activity)
		env.ExecuteWorkflow(func(ctx workflow.Context) error {
			ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
				StartToCloseTimeout: time.Hour,
				RetryPolicy: &temporal.RetryPolicy{
					MaximumAttempts: retries + 1, MaximumInterval: 100 * time.Second,
				},
			})
			return workflow.ExecuteActivity(ctx, activity).Get(ctx, nil)
		})
		return gaps(times)
	})
}

func TestCenkalti(t *testing.T) {
	compareWaits(t, "cenkalti", 1, 15, func() []time.Duration {
		client := backoff.NewExponentialBackOff()
		return draw(15, func(int) time.Duration { return client.NextBackOff() })
	})
	if within := coretest.Rules(t, "cenkalti").Within; within != backoff.DefaultMaxElapsedTime {
		t.Errorf("the client stops after %v, and the preset after %v", backoff.DefaultMaxElapsedTime, within)
	}
}

type failingTransport struct{ times []time.Time }

func (f *failingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	f.times = append(f.times, time.Now())
	return nil, errDown
}

func TestRetryableHTTP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := retryablehttp.NewClient()
		client.Logger = nil
		call := func() []time.Duration {
			transport := new(failingTransport)
			client.HTTPClient.Transport = transport
			if response, err := client.Get("http://down.test"); err == nil {
				response.Body.Close()
				t.Fatal("the call succeeded")
			}
			return gaps(transport.times)
		}
		compareAttempts(t, "retryablehttp", len(call())+1)
		client.RetryMax = 7 // to reach the cap
		compareWaits(t, "retryablehttp", 1, 7, call)
	})
}
