package probe_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

// --retry covers a timeout and 408, 429, 500, 502, 503 and 504.
func testCurl(t *testing.T) {
	need.Program(t, "curl")
	r := probe(t, "curl", "-fsS", "--retry", "3", "--max-time", "2", "{url}/items")
	r.samePolicy(t, r.Policy, "curl timeout=2s")
	r.retries(t, "408 429 500 502 503 504 timeout", "reset refused cut")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, true)
	if r.RepeatsPost != nil {
		t.Error("curl made no POST, yet there is an answer about one")
	}
}

// got's defaults name these statuses, and ECONNRESET, ECONNREFUSED and ETIMEDOUT.
func testGot(t *testing.T) {
	node := []string{"env", "NODE_PATH=/usr/share/nodejs", "node", "-e"} // where Debian puts it
	need.Library(t, append(node, "require('got')")...)
	r := probe(t, append(node, "require('got')(process.env.EBB_URL, {timeout: 3000})")...)
	r.samePolicy(t, r.Policy, "got timeout=3s")
	r.retries(t, "408 429 500 502 503 504 reset refused timeout", "")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, true)
}

// probeProxy starts a proxy whose configuration has UPSTREAM, SOCKET and DIR to fill in.
func probeProxy(t *testing.T, config string, command []string, curlArgs ...string) report {
	t.Helper()
	need.Program(t, command[0])
	need.Program(t, "curl")
	upstream, dir := reservePort(t), t.TempDir()
	socket := filepath.Join(dir, "s")
	config = strings.NewReplacer("UPSTREAM", upstream, "SOCKET", socket, "DIR", dir).Replace(config)
	file := rig.WriteFile(t, "proxy.conf", config)
	proxy := exec.CommandContext(t.Context(), command[0], append(command[1:], file)...)
	proxy.Stderr = t.Output()
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Wait() }) // it is killed
	rig.Eventually(t, "the proxy's socket exists", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	return probe(t, append([]string{
		"--addr", upstream, "curl", "-s", "--unix-socket", socket, "http://proxy/",
	}, curlArgs...)...)
}

// reservePort returns an address that nothing listens on.
// A connection to it keeps the system from giving its port to another test.
func reservePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close(); server.Close() })
	return listener.Addr().String()
}

// By default nginx tries each server once, on an error or a timeout, and does not repeat a POST that it has sent.
func testNginx(t *testing.T) {
	config := "daemon off; master_process off; pid DIR/pid; error_log DIR/errors; events {}\nhttp { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += fmt.Sprintf("%s_temp_path DIR/%[1]s;\n", kind)
	}
	config += `upstream two { server UPSTREAM max_fails=0; server UPSTREAM max_fails=0; }
		server { listen unix:SOCKET; location / { proxy_pass http://two; proxy_read_timeout 2s; } } }`
	nginx := []string{"nginx", "-e", "stderr", "-c"}
	r := probeProxy(t, config, nginx)
	r.samePolicy(t, r.Policy, "nginx timeout=2s")
	r.retries(t, "reset timeout refused?", "408 429 500 502 503 504 cut")
	is(t, "repeats a POST", probeProxy(t, config, nginx, "-d", "order").RepeatsPost, false)
}

const haproxyConfig = `global
  maxconn 50
listen proxy
  mode http
  bind unix@SOCKET
  timeout connect 5s
  timeout client 1m
  timeout server 2s
  server only UPSTREAM
`

// By default HAProxy retries only a connection that fails, which leaves the probe nothing to count.
func testHAProxy(t *testing.T) {
	r := probeProxy(t, haproxyConfig, []string{"haproxy", "-db", "-f"})
	r.retries(t, "refused", "408 429 500 502 503 504 reset timeout cut")
	if r.Attempts != nil || r.Policy != nil {
		t.Error("attempts that cannot be seen were reported")
	}
}

func testHAProxyRetryOn(t *testing.T) {
	r := probeProxy(t, haproxyConfig+"  retry-on all-retryable-errors\n", []string{"haproxy", "-db", "-f"}, "-d",
		"order")
	r.samePolicy(t, r.Policy, "haproxy curve=none timeout=2s")
	r.retries(t, "500 502 503 504 reset refused timeout", "408 429 cut")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, false)
	is(t, "repeats a POST", r.RepeatsPost, true)
}
