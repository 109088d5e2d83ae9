package traced_test

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// collector keeps what the SDK exports, as JSON Lines.
type collector struct {
	mu        sync.Mutex
	lines     []byte
	providers []*sdktrace.TracerProvider
}

func (*collector) Start(context.Context) error { return nil }
func (*collector) Stop(context.Context) error  { return nil }

func (c *collector) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	line, err := protojson.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines = append(append(c.lines, line...), '\n')
	return err
}

func (c *collector) instrument(t *testing.T, service string) []otelhttp.Option {
	t.Helper()
	exporter, err := otlptrace.New(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", service))))
	c.providers = append(c.providers, provider)
	return []otelhttp.Option{
		otelhttp.WithTracerProvider(provider), otelhttp.WithPropagators(propagation.TraceContext{}),
	}
}

func serve(t *testing.T, options []otelhttp.Option, handler http.HandlerFunc) string {
	server := httptest.NewServer(otelhttp.NewHandler(handler, "GET /", options...))
	t.Cleanup(server.Close)
	return server.URL
}

func caller(t *testing.T, options []otelhttp.Option, url, policy string, pool int) func(context.Context) bool {
	t.Helper()
	parsed, err := ebb.ParsePolicy(policy)
	if err != nil {
		t.Fatal(err)
	}
	base := otelhttp.NewTransport(&http.Transport{MaxConnsPerHost: pool, MaxIdleConnsPerHost: 100}, options...)
	client := &http.Client{Transport: &ebbhttp.Transport{Policy: parsed, Base: base}}
	return func(ctx context.Context) bool {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode == http.StatusOK
	}
}

// Four services run under the OpenTelemetry SDK and otelhttp. Their workers, pool, timeout and policy must come back
// exactly.
func TestKnownValuesComeBackThroughTheSDK(t *testing.T) {
	t.Parallel()
	const workers, pool, policy, timeout = 4, 3, "base=200ms jitter=none attempts=3 budget=off", 500 * time.Millisecond
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64()
	}
	work := func() { time.Sleep(time.Duration((50 + 60*draw()) * float64(time.Millisecond))) }

	c, busy := new(collector), make(chan struct{}, workers)
	front := c.instrument(t, "front")
	stock := caller(t, front, serve(t, c.instrument(t, "stock"), func(http.ResponseWriter, *http.Request) { work() }),
		"none", pool)
	pay := caller(t, front, serve(t, c.instrument(t, "pay"), func(w http.ResponseWriter, _ *http.Request) {
		busy <- struct{}{}
		defer func() { <-busy }()
		work()
		if draw() < 0.3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}), policy, 0)
	ads := caller(t, front, serve(t, c.instrument(t, "ads"), func(_ http.ResponseWriter, r *http.Request) {
		work()
		if draw() < 0.1 {
			<-r.Context().Done()
		}
	}), "none timeout="+timeout.String(), 0)
	sendAtRandom(serve(t, front, func(w http.ResponseWriter, r *http.Request) {
		ads(r.Context())
		if !stock(r.Context()) || !pay(r.Context()) {
			w.WriteHeader(http.StatusBadGateway)
		}
	}), 25, 16*time.Second)
	for _, provider := range c.providers {
		if err := provider.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
	}

	i := importTraces(t, c.lines)
	if got, want := i.limits(), map[string]int{"pay": workers, "front.stock": pool}; !maps.Equal(got, want) {
		t.Errorf("the limits are %v, want %v", got, want)
	}
	if got := i.call("front.pay").Policy.String(); got != policy {
		t.Errorf("the policy is %s, want %s", got, policy)
	}
	if got := i.call("front.ads"); got.Timeout != timeout || !got.Optional || got.Policy.Attempts != 1 {
		t.Errorf("the call to ads is %+v", got)
	}
}
