package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const ingressNginxPrefix = "nginx.ingress.kubernetes.io/"

var ingressNginxTool = &tool{
	format: "ingress-nginx", name: "ingress-nginx", spells: sameSpelling, unknownKeys: ruleIgnored, plainCounts: true, ignoresBadValues: true,
}

// ingressNginxDefaults has the data of each of the controller's ConfigMaps.
type ingressNginxDefaults []value

var ingressNginxKeys = []string{"proxy-next-upstream", "proxy-next-upstream-tries", "proxy-next-upstream-timeout", "retry-non-idempotent"}

func readIngressNginx(doc value) bool {
	doc = doc.of(ingressNginxTool)
	peek := doc.of(nil)
	// The controller's settings are in its ConfigMap, which a chart fills from controller.config.
	settings := peek.get("controller").get("config")
	if peek.isA("", "ConfigMap") {
		settings = peek.get("data")
	}
	if at := firstOf(settings.fields(), func(key string) bool { return slices.Contains(ingressNginxKeys, key) }); at.set() {
		settings = settings.of(ingressNginxTool)
		all := stateOf[ingressNginxDefaults](doc.checker)
		*all = append(*all, settings)
		judgeIngress("the controller's defaults", at.of(ingressNginxTool), value{}, settings)
		return true
	}
	if !peek.isA("networking.k8s.io", "Ingress") && !peek.isA("extensions", "Ingress") {
		return false
	}
	annotations := doc.get("metadata").get("annotations").fields()
	class := doc.get("spec").get("ingressClassName").or(doc.annotation("kubernetes.io/ingress.class"))
	if !strings.Contains(class.text(), "nginx") && !firstOf(annotations, func(key string) bool { return strings.HasPrefix(key, ingressNginxPrefix) }).set() {
		return false
	}
	at := firstOf(annotations, func(key string) bool { return strings.HasPrefix(key, ingressNginxPrefix+"proxy-next-upstream") }).or(doc)
	doc.later = append(doc.later, func() {
		found := nearest(doc.file, *stateOf[ingressNginxDefaults](doc.checker))
		if len(found) == 0 {
			found = []value{{}}
		}
		for _, settings := range found {
			judgeIngress(objectName(doc), at, doc, settings)
		}
	})
	return true
}

func firstOf(fields []value, matches func(key string) bool) value {
	if i := slices.IndexFunc(fields, func(field value) bool { return matches(field.key) }); i >= 0 {
		return fields[i]
	}
	return value{}
}

func judgeIngress(name string, at, ingress, settings value) {
	global := func(key string) value {
		if settings.key == "data" {
			return settings.stringEntry(key)
		}
		return settings.get(key)
	}
	get := func(key string) value { return ingress.annotation(ingressNginxPrefix + key).or(global(key)) }
	seconds := func(v value) (time.Duration, bool) {
		n, ok := v.count(0)
		return time.Duration(n) * time.Second, ok
	}
	on, tries := get("proxy-next-upstream"), get("proxy-next-upstream-tries")
	d := &draft{
		at: at, name: name, attempts: byDefault(3), total: byDefault(time.Duration(0)),
		fitFix: "Raise `proxy-next-upstream-timeout`, or lower `proxy-next-upstream-tries` or `proxy-read-timeout`.",
	}
	// The balancer offers another try after each, so the number of pods is no bound.
	if count, ok := tries.count(0); ok {
		d.attempts.state(orUnlimited(count), true)
	}
	d.timeout.state(seconds(get("proxy-read-timeout")))
	d.total.state(seconds(get("proxy-next-upstream-timeout")))
	writes, _ := global("retry-non-idempotent").boolean()
	d.useNextUpstream(on, "proxy", writes, "Remove non_idempotent, and `retry-non-idempotent` from the controller's ConfigMap.")
	d.limit.implicit = !on.set() && !tries.set()
	d.fewerAttempts("proxy-next-upstream-tries", func(n int) string {
		if !ingress.set() {
			return fmt.Sprintf("proxy-next-upstream-tries: \"%d\"\n", n)
		}
		return fmt.Sprintf("%sproxy-next-upstream-tries: \"%d\"\n", ingressNginxPrefix, n)
	})
	d.publish()
}
