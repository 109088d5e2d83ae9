package infer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/infer"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Whatever is read as traces must give a scenario that ebb sim takes.
func FuzzImport(f *testing.F) {
	f.Add(`[{"traceId":"a","id":"1","name":"GET /","kind":"SERVER","timestamp":1000,"duration":90,"localEndpoint":{"serviceName":"web"}},
{"traceId":"a","id":"2","parentId":"1","name":"get","kind":"CLIENT","timestamp":1010,"duration":20,"localEndpoint":{"serviceName":"web"},"tags":{"error":"","db.system":"redis"}},
{"traceId":"a","id":"3","parentId":"1","name":"get","kind":"CLIENT","timestamp":1040,"duration":30,"localEndpoint":{"serviceName":"web"},"tags":{"http.request.resend_count":"1"}},
{"traceId":"a","id":"4","parentId":"3","name":"get","kind":"SERVER","timestamp":1045,"duration":20,"localEndpoint":{"serviceName":"api"}},
{"traceId":"b","id":"1","name":"GET /","kind":"SERVER","timestamp":1050,"duration":70,"localEndpoint":{"serviceName":"web"}}]`)
	f.Add(`{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"web"}}]},"scopeSpans":[{"spans":[
{"traceId":"ab","spanId":"01","name":"GET /","kind":2,"startTimeUnixNano":"1000000","endTimeUnixNano":"9000000"},
{"traceId":"ab","spanId":"02","parentSpanId":"01","name":"send","kind":4,"startTimeUnixNano":"2000000","endTimeUnixNano":"3000000","status":{"code":2}}]}]}]}`)
	f.Add(`{"data":[{"traceID":"ab","spans":[{"traceID":"ab","spanID":"1","operationName":"a","startTime":1000,"duration":90,"processID":"p"},
{"traceID":"ab","spanID":"2","operationName":"b","references":[{"refType":"CHILD_OF","spanID":"1"}],"startTime":1010,"duration":20,"processID":"q"}],
"processes":{"p":{"serviceName":"web"},"q":{"serviceName":"api","tags":[{"key":"hostname","value":"h"}]}}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		result, isImported := importUnlessRefused(t, text)
		if !isImported {
			return
		}
		if _, err := service.Parse(result.File); err != nil {
			t.Fatalf("%v, in:\n%s", err, result.File)
		}
	})
}

func webAndRedis(t *testing.T) *traces.Set {
	t.Helper()
	const spans = `[{"traceId":"a","id":"1","name":"POST /","kind":"SERVER","timestamp":1000,"duration":90,"localEndpoint":{"serviceName":"web"}},
{"traceId":"a","id":"2","parentId":"1","name":"get","kind":"CLIENT","timestamp":1010,"duration":20,"localEndpoint":{"serviceName":"web"},"tags":{"db.system":"redis"}}]`
	set, err := traces.Read([]string{"-"}, strings.NewReader(spans), func(_, _ int64) {})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// A file of known facts gives a scenario, or an error that names the file.
func FuzzKnown(f *testing.F) {
	f.Add("clients:\n  \"*\": {deadline: 5s}\nservices:\n  web: {workers: 4, readiness: {every: 2s}}\ncalls:\n  web.redis: attempts=3\n")
	f.Add(`{"services": {"web[POST /]": {"write": false}}, "calls": {"*.*": {"policy": "none", "retry_on_writes": ["refused"]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		facts, err := known.Read("facts.yaml", strings.NewReader(text))
		if err == nil {
			_, err = infer.Scenario(webAndRedis(t), infer.Options{Known: facts})
		}
		if err != nil && !strings.Contains(err.Error(), "facts.yaml") {
			t.Error(err)
		}
	})
}

// Whatever policy a configuration has for a service, the scenario can hold it.
func FuzzConfig(f *testing.F) {
	f.Add("backend redis\n mode http\n timeout server 5s\n retries 2\n retry-on 503 conn-failure\n server a a:80\n")
	f.Add("{kind: VirtualService, metadata: {name: a}, spec: {hosts: [redis], http: [{timeout: 9s, " +
		"route: [{destination: {host: redis}}], retries: {attempts: 2, perTryTimeout: 1s, retryOn: '5xx,429'}}]}}")
	f.Add("upstream web {\nserver a;\nserver b;\n}\nserver {\nlocation / {\nproxy_pass http://web;\n" +
		"proxy_next_upstream error timeout;\nproxy_next_upstream_timeout 3s;\nproxy_read_timeout 1s;\n}\n}\n")
	f.Add("resilience4j.retry.instances.redis: {maxAttempts: 3, waitDuration: 1s, enableExponentialBackoff: true}\n" +
		"resilience4j.circuitbreaker.instances.redis: {slidingWindowSize: 10}")
	f.Add("match: {}\nroute: {cluster: web, retry_policy: {retry_on: 5xx, retry_back_off: {base_interval: 1s}}}\n---\n" +
		"name: web\ncircuit_breakers: {thresholds: [{retry_budget: {budget_interval: 1s}}]}")
	f.Fuzz(func(t *testing.T, text string) {
		checked, err := scan.Paths([]string{"-"}, strings.NewReader(text))
		if err != nil {
			return
		}
		var options infer.Options
		options.UseConfig(checked)
		if _, err := infer.Scenario(webAndRedis(t), options); err != nil {
			t.Error(err)
		}
	})
}

// FuzzShapes spends each byte on the shape of the traces, where FuzzImport spends most on their syntax.
// Any shape gives a scenario that can be played, and that does not name the user in a path.
func FuzzShapes(f *testing.F) {
	for seed := range uint64(8) {
		shape := make([]byte, 100<<(seed/2))
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(shape) // It never fails.
		f.Add(shape)
	}
	f.Fuzz(func(t *testing.T, shape []byte) {
		result, isImported := importUnlessRefused(t, spansOf(shape))
		if !isImported {
			return
		}
		if strings.Contains(string(result.File), "zelda") {
			t.Errorf("a user is named in:\n%s", result.File)
		}
		_, err := service.Run(simlimit.Divide(t.Context(), 50_000), result.Scenario, sim.Seed{})
		if err != nil && !errors.Is(err, sim.ErrLimit) {
			t.Errorf("%v, in:\n%s", err, result.File)
		}
	})
}

// spansOf makes a span in Zipkin's form of every seven bytes. Most have one of the few spans before them as parent.
func spansOf(shape []byte) string {
	kinds := []string{"SERVER", "CLIENT", "SERVER", "CLIENT", "", "PRODUCER", "CONSUMER"}
	services := []string{"web", "api", "db", "a.b", "no", "web GET", "other", "api[x]"}
	names := []string{"GET", "GET /cart", "POST /cart", "GET /users/zelda", "GET /healthz", "a.B/C", "other", "", "x: [y]"}
	tags := []string{
		``, ``, `"error":""`, `"db.system":"redis"`, `"http.request.resend_count":"1"`, `"peer.service":"api"`,
		`"http.route":"/a/{id}"`, `"url.path":"/zelda/cart"`, `"http.status_code":"503"`, `"host.name":"second"`,
	}
	pick := func(from []string, b byte) string { return from[int(b)%len(from)] }
	var spans []string
	trace, start := 1, 1_000_000
	for b := range slices.Chunk(shape[:len(shape)/7*7], 7) {
		id, parent := len(spans)+10, ""
		if back := int(b[0] % 6); back == 0 {
			trace++
		} else {
			parent = strconv.Itoa(id - back)
		}
		start += int(int8(b[1])) + int(b[1])*int(b[1])
		spans = append(spans, fmt.Sprintf(`{"traceId":"%d","id":"%d","parentId":%q,"timestamp":%d,"duration":%d,`+
			`"kind":%q,"name":%q,"localEndpoint":{"serviceName":%q},"tags":{%s}}`,
			trace, id, parent, start, int(b[2])*int(b[2])*int(b[2]),
			pick(kinds, b[3]), pick(names, b[4]), pick(services, b[5]), pick(tags, b[6])))
	}
	return "[" + strings.Join(spans, ",") + "]"
}

// importUnlessRefused imports traces that may be nonsense. It reports false for those that cannot be read, or that have
// no span to start from. Any other error fails the test.
func importUnlessRefused(t *testing.T, text string) (result *infer.Result, isImported bool) {
	t.Helper()
	set, err := traces.Read([]string{"-"}, strings.NewReader(text), func(_, _ int64) {})
	if err != nil {
		return result, false
	}
	result, err = infer.Scenario(set, infer.Options{})
	if err != nil && !strings.Contains(err.Error(), "leads back to the start of a trace") {
		t.Fatal(err)
	}
	return result, err == nil
}
