package traces

import (
	"strings"
	"testing"
)

func TestATraceThatBreaksBeforeItsFirstSpanIsCalledBroken(t *testing.T) {
	for text, want := range map[string]string{
		`[{"traceId":"a","id":"1","duration":NaN}]`: "the JSON is broken at byte 36",
		`// mine` + "\n" + `[{"traceId":"a"}]`:      "the JSON is broken at byte 0",
		`{"name": NaN}`:                             "this is no trace",
	} {
		_, err := Read([]string{"-"}, strings.NewReader(text), func(_, _ int64) {})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
