// Package gateway reads the objects that configure a Kubernetes gateway: the Gateway API's own, Envoy Gateway's and
// Contour's.
//
// In each, one object has the retry policy and another may have the limit. An HTTPRoute's limit is in an
// XBackendTrafficPolicy for its Service, or in Envoy Gateway's BackendTrafficPolicy for the route. An HTTPProxy's is in
// an annotation on its Service. Envoy Gateway and Contour run on Envoy, so package envoy has their behaviour. The
// Gateway API leaves much to whatever implements it, and there ebb assumes Envoy too, and says so.
package gateway

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/envoy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
)

// APIFormat reads the Gateway API's HTTPRoute and XBackendTrafficPolicy.
var APIFormat = reader.Format{
	Title:    "the Gateway API",
	Keywords: []string{"httproute", "backendtrafficpolicy"},
	Read:     readAPI,
}

var apiTool = kubernetesTool("gateway-api", apiDurationForm, parseAPIDuration)

// kubernetesTool returns the tool for a kind of object that Kubernetes checks against a schema.
func kubernetesTool(format, durationForm string, parseDuration func(string) (time.Duration, bool)) *reader.Tool {
	return &reader.Tool{
		Format:                  format,
		Name:                    "Kubernetes",
		RejectsUnknownKeys:      true,
		QuotedNumbersRejectedBy: "Kubernetes",
		ParseDuration:           parseDuration,
		DurationForm:            durationForm,
	}
}

const apiDurationForm = "a time in whole h, m, s or ms, such as 1500ms"

var apiDuration = lazy.Regexp(`^(\d{1,5}(h|m|s|ms)){1,4}$`)

func parseAPIDuration(text string) (time.Duration, bool) {
	d, ok := reader.GoDuration(text)
	return d, ok && apiDuration().MatchString(text)
}

func readAPI(doc reader.Value) bool {
	switch {
	case kube.Is(doc, kube.GatewayGroup, "HTTPRoute"):
		readHTTPRoute(doc.For(apiTool))
		return true
	case kube.Is(doc, "gateway.networking.x-k8s.io", "XBackendTrafficPolicy"):
		readBudget(doc.For(apiTool))
		return true
	case kube.Is(doc, kube.GatewayGroup, "Gateway"):
		if strings.Contains(doc.Get("spec").Get("gatewayClassName").Text(), "istio") {
			kube.GiveRetries(doc.Run, kube.RefOf(doc).Name) // Istio retries by default
		}
		doc.File.Supporting = true
	}
	return false
}

func readHTTPRoute(route reader.Value) {
	rules := route.Get("spec").Get("rules").List()
	for _, rule := range rules {
		rule.ForbidKeys("Did you mean `retry`?", "retries", "retryPolicy")
	}
	// A rule without retry is worth listing only beside one with it, where it looks like "off".
	anyRetries := slices.ContainsFunc(rules, func(rule reader.Value) bool { return rule.Get("retry").IsSet() })
	for i, rule := range rules {
		if anyRetries {
			listRule(route, rule, i)
		} else {
			route.Run.AfterAllFiles(func() { countRule(route, rule) })
		}
	}
}

// countRule counts a rule that has no retries of its own, by whether something else may give it some.
func countRule(route, rule reader.Value) {
	parents, backends := route.Get("spec").Get("parentRefs").Items(), rule.Get("backendRefs").Items()
	names := slices.Concat([]string{kube.RefOf(route).Name}, kube.Names(parents), kube.Names(backends))
	// A route whose parent is a Service belongs to a mesh, which has defaults of its own.
	inMesh := slices.ContainsFunc(parents, func(ref reader.Value) bool { return ref.Get("kind").Text() == "Service" })
	if kube.GetsRetries(route.Run, names...) || inMesh || hasFilter(rule, "extensionRef") {
		route.Run.Result.RoutesSetElsewhere++
	} else {
		route.Run.Result.RoutesWithoutRetries++
	}
}

func hasFilter(rule reader.Value, key string) bool {
	hasKey := func(filter reader.Value) bool { return filter.Get(key).IsSet() }
	return slices.ContainsFunc(rule.Get("filters").Items(), hasKey)
}

// listRule publishes the policy of the rule at a position in its route, once its limits are known.
func listRule(route, rule reader.Value, position int) {
	d := readRule(rule)
	ref := kube.RefOf(route)
	d.Destinations = kube.Names(rule.Get("backendRefs").Items())
	var methods, paths []string
	for _, match := range rule.Get("matches").Items() {
		methods = append(methods, match.Get("method").Text())
		paths = append(paths, match.Get("path").Get("value").Text())
	}
	label := cmp.Or(rule.Get("name").Text(), cmp.Or(paths...))
	d.Name = strings.TrimSpace(fmt.Sprintf("%s rules[%d] %s", ref, position, label))
	checkRuleIdempotence(d, methods)
	route.Run.AfterAllFiles(func() {
		if limits := envoyGatewayLimitsFor(route); len(limits) > 0 {
			envoy.UseLimits(d, limits, envoyGatewayLimitFix)
		} else if d.Retries() {
			useBudgets(d, rule, ref.Namespace)
		}
		d.Publish()
	})
}

func checkRuleIdempotence(d *reader.Draft, methods []string) {
	const fix = "Give idempotent requests their own rule with `matches.method`, and set `attempts: 0` in this one."
	switch {
	case slices.ContainsFunc(d.RetryOn.Value, envoy.MayFollowWork):
		envoy.CheckIdempotence(d, methods, fix)
	case d.Retries() && reader.MayWrite(methods):
		d.Report(audit.RuleNonIdempotent, audit.Info,
			"The API tells gateways to retry after a reset or a timeout, whatever the `codes`. "+
				"On one that does, a POST may run twice.", fix)
	}
}

// readRule reads a rule's timeouts and its retry, whose attempts counts retries.
func readRule(rule reader.Value) *reader.Draft {
	retry, timeouts := rule.Get("retry"), rule.Get("timeouts")
	retry.AllowKeys("codes", "attempts", "backoff")
	timeouts.AllowKeys("request", "backendRequest")
	d := &reader.Draft{
		At:           retry.Or(rule),
		Attempts:     reader.Default(2),
		Timeout:      reader.Assumed(reader.Off),
		TotalTimeout: reader.Assumed(reader.Off),
		TotalTimeoutFix: "Raise `timeouts.request`, " +
			"or lower `retry.attempts`, `timeouts.backendRequest` or `retry.backoff`.",
	}
	d.Timeout.Override(timeouts.Get("backendRequest").Duration(0))
	d.TotalTimeout.Override(timeouts.Get("request").Duration(0))
	if d.TotalTimeout.Value > 0 && d.Timeout.Value > d.TotalTimeout.Value {
		timeouts.Rejected("`backendRequest` is longer than `request`",
			"Lower `backendRequest`: `request` spans all attempts.")
	}
	if hasFilter(rule, "requestMirror") {
		d.Notef(envoy.MirrorNote)
	}
	if !retry.IsSet() {
		d.Attempts = reader.Assumed(1)
		d.Differs(audit.Unfitted)
		d.Notef("With no `retry`, retries are left to the gateway, and may not be off: Istio makes 3 attempts. " +
			"`retry: {attempts: 0}` turns them off.")
		return d
	}
	attempts := retry.Get("attempts")
	retries, ok := attempts.Count(0)
	d.Attempts.Override(retries+1, ok)
	if !attempts.IsSet() {
		d.Notef("From Gateway API v1.7 a missing `attempts` means 1 retry. " +
			"With earlier CRDs the gateway chooses: Istio makes 2.")
	}
	if d.Retries() {
		base := reader.Assumed(envoy.DefaultBase)
		base.Override(retry.Get("backoff").Duration(0))
		envoy.UseCurve(d, base, audit.Assumed)
		d.RetryOn = reader.Stated(readCodes(retry.Get("codes")))
	}
	return d
}

// readCodes lists what a rule retries: connection errors always, and the status codes that it names.
func readCodes(codes reader.Value) []string {
	conditions := []string{"connection errors"}
	isErrorStatus := func(n float64) bool { return n >= 400 && n <= 599 && n == math.Trunc(n) }
	for _, code := range codes.List() {
		if n, ok := code.Number("a status from 400 to 599", isErrorStatus); ok {
			conditions = append(conditions, strconv.Itoa(int(n)))
		}
	}
	return conditions
}
