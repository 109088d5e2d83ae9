//go:build linux

package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

const (
	connections = 32
	// The proxies take turns, so that a change in the machine's speed falls on them all.
	rounds = 4
	turn   = time.Second
)

// onOneCore keeps a command to the last core.
func onOneCore(command ...string) []string {
	return append([]string{"taskset", "-c", strconv.Itoa(runtime.NumCPU() - 1)}, command...)
}

// startPeers starts each proxy before the upstream, with no access log, and with connections kept for reuse.
func startPeers(b *testing.B, upstream string, isGRPC bool) map[string]*process {
	need.Program(b, "caddy")
	need.Program(b, "haproxy")
	caddy, haproxy := rig.FreeAddress(b, loopback), rig.FreeAddress(b, loopback)
	scheme, proto := "http", ""
	if isGRPC {
		scheme, proto = "h2c", "proto h2"
	}
	caddyfile := rig.WriteFile(b, "Caddyfile", fmt.Sprintf(`{
	admin off
	auto_https off
	servers {
		protocols h1 h2c
	}
}
http://%s {
	bind 127.0.0.1
	reverse_proxy %s://%s
}
`, caddy, scheme, upstream))
	haproxyFile := rig.WriteFile(b, "haproxy.cfg", fmt.Sprintf(`global
	maxconn 1000
listen bench
	mode http
	timeout connect 5s
	timeout client 1m
	timeout server 1m
	option forwardfor
	bind %s %s
	server upstream %s %[2]s
`, haproxy, proto, upstream))
	// All of wrk's callers leave at the end of each turn.
	// The gate measures every request, but must refuse none for that.
	gate := fmt.Sprint("min=", 2*connections)
	return map[string]*process{
		"ebb":     startProxy(b, onOneCore("ebb", "proxy", "--to", "http://"+upstream, "--gate", gate)...),
		"caddy":   startServer(b, caddy, onOneCore("caddy", "run", "--config", caddyfile)...),
		"haproxy": startServer(b, haproxy, onOneCore("haproxy", "-db", "-f", haproxyFile)...),
	}
}

// cpuTime is the time that a process has had, in its own code and in the kernel.
func (p *process) cpuTime(b *testing.B) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	rig.Must(b, err)
	_, afterName, _ := strings.Cut(string(stat), ") ")
	var user, system time.Duration // in hundredths of a second
	_, err = fmt.Sscan(strings.Join(strings.Fields(afterName)[11:13], " "), &user, &system)
	rig.Must(b, err)
	return (user + system) * 10 * time.Millisecond
}

// compare reports each proxy's CPU time for a request, and its peak memory. The load runs for a turn, and returns
// the number of requests that it made.
func compare(b *testing.B, peers map[string]*process, load func(*process) int) {
	spent, requests := map[string]time.Duration{}, map[string]int{}
	for range rounds {
		for name, p := range peers {
			before := p.cpuTime(b)
			requests[name] += load(p)
			spent[name] += p.cpuTime(b) - before
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, p := range peers {
		b.ReportMetric(float64(spent[name].Microseconds())/float64(requests[name]), name+"-cpu-µs/op")
		b.ReportMetric(p.peakMemory(b)/1e6, name+"-MB")
	}
}

func wrk(b *testing.B, url string, flags ...string) (requests int) {
	need.Program(b, "wrk")
	flags = append(flags, "-t1", fmt.Sprint("-c", connections), fmt.Sprint("-d", turn), "--timeout", "1m", url)
	out, err := exec.Command("wrk", flags...).CombinedOutput()
	if err != nil || strings.Contains(string(out), "Non-2xx") || strings.Contains(string(out), "Socket errors") {
		b.Fatalf("%v: %s", err, out)
	}
	before, _, _ := strings.Cut(string(out), " requests in")
	requests, err = strconv.Atoi(before[strings.LastIndexByte(before, ' ')+1:])
	rig.Must(b, err)
	return requests
}

func BenchmarkProxy(b *testing.B) {
	large := make([]byte, 1<<20)
	upstream := listen(b)
	serve(b, upstream, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		answer := large[:100]
		if req.URL.Path == "/large" {
			answer = large
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		_, _ = w.Write(answer)
	})
	upload := rig.WriteFile(b, "upload.lua", `wrk.method = "POST"; wrk.body = string.rep("x", 1024 * 1024)`)
	for _, c := range []struct {
		name, path string
		flags      []string
	}{
		{"small", "/orders/42", nil},
		{"download", "/large", nil},
		{"upload", "/orders", []string{"-s", upload}},
	} {
		b.Run(c.name, func(b *testing.B) {
			compare(b, startPeers(b, upstream.Addr().String(), false), func(p *process) int {
				return wrk(b, p.url()+c.path, c.flags...)
			})
		})
	}

	b.Run("grpc", func(b *testing.B) {
		address, _ := serveGRPC(b)
		compare(b, startPeers(b, address, true), func(p *process) int {
			client := testpb.NewTestServiceClient(dialGRPC(b, p.address))
			var calls atomic.Int64
			var callers sync.WaitGroup
			end := time.Now().Add(turn)
			for range connections {
				callers.Go(func() {
					for ; time.Now().Before(end); calls.Add(1) {
						if _, err := client.UnaryCall(b.Context(),
							&testpb.SimpleRequest{Payload: payload(100)}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			callers.Wait()
			return int(calls.Load())
		})
	})
}
