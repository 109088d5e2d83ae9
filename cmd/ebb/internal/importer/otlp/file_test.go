package otlp

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// twoSpans has a value of every type. Its ids are in base64, which both protojson and ebb read.
const twoSpans = `{"resourceSpans":[{"resource":{"attributes":[
{"key":"service.name","value":{"stringValue":"api"}},{"key":"host.name","value":{"stringValue":"secret"}}]},
"scopeSpans":[{"spans":[
{"traceId":"AAAAAAAAAAAAAAAAAAAAqw==","spanId":"AAAAAAAAAAE=","name":"GET /cart?secret","kind":2,"traceState":"ot=th:c",
"startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000000009000000",
"attributes":[{"key":"http.response.status_code","value":{"intValue":"503"}},{"key":"x","value":{"arrayValue":{}}}]},
{"traceId":"AAAAAAAAAAAAAAAAAAAAqw==","spanId":"AAAAAAAAAAI=","parentSpanId":"AAAAAAAAAAE=","name":"get","kind":3,
"startTimeUnixNano":"1700000000001000000","endTimeUnixNano":"1700000000003000000","status":{"code":2,"message":"secret"},
"attributes":[{"key":"db.system","value":{"stringValue":"redis"}},{"key":"error","value":{"boolValue":false}},
{"key":"http.request.resend_count","value":{"doubleValue":1}},{"key":"db.statement","value":{"stringValue":"secret"}}]}]}]}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func asProtobuf(text string) []byte {
	var batch tracepb.TracesData
	return must(proto.Marshal(must(&batch, protojson.Unmarshal([]byte(text), &batch))))
}

func framed(batches ...[]byte) (file []byte) {
	for _, batch := range batches {
		file = append(binary.BigEndian.AppendUint32(file, uint32(len(batch))), batch...)
	}
	return file
}

var zstdWriter = must(zstd.NewWriter(nil))

func zstded(data []byte) []byte { return zstdWriter.EncodeAll(data, nil) }

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	return must(&out, w.Close()).Bytes()
}

// nested puts content in a field, and that in another, with the outermost first.
func nested(content []byte, numbers ...protowire.Number) []byte {
	for _, number := range slices.Backward(numbers) {
		content = protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	return content
}

func readBytes(file []byte) (*traces.Set, error) {
	return traces.NewRecorder().ReadFiles(ReadFile, []string{"-"}, bytes.NewReader(file), func(_, _ int64) {})
}

// spansOf has the spans with their names as text, since names are numbered as they are met.
func spansOf(set *traces.Set) (spans []any) {
	for _, s := range set.Spans {
		names := []string{set.Text(s.Service), set.Text(s.Operation), set.Text(s.Peer)}
		s.Service, s.Operation, s.Peer = 0, 0, 0
		spans = append(spans, names, s)
	}
	return spans
}

func TestEveryFormOfFileGivesWhatJSONGives(t *testing.T) {
	text, batch := []byte(twoSpans), asProtobuf(twoSpans)
	want := must(traces.Read([]string{"-"}, bytes.NewReader(slices.Concat(text, text)), func(_, _ int64) {}))
	logs := must(proto.Marshal(&logspb.LogsData{ResourceLogs: []*logspb.ResourceLogs{{ScopeLogs: []*logspb.ScopeLogs{{
		LogRecords: []*logspb.LogRecord{{TimeUnixNano: 1, TraceId: bytes.Repeat([]byte{0xff}, 16), Body: &commonpb.AnyValue{}}},
	}}}}}))
	metrics := must(proto.Marshal(&metricspb.MetricsData{ResourceMetrics: []*metricspb.ResourceMetrics{{
		ScopeMetrics: []*metricspb.ScopeMetrics{{Metrics: []*metricspb.Metric{{Name: "calls", Description: "made"}}}},
	}}}))
	for name, file := range map[string][]byte{
		"proto":                  framed(batch, batch),
		"proto with zstd":        framed(zstded(batch), zstded(batch)),
		"JSON with zstd":         framed(zstded(text), zstded(text)),
		"proto with native zstd": slices.Concat(zstded(framed(batch)), zstded(framed(batch))),
		"JSON with native zstd":  zstded(slices.Concat(text, text)),
		"gzipped":                gzipped(framed(batch, batch)),
		"bodies":                 slices.Concat(batch, batch),
		"JSON after a newline":   slices.Concat([]byte("\n{\n"), text[1:], text),
		"among other signals":    framed(logs, batch, metrics, logs, batch),
		"an empty batch first":   framed(nil, batch, batch),
		"text that is not UTF-8": bytes.ReplaceAll(framed(batch, batch), []byte("?secret"), []byte("?secr\xe2\x82")),
		"cut short":              framed(batch, batch, batch)[:2*len(batch)+40],
		"cut short in a length":  framed(batch, batch, batch)[:2*len(batch)+10],
	} {
		got, err := readBytes(file)
		switch {
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case !reflect.DeepEqual(spansOf(got), spansOf(want)) || got.Read != 4:
			t.Errorf("%s:\n%v\nwant\n%v", name, spansOf(got), spansOf(want))
		case (len(got.Truncated) == 1) != strings.HasPrefix(name, "cut short"):
			t.Errorf("%s: cut short are %q", name, got.Truncated)
		}
	}
}

func TestABadFileIsRefusedAndNotQuoted(t *testing.T) {
	batch := asProtobuf(twoSpans)
	for want, file := range map[string][]byte{
		"batch 2: a batch is not valid OTLP protobuf": framed(batch, batch[:len(batch)-1]),
		"batch 2: a batch is not valid OTLP JSON":     framed(batch, zstded([]byte(`{"secret`))),
		"batch 1: its compression":                    framed(zstded(batch)[:40]),
		"batch 1: a batch may have":                   slices.Concat([]byte{5, 0, 0, 0}, batch),
		"batch 2: a batch may have":                   framed(batch, zstded(make([]byte, largestStored+1))),
		"was it cut short?":                           framed(batch)[:100],
	} {
		if _, err := readBytes(file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	// A folder may hold any of these, which begin as a batch does.
	for _, file := range []string{"\x00\x00\x00\x01Bud1", "\x00\x00\x01\x00\x00abc", "\x03\xf3\r\n\x00\x00", "\nnotes\x12", "\n\x12", ""} {
		if _, err := readBytes([]byte(file)); !errors.Is(err, traces.ErrNoTrace) {
			t.Errorf("%q: %v", file, err)
		}
	}
}

func FuzzReadFile(f *testing.F) {
	batch := asProtobuf(twoSpans)
	for _, file := range [][]byte{batch, framed(batch, zstded(batch)), zstded(framed([]byte(twoSpans)))} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := readBytes(file); err != nil && strings.Contains(err.Error(), "secret") {
			t.Error(err)
		}
	})
}

func TestAFileOfZerosIsNotReadToItsEnd(t *testing.T) {
	zeros := bytes.NewReader(make([]byte, 1<<20))
	if batches, err := ReadFile(traces.NewRecorder(), zeros); batches != 0 || err != nil || zeros.Len() == 0 {
		t.Errorf("got %d batches and %v, with %d bytes left", batches, err, zeros.Len())
	}
}
