package traces

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnEndlessStreamHoldsFewProcesses(t *testing.T) {
	const mostSpans = 10
	r := newRecorder(mostSpans)
	for i := range 100 {
		batch := `{"resourceSpans":[{},{},{}]}`
		if i%40 == 1 {
			batch = strings.ReplaceAll(otlp, `\u0061pi`, fmt.Sprint("api", i))
		}
		if _, err := r.ReadJSON(strings.NewReader(batch)); err != nil || len(r.d.set.processes) > 2*mostSpans {
			t.Fatalf("%d processes, %v", len(r.d.set.processes), err)
		}
	}
	set, err := r.Set()
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"api1", "api1", "api41", "api41", "api81", "api81"} {
		if got := set.Text(set.Spans[i].Service); got != want {
			t.Errorf("span %d is of %s, want %s", i, got, want)
		}
	}
}
