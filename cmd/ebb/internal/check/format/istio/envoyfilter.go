package istio

import (
	"fmt"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/envoy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// readEnvoyFilter reads the patches that give routes a retry policy. Any other that bears on retries is left unread.
func readEnvoyFilter(filter reader.Value) (found bool) {
	for i, entry := range filter.Get("spec").Get("configPatches").Items() {
		patch := entry.Get("patch")
		retry := patch.Get("value").Get("route").Get("retryPolicy")
		if entry.Get("applyTo").Text() == "HTTP_ROUTE" && retry.IsSet() {
			readRoutePatch(fmt.Sprintf("%s configPatches[%d]", kube.RefOf(filter), i), patch, retry)
			found = true
		}
	}
	return found
}

// readRoutePatch reads a patch whose value has a retry policy. What becomes of that depends on the operation.
func readRoutePatch(name string, patch, retry reader.Value) {
	var d *reader.Draft
	switch operation := patch.Get("operation").For(tool); operation.Text() {
	case "":
		operation.Rejected("The patch has no `operation`", "Add `operation: MERGE`.")
		d = mergedRoute(patch.Run)
	case "MERGE":
		d = mergedRoute(patch.Run)
	case "ADD", "INSERT_FIRST", "INSERT_BEFORE", "INSERT_AFTER":
		// Istio's manual says that ADD is ignored for a route, but its code appends the route.
		d = addedRoute()
	case "REMOVE", "REPLACE":
		retry.MarkAllRead()
		operation.Ignored("Istio does not apply a patch's value to a route under "+operation.Text()+
			", so this retry policy has no effect.", "Use `operation: MERGE`, or remove the policy.")
		return
	default:
		retry.MarkAllRead()
		operation.Unread("ebb does not know this `operation`, and so cannot say what becomes of the retry policy.",
			"It reads MERGE, ADD, INSERT_FIRST, INSERT_BEFORE and INSERT_AFTER, in capitals.")
		return
	}
	d.Name = name
	envoy.ReadRoutePatch(d, patch.Get("value"))
	d.Limit.Doubt = "The files do not settle which routes this patch reaches, or the limits of their services."
	d.Limit.Fix = "Set these retries in a VirtualService, or check what the proxy runs: " +
		"pipe its /config_dump into `ebb check -`."
	d.Publish()
}

// mergedRoute starts from what Istio gives every route.
func mergedRoute(run *reader.Run) *reader.Draft {
	kube.GiveRetries(run, kube.AnyName)
	d := &reader.Draft{
		Attempts:     reader.Default(defaultAttempts),
		RetryOn:      reader.Default(envoy.UsualConditions()),
		TotalTimeout: reader.Assumed(reader.Off),
	}
	d.Notef("Shown as merged into Istio's default policy. " +
		"It also changes any VirtualService that it matches, which is shown without it.")
	return d
}

// addedRoute starts from Envoy's defaults, since Istio hands the route to Envoy as it is written.
func addedRoute() *reader.Draft {
	d := &reader.Draft{
		Attempts:     reader.Default(envoy.DefaultAttempts),
		TotalTimeout: reader.Default(envoy.DefaultRouteTimeout),
	}
	d.Notef("The patch adds a route, which has Envoy's defaults and not Istio's.")
	d.Formerly(func(former *reader.Draft) {
		if former.Attempts.Origin == audit.Default {
			former.Attempts.Value = defaultAttempts
		}
		if former.TotalTimeout.Origin == audit.Default {
			former.TotalTimeout.Value = reader.Off
		}
	})
	return d
}
