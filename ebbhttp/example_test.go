package ebbhttp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// flakyServer answers its first request with status, and the rest with 200.
func flakyServer(status int) *httptest.Server {
	var failed atomic.Bool
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !failed.Swap(true) {
			w.WriteHeader(status)
		}
	}))
}

func printStatus(resp *http.Response, err error) {
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func Example() {
	server := flakyServer(http.StatusServiceUnavailable)
	defer server.Close()

	client := &http.Client{Transport: &ebbhttp.Transport{}}

	printStatus(client.Get(server.URL))
	// Output: 200 OK
}

func ExampleTransport() {
	server := flakyServer(http.StatusBadGateway)
	defer server.Close()

	client := &http.Client{
		Timeout: 30 * time.Second, // the whole call, waits and body included
		Transport: &ebbhttp.Transport{
			Policy: ebb.Policy{Attempts: 4, Timeout: 5 * time.Second}, // each attempt, up to its headers
			Base:   http.DefaultTransport,
		},
	}

	printStatus(client.Get(server.URL))
	// Output: 200 OK
}

// A POST is repeated after a 500 only if it has a key by which the server can know the repeat.
func ExampleTransport_idempotencyKey() {
	server := flakyServer(http.StatusInternalServerError)
	defer server.Close()
	client := &http.Client{Transport: &ebbhttp.Transport{}}

	req, err := http.NewRequest(http.MethodPost, server.URL, strings.NewReader(`{"item": 7}`))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Idempotency-Key", "order-1042")

	printStatus(client.Do(req))
	// Output: 200 OK
}

func ExampleTransport_classify() {
	server := flakyServer(http.StatusConflict)
	defer server.Close()

	transport := &ebbhttp.Transport{
		Classify: func(_ *http.Request, resp *http.Response, _ error) ebb.Class {
			if resp != nil && resp.StatusCode == http.StatusConflict {
				return ebb.ClassNotReady
			}
			return 0 // the usual rules
		},
	}

	printStatus((&http.Client{Transport: transport}).Get(server.URL))
	// Output: 200 OK
}

func ExampleErr() {
	server := flakyServer(http.StatusInternalServerError)
	defer server.Close()
	resp, err := (&http.Client{Transport: &ebbhttp.Transport{}}).Post(server.URL, "text/plain", strings.NewReader("order"))
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()

	fmt.Println(resp.Status, ebbhttp.Attempts(resp)) // how many were made, even for a success
	var ending *ebb.Error
	if errors.As(ebbhttp.Err(resp), &ending) { // nil for a success
		fmt.Println(ending.Reason) // why there were no more
	}
	// Output:
	// 500 Internal Server Error 1
	// permanent
}

func ExampleWithPolicy() {
	server := flakyServer(http.StatusServiceUnavailable)
	defer server.Close()
	client := &http.Client{Transport: &ebbhttp.Transport{}}
	ctx := context.Background()

	ctx = ebbhttp.WithPolicy(ctx, ebb.Policy{Attempts: 1})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		panic(err)
	}

	printStatus(client.Do(req))
	// Output: 503 Service Unavailable
}
