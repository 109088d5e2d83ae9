package run_test

import (
	"flag"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cli"
)

// TestMain puts the ebb command on the PATH of the tests that start it.
func TestMain(m *testing.M) {
	// These tests mostly wait for signals and timers, so many can run at once. A -parallel flag still wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"ebb": func() { os.Exit(cli.Main()) }})
}
