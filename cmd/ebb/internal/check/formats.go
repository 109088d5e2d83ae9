package check

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A format is one kind of configuration. Whatever its reader does not look at is reported as unread.
type format struct {
	title string // for people; empty if the format holds no policies
	// marks are folded words, one of which is in any file of the format.
	marks []string
	// read is offered every document, and reports whether it found something of its own.
	read   func(doc value) bool
	syntax *syntax // if it has one besides YAML and JSON
}

// A syntax turns files of one kind into the trees that YAML gives.
type syntax struct {
	recognises func(name string, text []byte) bool
	parse      func(text []byte) ([]yamldoc.Document, error)
}

// allFormats is not a variable, whose initialiser would link every reader into programs that use only the results, such as the lab.
func allFormats() []format {
	return []format{
		{"gRPC service configs", []string{"methodconfig"}, readGRPC, nil},
		{"Envoy", []string{"virtualhosts", "retrypolicy", "circuitbreakers", "envoy.config", "loadassignment", "ldsconfig", "routeconfigname"}, readEnvoy, nil},
		{"Istio", []string{"virtualservice", "destinationrule", "meshconfig", "envoyfilter"}, readIstio, nil},
		{"the Gateway API", []string{"httproute", "backendtrafficpolicy"}, readGateway, nil},
		{"Envoy Gateway", []string{"backendtrafficpolicy"}, readEnvoyGateway, nil},
		{"Contour", []string{"httpproxy"}, readContour, nil},
		{"Linkerd", []string{"serviceprofile", "retry.linkerd.io"}, readLinkerd, nil},
		{"Traefik", []string{"traefik.io", "traefik.http"}, readTraefik, tomlSyntax},
		{"ingress-nginx", []string{"nginx.ingress", "ingressnginx"}, readIngressNginx, nil},
		{"nginx", []string{"proxypass", "nextupstream"}, readNginx, nginxSyntax},
		{"HAProxy", nil, readHAProxy, haproxySyntax},
		{"resilience4j", []string{"resilience4j"}, readResilience4j, propertiesSyntax},
		{"Spring Cloud Gateway", []string{"spring.cloud.gateway"}, readSpringGateway, propertiesSyntax},
		{"", nil, readKustomization, nil},
		{"", nil, readService, nil},
	}
}

// Formats names the formats that are read, as a phrase.
func Formats() string {
	var titles []string
	for _, f := range allFormats() {
		if f.title != "" {
			titles = append(titles, f.title)
		}
	}
	return strings.Join(titles[:len(titles)-1], ", ") + " and " + titles[len(titles)-1]
}

// mentionsFormat reports whether folded text may be in one of the formats.
func (c *checker) mentionsFormat(folded []byte) bool {
	return slices.ContainsFunc(c.formats, func(f format) bool { return containsAny(folded, f.marks...) })
}

func containsAny(text []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

// foldText is fold in one pass, for a whole file.
func foldText(text []byte) []byte {
	folded := make([]byte, 0, len(text))
	for _, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != '-' && c != '_' {
			folded = append(folded, c)
		}
	}
	return folded
}
