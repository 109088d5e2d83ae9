package ebbhttp_test

import (
	"log"
	"net/http"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func ExampleGate() {
	addr, mux := "localhost:8080", http.NewServeMux()
	log.Fatal(http.ListenAndServe(addr, (&ebbhttp.Gate{}).Wrap(mux)))
}

func ExampleGate_priority() {
	gate := &ebbhttp.Gate{Name: "api", Observer: ebb.LogTo(nil), Priority: func(req *http.Request) ebb.Priority {
		switch {
		case req.URL.Path == "/healthz":
			return ebb.PriorityExempt
		case strings.HasPrefix(req.URL.Path, "/checkout"):
			return ebb.PriorityHigh
		}
		return ebb.PriorityNormal
	}}
	log.Fatal(http.ListenAndServe("localhost:8080", gate.Wrap(http.NewServeMux())))
}
