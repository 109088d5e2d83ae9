package check_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

// A failingServer fails each request in the way that its path ends with, and counts those of each method and path.
type failingServer struct {
	address string
	mu      sync.Mutex
	seen    map[string]int
}

func newFailingServer(t *testing.T) *failingServer {
	s := &failingServer{seen: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen[r.Method+" "+r.URL.Path]++
		s.mu.Unlock()
		w.Header().Set("Connection", "close")
		switch filepath.Base(r.URL.Path) {
		case "503":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "429":
			w.WriteHeader(http.StatusTooManyRequests)
		case "close":
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

// attempts sends one request through the proxy, and returns the number that arrived.
func (s *failingServer) attempts(t *testing.T, socket, method, path string) int {
	t.Helper()
	send(t, socket, method, path)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[method+" "+path]
}

func send(t *testing.T, socket, method, path string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}}}
	request, _ := http.NewRequestWithContext(t.Context(), method, "http://proxy"+path, nil)
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
}

// compare sends each kind of failure through one route. Covering has the conditions that retry each kind.
func (s *failingServer) compare(
	t *testing.T, socket, prefix string, r report, p policy, covering map[string][]string,
) (retried bool) {
	t.Helper()
	for failure, conditions := range covering {
		want := 1
		if slices.ContainsFunc(p.retryOn(), func(c string) bool { return slices.Contains(conditions, c) }) {
			want = p.Attempts
		}
		if got := s.attempts(t, socket, http.MethodGet, prefix+failure); got != want {
			t.Errorf("line %d: %d attempts on %s, and ebb predicts %d", p.Line, got, failure, want)
		}
		retried = retried || want > 1
		// A 429 says that the server did nothing, so ebb need not object to it.
		if warned := r.has("non-idempotent", p.Line); failure != "429" {
			if got := s.attempts(t, socket, http.MethodPost, prefix+failure); got > 1 != (warned && want > 1) {
				t.Errorf("line %d: a POST was sent %d times on %s, and ebb's warning is %v",
					p.Line, got, failure, warned)
			}
		}
	}
	return retried
}

const routes = 12

func nginxSettings(random *rand.Rand) string {
	return sometimes(random, "proxy_next_upstream %s;", "off", "error", "http_503", "error timeout http_503 http_429",
		"error http_503 non_idempotent", "http_503 off", "error; proxy_next_upstream http_503") +
		sometimes(random, "proxy_next_upstream_tries %s;", "0", "1", "2", "3", "9")
}

func nginxFrame(dir, http string) string {
	frame := "daemon off; master_process off; pid DIR/pid; error_log DIR/errors; events {}\nhttp { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		frame += kind + "_temp_path DIR/" + kind + ";\n"
	}
	return strings.ReplaceAll(frame, "DIR", dir) + http + "}\n"
}

func TestNginxMakesTheAttemptsPredicted(t *testing.T) {
	need.Program(t, "nginx")
	retried := 0
	for seed := range uint64(10) {
		random, dir, server := rand.New(rand.NewPCG(seed, 1)), t.TempDir(), newFailingServer(t)
		socket := filepath.Join(dir, "socket")
		var upstreams, locations string
		for i := range routes {
			// With max_fails=0, one request's failures do not change what the next one meets.
			upstreams += fmt.Sprintf("upstream u%d { server %s max_fails=0;", i, server.address)
			for range random.IntN(5) {
				upstreams += fmt.Sprintf(" server %s max_fails=0 %s;",
					server.address, oneOf(random, "", "", "weight=3", "backup", "down"))
			}
			upstreams += " }\n"
			target := oneOf(random, server.address, fmt.Sprint("u", i), fmt.Sprint("u", i), fmt.Sprint("u", i))
			locations += fmt.Sprintf("location /%d/ {\n%slocation /%[1]d/in/ {\nproxy_pass http://%[3]s;\n%[4]s} }\n",
				i, nginxSettings(random), target, nginxSettings(random))
		}
		config := nginxFrame(dir,
			upstreams+"server { listen unix:"+socket+";\n"+nginxSettings(random)+locations+"}\n"+nginxSettings(random))
		r := check(t, config)
		if len(r.Policies) != routes || r.has("unread", 0) || r.has("rejected", 0) {
			t.Fatalf("got %+v from\n%s", r, config)
		}
		start(t, exec.Command("nginx", "-e", "stderr", "-c", rig.WriteFile(t, "proxy.conf", config)), socket)
		for _, p := range r.Policies {
			if server.compare(t, socket, p.Name, r, p, map[string][]string{
				"503": {"http_503"}, "429": {"http_429"}, "close": {"error"},
			}) {
				retried++
			}
		}
		if t.Failed() {
			t.Fatal(config)
		}
	}
	if retried < 20 {
		t.Errorf("only %d routes retried at all", retried)
	}
}

func haproxySettings(random *rand.Rand) string {
	return sometimes(random, "  retries %s", "0", "1", "2", "5") +
		sometimes(random, "  retry-on %s", "none", "conn-failure", "503", "empty-response 503", "all-retryable-errors",
			"conn-failure empty-response", "all-retryable-errors # all") +
		sometimes(random, "  option %s", "redispatch", "redispatch 1")
}

func TestHAProxyMakesTheAttemptsPredicted(t *testing.T) {
	need.Program(t, "haproxy")
	const basics = "  mode http\n  timeout connect 1m\n  timeout client 1m\n  timeout server 1m\n"
	retried := 0
	for seed := range uint64(10) {
		random, dir, server := rand.New(rand.NewPCG(seed, 2)), t.TempDir(), newFailingServer(t)
		socket := filepath.Join(dir, "socket")
		config := "defaults named\n" + basics + haproxySettings(random) + "defaults\n" + basics +
			haproxySettings(random) +
			"frontend in\n  bind " + socket + "\n  use_backend %[path,field(2,/)]\n"
		for i := range routes {
			if random.IntN(4) == 0 {
				config += oneOf(random, "defaults\n"+basics, fmt.Sprintf("defaults d%d from named\n", i)) +
					haproxySettings(random)
			}
			config += fmt.Sprintf("backend b%d%s\n", i, oneOf(random, "", "", " from named")) +
				haproxySettings(random) +
				sometimes(random, "  http-request disable-l7-retry %s", "if METH_POST", "unless METH_GET",
					"if { method POST PATCH }")
			for j := range 1 + random.IntN(3) {
				config += fmt.Sprintf("  server s%d %s\n", j, server.address)
			}
		}
		r := check(t, config)
		if len(r.Policies) != routes || r.has("rejected", 0) {
			t.Fatalf("got %+v from\n%s", r, config)
		}
		start(t, exec.Command("haproxy", "-db", "-f", rig.WriteFile(t, "proxy.conf", config)), socket)
		for _, p := range r.Policies {
			covering := map[string][]string{
				"503": {"503", "all-retryable-errors"}, "close": {"empty-response", "all-retryable-errors"},
			}
			if server.compare(t, socket, "/"+strings.TrimPrefix(p.Name, "backend ")+"/", r, p, covering) {
				retried++
			}
		}
		if t.Failed() {
			t.Fatal(config)
		}
	}
	if retried < 20 {
		t.Errorf("only %d routes retried at all", retried)
	}
}

// No server sees a refused connection, so HAProxy itself is asked how many retries it made.
func TestHAProxyRetriesARefusedConnection(t *testing.T) {
	need.Program(t, "haproxy")
	for _, settings := range []string{
		"", "retries 1", "retries 0", "retry-on none", "retry-on 503", "retry-on all-retryable-errors\n  retries 2",
	} {
		dir := t.TempDir()
		socket := filepath.Join(dir, "socket")
		config := fmt.Sprintf("listen a\n  mode http\n  bind %s\n  log stdout format raw daemon\n  log-format "+
			"%%rc\n  timeout connect 50ms\n  %s\n  server s %s\n", socket, settings, filepath.Join(dir, "absent"))
		cmd := exec.Command("haproxy", "-db", "-f", rig.WriteFile(t, "proxy.conf", config))
		out, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		start(t, cmd, socket)
		send(t, socket, http.MethodGet, "/")
		// The first line is that of the connection which found it ready.
		var ready, retries int
		if _, err := fmt.Fscan(out, &ready, &retries); err != nil {
			t.Fatal(err)
		}
		p, want := check(t, config).Policies[0], 1
		if slices.Contains(p.retryOn(), "conn-failure") || slices.Contains(p.retryOn(), "all-retryable-errors") {
			want = p.Attempts
		}
		if got := 1 + max(ready, retries); got != want {
			t.Errorf("%q: %d attempts, and ebb predicts %d", settings, got, want)
		}
	}
}

func TestWhatAProxyRefusesIsRejected(t *testing.T) {
	need.Program(t, "nginx")
	need.Program(t, "haproxy")
	agree := func(config string, command ...string) {
		t.Helper()
		out, err := exec.Command(command[0],
			append(command[1:], rig.WriteFile(t, "proxy.conf", config))...).CombinedOutput()
		if rejected := check(t, config).has("rejected", 0); rejected != (err != nil) {
			t.Errorf("ebb's rejection is %v, for\n%s\n%s", rejected, config, out)
		}
	}
	for _, line := range []string{
		"proxy_next_upstream http_501", "proxy_next_upstream http_429", "proxy_next_upstream not_found",
		"proxy_next_upstream ERROR", "proxy_next_upstream error,timeout", "proxy_next_upstream",
		"proxy_next_upstream_tries 2.0", "proxy_next_upstream_tries -1", "proxy_next_upstream_tries '2'",
		"proxy_next_upstream_tries 2; proxy_next_upstream_tries 3",
		"proxy_next_upstream_timeout 1.5s", "proxy_next_upstream_timeout 1m30s", "proxy_next_upstream_timeout 5",
		"proxy_next_upstream_timeout 1d", "proxy_next_upstream_timeout 10us",
		"proxy_read_timeout 1w2d", "proxy_read_timeout 1m30", "proxy_read_timeout 30s1m", "proxy_read_timeout 1M",
		"proxy_read_timeout +5", "proxy_next_upstream updating",
	} {
		dir := t.TempDir()
		agree(nginxFrame(dir, "server { listen unix:"+dir+"/socket; location / { proxy_pass http://127.0.0.1:1; "+line+
			"; } }"), "nginx", "-e", "stderr", "-t", "-c")
	}
	for _, line := range []string{
		"retry-on 5xx", "retry-on 503,504", "retry-on none 503", "retry-on 503 504", "retry-on", "retries", "retries 2",
		"timeout server 1.5s", "timeout server 1500", "timeout server 1d",
	} {
		agree("listen a\n  mode http\n  bind "+t.TempDir()+"/socket\n  "+line+"\n  server s 127.0.0.1:1\n", "haproxy",
			"-c", "-f")
	}
}
