package traces

import (
	"fmt"
	"regexp"
)

// VendorError refuses a tracing product's own format, which ebb does not read, but a collector can forward.
// It is an [ErrNoTrace] that says how.
type VendorError struct {
	name      string
	collector string // the build that has the receiver
	receiver  string
	settings  string
	mark      string // a pattern that is found near the start of its files
}

// The vendors. Each receiver listens where that vendor's tracers send by default.
var (
	ErrDatadog = &VendorError{
		"Datadog", "the OpenTelemetry Collector's contrib build", "datadog", "{endpoint: 'localhost:8126'}",
		`(?s)"_dd[."]|"_sampling_priority_v1"|` +
			`"span_id".*"resource(_name)?"\s*:\s*"|"resource(_name)?"\s*:\s*".*"span_id"`,
	}
	ErrXRay = &VendorError{
		"X-Ray", "the OpenTelemetry Collector's contrib build", "awsxray", "{endpoint: 'localhost:2000'}",
		`"(trace_id|Id)"\s*:\s*"1-[0-9a-f]{8}-[0-9a-f]{24}"`,
	}
	ErrElastic = &VendorError{
		"Elastic APM", "Elastic's EDOT Collector", "elasticapmintake",
		"{endpoint: 'localhost:8200'}",
		`traces-apm|"span_count"\s*:\s*\{|"transaction_id"\s*:\s*"[0-9a-f]{16}"|` +
			`"timestamp"\s*:\s*\{\s*"us"|"timestamp\.us"`,
	}
)

// Error has a collector's whole configuration, in a form that needs no indentation.
func (v *VendorError) Error() string {
	return fmt.Sprintf(`this is %s's own format, which ebb does not read.
Run ebb import --listen 4318 --for 2m, and send the traces through %s, with:
receivers: {%s: %s}
exporters: {otlp_http: {endpoint: 'http://127.0.0.1:4318'}}  # otlphttp before v0.144
service: {pipelines: {traces: {receivers: [%[3]s], exporters: [otlp_http]}}}`,
		v.name, v.collector, v.receiver, v.settings)
}

func (v *VendorError) Unwrap() error { return ErrNoTrace }

// whyNoTrace returns the error of a file in which no span was found, given its start.
func whyNoTrace(head []byte) error {
	for _, vendor := range []*VendorError{ErrXRay, ErrElastic, ErrDatadog} {
		// A pattern is compiled only here, so that no other command pays for it at its start.
		if regexp.MustCompile(vendor.mark).Match(head) {
			return vendor
		}
	}
	return ErrNoTrace
}
