package otlp

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// WhyRejected says which spans of a valid batch are not recorded.
const WhyRejected = "a span needs a trace id, a span id, a start, and an end within 24 hours after it"

// accept answers with an ExportTraceServiceResponse, which is empty unless some spans were rejected.
func accept(w http.ResponseWriter, contentType string, rejected int) {
	var response collectorpb.ExportTraceServiceResponse
	asJSON := map[string]any{}
	if rejected > 0 {
		response.PartialSuccess = &collectorpb.ExportTracePartialSuccess{
			RejectedSpans: int64(rejected), ErrorMessage: WhyRejected,
		}
		asJSON["partialSuccess"] = map[string]string{
			"rejectedSpans": strconv.Itoa(rejected), "errorMessage": WhyRejected,
		}
	}
	asProtobuf, _ := proto.Marshal(&response) // only text that is not UTF-8 can fail
	answer(w, http.StatusOK, contentType, asProtobuf, asJSON)
}

// refuse answers with a google.rpc.Status that has only its message, which is field 2.
func refuse(w http.ResponseWriter, contentType string, reason error) {
	status := statusOf(reason)
	switch status {
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	asProtobuf := protowire.AppendString([]byte{secondTag}, reason.Error())
	answer(w, status, contentType, asProtobuf, map[string]string{"message": reason.Error()})
}

// statusOf gives 503, which senders retry, only where the same request could succeed later.
func statusOf(reason error) int {
	switch {
	case errors.Is(reason, errPath), errors.Is(reason, errSignal), errors.Is(reason, traces.ErrNoTrace):
		return http.StatusNotFound
	case errors.Is(reason, errMethod):
		return http.StatusMethodNotAllowed
	case errors.Is(reason, errType), errors.Is(reason, errEncoding):
		return http.StatusUnsupportedMediaType
	case errors.Is(reason, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(reason, errBusy), errors.Is(reason, errEnded), errors.Is(reason, errBody):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// answer uses the request's encoding. If that is neither of OTLP's, it uses JSON, which a person can read.
func answer(w http.ResponseWriter, status int, contentType string, asProtobuf []byte, asJSON any) {
	body := asProtobuf
	if contentType != protobufType {
		contentType = jsonType
		body, _ = json.Marshal(asJSON, json.Deterministic(true)) // maps of text cannot fail
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a sender that has gone needs no answer
}
