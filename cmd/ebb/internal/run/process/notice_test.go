//go:build unix

package process

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOutputHeldLongIsMentionedOnce(t *testing.T) {
	defer func(usual time.Duration) { heldLong = usual }(heldLong)
	heldLong = time.Millisecond
	create := func(name string) *os.File {
		f, err := os.Create(filepath.Join(t.TempDir(), name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f
	}
	log := create("log")
	r := NewRunner(Command{
		// It goes on until the notice has come.
		Args:  []string{"sh", "-c", `echo held; until test -s "$0"; do sleep 0.01; done; sleep 0.05`, log.Name()},
		Stdin: os.Stdin, Stdout: create("out"), Stderr: log, MaxHeld: 100,
		Describe: func(n Notice) string { return fmt.Sprintf("%T\n", n) },
	})
	defer r.Close()
	for number := 1; number <= 2; number++ {
		if a, err := r.Attempt(Plan{Number: number, Timeout: time.Minute}); err != nil || a.Status != 0 {
			t.Fatalf("got %+v, %v", a, err)
		}
	}
	if err := r.Finish(); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(log.Name()); string(got) != "process.HeldLong\n" {
		t.Errorf("standard error got %q", got)
	}
}
