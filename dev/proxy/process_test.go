//go:build linux

package proxy_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

func statusOf(t testing.TB, url string) int {
	resp, err := http.Get(url)
	if err != nil {
		t.Error(err)
		return 0
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		t.Error(err)
	}
	return resp.StatusCode
}

func TestSIGHUPReloadsAndSIGTERMDrains(t *testing.T) {
	var arrived atomic.Int64
	release, upstream := make(chan struct{}), listen(t)
	serve(t, upstream, func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		<-release
	})
	file := rig.WriteFile(t, "ebb.yaml", "gate: max=1")
	p := startProxy(t, "ebb", "proxy", "--to", "http://"+upstream.Addr().String(), "--config", file)
	rig.Must(t, os.WriteFile(file, []byte("gate: max=5 wait=1m"), 0o600))
	p.signal(syscall.SIGHUP)
	rig.Eventually(t, "it reloads", func() bool { return strings.Contains(p.adminPage(t, "/state"), "max=5") })

	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if status := statusOf(t, p.url()); status != http.StatusOK {
				t.Errorf("a request in flight got %d", status)
			}
		})
	}
	rig.Eventually(t, "5 run and 15 wait", func() bool {
		return arrived.Load() == 5 && p.metric(t, "ebb_gate_waiting") == 15
	})
	p.signal(syscall.SIGTERM)
	rig.Eventually(t, "it is unready", func() bool { return p.adminPage(t, "/healthz") == "draining\n" })
	close(release)
	callers.Wait()
	rig.Must(t, p.Wait())
}

func TestProxiesShareARate(t *testing.T) {
	store := rig.FreeAddress(t, loopback)
	_, port, _ := net.SplitHostPort(store)
	startServer(t, store, "valkey-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass",
		"hunter2")
	var arrived atomic.Int64
	upstream := listen(t)
	serve(t, upstream, func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	join := func(password string) *process {
		return startProxy(t, "ebb", "proxy", "--to", "http://me:hunter4@"+upstream.Addr().String(), "--gate", "off",
			"--policy", "rate=1/h within=5s", "--shared", "redis://:"+password+"@"+store)
	}

	first, second := join("hunter2"), join("hunter2")
	if got := fmt.Sprint(statusOf(t, first.url()), statusOf(t, second.url()), arrived.Load()); got != "200 503 1" {
		t.Errorf("the statuses and the arrivals are %s", got)
	}

	alone := join("hunter3")
	if status := statusOf(t, alone.url()); status != http.StatusOK {
		t.Errorf("with no store, a request got %d", status)
	}
	rig.Eventually(t, "it says that the store is lost", func() bool {
		statusOf(t, alone.url())
		return strings.Contains(alone.log(), "WRONGPASS") && alone.metric(t, "ebb_proxy_store_lost") == 1
	})
	for _, p := range []*process{first, alone} {
		if said := p.log() + p.adminPage(t, "/state") + p.adminPage(t, "/metrics"); strings.Contains(said, "hunter") {
			t.Errorf("a password is in:\n%s", said)
		}
	}
}

// curl sends Expect before a large body, and with --http2 it asks for an upgrade.
func TestCurlUploads(t *testing.T) {
	need.Program(t, "curl")
	upstream := listen(t)
	serve(t, upstream, func(w http.ResponseWriter, req *http.Request) {
		size, _ := io.Copy(io.Discard, req.Body)
		fmt.Fprint(w, size)
	})
	p := startProxy(t, "ebb", "proxy", "--to", "http://"+upstream.Addr().String(), "--policy", "default")
	const size = 100 << 20
	file := rig.WriteFile(t, "zeros", "")
	rig.Must(t, os.Truncate(file, size))
	for _, flags := range []string{"--http1.1", "--http2", "--http2-prior-knowledge", "-HTransfer-Encoding:chunked"} {
		out, err := exec.Command("curl", "-qsS", "--noproxy", "*", flags, "-T", file, p.url()).CombinedOutput()
		if err != nil || string(out) != fmt.Sprint(size) {
			t.Errorf("%s: %v, %s", flags, err, out)
		}
	}
	if peak := p.peakMemory(t); peak > size/2 {
		t.Errorf("the proxy took %.0f MB", peak/1e6)
	}
}

// peakMemory is the most bytes that have been resident.
func (p *process) peakMemory(t testing.TB) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	rig.Must(t, err)
	return numberAfter(t, "VmHWM:", string(status)) * 1024
}
