package ebbhttp

import (
	"net/http"
	"strings"
)

// isWrite reports whether a request is not safe to process twice.
func isWrite(req *http.Request) bool { return !idempotentMethod(req.Method) && !hasIdempotencyKey(req) }

// turnedAway reports whether resp says that the request was not processed.
// A 425 does (RFC 8470, section 5.2), and so does a gate's refusal.
func turnedAway(resp *http.Response) bool {
	byGate := resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get(gateUnprocessed) == "true"
	return byGate || resp.StatusCode == http.StatusTooEarly
}

// idempotentMethod follows RFC 9110, section 9.2.2, and the definition of QUERY.
func idempotentMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY",
		http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// hasIdempotencyKey follows net/http's reading of the key headers.
func hasIdempotencyKey(req *http.Request) bool {
	return hasKey(req.Header, "Idempotency-Key") || hasKey(req.Header, "X-Idempotency-Key")
}

// hasKey does not count a blank key, by which no server can know a repeat.
func hasKey(header http.Header, name string) bool {
	values, ok := header[name]
	return ok && (len(values) == 0 || strings.TrimSpace(values[0]) != "")
}
