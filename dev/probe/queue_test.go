package probe_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

// For this system the drill advises two requests at once, and a wait of 200 ms.
const twoWorkers = `duration: 1s
clients: {web: {rate: 12/s, calls: [{service: db, timeout: 500ms, policy: textbook}]}}
services: {db: {workers: 2, work: 100ms}}`

// The simulator's bounded queue lets in as many requests as there are workers, keeps
// the place of one whose caller has left, and answers the rest with an error after the wait.
func TestHAProxyBoundsTheQueueAsTheDrillSimulated(t *testing.T) {
	need.Program(t, "haproxy")
	arrived, finish := make(chan struct{}, 10), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-finish
	}))
	defer server.Close()
	get := startHAProxy(t, haproxyRemedy(t)+"    server one "+server.Listener.Addr().String()+"\n")

	for range 2 {
		ctx, leave := context.WithCancel(t.Context())
		go func() {
			<-arrived
			leave()
		}()
		if status := get(ctx); status != 0 {
			t.Errorf("a request for which there is a worker got %d", status)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	began := time.Now()
	status := get(ctx)
	if waited := time.Since(began); status != http.StatusServiceUnavailable || waited < 190*time.Millisecond {
		t.Errorf("with both workers busy, a request got %d after %v", status, waited)
	}
	if len(arrived) > 0 {
		t.Error("a third request reached the server")
	}
	close(finish)
	for get(ctx) != http.StatusOK {
		if ctx.Err() != nil {
			t.Fatal("the places were not given back")
		}
	}
}

// haproxyRemedy returns what ebb drill offers to paste into HAProxy.
func haproxyRemedy(t *testing.T) string {
	t.Helper()
	out := built.Output(t, twoWorkers, "drill", "-", "--runs", "1", "--json")
	var drill struct {
		Remedies []struct{ Pastes []struct{ For, Text string } }
	}
	if err := json.Unmarshal([]byte(out), &drill); err != nil {
		t.Fatal(err)
	}
	for _, remedy := range drill.Remedies {
		for _, paste := range remedy.Pastes {
			if paste.For == "HAProxy" {
				return paste.Text
			}
		}
	}
	t.Fatalf("nothing for HAProxy is in %v", drill)
	return ""
}

// The option is the default in later versions, so the backend must turn it off.
const haproxyFrontend = `global
  maxconn 50
defaults
  mode http
  option abortonclose
  timeout connect 1m
  timeout client 1m
  timeout server 1m
frontend in
  bind fd@3
  default_backend db
`

// startHAProxy runs a backend named db. Get sends it a request, and returns the status, or 0 if none came.
func startHAProxy(t *testing.T, backend string) (get func(context.Context) int) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	cmd := exec.CommandContext(t.Context(), "haproxy", "-db", "-dW", "-f",
		rig.WriteFile(t, "haproxy.cfg", haproxyFrontend+backend))
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return func(ctx context.Context) int {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+listener.Addr().String(), nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
}
