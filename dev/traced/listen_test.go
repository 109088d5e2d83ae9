package traced_test

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ebbretry/ebb/sim/service"
)

// exportingTo returns the SDK of one service, which sends its spans over HTTP with a secret in a header.
func exportingTo(t *testing.T, address, name string, compression otlptracehttp.Compression) *sdktrace.TracerProvider {
	t.Helper()
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL("http://"+address+"/v1/traces"),
		otlptracehttp.WithCompression(compression),
		otlptracehttp.WithHeaders(map[string]string{"Authorization": "secret"}))
	if err != nil {
		t.Fatal(err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter, sdktrace.WithBlocking()),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", name))))
}

// recording is a run of ebb import --listen.
type recording struct {
	cmd     *exec.Cmd
	address string
	file    bytes.Buffer
	stderr  *bufio.Reader
}

func startRecording(t *testing.T, flags ...string) *recording {
	t.Helper()
	r := &recording{
		cmd: exec.CommandContext(t.Context(), "ebb", append([]string{"import", "--listen", "0"}, flags...)...),
	}
	r.cmd.Stdout = &r.file
	pipe, err := r.cmd.StderrPipe()
	if err != nil || r.cmd.Start() != nil {
		t.Fatal("ebb did not start", err)
	}
	r.stderr = bufio.NewReader(pipe)
	first, _ := r.stderr.ReadString('\n')
	r.address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(first)
	if r.address == "" {
		t.Fatal(first)
	}
	return r
}

// end presses Ctrl-C, and returns the scenario and the messages.
func (r *recording) end(t *testing.T) (file []byte, messages string) {
	t.Helper()
	if err := r.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(r.stderr)
	if err := r.cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, rest)
	}
	return r.file.Bytes(), string(rest)
}

func TestListenTakesTheSDKsSpansUntilCtrlC(t *testing.T) {
	t.Parallel()
	recording := startRecording(t)
	address := recording.address

	wrong, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil || wrong.Invoke(t.Context(), "/secret/Export", nil, nil) == nil || wrong.Close() != nil {
		t.Fatal("gRPC was not refused", err)
	}
	front := exportingTo(t, address, "front", otlptracehttp.NoCompression)
	stock := exportingTo(t, address, "stock", otlptracehttp.GzipCompression)
	for i := range 1000 {
		at := func(ms int) trace.SpanEventOption {
			return trace.WithTimestamp(time.Unix(1700000000, 0).Add(time.Duration(100*i+ms) * time.Millisecond))
		}
		ctx, root := front.Tracer("").Start(t.Context(), "GET /cart", at(0), trace.WithSpanKind(trace.SpanKindServer))
		ctx, call := front.Tracer("").Start(ctx, "GET", at(1), trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(attribute.String("url.full", "http://stock/?token=secret")))
		_, served := stock.Tracer("").Start(ctx, "GET /stock", at(2), trace.WithSpanKind(trace.SpanKindServer))
		served.End(at(22))
		call.End(at(23))
		root.End(at(30))
	}
	if front.Shutdown(t.Context()) != nil || stock.Shutdown(t.Context()) != nil {
		t.Fatal("could not send the last spans")
	}
	file, messages := recording.end(t)
	if strings.Contains(messages+string(file), "secret") {
		t.Fatalf("%s%s", messages, file)
	}
	if !strings.Contains(messages, "Received 3000 spans") || strings.Count(messages, "this is gRPC") != 1 {
		t.Error(messages)
	}
	s, err := service.Parse(file)
	if err != nil || len(s.Services) != 2 || !bytes.Contains(file, []byte("work: 20ms")) ||
		!bytes.Contains(file, []byte("rate: 10/s")) {
		t.Errorf("%v\n%s", err, file)
	}
}
