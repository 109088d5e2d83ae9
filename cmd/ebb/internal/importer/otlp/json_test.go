package otlp

import (
	"runtime"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

func TestCountingSpansKeepsNoItem(t *testing.T) {
	const items = 100_000
	batch := []byte(`{"resourceSpans":[{"scopeSpans":[` + strings.Repeat("{},", items) + `{"spans":[{},{}]},{"spans":null}]}]}`)
	recorder := traces.NewRecorder()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	spans, err := addJSON(recorder, batch)
	runtime.ReadMemStats(&after)
	if spans != 2 || err != nil {
		t.Errorf("got %d spans, %v", spans, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10*items {
		t.Errorf("%d bytes were allocated", allocated)
	}
}
