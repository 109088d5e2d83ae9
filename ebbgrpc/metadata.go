package ebbgrpc

import (
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/metadata"
)

// These are the metadata by which clients and servers speak of retries. The first two come from gRFC A6, which is
// gRPC's design for retries.
const (
	// previousAttemptsKey is a request's header, with the number of attempts that came before it.
	previousAttemptsKey = "grpc-previous-rpc-attempts"
	// pushbackKey is a trailer, with the milliseconds to wait before a retry. A negative number forbids one.
	pushbackKey = "grpc-retry-pushback-ms"
	// unprocessedKey is a Gate's trailer. It is "true" if the Gate refused the request, and "false" if the
	// handler ran.
	unprocessedKey = "ebb-unprocessed"
)

// saysRetry reports whether a request's values for previousAttemptsKey mark it as a retry.
func saysRetry(previousAttempts []string) bool {
	if len(previousAttempts) == 0 {
		return false
	}
	count, err := strconv.ParseUint(previousAttempts[0], 10, 64)
	return err == nil && count > 0
}

// refusedByGate reports whether a trailer says that no handler ran. A handler may have copied "true" from a call
// of its own, so the "false" that its Gate then adds overrules it.
func refusedByGate(trailer metadata.MD) bool {
	values := trailer[unprocessedKey]
	return slices.Contains(values, "true") && !slices.Contains(values, "false")
}

// readPushback reads the values for pushbackKey as grpc-go does: they are valid only if they are one whole number
// of milliseconds that is not negative.
func readPushback(values []string) (wait time.Duration, valid bool) {
	if len(values) != 1 {
		return 0, false
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil || ms < 0 || ms > math.MaxInt64/int64(time.Millisecond) {
		return 0, false
	}
	return time.Duration(ms) * time.Millisecond, true
}
