package peers_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/ebbretry/ebb/ebbhttp"
)

// answerOK reads the request and answers in memory, always in the same
// Response, so that no socket or garbage of its own hides the transports' cost.
type answerOK struct{ resp http.Response }

func (a *answerOK) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	a.resp.StatusCode, a.resp.Body, a.resp.Request = http.StatusOK, http.NoBody, req
	return &a.resp, nil
}

// measureTransports includes the base alone: a transport's added cost is its own less that.
func measureTransports(b *testing.B, method string, content []byte) {
	base := new(answerOK)
	retryable := retryablehttp.NewClient()
	retryable.HTTPClient, retryable.Logger = &http.Client{Transport: base}, nil

	for _, t := range []struct {
		name string
		http.RoundTripper
	}{
		{"ebb", &ebbhttp.Transport{Base: base}},
		{"no-retries", base},
		{"retryablehttp", &retryablehttp.RoundTripper{Client: retryable}},
		{"failsafe", failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().Build())}, //nolint:bodyclose // it builds a policy, not a response
	} {
		b.Run("impl="+t.name, func(b *testing.B) {
			req, err := http.NewRequestWithContext(b.Context(), method, "http://service.test/items",
				bytes.NewReader(content))
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				req.Body = nil
				if content != nil {
					req.Body, _ = req.GetBody()
				}
				resp, err := t.RoundTrip(req)
				if err != nil {
					b.Fatal(err)
				}
				resp.Body.Close()
			}
		})
	}
}

func BenchmarkGet(b *testing.B) { measureTransports(b, http.MethodGet, nil) }

// BenchmarkPutMiB shows, in bytes for each request, whether the body is copied.
func BenchmarkPutMiB(b *testing.B) { measureTransports(b, http.MethodPut, make([]byte, 1<<20)) }
