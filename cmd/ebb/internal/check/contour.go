package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
)

const contourLimit = "projectcontour.io/max-retries"

var (
	contourTool = &tool{
		format: "contour", name: "Kubernetes", unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes", spells: sameSpelling,
		durationForm: "a time such as 250ms, or infinity",
		duration: func(text string) (time.Duration, bool) {
			if text == "infinity" || text == "infinite" {
				return 0, true
			}
			return goDuration(text)
		},
	}
	contourAnnotations = &tool{format: "contour", name: "Contour", ignoresBadValues: true, spells: sameSpelling}
)

func readContour(doc value) bool {
	if doc.isA("", "Service") {
		stated := doc.annotation(contourLimit).set()
		if b := contourBackend(doc); stated && b.inflight.origin == Stated {
			b.list(b.summary())
		}
		return stated
	}
	if !doc.isA("projectcontour.io", "HTTPProxy") {
		return false
	}
	proxy := doc.of(contourTool)
	for i, route := range proxy.get("spec").get("routes").list() {
		route.misplaced("Did you mean `retryPolicy`?", "retry", "retries")
		if !route.get("retryPolicy").set() {
			doc.result.Unlisted++
			continue
		}
		d := contourRoute(route)
		d.name = fmt.Sprintf("%s routes[%d]", objectName(proxy), i)
		d.sendsTo(route.get("services").items())
		var methods []string
		for _, condition := range route.get("conditions").items() {
			d.name = strings.TrimSpace(d.name + " " + condition.get("prefix").text())
			if header := condition.get("header"); header.get("name").text() == ":method" {
				methods = matchedMethods(header.get("exact"), header.get("regex"))
			}
		}
		d.checkIdempotence(methods, "Give idempotent requests their own route, by the header `:method`, or keep `retryOn` to connect-failure, refused-stream and reset-before-request.")
		doc.later = append(doc.later, func() {
			d.useBackends(contourBackends(route, proxy.namespace()), "Set the annotation `"+contourLimit+"` on the Service.")
			d.publish()
		})
	}
	return true
}

func contourRoute(route value) *draft {
	retry := route.get("retryPolicy")
	retry.allow("count", "perTryTimeout", "retryOn", "retriableStatusCodes")
	d := &draft{
		at: retry, attempts: byDefault(2), total: byDefault(15 * time.Second), retryOn: byDefault([]string{"5xx"}),
		fitFix: "Raise `timeoutPolicy.response`, or lower `count` or `perTryTimeout`.",
	}
	if count := retry.get("count"); count.text() == "-1" {
		d.attempts.state(1, true)
	} else if retries, ok := count.count(0); ok {
		if d.attempts.state(max(1, retries)+1, true); retries == 0 {
			count.report(ruleClamped, Warning, "Contour takes `count: 0` for 1 retry.", "For none, write -1.")
		}
	}
	// Zero leaves Envoy's default, and infinity turns the timeout off.
	response := route.get("timeoutPolicy").get("response")
	if total, ok := response.duration(0); total > 0 || strings.HasPrefix(response.text(), "inf") {
		d.total.state(total, ok)
	}
	conditions := conditionList(retry.get("retryOn"))
	d.retryOn.state(conditions, len(conditions) > 0)
	d.retryOn.value = withStatusCodes(d.retryOn.value, retry.get("retriableStatusCodes").list(), "retryOn")
	d.useEnvoyCurve(byDefault(envoyBase), Default)
	d.useTryTimeout(retry.get("perTryTimeout"), 0)
	return d
}

func contourLines(service string) func(int) string {
	return func(n int) string {
		return fmt.Sprintf("# In the metadata of the Service %s:\nannotations:\n  %s: \"%d\"\n", suggest.Quote(service), contourLimit, n)
	}
}

func contourBackend(service value) *backend {
	b := &backend{at: service.of(contourAnnotations), name: "Service " + objectName(service), inflight: byDefault(3), lines: contourLines(service.name())}
	if most := b.at.annotation(contourLimit); most.set() && most.text() != "0" {
		b.useMaxRetries(most)
	}
	return b
}

func contourBackends(route value, namespace string) (backends []*backend) {
	for _, target := range route.get("services").items() {
		name := target.get("name").text()
		found := route.findServices(namespace, name)
		for _, service := range found {
			backends = append(backends, contourBackend(service))
		}
		if len(found) == 0 {
			backends = append(backends, &backend{
				at: route, lines: contourLines(name),
				doubt: "Envoy allows 3 at once by default, but an annotation on the Service can raise that, and the Service is not among the files.",
			})
		}
	}
	return backends
}
