package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A file gives settings that read back the same from the text that the proxy logs, or an error that names the file.
func FuzzSettingsFile(f *testing.F) {
	f.Add("gate: max=50 wait=1.5s mode=observe # a comment\npolicy: default attempts=3\n")
	f.Add("---\nGate: off\n---\npolicy: >\n  base=100ms\n  timeout=2s\n")
	f.Add(`{"gate": "on", "policy": "none"}`)
	f.Add("gate: &both default\npolicy: *both\n")
	file := filepath.Join(f.TempDir(), "ebb.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := settingsSource{file: file}.load()
		if err != nil {
			if !strings.HasPrefix(err.Error(), file) || strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		flags := map[string]string{"gate": fmt.Sprint(loaded.gateSetting), "policy": fmt.Sprint(loaded.policy)}
		if back, err := (settingsSource{flags: flags}).load(); err != nil || back != loaded {
			t.Fatalf("%v reads back as %v, %v", flags, back, err)
		}
	})
}
