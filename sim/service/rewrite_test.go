package service

import (
	"reflect"
	"strings"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim/examples"
)

func TestRewriteChangesOneCallAndNothingElse(t *testing.T) {
	files := []string{`
x-call: &call {service: db, Policy: textbook, timeout: 1s}
x-box: &box {workers: 1, work: 1ms, calls: [*call, DB]}
duration: 1s
Services:
  a.b: *box
  "2": {<<: *box, replicas: 2}
  lone: {workers: 1, work: 1ms, calls: {parallel: db}}
  db: {workers: 1, work: 1ms, calls: }
clients:
  web:
    rate: 1/s
    calls: [a.b, {parallel: ["2", {<<: *call, pinned: true}]}, lone]
  db: {batch: 1, calls: db}
`, `{"duration": "1s", "clients": {"web": {"users": 2, "calls": ["db"]}}, "services": {"db": {"workers": 1, "work": "1ms"}}}`}
	for _, name := range examples.Names() {
		data, _ := examples.Read(name)
		files = append(files, string(data))
	}
	for _, file := range files {
		s, err := Parse([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		if same, err := Rewrite([]byte(file), s); string(same) != file {
			t.Errorf("with no change, got %v and\n%s", err, same)
		}
		for _, call := range s.Calls() {
			want, _ := s.WithCallPolicy(call.Name, ebb.Policy{Attempts: 7, Breaker: 0.5})
			data, err := Rewrite([]byte(file), want)
			if err != nil {
				t.Fatalf("%s: %v", call.Name, err)
			}
			if got, err := Parse(data); !reflect.DeepEqual(got, want) || strings.Count(string(data), "#") != strings.Count(file, "#") {
				t.Errorf("%s: got %v and\n%s", call.Name, err, data)
			}
		}
	}
}
