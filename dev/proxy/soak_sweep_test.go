//go:build linux && validate

package proxy_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/rig"
)

const (
	idleConnections = 10_000
	soakTime        = 15 * time.Second
	soakCallers     = 16
	soakMaxBody     = 64 << 10
)

// soakSettings are loaded in turn. Two are bad.
var soakSettings = []string{
	"policy: attempts=4 base=5ms",
	"gate: max=4 queue=4\npolicy: attempts=4 base=5ms budget=off timeout=300ms",
	"gate: [",
	"gate: off\npolicy: attempts=3 base=5ms hedge=10ms",
	"policy: attemps=3",
	"gate: max=8",
}

// bodyOf is the body of the request with that number, and of its answer. Half are too large to keep.
func bodyOf(number uint64) []byte {
	body := make([]byte, 1+rand.New(rand.NewPCG(number, 0)).IntN(2*soakMaxBody))
	_, _ = rand.NewChaCha8([32]byte{byte(number), byte(number >> 8), byte(number >> 16)}).Read(body)
	return body
}

// soak is an upstream that sends bodies back, and its callers.
type soak struct {
	t                          *testing.T
	numbers                    atomic.Uint64
	writes                     sync.Map // the numbers of the POSTs that the upstream has begun on
	whole, retried, left, lost atomic.Int64
}

func (s *soak) serve(w http.ResponseWriter, req *http.Request) {
	if req.Method == http.MethodGet {
		return
	}
	number, _ := strconv.ParseUint(strings.TrimPrefix(req.URL.Path, "/items/"), 10, 64)
	if req.Header.Get("Retry-Attempt") != "" {
		s.retried.Add(1)
	}
	fate := rand.IntN(20)
	if fate == 0 {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	if _, isRepeat := s.writes.LoadOrStore(number, true); isRepeat && req.Method == http.MethodPost {
		s.t.Errorf("write %d was repeated", number)
	}
	if fate == 1 {
		w.WriteHeader(http.StatusServiceUnavailable) // before the body is read
		return
	}
	body, err := io.ReadAll(req.Body)
	s.check("request", number, body, err)
	if err != nil || fate == 2 {
		panic(http.ErrAbortHandler)
	}
	time.Sleep(rand.N(20 * time.Millisecond))
	if fate%2 == 0 {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	_, _ = w.Write(body)
}

// check allows a body to be short only if it ended with an error.
func (s *soak) check(what string, number uint64, got []byte, err error) {
	if want := bodyOf(number); !bytes.HasPrefix(want, got) || err == nil && len(got) != len(want) {
		s.t.Errorf("%s %d has wrong bytes: %d of %d, and the error %v", what, number, len(got), len(want), err)
	}
}

// call makes one request of a random kind. One caller in five soon leaves.
func (s *soak) call(client *http.Client, url string) {
	number, patience := s.numbers.Add(1), time.Minute
	if rand.IntN(5) == 0 {
		patience = rand.N(30 * time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var body io.Reader = bytes.NewReader(bodyOf(number))
	if number%2 == 0 {
		body = io.MultiReader(body) // It hides the length.
	}
	method := []string{http.MethodPost, http.MethodPut}[rand.IntN(2)]
	req, _ := http.NewRequestWithContext(ctx, method, fmt.Sprint(url, "/items/", number), body)
	req.GetBody = nil // Any repeat is then the proxy's.
	if number%5 == 0 {
		req.Header.Set("Content-Type", "application/grpc") // From HTTP/2, this goes upstream over HTTP/2.
	}
	resp, err := client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK || resp.Header.Get("Grpc-Status") != "" {
			s.lost.Add(1)
			return
		}
		var got []byte
		got, err = io.ReadAll(resp.Body)
		s.check("answer", number, got, err)
	}
	switch {
	case err == nil:
		s.whole.Add(1)
	case ctx.Err() == nil:
		s.lost.Add(1)
	case patience == time.Minute:
		s.t.Errorf("request %d hung", number)
	default:
		s.left.Add(1)
	}
}

func ping(t *testing.T, conn net.Conn) {
	rig.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	rig.Must(t, err)
	resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("an idle connection got %s", resp.Status)
	}
}

func buildWithRaceDetector(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "ebb")
	build := exec.Command("go", "build", "-race", "-o", path, ".")
	build.Dir = "../../cmd/ebb"
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// The proxy runs under the race detector, with 10,000 idle connections. For 15 s, callers send bodies and leave, the
// upstream restarts, and settings are reloaded. No byte may be wrong and no write repeated, and goroutines,
// descriptors, places and kept bodies must return to where they began.
func TestSweepSoak(t *testing.T) {
	s, listener := &soak{t: t}, listen(t)
	upstream, address := serve(t, listener, s.serve), listener.Addr().String()
	file := rig.WriteFile(t, "ebb.yaml", soakSettings[0])
	p := startProxy(t, buildWithRaceDetector(t), "proxy", "--to", "http://"+address, "--config", file,
		"--max-body", fmt.Sprint(soakMaxBody), "--max-bodies", fmt.Sprint(6*soakMaxBody), "--idle", "1h")
	goroutines, files := p.metric(t, "go_goroutines"), p.metric(t, "process_open_fds")

	idle := make([]net.Conn, idleConnections)
	for i := range idle {
		conn, err := net.Dial("tcp", p.address)
		rig.Must(t, err)
		defer conn.Close()
		ping(t, conn)
		idle[i] = conn
	}

	end := time.Now().Add(soakTime)
	// CloseIdleConnections may spare a connection on which a caller has just left, so the test closes them all itself.
	dialed, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(dialed, func() { conn.Close() })
		}
		return conn, err
	}
	var callers sync.WaitGroup
	for i := range soakCallers {
		callers.Go(func() {
			transport := &http.Transport{Protocols: new(http.Protocols), DialContext: dial}
			transport.Protocols.SetHTTP1(i%2 == 0)
			transport.Protocols.SetUnencryptedHTTP2(i%2 == 1)
			defer transport.CloseIdleConnections()
			for time.Now().Before(end) {
				s.call(&http.Client{Transport: transport}, p.url())
			}
		})
	}
	reload := func(text string) {
		rig.Must(t, os.WriteFile(file, []byte(text), 0o600))
		p.signal(syscall.SIGHUP)
	}
	turns := 0
	// The last settings have a gate, whose places can then be counted.
	for ; time.Now().Before(end) || turns%len(soakSettings) != 2; turns++ {
		time.Sleep(250 * time.Millisecond)
		reload(soakSettings[turns%len(soakSettings)])
		if turns%5 == 4 {
			upstream.Close()
			time.Sleep(50 * time.Millisecond)
			listener, err := net.Listen("tcp", address)
			rig.Must(t, err)
			upstream = serve(t, listener, s.serve)
		}
	}
	callers.Wait()
	t.Logf("%d reloads and %d restarts; %d answers were whole, %d calls failed, %d callers left, %d retries arrived",
		turns, turns/5, s.whole.Load(), s.lost.Load(), s.left.Load(), s.retried.Load())
	if min(s.whole.Load(), s.left.Load(), s.retried.Load()) == 0 {
		t.Error("one of those never happened, so the test shows too little")
	}

	for i, conn := range idle {
		if i%100 == 0 {
			ping(t, conn)
		}
		conn.Close()
	}
	returnsTo := func(series string, level float64) {
		rig.Eventually(t, fmt.Sprint(series, " is back at ", level), func() bool {
			return p.metric(t, series) <= level
		})
	}
	returnsTo("ebb_proxy_requests_in_flight", 0)
	returnsTo("ebb_proxy_kept_body_bytes", 0)
	returnsTo("ebb_gate_running", 0)
	t.Logf("callers still have %v connections", p.metric(t, "ebb_proxy_connections"))
	hangUp()
	upstream.Close()
	returnsTo("ebb_proxy_connections", 0)
	returnsTo("go_goroutines", goroutines)
	returnsTo("process_open_fds", files)
	p.signal(syscall.SIGTERM)
	err := p.Wait()
	for _, sign := range []string{"DATA RACE", "panic"} {
		if _, after, found := strings.Cut(p.log(), sign); found {
			t.Error(sign, after[:min(len(after), 5000)])
		}
	}
	rig.Must(t, err)
}
