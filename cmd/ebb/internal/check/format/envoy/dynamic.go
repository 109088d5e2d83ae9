package envoy

import (
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// Envoy can fetch its listeners and routes from a control plane as it runs.
// These types record which of them the files hold.
type (
	hasListeners bool
	routeConfigs map[string]bool // by name
)

// trackDynamicResource records v if it is a listener or a set of routes. If v tells Envoy to fetch either, and they
// turn out not to be among the files, that is reported.
func trackDynamicResource(v reader.Value, protoType string) {
	run := v.Run
	switch {
	case reader.SameKey(v.Key, "ldsConfig"):
		run.AfterAllFiles(func() {
			if !*reader.Shared[hasListeners](run) {
				reportNotGiven(v, "its listeners")
			}
		})
	case v.Key == "rds" && v.Get("routeConfigName").IsSet():
		run.AfterAllFiles(func() {
			if !reader.SharedMap[routeConfigs](run)[v.Get("routeConfigName").Text()] {
				reportNotGiven(v, "these routes")
			}
		})
	case strings.HasSuffix(protoType, ".Listener"):
		*reader.Shared[hasListeners](run) = true
		v.File.Supporting = true
	case strings.HasSuffix(protoType, ".RouteConfiguration") || v.Get("virtualHosts").IsSet():
		reader.SharedMap[routeConfigs](run)[v.Get("name").Text()] = true
	}
}

func reportNotGiven(v reader.Value, what string) {
	v.Unread("Envoy fetches "+what+" as it runs. They are not among the files, and may set retries.",
		"Give ebb those files too, or pipe Envoy's /config_dump into `ebb check -`.")
}
