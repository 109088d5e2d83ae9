package probe_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cli"
)

// TestMain puts the ebb command on the PATH of the tests that start it.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ebb": func() { os.Exit(cli.Main()) }})
}
