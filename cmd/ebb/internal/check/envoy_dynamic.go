package check

import "strings"

// envoyResources has what the files hold of the things that Envoy can fetch from a control plane.
type envoyResources struct {
	listeners    bool
	routeConfigs map[string]bool
}

// noteDynamicResource reports listeners and routes that Envoy is to fetch, and that are not among the files.
func noteDynamicResource(v value, protoType string) {
	have := stateOf[envoyResources](v.checker)
	expect := func(what string, found func() bool) {
		v.later = append(v.later, func() {
			if !found() {
				v.report(ruleUnread, Warning, "Envoy fetches "+what+" as it runs. They are not among the files, and may set retries.",
					"Give ebb those files too, or pipe Envoy's /config_dump into `ebb check -`.")
			}
		})
	}
	switch {
	case foldsAlike(v.key, "ldsConfig"):
		expect("its listeners", func() bool { return have.listeners })
	case v.key == "rds" && v.get("routeConfigName").set():
		expect("these routes", func() bool { return have.routeConfigs[v.get("routeConfigName").text()] })
	case strings.HasSuffix(protoType, ".Listener"):
		have.listeners, v.input.context = true, true
	case strings.HasSuffix(protoType, ".RouteConfiguration") || v.get("virtualHosts").set():
		if have.routeConfigs == nil {
			have.routeConfigs = map[string]bool{}
		}
		have.routeConfigs[v.get("name").text()] = true
	}
}
