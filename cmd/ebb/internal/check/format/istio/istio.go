// Package istio reads Istio's VirtualServices, DestinationRules, mesh defaults and EnvoyFilters.
//
// A route of a VirtualService has the retry policy. With none, it takes that of the route that delegates to it, or
// else the mesh's default. The limit is in a DestinationRule for the route's host. Which rule a request meets depends
// on who calls, on the port and on the rules' ages, and the files often leave those open. So a lookup returns the limit
// of every possible outcome, and the loosest counts. Istio runs on Envoy, so package envoy has the behaviour.
package istio

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// Format reads Istio's objects, and its mesh defaults wherever they are kept.
var Format = reader.Format{
	Title:    "Istio",
	Keywords: []string{"virtualservice", "destinationrule", "meshconfig", "envoyfilter"},
	Read:     read,
}

var tool = &reader.Tool{
	Format:                  "istio",
	Name:                    "Istio",
	RejectsUnknownKeys:      true,
	QuotedNumbersRejectedBy: "Kubernetes",
	DurationForm:            "a time in whole milliseconds, such as 250ms or 2s",
	ParseDuration: func(text string) (time.Duration, bool) {
		d, ok := reader.GoDuration(text)
		return d, ok && d%time.Millisecond == 0
	},
}

const group = "networking.istio.io"

func read(doc reader.Value) bool {
	switch {
	case kube.Is(doc, group, "VirtualService"):
		readVirtualService(doc.For(tool))
		return true
	case kube.Is(doc, group, "DestinationRule"):
		readDestinationRule(doc.For(tool))
		return true
	case kube.Is(doc, group, "EnvoyFilter"):
		return readEnvoyFilter(doc)
	case kube.Is(doc, group, "ServiceEntry"):
		readServiceEntry(doc)
		return false
	}
	return readMeshConfigs(doc)
}

// serviceEntries has the ServiceEntries by host. Their namespaces say where the rules for an outside host are.
type serviceEntries map[string][]reader.Value

func readServiceEntry(entry reader.Value) {
	entries := reader.SharedMap[serviceEntries](entry.Run)
	for _, host := range entry.Get("spec").Get("hosts").Words() {
		entries[host] = append(entries[host], entry)
	}
	entry.File.Supporting = true
}
