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
		Spans spansIn[jsonResource] `json:"resourceSpans"`
	}
	if json.Unmarshal(data, &batch, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return 0, errJSON
	}
	if _, err := into.ReadJSON(bytes.NewReader(data)); err != nil {
		return 0, errJSON
	}
	return int(batch.Spans), nil
}

// These are the levels of a batch, with no more than it takes to count its spans.
type (
	jsonResource struct {
		Spans spansIn[jsonScope] `json:"scopeSpans"`
	}
	jsonScope struct {
		Spans spansIn[jsonSpan] `json:"spans"`
	}
	jsonSpan struct{}
)

func (r jsonResource) count() int { return int(r.Spans) }
func (s jsonScope) count() int    { return int(s.Spans) }
func (jsonSpan) count() int       { return 1 }

// spansIn counts the spans in a list of items. It keeps no item, since an empty one would take many times its text.
type spansIn[Item interface{ count() int }] int

// UnmarshalJSONFrom reads a list, or null.
func (n *spansIn[Item]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() == 'n' {
		return err
	}
	if start.Kind() != '[' {
		return errJSON
	}
	var item, empty Item
	for decoder.PeekKind() != ']' {
		item = empty
		if err := json.UnmarshalDecode(decoder, &item); err != nil {
			return err
		}
		*n += spansIn[Item](item.count())
	}
	_, err = decoder.ReadToken()
	return err
}
