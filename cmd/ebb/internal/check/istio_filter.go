package check

import (
	"fmt"
	"time"
)

// readEnvoyFilter reads the patches that give routes a retry policy. Any other that bears on retries is left unread.
func readEnvoyFilter(filter value) (known bool) {
	for i, patch := range filter.get("spec").get("configPatches").items() {
		route := inEnvoyStyle(patch.get("patch").get("value"))
		if patch.get("applyTo").text() != "HTTP_ROUTE" || !route.of(nil).get("route").get("retryPolicy").set() {
			continue
		}
		known = true
		filter.setsRetriesFor("*")
		retry := route.get("route").get("retryPolicy")
		d := &draft{
			at: retry, name: fmt.Sprintf("%s configPatches[%d]", objectName(filter), i), attempts: byDefault(3),
			total: assumed(time.Duration(0)), retryOn: byDefault(istioDefaultConditions),
			fitFix: "Raise the route's `timeout`, or lower `numRetries`, `perTryTimeout` or `baseInterval`.",
		}
		d.total.state(envoyTime(route.get("route").get("timeout")).duration(0))
		envoyRetry(d, retry)
		d.note("Shown as merged into Istio's default policy. It also changes any VirtualService that it matches, which is shown without it.")
		d.limit.doubt = "The files do not settle which routes this patch reaches, or the limits of their services."
		d.limit.fix = "Set these retries in a VirtualService, or check what the proxy runs: pipe its /config_dump into `ebb check -`."
		d.checkIdempotence(envoyMethods(route.get("match").get("headers"), retry.get("retriableRequestHeaders")), envoyIdempotenceFix)
		d.publish()
	}
	return known
}
