package infer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// publicTraces belong to their authors, and so are kept outside the project.
const publicTraces = "../../../../../../shared/traces"

func TestPublicTracesGiveTheirServices(t *testing.T) {
	sources, err := os.ReadFile(filepath.Join(publicTraces, "SOURCES.tsv"))
	if err != nil {
		t.Skip(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(sources)), "\n")[1:] {
		columns := strings.Split(row, "\t")
		t.Run(columns[0], func(t *testing.T) {
			set, err := traces.Read([]string{filepath.Join(publicTraces, columns[0])}, nil, func(_, _ int64) {})
			if err != nil {
				t.Fatal(err)
			}
			i := importOf(t, set, Options{})
			for name := range strings.SplitSeq(columns[len(columns)-1], ",") {
				i.service(name)
			}
			if got := i.limits(); len(got) > 0 {
				t.Errorf("these traces are too few to show a limit, yet they gave %v", got)
			}
		})
	}
}
