//go:build unix

package overload_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

const openAIClient = `import sys, openai
for path in sys.argv[2:]:
    try:
        openai.OpenAI(base_url=sys.argv[1] + path, api_key="dummy").models.list()
    except openai.InternalServerError:
        pass`

// OpenAI's Python SDK makes three attempts, and numbers them.
func TestPythonClientObeysTheGate(t *testing.T) {
	python := cmp.Or(os.Getenv("PYTHON"), "python3")
	if out, err := exec.Command(python, "-c", "import openai").CombinedOutput(); err != nil &&
		os.Getenv("CI") != "true" {
		t.Skipf("%s", out)
	}

	full := &ebbhttp.Gate{Settings: ebb.GateSettings{Max: 1, Queue: ebb.NoQueue}}
	mux := http.NewServeMux()
	mux.Handle("/busy/", full.Wrap(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		full.Wrap(http.NotFoundHandler()).ServeHTTP(w, req) // the only place is this request's own
	})))
	mux.Handle("/exhausted/", new(ebbhttp.Gate).Wrap(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		err := (&ebb.Retrier{Policy: ebb.Policy{Base: time.Millisecond}}).Do(req.Context(),
			func(context.Context) error { return io.EOF })
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	})))
	var mu sync.Mutex
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		seen = append(seen, req.URL.Path+" "+req.Header.Get("X-Stainless-Retry-Count"))
		mu.Unlock()
		mux.ServeHTTP(w, req)
	}))

	cmd := exec.Command(python, "-c", openAIClient, server.URL, "/busy", "/exhausted")
	cmd.Env = []string{} // no real key or proxy
	out, err := cmd.CombinedOutput()
	server.Close()
	want := []string{"/busy/models 0", "/busy/models 1", "/busy/models 2", "/exhausted/models 0"}
	if err != nil || !slices.Equal(seen, want) {
		t.Errorf("the server saw %q, want %q; %v %s", seen, want, err, out)
	}
}
