package probe_test

import (
	"net/http"
	"os"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cli"
)

// TestMain puts the ebb command, and a client to probe, on the PATH of the tests.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ebb": func() { os.Exit(cli.Main()) }, "client": client})
}

// client calls the probe's URL until it succeeds, at most as often as its argument says.
func client() {
	attempts, _ := strconv.Atoi(os.Args[1])
	for range attempts {
		response, err := http.Get(os.Getenv("EBB_URL"))
		if err != nil {
			continue
		}
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return
		}
	}
	os.Exit(1)
}
