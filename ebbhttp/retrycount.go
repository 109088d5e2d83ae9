package ebbhttp

import (
	"net/http"
	"strconv"
	"strings"
)

// attemptHeaders are those in which clients number their attempts.
var attemptHeaders = [...]struct {
	name   string
	prefix string // of the number, within the header's value
	first  uint64 // the number of a first attempt
}{
	{name: "Retry-Attempt"},
	{name: "Grpc-Previous-Rpc-Attempts"},
	{name: "X-Stainless-Retry-Count"}, // OpenAI's and Anthropic's SDKs
	{name: "X-Envoy-Attempt-Count", first: 1},
	{name: "Amz-Sdk-Request", prefix: "attempt=", first: 1},
}

// isRetry reports whether a request says that it is a retry.
func isRetry(header http.Header) bool {
	if len(header) == 0 {
		return false
	}
	for i := range attemptHeaders {
		h := &attemptHeaders[i]
		values := header[h.name]
		if len(values) == 0 {
			continue
		}
		_, text, _ := strings.Cut(values[0], h.prefix)
		text, _, _ = strings.Cut(text, ";")
		if n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64); err == nil && n > h.first {
			return true
		}
	}
	return false
}
