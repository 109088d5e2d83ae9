package probe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestNoChildOutlivesTheProbe(t *testing.T) {
	for name, interrupt := range map[string]bool{"when the command ends": false, "at a signal": true} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "ids")
			script := `sleep 600 & a=$!; setsid sleep 600 & echo $a $! > "$0.new"; mv "$0.new" "$0"`
			if interrupt {
				script += "; wait"
			}
			probe := exec.Command("ebb", "probe", "--limit", "10m", "sh", "-c", script, file)
			probe.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
			if err := probe.Start(); err != nil {
				t.Fatal(err)
			}
			eventually := func(what string, holds func() bool) {
				for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatal(what)
					}
				}
			}
			var ids []byte
			eventually("the command did not start", func() bool { ids, _ = os.ReadFile(file); return len(ids) > 0 })
			if interrupt {
				_ = probe.Process.Signal(syscall.SIGTERM) // Wait shows whether it arrived
			}
			if err := probe.Wait(); err == nil || interrupt != strings.Contains(err.Error(), "terminated") {
				t.Errorf("the probe ended with %v", err)
			}
			for id := range strings.FieldsSeq(string(ids)) {
				eventually("process "+id+" still runs", func() bool {
					stat, err := os.ReadFile("/proc/" + id + "/stat")
					return err != nil || strings.Contains(string(stat), ") Z ")
				})
			}
		})
	}
}
