// Package need lets a test say which outside programs it runs.
package need

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Program skips the test if name is not on PATH. With CI=true it fails instead,
// so that a green run has left nothing out.
func Program(t testing.TB, name string) {
	t.Helper()
	_, err := exec.LookPath(name)
	skipOrFail(t, err)
}

// File is [Program] for a file or a folder that has to be installed.
func File(t testing.TB, path string) {
	t.Helper()
	_, err := os.Stat(path)
	skipOrFail(t, err)
}

// Library is [Program] for a library. The command loads it, and so fails if it is missing.
func Library(t testing.TB, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		skipOrFail(t, fmt.Errorf("%s: %w\n%s", command[0], err, out))
	}
}

// Python is [Library] for the imports of a script. It returns the interpreter, which the variable PYTHON may name.
func Python(t testing.TB, imports string) string {
	t.Helper()
	python := cmp.Or(os.Getenv("PYTHON"), "python3")
	Library(t, python, "-c", imports)
	return python
}

func skipOrFail(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") == "true":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}
