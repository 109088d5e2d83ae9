//go:build unix

// Package overload_test compares the gate with its peers on real sockets, and tries its signals on a real client.
// It is a module of its own because a peer requires newer libraries than the rest of dev tests against.
package overload_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	limits "github.com/platinummonkey/go-concurrency-limits/http"

	"github.com/ebbretry/ebb/ebbhttp"
)

// gates are each at their defaults, in their own middleware.
var gates = map[string]func(http.Handler) http.Handler{
	"none": func(h http.Handler) http.Handler { return h },
	"ebb":  func(h http.Handler) http.Handler { return new(ebbhttp.Gate).Wrap(h) },
	"failsafe-go": func(h http.Handler) http.Handler {
		return failsafehttp.NewHandler(h, adaptivelimiter.NewWithDefaults[*http.Response]())
	},
	"go-concurrency-limits": func(h http.Handler) http.Handler { return limits.NewServerMiddleware()(h) },
}

var gateNames = []string{"none", "ebb", "failsafe-go", "go-concurrency-limits"}

const (
	serverVariable = "EBB_OVERLOAD_SERVER"
	poolSize       = 8
	poolWork       = 20 * time.Millisecond
	hashes         = 50_000 // a few milliseconds
	pause          = 3 * time.Second
)

// TestMain is the server, in a process of its own, if the variable names a handler and a gate.
func TestMain(m *testing.M) {
	bound, gate, isServer := strings.Cut(os.Getenv(serverVariable), " ")
	if !isServer {
		os.Exit(m.Run())
	}
	// Neither handler looks at its context, so both work for callers who have left.
	var stall sync.RWMutex
	pool := make(chan struct{}, poolSize)
	handlers := map[string]http.HandlerFunc{
		"cpu": func(w http.ResponseWriter, _ *http.Request) {
			var sum [sha256.Size]byte
			for range hashes {
				sum = sha256.Sum256(sum[:])
			}
			_, _ = w.Write(sum[:])
		},
		"pool": func(http.ResponseWriter, *http.Request) {
			pool <- struct{}{}
			stall.RLock()
			time.Sleep(time.Duration((0.5 + rand.Float64()) * float64(poolWork)))
			stall.RUnlock()
			<-pool
		},
	}
	mux := http.NewServeMux()
	mux.Handle("/", gates[gate](handlers[bound]))
	mux.HandleFunc("/stall", func(http.ResponseWriter, *http.Request) {
		stall.Lock()
		time.AfterFunc(pause, stall.Unlock)
	})
	fmt.Println(httptest.NewServer(mux).URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // so that it ends with its parent
}

type server struct {
	url     string
	process *os.Process
	client  *http.Client
}

// start gives the server half of the processors, and leaves the rest for the load.
func start(t *testing.T, bound, gate string) (s server, stop func()) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), serverVariable+"="+bound+" "+gate,
		fmt.Sprint("GOMAXPROCS=", max(1, runtime.NumCPU()/2)))
	cmd.Stderr = os.Stderr
	_, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	url, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}, Timeout: timeout}
	return server{strings.TrimSpace(url), cmd.Process, client}, func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		client.CloseIdleConnections()
	}
}

func (s server) get(path string) (ok bool) {
	resp, err := s.client.Get(s.url + path)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

func BenchmarkAdmit(b *testing.B) {
	for _, name := range gateNames[1:] {
		b.Run("impl="+name, func(b *testing.B) {
			handler := gates[name](http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			req, answer := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(answer, req)
			}
		})
	}
}
