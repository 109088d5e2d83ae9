package otlp

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	// mostRequests is how many bodies are in memory at once. Another request waits for up to longestWait,
	// which is half of an SDK's usual timeout, and is then told to come back.
	mostRequests = 8
	longestWait  = 5 * time.Second

	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// The reasons for refusing a request, beside those of a batch. None quotes the request.
var (
	errGRPC = errors.New("this is gRPC, and ebb receives only HTTP; " +
		"set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, or use the collector's otlp_http exporter")
	errSignal   = errors.New("ebb takes only traces, and no metrics, logs or profiles")
	errPath     = errors.New("traces go to the path /v1/traces")
	errMethod   = errors.New("traces are sent with POST")
	errType     = errors.New("the Content-Type must be " + protobufType + " or " + jsonType)
	errEncoding = errors.New("the Content-Encoding must be gzip or zstd, or be left out")
	errBody     = errors.New("the body did not arrive whole and in time")
	errBusy     = errors.New("too many requests came at once; send it again")
	errEnded    = errors.New("the recording has ended")
)

// Receiver is the server's side of OTLP over HTTP, for traces. It records a request whole or not at all.
type Receiver struct {
	places chan struct{} // one for each body in memory

	mu       sync.Mutex
	recorder *traces.Recorder
	tally    Tally
	ended    bool
}

// Tally is what a Receiver has been sent.
type Tally struct {
	Spans    int            // that were recorded
	Rejected int            // spans with no ids or no usable times
	Refused  map[string]int // requests, by the reason
}

// NewReceiver returns one that records into the recorder, until End.
func NewReceiver(into *traces.Recorder) *Receiver {
	return &Receiver{places: make(chan struct{}, mostRequests), recorder: into, tally: Tally{Refused: map[string]int{}}}
}

// Tally returns the counts so far.
func (r *Receiver) Tally() Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	tally := r.tally
	tally.Refused = maps.Clone(tally.Refused)
	return tally
}

// End hands the recorder back. Requests that are still under way are refused.
func (r *Receiver) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	contentType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	rejected, err := r.receive(request, contentType)
	if err == nil {
		accept(w, contentType, rejected)
		return
	}
	r.mu.Lock()
	r.tally.Refused[err.Error()]++
	r.mu.Unlock()
	refuse(w, contentType, err)
}

// receive records a request's spans, and returns how many of them were unusable.
func (r *Receiver) receive(request *http.Request, contentType string) (rejected int, err error) {
	switch {
	case request.Method == "PRI": // how HTTP/2 without TLS begins
		return 0, errGRPC
	case request.URL.Path != "/v1/traces":
		return 0, wrongPath(request.URL.Path)
	case request.Method != http.MethodPost:
		return 0, errMethod
	case contentType != protobufType && contentType != jsonType:
		return 0, errType
	case request.ContentLength > largestRequest:
		return 0, errTooLarge
	}
	select {
	case r.places <- struct{}{}:
		defer func() { <-r.places }()
	case <-time.After(longestWait):
		return 0, errBusy
	}
	batch, err := readBody(request)
	if err != nil {
		return 0, err
	}
	if contentType == jsonType {
		return r.record(addJSON, batch)
	}
	return r.record(addProtobuf, batch)
}

// record decodes under the lock, so that only one batch at a time takes the memory of its decoded form.
func (r *Receiver) record(add func(*traces.Recorder, []byte) (int, error), batch []byte) (rejected int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return 0, errEnded
	}
	sent, err := add(r.recorder, batch)
	recorded := r.recorder.Count() - r.tally.Spans
	rejected = max(0, sent-recorded)
	r.tally.Spans += recorded
	r.tally.Rejected += rejected
	return rejected, err
}

// wrongPath tells from a path what the sender took ebb for.
func wrongPath(path string) error {
	switch {
	case path == "/v1/metrics", path == "/v1/logs", strings.HasSuffix(path, "/profiles"):
		return errSignal
	case strings.HasPrefix(path, "/v0.") && strings.HasSuffix(path, "/traces"):
		return traces.ErrDatadog
	case path == "/TraceSegments":
		return traces.ErrXRay
	case path == "/intake/v2/events":
		return traces.ErrElastic
	}
	return errPath
}

// readBody returns the body, decompressed.
func readBody(request *http.Request) ([]byte, error) {
	body, err := readBounded(request.Body, largestRequest)
	if errors.Is(err, errTooLarge) {
		return nil, err
	} else if err != nil {
		return nil, errBody
	}
	var unpacked io.ReadCloser
	switch strings.ToLower(request.Header.Get("Content-Encoding")) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		unpacked, err = gzip.NewReader(bytes.NewReader(body))
	case "zstd":
		unpacked = newZstdReader(bytes.NewReader(body)).IOReadCloser()
	default:
		return nil, errEncoding
	}
	if err != nil {
		return nil, errCompression
	}
	defer unpacked.Close()
	return readBounded(unpacked, largestRequest)
}
