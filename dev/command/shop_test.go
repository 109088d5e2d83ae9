package command_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheShopGoesFromAFailedDrillThroughTuneToAPass(t *testing.T) {
	ebb := func(want int, args ...string) string {
		t.Helper()
		cmd, complaint := exec.CommandContext(t.Context(), "ebb", args...), new(bytes.Buffer)
		cmd.Stderr = complaint
		out, _ := cmd.Output()
		if status := cmd.ProcessState.ExitCode(); status != want {
			t.Fatalf("ebb %q exits with %d, want %d:\n%s%s", args, status, want, out, complaint)
		}
		return string(out)
	}
	if out := ebb(1, "drill", "shop", "--require", "recovered=1"); !strings.Contains(out, "retries of catalog.db") {
		t.Errorf("the drill does not blame the calls to the database:\n%s", out)
	}
	tuned := filepath.Join(t.TempDir(), "tuned.yaml")
	if err := os.WriteFile(tuned, []byte(ebb(0, "tune", "shop", "--require", "recovered=1", "--print")), 0o600); err != nil {
		t.Fatal(err)
	}
	// The second seed is one that tune never saw.
	for _, seed := range []string{"1", "2"} {
		ebb(0, "drill", tuned, "--require", "recovered=1", "--require", "max_load>=1", "--seed", seed)
	}
}
