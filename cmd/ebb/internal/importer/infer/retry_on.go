package infer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim/service"
)

// These are the tools' conditions, in lower case and with dashes, by the failures of a scenario that they cover.
var (
	refusalWords = strings.Fields(`conn-failure connect-failure reset reset-before-request error ioexception
		connection-errors`)
	// Envoy reports a failed connection as a 503 of its own, so these cover that too.
	refusalOrErrorWords = strings.Fields(`5xx gateway-error all-retryable-errors`)
	errorWords          = strings.Fields(`server-error internal-server-error bad-gateway service-unavailable`)
	limitWords          = strings.Fields(`client-error too-many-requests envoy-ratelimited`)
	// A proxy heeds gRPC's codes only on a gRPC route.
	rpcErrorWords = strings.Fields(`unavailable internal aborted data-loss`)
	// A scenario has none of these failures, but for timeouts, which audit.Policy tells of itself.
	otherWords = strings.Fields(`response-timeout timeout timeoutexception gateway-timeout deadline-exceeded
		empty-response junk-response 0rtt-rejected refused-stream retriable-4xx retriable-headers
		http3-post-connect-failure denied invalid-header invalid-response updating not-found cancelled
		resource-exhausted invalid-argument already-exists permission-denied failed-precondition out-of-range
		unimplemented unauthenticated`)
)

var dashed = strings.NewReplacer("_", "-", " ", "-")

// retryOn is what a configured policy retries on one route. A condition that ebb cannot place, such as an exception's
// class, is taken to cover everything, which is the harder case.
func retryOn(p *audit.Policy, route string, isWrite bool) service.RetryOn {
	on := service.RetryOn{Timeout: !p.TimeoutIsFinal}
	isNative := p.Format == "grpc"
	speaksRPC := isNative || isRPC(route)
	for _, condition := range p.Conditions {
		word := strings.TrimPrefix(dashed.Replace(strings.ToLower(condition)), "http-")
		covers := statusRange(word)
		switch {
		case covers != nil:
			on.Error = on.Error || covers(500) || covers(502) || covers(503)
			on.Limited = on.Limited || covers(429)
		case slices.Contains(refusalWords, word):
			on.Refused = true
		case slices.Contains(refusalOrErrorWords, word), isNative && word == "unavailable":
			on.Refused, on.Error = true, true
		case slices.Contains(errorWords, word):
			on.Error = true
		case slices.Contains(rpcErrorWords, word):
			on.Error = on.Error || speaksRPC
		case slices.Contains(limitWords, word), speaksRPC && word == "resource-exhausted":
			on.Limited = true
		case !slices.Contains(otherWords, word):
			on.Refused, on.Error, on.Limited = true, true, true
		}
	}
	if isWrite && !p.RepeatsWrites {
		return service.RetryOn{Refused: on.Refused}
	}
	return on
}

// statusRange reads a status such as 503, or a range such as 500-504. It is nil for any other word.
func statusRange(word string) (covers func(status int) bool) {
	first, last, isRange := strings.Cut(word, "-")
	if !isRange {
		last = first
	}
	low, errLow := strconv.Atoi(first)
	high, errHigh := strconv.Atoi(last)
	if errLow != nil || errHigh != nil {
		return nil
	}
	return func(status int) bool { return low <= status && status <= high }
}
