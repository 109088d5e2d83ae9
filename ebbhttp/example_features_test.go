package ebbhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// The server breaks off half way, and the caller reads the whole.
func ExampleTransport_download() {
	file := strings.Repeat("x", 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, file[:500])
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(file))
	}))
	defer server.Close()
	client := &http.Client{Transport: &ebbhttp.Transport{}}

	resp, err := client.Get(server.URL)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	size, err := io.Copy(io.Discard, resp.Body)
	fmt.Println(size, err)
	// Output: 1000 <nil>
}

func ExampleTransport_quota() {
	server := flakyServer(http.StatusTooManyRequests)
	defer server.Close()

	client := &http.Client{Transport: &ebbhttp.Transport{Policy: ebb.Policy{Rate: ebb.AdaptiveRate}}}
	printStatus(client.Get(server.URL))
	// Output: 200 OK
}

// Pings find an HTTP/2 connection that has gone silent, even if the policy has no timeout.
func ExampleTransport_pings() {
	server := flakyServer(http.StatusServiceUnavailable)
	defer server.Close()

	base := http.DefaultTransport.(*http.Transport).Clone()
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 5 * time.Second}
	client := &http.Client{Transport: &ebbhttp.Transport{Base: base}}
	printStatus(client.Get(server.URL))
	// Output: 200 OK
}

func ExampleTransport_key() {
	server := flakyServer(http.StatusServiceUnavailable)
	defer server.Close()

	transport := &ebbhttp.Transport{
		Key: func(req *http.Request) string { return req.Header.Get("Authorization") },
	}
	printStatus((&http.Client{Transport: transport}).Get(server.URL))
	// Output: 200 OK
}

// A debug page shows which hosts, keys and routes are being limited, and why.
func ExampleTransport_Limits() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	transport := &ebbhttp.Transport{Policy: ebb.Policy{Base: time.Millisecond}}
	for id := range 30 {
		if resp, err := (&http.Client{Transport: transport}).Get(fmt.Sprint(server.URL, "/orders/", id)); err == nil {
			resp.Body.Close()
		}
	}

	mux := http.NewServeMux()
	mux.HandleFunc("/debug/ebb", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		for _, limit := range transport.Limits() {
			fmt.Fprintln(w, limit)
		}
	})

	limit := transport.Limits()[0]
	fmt.Println(limit.Route, limit.Guard, limit.Failed)
	// Output: GET /orders/* budget 30
}

func ExampleTransport_policyText() {
	server := flakyServer(http.StatusServiceUnavailable)
	defer server.Close()

	policy, err := ebb.ParsePolicy("default timeout=1s")
	if err != nil {
		panic(err)
	}
	stock := &http.Client{Transport: &ebbhttp.Transport{Policy: policy}}
	printStatus(stock.Get(server.URL))
	// Output: 200 OK
}
