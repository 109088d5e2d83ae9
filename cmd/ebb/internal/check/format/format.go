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
//
// # What is worth knowing of each tool
//
//   - gRPC: one bad value makes grpc-go reject the whole file.
//   - Envoy: nothing is retried without retry_on. With budget_interval, a budget is a share of all the requests begun
//     in that time, which limits far less.
//   - Istio: a route with no retries makes 3 attempts. A limit counts only if it holds for every caller, port and
//     order of rules that the files leave open.
//   - Gateway API: the budget's interval is 10s unless it is shortened.
//   - Envoy Gateway: its own limit is 1024 retries at once.
//   - Contour: a count of 0 is one retry. Up to 1.33, so is -1.
//   - Linkerd: a profile retries as often as its budget allows, and has no default timeout.
//   - Traefik: attempts includes the first call.
//   - ingress-nginx: its annotations do nothing for gRPC or FastCGI, which retry without limit unless a snippet sets
//     grpc_next_upstream_tries or its like.
//   - nginx: each address is tried once, and a name may have any number.
//   - HAProxy: a folder's files share their defaults.
//   - resilience4j: curve settings need a waitDuration in the same entry.
//   - Spring Cloud Gateway: the MVC variant's attempts depend on whether spring-retry is present.
//
// In Spring's files, .properties wins over YAML, and application.yml lies under the other files of its folder. Each
// profile is shown alone, and ${name:default} is read as its default.
//
// Hedging has no safe load. ebb's hedge stops under overload and theirs do not, so a simulation would flatter them.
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
