package check

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var traefikTool = &tool{
	format: "traefik", name: "Traefik", spells: strings.EqualFold, unknownKeys: ruleRejected,
	durationForm: "a time such as 100ms, or a number of seconds",
	duration: func(text string) (time.Duration, bool) {
		if d, ok := goDuration(text); ok {
			return d, true
		}
		return goDuration(text + "s")
	},
}

// readTraefik reads the retry middleware from a file, a Kubernetes object or a container's labels.
func readTraefik(doc value) (known bool) {
	if doc.isA("traefik.io", "Middleware") || doc.isA("traefik.containo.us", "Middleware") {
		return readTraefikRetry(objectName(doc), doc.get("spec"))
	}
	configs := []value{doc}
	if doc.syntax == tomlSyntax {
		configs[0] = doc.nested()
	}
	for _, service := range doc.get("services").fields() {
		configs = append(configs, traefikLabels(service.get("labels")), traefikLabels(service.get("deploy").get("labels")))
	}
	for _, config := range configs {
		for _, middleware := range config.get("http").get("middlewares").fields() {
			known = readTraefikRetry(middleware.key, middleware) || known
		}
	}
	return known
}

// traefikLabels turns Compose's labels, a mapping or a list of key=value, into the file that they stand for.
func traefikLabels(labels value) value {
	if labels.is(yamldoc.List) {
		pairs := &yamldoc.Node{Kind: yamldoc.Map}
		for _, label := range labels.items() {
			if key, text, ok := strings.Cut(label.text(), "="); ok && strings.HasPrefix(key, "traefik.http.middlewares.") && slices.Index(strings.Split(key, "."), "retry") >= 3 {
				label.claim()
				pairs.Fields = append(pairs.Fields, textField(key, text, label.line))
			}
		}
		labels.node = pairs
		labels.searched = append(labels.searched, labels)
	}
	return labels.nested().get("traefik")
}

func readTraefikRetry(name string, middleware value) bool {
	if !middleware.get("retry").set() {
		return false
	}
	retry := middleware.of(traefikTool).get("retry")
	retry.allow("attempts", "timeout", "initialInterval", "maxRequestBodyBytes", "status", "disableRetryOnNetworkError", "retryNonIdempotentMethod")
	d := &draft{
		at: retry, name: name, attempts: assumed(1), base: byDefault(time.Duration(0)), total: byDefault(time.Duration(0)),
		timeoutIsFinal: true, fitFix: "Raise `timeout`, or lower `attempts` or `initialInterval`.",
	}
	attempts := retry.get("attempts")
	if d.attempts.state(attempts.count(1)); !attempts.set() {
		retry.reject("`attempts` is missing and has no default", "Add `attempts: 2`.")
	}
	d.base.state(retry.get("initialInterval").duration(0))
	if d.retries() {
		d.total.state(retry.get("timeout").duration(0))
	}
	if d.retries() && d.base.value > 0 {
		// The waits double over all the attempts.
		d.factor, d.spread = byDefault(math.Round(1e3*math.Pow(2, 1/float64(d.attempts.value-1)))/1e3), byDefault(0.5)
	}
	statuses := retry.get("status").words()
	if slices.ContainsFunc(statuses, func(status string) bool { return !statusRange().MatchString(status) }) {
		retry.get("status").mustBe("a list of statuses or ranges, such as 500-599")
		statuses = []string{unknownCondition}
	}
	d.retryOn = byDefault([]string{"connection errors"})
	if off, _ := retry.get("disableRetryOnNetworkError").boolean(); off {
		if d.retryOn.state(nil, true); len(statuses) == 0 {
			retry.reject("There is nothing to retry", "Set `status`, or remove `disableRetryOnNetworkError`.")
		}
	}
	d.retryOn.state(append(d.retryOn.value, statuses...), len(statuses) > 0)
	if writes, _ := retry.get("retryNonIdempotentMethod").boolean(); writes {
		d.repeatsWrites(statuses, "Remove `retryNonIdempotentMethod`.")
	}
	d.fewerAttempts("attempts", func(n int) string { return attempts.assignment(n) })
	d.publish()
	return true
}

var statusRange = lazy.Regexp(`^\d{3}(-\d{3})?$`)

// assignment writes a new value for a key, in the syntax of its file.
func (v value) assignment(to any) string {
	if v.syntax != nil {
		return fmt.Sprintf("%s = %v\n", v.key, to)
	}
	return fmt.Sprintf("%s: %v\n", v.key, to)
}
