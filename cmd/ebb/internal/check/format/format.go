// Package format lists the formats that ebb check reads. Each family of formats is a package below this one, and the
// tests of them all are here.
//
// To add a format:
//
//  1. Write its reader, in a new package or in that of its family, and export a [reader.Format] for it. Package reader
//     explains the parts, and traefik/traefik.go is a short example to copy. A tool that lives in Kubernetes also has
//     package kube, and one that configures Envoy has package envoy.
//  2. Add one line to [All].
//  3. Add a table of cases in a test file here, list it in allCases, and add a row to docs/check-formats.md.
//
// Nothing else needs to know. The command's help names the format, and its policies get the common checks, safe loads
// and every form of report. Any retry setting that the reader passes over is reported as unread.
package format

import (
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/envoy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/gateway"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/grpc"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/haproxy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/istio"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/linkerd"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/nginx"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/spring"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/traefik"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// All returns the formats, in the order in which they are offered a document.
func All() []reader.Format {
	return []reader.Format{
		grpc.Format,
		envoy.Format,
		istio.Format,
		gateway.APIFormat,
		gateway.EnvoyGatewayFormat,
		gateway.ContourFormat,
		linkerd.Format,
		traefik.Format,
		nginx.IngressFormat,
		nginx.Format,
		haproxy.Format,
		spring.Resilience4jFormat,
		spring.GatewayFormat,
		kube.KustomizeFormat,
		kube.ServiceFormat,
	}
}

// Titles names the formats that hold policies, as a phrase.
func Titles() string {
	var titles []string
	for _, f := range All() {
		if f.Title != "" {
			titles = append(titles, f.Title)
		}
	}
	last := len(titles) - 1
	return strings.Join(titles[:last], ", ") + " and " + titles[last]
}
