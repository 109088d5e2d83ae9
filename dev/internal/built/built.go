// Package built gives the tests in dev the command, built from this checkout.
package built

import (
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// OnPath builds ebb and puts it first on PATH. It is for the TestMain of a package directly below dev.
func OnPath() (remove func()) {
	bin, err := os.MkdirTemp("", "ebb-bin")
	if err != nil {
		log.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", bin, ".")
	build.Dir, build.Stderr = "../../cmd/ebb", os.Stderr
	if err := build.Run(); err != nil {
		log.Fatal(err)
	}
	os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() { os.RemoveAll(bin) }
}

// Output runs ebb with the given standard input, and returns what it prints. It ends the test if ebb fails.
func Output(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "ebb", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("ebb %q: %v\n%s\nIts input began:\n%.5000s", args, err, &stderr, stdin)
	}
	return string(out)
}
