package otlp

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

var errJSON = errors.New("a batch is not valid OTLP JSON")

// addJSON is addProtobuf for JSON. The recorder keeps spans as they stream by, so the batch is checked first.
func addJSON(into *traces.Recorder, data []byte) (spans int, err error) {
	if len(data) == 0 {
		return 0, nil
	}
	var batch struct {
		ResourceSpans []struct {
			ScopeSpans []struct {
				Spans []struct{} `json:"spans"`
			} `json:"scopeSpans"`
		} `json:"resourceSpans"`
	}
	if json.Unmarshal(data, &batch, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return 0, errJSON
	}
	if _, err := into.ReadJSON(bytes.NewReader(data)); err != nil {
		return 0, errJSON
	}
	for _, resource := range batch.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			spans += len(scope.Spans)
		}
	}
	return spans, nil
}
