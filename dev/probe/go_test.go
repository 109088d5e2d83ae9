package probe_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// goClients are what the test binary does when the probe runs it.
var goClients = map[string]func() error{
	"retryablehttp": func() error {
		client := retryablehttp.NewClient()
		client.HTTPClient.Timeout = 2 * time.Second
		return drain(client.Post(os.Getenv("EBB_URL"), "text/plain", []byte("order")))
	},
	"grpc": func() error {
		conn, err := grpc.NewClient("passthrough:///"+os.Getenv("EBB_ADDR"),
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "timeout": "5s", "retryPolicy": {"maxAttempts": 4, "initialBackoff": "0.2s",
				"maxBackoff": "10s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE", "ABORTED"]}}]}`))
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Invoke(context.Background(), "/shop.Stock/Count", new(emptypb.Empty), new(emptypb.Empty))
	},
	"ebbhttp": func() error {
		client := http.Client{
			Transport: &ebbhttp.Transport{
				Policy: ebb.Policy{Base: 200 * time.Millisecond, Jitter: ebb.NoJitter, Timeout: 2 * time.Second},
			},
		}
		for i := range 50 {
			// a guard shows only if the calls go on
			_ = drain(client.Get(os.Getenv("EBB_URL") + "/items/" + strconv.Itoa(i)))
		}
		return nil
	},
}

func drain(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// DefaultRetryPolicy retries 429, every 5xx but 501, and errors before the headers, whatever the method.
func testRetryableHTTP(t *testing.T) {
	r := probe(t, os.Args[0], "retryablehttp")
	r.samePolicy(t, r.Policy, "retryablehttp timeout=2s")
	r.retries(t, "429 500 502 503 504 reset refused timeout", "408 cut")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, true)
	is(t, "repeats a POST", r.RepeatsPost, true)
}

// Each wait is the backoff ±20%. A call is committed once it has the response's headers.
func testGRPC(t *testing.T) {
	r := probe(t, os.Args[0], "grpc")
	r.samePolicy(t, r.Policy, "base=240ms jitter=33.3% attempts=4 within=5s")
	r.retries(t, "unavailable aborted reset refused?",
		"resource_exhausted internal unknown deadline_exceeded timeout cut")
	is(t, "heeds pushback", r.HeedsRetryAfter, true)
}

func testBudget(t *testing.T) {
	r := probe(t, os.Args[0], "ebbhttp")
	r.samePolicy(t, r.Policy, "base=200ms jitter=none timeout=2s")
	r.retries(t, "503 reset refused?", "cut")
	is(t, "the guard", &r.Guard.Kind, "budget")
}
