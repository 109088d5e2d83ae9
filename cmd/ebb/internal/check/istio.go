package check

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var istioTool = &tool{
	format: "istio", name: "Istio", unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes", spells: sameSpelling,
	durationForm: "a time in whole milliseconds, such as 250ms or 2s",
	duration: func(text string) (time.Duration, bool) {
		d, ok := goDuration(text)
		return d, ok && d%time.Millisecond == 0
	},
}

func sameSpelling(key, name string) bool { return key == name }

const istioGroup = "networking.istio.io"

var istioDefaultConditions = []string{"connect-failure", "refused-stream", "unavailable", "cancelled"}

func readIstio(doc value) bool {
	switch object := doc.of(istioTool); {
	case doc.isA(istioGroup, "VirtualService"):
		readVirtualService(object)
	case doc.isA(istioGroup, "DestinationRule"):
		readDestinationRule(object)
	case doc.isA(istioGroup, "EnvoyFilter"):
		return readEnvoyFilter(doc)
	case doc.isA(istioGroup, "ServiceEntry"):
		entries := index[serviceEntries](doc.checker)
		for _, host := range doc.get("spec").get("hosts").words() {
			entries[host] = append(entries[host], doc)
		}
		doc.input.context = true
		return false
	default:
		return readMesh(doc)
	}
	return true
}

// delegations has the routes that hand their requests to another VirtualService, by its namespace/name.
type delegations map[string][]value

func readVirtualService(service value) {
	routes := service.get("spec").get("http").list()
	for i, route := range routes {
		name := objectName(service)
		if own := route.get("name").text(); own != "" {
			name += " " + own
		} else if len(routes) > 1 {
			name += fmt.Sprintf(" http[%d]", i)
		}
		route.misplaced("Did you mean `retries`?", "retry", "retryPolicy")
		switch delegate := route.get("delegate"); {
		case route.get("redirect").set() || route.get("directResponse").set():
			route.get("retries").claim() // nothing is sent on, so nothing is retried
		case delegate.set():
			all, key := index[delegations](service.checker), cmp.Or(delegate.get("namespace").text(), service.namespace())+"/"+delegate.get("name").text()
			all[key] = append(all[key], route)
		default:
			service.later = append(service.later, func() {
				parents := nearest(service.file, index[delegations](service.checker)[service.namespace()+"/"+service.name()])
				if len(parents) == 0 {
					parents = []value{{}}
				}
				for _, parent := range parents {
					judgeIstioRoute(name, service, route, parent)
				}
			})
		}
	}
}

// judgeIstioRoute publishes a route, which inherits from the parent that delegates to it, if there is one.
func judgeIstioRoute(name string, service, route, parent value) {
	meshes := meshesOf(service)
	own := route.get("retries")
	stated := own.or(parent.get("retries"))
	retries := stated.or(meshRetries(meshes))
	d := istioDraft(own.or(route), retries, route.get("timeout").or(parent.get("timeout")))
	d.name = name
	switch {
	case !retries.set():
		d.limit.implicit = true // the mesh default retries little that reached a server
		d.note("With no `retries`, this is the mesh default, unless meshConfig.defaultHttpRetryPolicy replaces it.")
	case !own.set():
		d.note("With no `retries`, this route has those at %s.", retries.place())
	}
	if route.get("mirror").set() || route.get("mirrors").set() {
		d.note("Mirrored requests are not modelled.")
	}
	if route.get("fault").set() {
		d.note("Injected faults are not modelled.")
	}
	var backends []*backend
	for _, target := range route.get("route").items() {
		to := target.get("destination")
		d.destinations = append(d.destinations, to.get("host").text())
		for _, mesh := range meshes {
			exportTo := service.get("spec").get("exportTo").or(mesh.get("defaultVirtualServiceExportTo")).words()
			backends = append(backends, destination{to.get("host").text(), to.get("subset").text(), to.get("port").get("number").text()}.backends(service, mesh, exportTo)...)
		}
	}
	d.useBackends(backends, istioLimitFix)
	if mayWrite(istioMethods(parent)) {
		d.checkIdempotence(istioMethods(route), "Give idempotent requests their own route with `match.method`, or keep `retryOn` to connect-failure, refused-stream and reset-before-request.")
	}
	d.publish()
}

func istioMethods(route value) (methods []string) {
	for _, match := range route.get("match").items() {
		methods = append(methods, matchedMethods(match.get("method").get("exact"), match.get("method").get("regex"))...)
	}
	return methods
}

func istioDraft(at, retries, timeout value) *draft {
	retries.allow("attempts", "perTryTimeout", "retryOn", "retryRemoteLocalities", "retryIgnorePreviousHosts", "backoff")
	d := &draft{
		at: at, attempts: byDefault(3), total: byDefault(time.Duration(0)),
		fitFix: "Raise the route's `timeout`, or lower `attempts`, `perTryTimeout` or `backoff`.",
	}
	d.total.state(timeout.duration(time.Millisecond))
	if retries.set() {
		istioAttempts(d, retries)
	}
	if !d.retries() {
		return d
	}
	base := byDefault(envoyBase)
	base.state(retries.get("backoff").duration(time.Millisecond))
	d.useEnvoyCurve(base, Default)
	d.retryOn = byDefault(istioDefaultConditions)
	if on := retries.get("retryOn"); on.text() != "" || on.is(yamldoc.List) {
		d.retryOn.state(istioRetryOn(on), true)
	}
	d.useTryTimeout(retries.get("perTryTimeout"), time.Millisecond)
	return d
}

// istioAttempts reads a count of retries, despite its name.
func istioAttempts(d *draft, retries value) {
	attempts := retries.get("attempts")
	count, ok := attempts.count(0)
	d.attempts = byDefault(1)
	d.attempts.state(count+1, ok)
	switch {
	case attempts.set() && !ok:
		d.attempts, d.fit = assumed(1), Unfitted
	case count > 0:
	case retries.get("perTryTimeout").set() || retries.get("retryOn").text() != "" || retries.get("retryRemoteLocalities").set():
		retries.reject("`retries` has other settings while `attempts` is 0 or missing", "Set `attempts` to the number of retries, or remove the other settings.")
	case retries.get("backoff").set():
		retries.ignore("`backoff` has no effect: with `attempts` 0 or missing, retries are off.", "Set `attempts` to the number of retries.")
	}
}

func istioRetryOn(on value) (conditions []string) {
	if !on.is(yamldoc.Scalar) {
		on.mustBe("one string, with commas between conditions")
		return nil
	}
	on.checkString("Istio")
	if on.unrendered() {
		return []string{unknownCondition}
	}
	for typed := range strings.SplitSeq(on.text(), ",") {
		word := strings.TrimSpace(typed)
		status, _ := strconv.Atoi(word)
		if http.StatusText(status) == "" && !slices.Contains(envoyConditions, word) {
			on.reject(suggest.Quote(word)+" is not a `retryOn` condition", conditionFix(word))
			continue
		}
		if word != typed {
			on.reject("`retryOn` has a space beside a comma", "Remove the spaces.")
		}
		if word != "retriable-status-codes" && !slices.Contains(conditions, word) {
			conditions = append(conditions, word)
		}
	}
	return conditions
}
