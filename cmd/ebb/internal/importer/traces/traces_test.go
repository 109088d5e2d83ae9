package traces

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

// Each of these is the same trace: api serves GET /cart, and its second attempt at a query fails.
const (
	otlp = `{"resourceSpans":[{"scopeSpans":[{"spans":[
{"traceId":"000000000000000000000000000000AB","spanId":"0000000000000001","name":"GET /cart","kind":2,"startTimeUnixNano":"1700000000000000000","endTimeUnixNano":1700000000009000000,"status":{}},
{"traceId":"000000000000000000000000000000ab","spanId":"0000000000000002","parentSpanId":"0000000000000001","name":"get","kind":3,"startTimeUnixNano":"1700000000001000000","endTimeUnixNano":"1700000000003000000",
"links":[{"traceId":"ff","spanId":"ff"}],"events":[{"name":"secret"}],"status":{"code":2,"message":"secret"},"attributes":[
{"key":"db.system.name","value":{"stringValue":"redis"}},{"value":{"intValue":"1"},"key":"http.request.resend_count"},{"key":"db.query.text","value":{"stringValue":"secret"}},{"key":"x","value":{"arrayValue":{"values":[]}}}]}]}],
"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"\u0061pi"}}]}}]}`
	tempo = `{"trace":{"batches":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"api"}}]},"instrumentationLibrarySpans":[{"spans":[
{"traceId":"AAAAAAAAAAAAAAAAAAAAqw==","spanId":"AAAAAAAAAAE=","name":"GET /cart","kind":"SPAN_KIND_SERVER","startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000000009000000"},
{"traceId":"AAAAAAAAAAAAAAAAAAAAqw==","spanId":"AAAAAAAAAAI=","parentSpanId":"AAAAAAAAAAE=","name":"get","kind":"SPAN_KIND_CLIENT","startTimeUnixNano":"1700000000001000000","endTimeUnixNano":"1700000000003000000",
"status":{"code":"STATUS_CODE_ERROR"},"attributes":[{"key":"db.system","value":{"stringValue":"redis"}},{"key":"http.request.resend_count","value":{"intValue":1}},{"key":"db.statement","value":{"stringValue":"secret"}}]}]}]}]}}`
	jaegerTrace = `{"traceID":"ab","spans":[
{"traceID":"ab","spanID":"1","operationName":"GET /cart","references":[],"startTime":1700000000000000,"duration":9000,"processID":"p1","tags":[{"key":"span.kind","type":"string","value":"server"},{"key":"error","type":"bool","value":false}]},
{"traceID":"ab","spanID":"2","operationName":"get","references":[{"refType":"CHILD_OF","traceID":"ab","spanID":"1"}],"startTime":1700000000001000,"duration":2000,"processID":"p1","logs":null,
"tags":[{"key":"span.kind","value":"client"},{"key":"error","value":true},{"key":"db.type","value":"redis"},{"key":"http.request.resend_count","value":1},{"key":"db.statement","value":"secret"}]}],
"processes":{"p1":{"serviceName":"api","tags":[]}},"warnings":null}`
	zipkin = `[{"traceId":"ab","id":"1","name":"GET /cart","kind":"SERVER","timestamp":1700000000000000,"duration":9000,"localEndpoint":{"serviceName":"api"}},
{"traceId":"ab","id":"2","parentId":"1","name":"get","kind":"CLIENT","timestamp":1700000000001000,"duration":2000,"localEndpoint":{"serviceName":"api"},
"tags":{"error":"","db.system":"redis","http.request.resend_count":"1","db.statement":"secret"}}]`
)

func readText(text string, mostSpans int) (*Set, error) {
	return read([]string{"-"}, strings.NewReader(text), func(_, _ int64) {}, mostSpans)
}

func describe(set *Set) string {
	var lines []string
	for _, s := range set.Spans {
		parent := slices.IndexFunc(set.Spans, func(other Span) bool { return other.ID == s.Parent && other.Trace == s.Trace })
		lines = append(lines, fmt.Sprintf("%s %q kind=%d parent=%d at=%v for=%v peer=%s failed=%v resend=%d",
			set.Text(s.Service), set.Text(s.Operation), s.Kind, parent, s.Start-1700000000e9, s.Duration(), set.Text(s.Peer), s.Failed, s.Resend))
	}
	return strings.Join(lines, "\n")
}

func TestEveryFormGivesTheSameSpans(t *testing.T) {
	const want = `api "GET /*" kind=2 parent=-1 at=0s for=9ms peer= failed=false resend=0
api "get" kind=3 parent=0 at=1ms for=2ms peer=redis failed=true resend=1`
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, otlp)
	zipper.Close()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(zipkin)
	for name, text := range map[string]string{
		"otlp": otlp, "tempo": tempo, "jaeger": `{"data":[` + jaegerTrace + `],"errors":null}`, "one saved trace": `{"data":` + jaegerTrace + `}`,
		"no wrapper": jaegerTrace, "zipkin": zipkin, "a list of lists": "[" + zipkin + "]", "gzip": zipped.String(), "BOM": "\ufeff" + otlp, "UTF-16": wide,
		"among logs":            `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"traceId":"ab","spanId":"1"}]}]}]}` + "\r\n\r\n" + otlp + "\r\n",
		"a last line cut short": otlp + "\n" + otlp[:60],
	} {
		set, err := read([]string{"-"}, iotest.OneByteReader(strings.NewReader(text)), func(_, _ int64) {}, MostSpans)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := describe(set); got != want || set.Spans[0].Trace != hash([]byte("ab")) || slices.Contains(set.texts, "secret") {
			t.Errorf("%s:\n%s\n%q", name, got, set.texts)
		}
	}
}

func TestWhatIsNoTrace(t *testing.T) {
	for _, text := range []string{"", "{}", "[]", "null", "7", `{"data":[]}`, "name: x\n", "\x00\x01", "<html>", `[{"traceId":"ab","id":"1"}]`, strings.Repeat("[", 20_000)} {
		if _, err := readText(text, MostSpans); !errors.Is(err, ErrNoTrace) {
			t.Errorf("%.20q: %v", text, err)
		}
	}
	for text, want := range map[string]string{
		zipkin[:len(zipkin)-30]:               "cut short",
		zipkin + "\nsecret":                   "broken at byte",
		`[{"id":"1","binaryAnnotations":[]}]`: "v1 format",
	} {
		if _, err := readText(text, MostSpans); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPastTheLimitWholeTracesAreSampled(t *testing.T) {
	var text strings.Builder
	for i := range 4000 {
		text.WriteString(strings.ReplaceAll(zipkin, `"ab"`, fmt.Sprintf(`"%x"`, i+1)))
	}
	set, err := readText(text.String(), 1500)
	if err != nil {
		t.Fatal(err)
	}
	// An eighth is 500 traces, with a standard deviation of 21.
	if n := len(set.Spans) / 2; set.Kept != 0.125 || set.Read != 8000 || n < 416 || n > 584 {
		t.Errorf("kept %v, which is %d traces", set.Kept, n)
	}
	for pair := range slices.Chunk(set.Spans, 2) {
		if len(pair) != 2 || pair[0].Trace != pair[1].Trace {
			t.Fatal("a trace is not whole")
		}
	}
}

func TestNamesLoseWhatIsNotAName(t *testing.T) {
	for raw, want := range map[string]string{
		"GET /users/{id}":                         "GET /users/{id}",
		"GET /api/v2/users/42?token=secret":       "GET /api/v2/users/{id}",
		"GET https://me:secret@db.test/a#secret":  "GET /a",
		"GET /mail/ann@example.com":               "GET /mail/{id}",
		"/o/3f2c9a1e-77b0-4c1d-9e55-0a6b8c2d4e6f": "/o/{id}",
		"SELECT card FROM users WHERE name = 'x'": "SELECT",
		"DELETE /cart":                            "DELETE /cart",
		"GET /reset/kQzXvTbw7LmNpRsYuA":           "GET /reset/{id}",
		"GET /oauth2-authorize-device":            "GET /oauth2-authorize-device",
		"/shop.v1.Cart/ListV2ItemsOfCart":         "/shop.v1.Cart/ListV2ItemsOfCart",
		"shop.v1.Cart/Get":                        "shop.v1.Cart/Get",
		"cart.shop.svc.cluster.local:9080/*":      "cart.shop.svc.cluster.local:9080/*",
	} {
		if got := operationName(raw); got != want {
			t.Errorf("%q became %q, want %q", raw, got, want)
		}
	}
	for raw, want := range map[string]string{"cart:80": "cart", "https://me:secret@cart/x?secret": "cart", "10.0.0.1": "", "[::1]:80": "", "fe80::1": "", "localhost": ""} {
		if got := peerName(raw); got != want {
			t.Errorf("%q became %q, want %q", raw, got, want)
		}
	}
}

// spanWith is a Zipkin span with more fields.
func spanWith(fields string) string {
	return `{"traceId":"ab","id":"1","timestamp":1000,"duration":90,"localEndpoint":{"serviceName":"api"},` + fields + "}\n"
}

func TestAStoresHostAndKeysAreNoNames(t *testing.T) {
	for fields, want := range map[string]string{
		`"name":"GET secret:ann","remoteEndpoint":{"serviceName":"secret.internal"},"tags":{"db.system":"redis"}`: "redis",
		`"tags":{"db.system":"redis","peer.service":"secret.internal","server.address":"secret.internal"}`:        "redis",
		`"tags":{"db.system":"redis","peer.service":"sessions","server.address":"secret.internal"}`:               "sessions",
		`"remoteEndpoint":{"serviceName":"10.1.2.3:80"}`:                                                          "",
		`"tags":{"peer.service":"me:secret@cart:80"}`:                                                             "cart",
	} {
		set, err := readText(spanWith(`"kind":"CLIENT",`+fields), MostSpans)
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(set); strings.Contains(got, "secret") || set.Text(set.Spans[0].Peer) != want {
			t.Errorf("%s gave %s, want the peer %q", fields, got, want)
		}
	}
}

func TestAnUnknownKindIsCounted(t *testing.T) {
	set, err := readText(spanWith(`"kind":"CLEINT"`)+spanWith(`"kind":9`)+spanWith(`"kind":"Client"`)+spanWith(`"kind":null`), MostSpans)
	if err != nil || set.UnknownKinds != 2 {
		t.Errorf("got %+v, %v", set, err)
	}
}

func TestTheParentIsTheReferenceThatWaits(t *testing.T) {
	const follows, child = `{"spanID":"7","refType":"FOLLOWS_FROM"}`, `{"refType":"CHILD_OF","spanID":"8"}`
	for references, want := range map[string]string{follows: "7", follows + "," + child: "8", child + "," + follows: "8"} {
		set, err := readText(spanWith(`"references":[`+references+`]`), MostSpans)
		if err != nil || set.Spans[0].Parent != hash([]byte(want)) || set.Spans[0].Follows != (want == "7") {
			t.Errorf("%s gave %+v, %v", references, set, err)
		}
	}
}

func TestOnlyAServicesFaultIsAFailure(t *testing.T) {
	for _, c := range []struct {
		which            attribute
		value            string
		failed, answered bool
	}{
		{httpStatus, "404", false, true}, {httpStatus, "429", true, true}, {httpStatus, "503", true, true}, {httpStatus, "504", true, false},
		{storeStatus, "23505", false, true}, {storeStatus, "1062", false, true}, {storeStatus, "53300", true, true}, {storeStatus, "40001", true, true},
		{rpcStatus, "5", false, true}, {rpcStatus, "UNAVAILABLE", true, true}, {rpcStatus, "4", true, false}, {rpcStatus, "99", true, false},
	} {
		var a attributes
		a.set(statusCode, []byte("2"))
		a.set(c.which, []byte(c.value))
		if failed, answered := a.outcome(); failed != c.failed || answered != c.answered {
			t.Errorf("%s: failed %v, answered %v", c.value, failed, answered)
		}
	}
}
