package lab_test

import (
	"bufio"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cli"
)

const usualAddress = "127.0.0.1:8322"

// TestMain puts the ebb command on the PATH.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ebb": func() { os.Exit(cli.Main()) }})
}

func TestLabOpensItsAddressAndStopsAtCtrlC(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in for a browser is xdg-open")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "xdg-open"), []byte("#!/bin/sh\necho \"$1\" >&3\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "ebb", "lab")
	cmd.Env = append(os.Environ(), "PATH="+dir)
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd.Stdout, cmd.ExtraFiles = in, []*os.File{in} // the stand-in inherits the second
	if taken, err := net.Listen("tcp", usualAddress); err == nil {
		defer taken.Close()
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	in.Close()
	lines := bufio.NewReader(out)
	printed, _ := lines.ReadString('\n')
	if !strings.HasPrefix(printed, "http://127.0.0.1:") || strings.Contains(printed, usualAddress+"/") {
		t.Fatalf("with its usual port taken, the lab printed %q", printed)
	}
	if opened, _ := lines.ReadString('\n'); opened != printed {
		t.Errorf("the lab printed %q, and opened %q", printed, opened)
	}
	response, err := http.Get(strings.TrimSpace(printed))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the page has status %d", response.StatusCode)
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
}
