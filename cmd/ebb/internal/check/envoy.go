package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var envoyTool = &tool{
	format: "envoy", name: "Envoy", unknownKeys: ruleRejected,
	spells:   func(key, name string) bool { return key == name || key == respell(name, "_") },
	duration: protoDuration, durationForm: protoDurationForm,
}

// readEnvoy looks for virtual hosts and clusters at any depth, which covers a
// bootstrap file, xDS resources and a config dump alike.
// In a Kubernetes object, such as Cilium's, it reads only what has one of Envoy's types.
func readEnvoy(v value) (known bool) { return findEnvoy(v, !v.kubernetes) }

func findEnvoy(v value, inEnvoy bool) (known bool) {
	if !v.is(yamldoc.Map) && !v.is(yamldoc.List) {
		return false
	}
	has := func(name string) bool { return v.get(name).set() }
	protoType := v.get("@type").text()
	inEnvoy = inEnvoy || strings.Contains(protoType, "/envoy.")
	if inEnvoy {
		noteDynamicResource(v, protoType)
	}
	switch {
	case !inEnvoy:
	case has("routes") && (has("domains") || fold(v.key) == "virtualhosts"):
		readVirtualHost(inEnvoyStyle(v))
		return true
	case has("match") && v.get("route").get("retryPolicy").set():
		readEnvoyRoute(inEnvoyStyle(v), v.child("", v.line, nil), 0)
		return true
	case has("name") && (slices.ContainsFunc([]string{"circuitBreakers", "loadAssignment", "edsClusterConfig", "lbPolicy"}, has) ||
		strings.HasSuffix(protoType, ".Cluster") || v.key == "clusters" && has("connectTimeout")):
		readCluster(inEnvoyStyle(v))
		return true
	}
	for _, inner := range v.children() {
		// A config dump also shows what is on its way in or out.
		if slices.ContainsFunc(passingStates, func(state string) bool { return foldsAlike(state, inner.key) }) {
			inner.claimAll()
		} else {
			known = findEnvoy(inner, inEnvoy) || known
		}
	}
	return known
}

var passingStates = []string{"warmingState", "drainingState", "errorState", "dynamicWarmingClusters"}

// inEnvoyStyle notes whether the file is in snake_case, as people write it, or camelCase, as it is generated.
func inEnvoyStyle(v value) value {
	if v.tool == nil {
		v.tool, v.separator = envoyTool, "_"
	}
	peek := v.of(nil)
	for _, key := range []value{v, peek.get("circuitBreakers"), peek.get("retryPolicy"), peek.get("route").get("retryPolicy")} {
		if key.key != strings.ToLower(key.key) {
			v.separator = ""
		}
	}
	return v
}

func readVirtualHost(host value) {
	for i, route := range host.get("routes").repeated() {
		readEnvoyRoute(inEnvoyStyle(route), host, i)
	}
}

func readEnvoyRoute(route, host value, index int) {
	route.misplaced("Move it under `route`.", "retryPolicy")
	action := route.get("route")
	action.misplaced("Did you mean `retryPolicy`?", "retry", "retries")
	if !action.set() {
		return
	}
	// A route's policy replaces its host's. They do not merge.
	retry := action.get("retryPolicy").or(host.get("retryPolicy"))
	if !retry.set() {
		route.result.Unlisted++
		return
	}
	match := route.get("match")
	d := &draft{
		at: action.get("retryPolicy").or(route), attempts: byDefault(2), total: byDefault(15 * time.Second),
		name: strings.Join(strings.Fields(host.get("name").text()+" "+
			cmp.Or(match.get("prefix").text(), match.get("path").text(), fmt.Sprintf("routes[%d]", index))), " "),
		fitFix: "Raise the route's `timeout`, or lower `numRetries`, `perTryTimeout` or `baseInterval`.",
	}
	if name := route.get("name").text(); name != "" {
		d.name += " (" + name + ")"
	}
	d.total.state(envoyTime(action.get("timeout")).duration(0))
	d.destinations = envoyClusterNames(action)
	d.hedgesOnTimeout, _ = action.get("hedgePolicy").or(host.get("hedgePolicy")).get("hedgeOnPerTryTimeout").boolean()
	envoyRetry(d, retry)
	if action.get("requestMirrorPolicies").set() || host.get("requestMirrorPolicies").set() {
		d.note("Mirrored requests are not modelled.")
	}
	methods := envoyMethods(match.get("headers"), retry.get("retriableRequestHeaders"))
	route.later = append(route.later, func() {
		d.useBackends(envoyBackends(action), "In the cluster's `circuitBreakers.thresholds`, lower `maxRetries` or set a `retryBudget`.")
		d.checkIdempotence(methods, envoyIdempotenceFix)
		d.publish()
	})
}

const envoyIdempotenceFix = "Match `:method` in `retriableRequestHeaders`, or keep `retryOn` to connect-failure, refused-stream and reset-before-request."

// envoyTime turns a duration written as its fields, {seconds: 1}, into the usual form.
func envoyTime(v value) value {
	if !v.is(yamldoc.Map) {
		return v
	}
	seconds, _ := v.get("seconds").count(0)
	nanos, _ := v.get("nanos").count(0)
	return v.child(v.key, v.line, &yamldoc.Node{Kind: yamldoc.Scalar, Text: fmt.Sprintf("%d.%09ds", seconds, nanos)})
}

func envoyRetry(d *draft, retry value) {
	retry.allow("retryOn", "numRetries", "perTryTimeout", "perTryIdleTimeout", "retryPriority", "retryHostPredicate",
		"retryOptionsPredicates", "hostSelectionRetryMaxAttempts", "retriableStatusCodes", "retryBackOff",
		"rateLimitedRetryBackOff", "retriableHeaders", "retriableRequestHeaders", "refreshClusterOnRetry")
	retries, ok := retry.get("numRetries").count(0)
	d.attempts.state(retries+1, ok)
	d.retryOn.state(envoyRetryOn(retry), retry.get("retryOn").set() || d.retryOn.origin == "")
	if len(d.retryOn.value) == 0 && d.retries() {
		d.attempts.state(1, true)
		retry.ignore("`retryOn` names nothing to retry, so this policy does nothing unless a request carries x-envoy-retry-on.",
			"Set `retryOn`, for example to connect-failure,refused-stream.")
	}

	backoff := retry.get("retryBackOff")
	backoff.allow("baseInterval", "maxInterval")
	if backoff.is(yamldoc.Map) && !backoff.get("baseInterval").set() {
		backoff.reject("`retryBackOff` has no `baseInterval`", "Add `baseInterval: 0.025s`.")
	}
	base := byDefault(envoyBase)
	base.state(envoyTime(backoff.get("baseInterval")).duration(1))
	base.value = max(time.Millisecond, base.value.Truncate(time.Millisecond))
	d.useEnvoyCurve(base, Default)
	d.cap.state(envoyTime(backoff.get("maxInterval")).duration(1))
	if d.cap.value < base.value && base.origin == Stated {
		backoff.get("maxInterval").reject("`maxInterval` is below `baseInterval`", "Raise it, or leave it out for ten times the base.")
	}
	d.useTryTimeout(envoyTime(retry.get("perTryTimeout")), 0)

	if retry.get("rateLimitedRetryBackOff").set() {
		d.note("`rateLimitedRetryBackOff` is not modelled: a reset header replaces the wait.")
	}
	if retry.get("perTryIdleTimeout").set() {
		d.note("`perTryIdleTimeout` is not modelled.")
	}
}

// envoyRetryOn lists what is retried, with status codes in the place of retriable-status-codes.
func envoyRetryOn(retry value) (conditions []string) {
	on := retry.get("retryOn")
	if on.unrendered() {
		return []string{unknownCondition}
	}
	if on.set() && !on.is(yamldoc.Scalar) {
		on.mustBe("one string, with commas between conditions")
	}
	for word := range strings.SplitSeq(on.text(), ",") {
		switch word = strings.TrimSpace(word); {
		case word == "" || slices.Contains(conditions, word):
		case slices.Contains(envoyConditions, word):
			conditions = append(conditions, word)
		default:
			fix := conditionFix(word)
			if _, err := strconv.Atoi(word); err == nil {
				fix = "List it in `retriableStatusCodes`, and add retriable-status-codes to `retryOn`."
			}
			on.ignore("Envoy does not know "+suggest.Quote(word)+" in `retryOn`, and ignores it.", fix)
		}
	}
	if headers := retry.get("retriableHeaders"); len(headers.repeated()) > 0 && !slices.Contains(conditions, "retriable-headers") {
		headers.ignore("`retriableHeaders` has no effect, because `retryOn` lacks retriable-headers.", "Add retriable-headers to `retryOn`.")
	}
	return withStatusCodes(conditions, retry.get("retriableStatusCodes").repeated(), "retryOn")
}

// repeated reads a list as protobuf's JSON reader does, which takes one value for a list of one.
func (v value) repeated() []value {
	if v.set() && !v.is(yamldoc.List) {
		return []value{v}
	}
	return v.items()
}

func conditionFix(word string) string {
	if near := suggest.Nearest(word, envoyConditions); near != "" {
		return fmt.Sprintf("Did you mean %q?", near)
	}
	return "Use one of: " + strings.Join(envoyConditions, ", ") + "."
}

// envoyMethods lists the methods that can be retried. All of a route's headers
// must match, and any one of the policy's.
func envoyMethods(routeHeaders, retriable value) (methods []string) {
	matched := func(header value) []string {
		inverted, _ := header.get("invertMatch").boolean()
		if header.get("name").text() != ":method" || inverted {
			return []string{""}
		}
		if match := header.get("stringMatch"); match.set() {
			return matchedMethods(match.get("exact"), match.get("safeRegex").get("regex"))
		}
		return matchedMethods(header.get("exactMatch"), header.get("safeRegexMatch").get("regex"))
	}
	for _, header := range retriable.repeated() {
		methods = append(methods, matched(header)...)
	}
	if len(methods) > 0 && !slices.Contains(methods, "") {
		return methods
	}
	for _, header := range routeHeaders.repeated() {
		if header.get("name").text() == ":method" {
			return matched(header)
		}
	}
	return nil
}
