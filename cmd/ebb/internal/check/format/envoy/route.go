package envoy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/suggest"
)

const (
	totalTimeoutFix = "Raise the route's `timeout`, or lower `numRetries`, `perTryTimeout` or `baseInterval`."
	idempotenceFix  = "Match `:method` in `retriableRequestHeaders`, or keep `retryOn` to " + SafeConditions + "."
)

var hedgePolicyKeys = reader.Keys{
	Modelled: []string{"hedgeOnPerTryTimeout"},
	Harmless: []string{"initialRequests", "additionalRequestChance"}, // Envoy does not implement them
}

// readRoute reads the route at a position in its virtual host. The host is the zero Value if the file has none.
func readRoute(route, host reader.Value, position int) {
	route.ForbidKeys("Move it under `route`.", "retryPolicy")
	action := route.Get("route")
	action.ForbidKeys("Did you mean `retryPolicy`?", "retry", "retries")
	if !action.IsSet() {
		return // it redirects, or answers by itself
	}
	// A route's policy replaces its host's. They do not merge.
	retry := action.Get("retryPolicy").Or(host.Get("retryPolicy"))
	if !retry.IsSet() {
		route.Run.Result.RoutesWithoutRetries++
		return
	}
	d := &reader.Draft{
		At:              action.Get("retryPolicy").Or(route),
		Name:            routeName(route, host, position),
		Attempts:        reader.Default(DefaultAttempts),
		TotalTimeout:    reader.Default(DefaultRouteTimeout),
		TotalTimeoutFix: totalTimeoutFix,
	}
	d.TotalTimeout.Override(asDuration(action.Get("timeout")).Duration(0))
	d.Destinations = clusterNames(action)
	hedging := action.Get("hedgePolicy").Or(host.Get("hedgePolicy"))
	hedging.CheckKeys(hedgePolicyKeys)
	hedges, _ := hedging.Get("hedgeOnPerTryTimeout").Bool()
	readRetryPolicy(d, retry, hedges)
	if action.Get("requestMirrorPolicies").IsSet() || host.Get("requestMirrorPolicies").IsSet() {
		d.Notef(MirrorNote)
	}
	methods := retriedMethods(route, retry)
	route.Run.AfterAllFiles(func() {
		UseLimits(d, clusterLimits(action),
			"In the cluster's `circuitBreakers.thresholds`, lower `maxRetries` or set a `retryBudget`.")
		CheckIdempotence(d, methods, idempotenceFix)
		d.Publish()
	})
}

func routeName(route, host reader.Value, position int) string {
	match := route.Get("match")
	hostName := host.Get("name").Text()
	path := cmp.Or(match.Get("prefix").Text(), match.Get("path").Text(), fmt.Sprintf("routes[%d]", position))
	name := strings.Join(strings.Fields(hostName+" "+path), " ")
	if own := route.Get("name").Text(); own != "" {
		name += " (" + own + ")"
	}
	return name
}

// ReadRoutePatch merges a part of a route, in Envoy's own form, into a draft that has the defaults of the route that
// it patches. The part must have a retry policy.
func ReadRoutePatch(d *reader.Draft, patch reader.Value) {
	route := asEnvoy(patch, patchTool)
	retry := route.Get("route").Get("retryPolicy")
	d.At = retry
	d.TotalTimeoutFix = totalTimeoutFix
	d.TotalTimeout.Override(asDuration(route.Get("route").Get("timeout")).Duration(0))
	readRetryPolicy(d, retry, false)
	CheckIdempotence(d, retriedMethods(route, retry), idempotenceFix)
}

var retryPolicyKeys = reader.Keys{
	Modelled: []string{
		"retryOn", "numRetries", "perTryTimeout", "perTryIdleTimeout", "retriableStatusCodes", "retryBackOff",
		"retriableHeaders", "retriableRequestHeaders",
	},
	// The first three choose the host for a retry, and the last lets the server choose the wait.
	Harmless: []string{
		"retryPriority", "retryHostPredicate", "hostSelectionRetryMaxAttempts", "rateLimitedRetryBackOff",
	},
	// The first runs an extension's code, and the second can send a retry to a cluster with another limit.
	Unread: []string{"retryOptionsPredicates", "refreshClusterOnRetry"},
}

// readRetryPolicy reads a retry_policy into a draft whose total timeout is set.
func readRetryPolicy(d *reader.Draft, retry reader.Value, hedgesOnTimeout bool) {
	retry.CheckKeys(retryPolicyKeys)
	retries, ok := retry.Get("numRetries").Count(0)
	d.Attempts.Override(retries+1, ok)
	d.RetryOn.Override(readRetryOn(retry), retry.Get("retryOn").IsSet() || !d.RetryOn.Exists())
	if len(d.RetryOn.Value) == 0 && d.Retries() {
		d.Attempts = reader.Stated(1)
		retry.Ignored(
			"`retryOn` names nothing to retry, so this policy does nothing unless a request carries x-envoy-retry-on.",
			"Set `retryOn`, for example to connect-failure,refused-stream.")
	}
	readBackoff(d, retry.Get("retryBackOff"))

	readPerTryTimeout(d, asDuration(retry.Get("perTryTimeout")), 0)
	readIdleTimeout(d, asDuration(retry.Get("perTryIdleTimeout")), hedgesOnTimeout)
	if hedgesOnTimeout && d.Timeout.Value > 0 {
		// Whatever retryOn says, the slow attempt is retried, and goes on beside its retry.
		d.Hedge = d.Timeout
		d.Timeout = reader.Default(reader.Off)
	}
	checkTimeoutIsRetried(d)

	if retry.Get("rateLimitedRetryBackOff").IsSet() {
		d.Notef("`rateLimitedRetryBackOff` is not modelled: a reset header replaces the wait.")
	}
}

// readIdleTimeout takes the idle timeout for an attempt's timeout, if it is the first to expire. A stalled server
// sends nothing, and Envoy then treats the two alike.
func readIdleTimeout(d *reader.Draft, idle reader.Value, hedgesOnTimeout bool) {
	timeout, _ := idle.Duration(0)
	perTry := d.Timeout
	if other := cmp.Or(perTry.Value, d.TotalTimeout.Value); timeout == 0 || other > 0 && other <= timeout {
		return
	}
	d.Timeout = reader.Stated(timeout)
	d.Notef("The timeout is `perTryIdleTimeout`, which ends only an attempt that gets nothing for so long.")
	d.Formerly(func(former *reader.Draft) {
		if hedgesOnTimeout {
			former.Hedge = perTry
		} else {
			former.Timeout = perTry
		}
	})
}

func readBackoff(d *reader.Draft, backoff reader.Value) {
	backoff.AllowKeys("baseInterval", "maxInterval")
	if backoff.IsMap() && !backoff.Get("baseInterval").IsSet() {
		backoff.Rejected("`retryBackOff` has no `baseInterval`", "Add `baseInterval: 0.025s`.")
	}
	base := reader.Default(DefaultBase)
	base.Override(asDuration(backoff.Get("baseInterval")).Duration(1))
	base.Value = max(time.Millisecond, base.Value.Truncate(time.Millisecond)) // Envoy counts in whole milliseconds
	UseCurve(d, base, audit.Default)
	maxInterval := backoff.Get("maxInterval")
	d.Cap.Override(asDuration(maxInterval).Duration(1))
	if d.Cap.Value < base.Value && base.Origin == audit.Stated {
		maxInterval.Rejected("`maxInterval` is below `baseInterval`",
			"Raise it, or leave it out for ten times the base.")
	}
}

// readRetryOn lists what a policy retries, with status codes in the place of retriable-status-codes.
func readRetryOn(retry reader.Value) []string {
	on := retry.Get("retryOn")
	if on.ReportIfPlaceholder() {
		return []string{reader.UnknownCondition}
	}
	if on.IsSet() && !on.IsScalar() {
		on.Invalid("one string, with commas between conditions")
	}
	var conditions []string
	for typed := range strings.SplitSeq(on.Text(), ",") {
		word := strings.TrimSpace(typed)
		if word == "" || slices.Contains(conditions, word) {
			continue
		}
		if IsCondition(word) {
			conditions = append(conditions, word)
			continue
		}
		fix := SuggestCondition(word)
		if _, err := strconv.Atoi(word); err == nil {
			fix = "List it in `retriableStatusCodes`, and add retriable-status-codes to `retryOn`."
		}
		on.Ignored("Envoy does not know "+suggest.Quote(word)+" in `retryOn`, and ignores it.", fix)
	}
	headers := retry.Get("retriableHeaders")
	if len(repeated(headers)) > 0 && !slices.Contains(conditions, "retriable-headers") {
		headers.Ignored("`retriableHeaders` has no effect, because `retryOn` lacks retriable-headers.",
			"Add retriable-headers to `retryOn`.")
	}
	return WithStatusCodes(conditions, repeated(retry.Get("retriableStatusCodes")), "retryOn")
}

// retriedMethods lists the HTTP methods that can be retried, as reader.MayWrite takes them.
// A request must match all of the route's headers, and any one of the policy's.
func retriedMethods(route, retry reader.Value) []string {
	routeHeaders := route.Get("match").Get("headers")
	var methods []string
	for _, header := range repeated(retry.Get("retriableRequestHeaders")) {
		methods = append(methods, headerMethods(header)...)
	}
	if len(methods) > 0 && !slices.Contains(methods, "") {
		return methods
	}
	for _, header := range repeated(routeHeaders) {
		if header.Get("name").Text() == ":method" {
			return headerMethods(header)
		}
	}
	return nil
}

// headerMethods lists the methods that a header matcher lets through, with "" for any.
func headerMethods(header reader.Value) []string {
	inverted, _ := header.Get("invertMatch").Bool()
	if header.Get("name").Text() != ":method" || inverted {
		return []string{""}
	}
	if match := header.Get("stringMatch"); match.IsSet() {
		return MatchedMethods(match.Get("exact"), match.Get("safeRegex").Get("regex"))
	}
	return MatchedMethods(header.Get("exactMatch"), header.Get("safeRegexMatch").Get("regex"))
}
