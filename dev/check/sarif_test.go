package check_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/ebbretry/ebb/dev/internal/built"
)

// sarifSchema takes the schema from go-sarif's source.
// Its own Validate judges its structs, and not the bytes that they came from.
func sarifSchema(t *testing.T) gojsonschema.JSONLoader {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	return gojsonschema.NewStringLoader(strings.Split(string(source), "`")[1])
}

func TestSARIFIsValidAgainstItsSchema(t *testing.T) {
	schema := sarifSchema(t)
	t.Chdir(t.TempDir())
	const route = "kind: VirtualService\nmetadata: {name: a}\nspec: {http: [{route: [{destination: {host: a}}], " +
		"timeout: 0s, retries: {attempts: 2, retryOn: 5xx}}]}\n" +
		"---\nretries: 3 # ebb:accept unread: a test\n"
	if err := os.WriteFile("my routes#1.yaml", []byte(route), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[int][]string{
		0: {"--no-sim", t.TempDir()}, 4: {"."}, 5: {"--no-sim", "--write-baseline", "baseline.json", ".", "-"},
	} {
		log := built.Output(t, "retries: 4", append([]string{"check", "--sarif"}, args...)...)
		result, err := gojsonschema.Validate(schema, gojsonschema.NewStringLoader(log))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(log, `"ruleId"`); !result.Valid() || got != want {
			t.Errorf("%q: %d results, want %d; %v", args, got, want, result.Errors())
		}
		if result, _ := gojsonschema.Validate(schema,
			gojsonschema.NewStringLoader(strings.Replace(log, `"driver"`, `"diver"`, 1))); result.Valid() {
			t.Error("the schema takes anything")
		}
	}
}
