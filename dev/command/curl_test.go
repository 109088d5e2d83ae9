package command_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
)

func TestRunCurlAgainstFlakyServer(t *testing.T) {
	need.Program(t, "curl")
	upload := strings.Repeat("every attempt sends all of this\n", 10_000)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if body, _ := io.ReadAll(r.Body); string(body) != upload {
			t.Errorf("request %d carried %d bytes, want %d", n, len(body), len(upload))
		}
		switch n {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, "the first half")
		case 3:
			panic(http.ErrAbortHandler) // hang up with no answer
		default:
			fmt.Fprint(w, "the whole answer")
		}
	}))
	defer server.Close()

	t.Setenv("EBB_POLICY", "")
	cmd := exec.Command("ebb", "run", "--base", "1ms", "--", "curl", "-q", "-fsS", "--noproxy", "*",
		"--data-binary", "@-", server.URL+"/?token=secret")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(upload), &stderr
	stdout, err := cmd.Output()
	if err != nil || string(stdout) != "the whole answer" {
		t.Fatalf("got %q, %v\n%s", stdout, err, &stderr)
	}
	for _, want := range []string{
		"attempt 1 of 5 exited with 22", "attempt 2 of 5 exited with 18; dropping 14B of output",
		"attempt 3 of 5 exited with 52",
	} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("standard error lacks %q:\n%s", want, &stderr)
		}
	}
	if strings.Contains(stderr.String(), "secret") || strings.Contains(stderr.String(), "first half") {
		t.Errorf("standard error shows the URL, or a failed attempt's output:\n%s", &stderr)
	}
}
