package infer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

type object = map[string]any

// An exporter writes the spans of a world as OpenTelemetry's exporters and their stores do.
type exporter struct{ *traces.Set }

var exporters = map[string]func(exporter, []traces.Span) any{"otlp": exporter.otlp, "jaeger": exporter.jaeger, "zipkin": exporter.zipkin}

// exported is the set after a trip through a file, with one JSON value for each trace.
func exported(t *testing.T, set *traces.Set, format string) *traces.Set {
	t.Helper()
	var file bytes.Buffer
	for _, trace := range groupBy(set.Spans, func(s traces.Span) uint64 { return s.Trace }) {
		if err := json.NewEncoder(&file).Encode(exporters[format](exporter{set}, trace)); err != nil {
			t.Fatal(err)
		}
	}
	read, err := traces.Read([]string{"-"}, &file, func(_, _ int64) {})
	if err != nil {
		t.Fatal(err)
	}
	return read
}

var kindNames = []string{"", "internal", "server", "client", "producer", "consumer"}

func hexID(id uint64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", id)
}

func (e exporter) resource(s traces.Span) object {
	return object{"service.name": e.Text(s.Service), "service.instance.id": fmt.Sprint(e.Text(s.Service), "-", s.Instance)}
}

// attributes have the word secret wherever a value must not reach the scenario.
func (e exporter) attributes(s traces.Span) object {
	a, peer := object{}, e.Text(s.Peer)
	switch {
	case s.Kind == traces.Producer:
		return object{"messaging.system": peer, "server.address": "secret-broker.internal"}
	case s.Store:
		return object{"db.system": peer, "server.address": "secret-" + peer + ".internal", "db.statement": "secret"}
	case s.Kind == traces.Client:
		a = object{"server.address": peer, "server.port": 80, "url.full": "http://" + peer + "/?secret"}
	case s.Kind != traces.Server:
		return a
	}
	if s.Resend > 0 {
		a["http.request.resend_count"] = int(s.Resend)
	}
	if !s.Failed {
		a["http.response.status_code"] = 200
	} else if s.Answered || s.Kind == traces.Server {
		a["http.response.status_code"] = 503
	}
	return a
}

func keyValues(a object, value func(any) any) (list []object) {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		list = append(list, object{"key": key, "value": value(a[key])})
	}
	return list
}

func (e exporter) otlp(trace []traces.Span) any {
	typed := func(value any) any {
		if n, ok := value.(int); ok {
			return object{"intValue": fmt.Sprint(n)}
		}
		return object{"stringValue": value}
	}
	return object{"resourceSpans": mapped(trace, func(s traces.Span) object {
		span := object{
			"traceId": hexID(s.Trace) + hexID(s.Trace), "spanId": hexID(s.ID), "parentSpanId": hexID(s.Parent), "name": e.Text(s.Operation), "kind": s.Kind,
			"startTimeUnixNano": fmt.Sprint(int64(s.Start)), "endTimeUnixNano": fmt.Sprint(int64(s.End)), "attributes": keyValues(e.attributes(s), typed),
		}
		if s.Failed {
			span["status"] = object{"code": 2}
		}
		return object{"resource": object{"attributes": keyValues(e.resource(s), typed)}, "scopeSpans": []object{{"spans": []object{span}}}}
	})}
}

func (e exporter) jaeger(trace []traces.Span) any {
	plain, processes := func(value any) any { return value }, object{}
	spans := mapped(trace, func(s traces.Span) object {
		tags, id, references := e.attributes(s), fmt.Sprint("p", s.Service, "-", s.Instance), []object{}
		tags["span.kind"] = kindNames[s.Kind]
		if s.Failed {
			tags["error"], tags["otel.status_code"] = true, "ERROR"
		}
		if s.Parent != 0 {
			references = append(references, object{"refType": "CHILD_OF", "traceID": hexID(s.Trace), "spanID": hexID(s.Parent)})
		}
		processes[id] = object{"serviceName": e.Text(s.Service), "tags": keyValues(e.resource(s), plain)}
		return object{
			"traceID": hexID(s.Trace), "spanID": hexID(s.ID), "references": references, "operationName": e.Text(s.Operation), "processID": id,
			"startTime": s.Start.Microseconds(), "duration": s.Duration().Microseconds(), "tags": keyValues(tags, plain),
		}
	})
	// A map's keys are sorted, and the processes come after the spans.
	return object{"data": []any{struct {
		Spans     []object `json:"spans"`
		Processes object   `json:"processes"`
	}{spans, processes}}}
}

// zipkin has the resource among the tags, and a peer's host as its service.
func (e exporter) zipkin(trace []traces.Span) any {
	return mapped(trace, func(s traces.Span) object {
		tags := e.attributes(s)
		maps.Copy(tags, e.resource(s))
		for key, value := range tags {
			tags[key] = fmt.Sprint(value)
		}
		span := object{
			"traceId": hexID(s.Trace), "id": hexID(s.ID), "parentId": hexID(s.Parent), "name": strings.ToLower(e.Text(s.Operation)), "tags": tags,
			"timestamp": s.Start.Microseconds(), "duration": max(1, s.Duration().Microseconds()), "localEndpoint": object{"serviceName": e.Text(s.Service)},
		}
		if s.Kind != traces.Internal {
			span["kind"] = strings.ToUpper(kindNames[s.Kind])
		}
		if host, ok := tags["server.address"]; ok {
			span["remoteEndpoint"] = object{"serviceName": host}
		}
		if s.Failed {
			tags["error"], tags["otel.status_code"] = "", "ERROR"
		}
		return span
	})
}
