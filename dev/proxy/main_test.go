//go:build linux

// Package proxy_test runs ebb proxy as a process, between real clients and real servers.
package proxy_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

const loopback = "127.0.0.1"

func TestMain(m *testing.M) {
	defer built.OnPath()()
	m.Run()
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", loopback+":0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// serve runs a server of HTTP/1 and of HTTP/2 in clear.
func serve(t testing.TB, listener net.Listener, handler http.HandlerFunc) *http.Server {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	t.Cleanup(func() { server.Close() })
	return server
}

// process is a server that a test has started, with any children that it has.
type process struct {
	*exec.Cmd
	address string
	admin   string // only for ebb
	logFile string
}

func startProcess(t testing.TB, command ...string) *process {
	need.Program(t, command[0])
	p := &process{Cmd: exec.Command(command[0], command[1:]...), logFile: rig.WriteFile(t, "log", "")}
	log, err := os.Create(p.logFile)
	rig.Must(t, err)
	defer log.Close()
	p.Stdout, p.Stderr = log, log
	home := t.TempDir()
	p.Env = append(os.Environ(), "HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_DATA_HOME="+home,
		"PYTHONDONTWRITEBYTECODE=1", "EBB_SHARED=")
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // As a daemon has, and so a signal reaches its children too.
	rig.Must(t, p.Start())
	t.Cleanup(func() {
		if p.ProcessState == nil {
			p.signal(syscall.SIGKILL)
			_ = p.Wait() // It was killed.
		}
		if log := p.log(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", command[0], log[max(0, len(log)-1500):])
		}
	})
	return p
}

// startServer starts a program that was told to listen at the address, and waits until it does.
func startServer(t testing.TB, address string, command ...string) *process {
	p := startProcess(t, command...)
	p.address = address
	rig.AwaitListener(t, "tcp", address)
	return p
}

var listening = regexp.MustCompile(`listen=(\S+) admin=(\S+) `)

// startProxy runs a command line of ebb proxy, on ports of its own choice.
func startProxy(t testing.TB, command ...string) *process {
	p := startProcess(t, append(command, "--listen", "0", "--admin", "0")...)
	rig.Eventually(t, "the proxy listens", func() bool { return listening.MatchString(p.log()) })
	found := listening.FindStringSubmatch(p.log())
	p.address, p.admin = found[1], found[2]
	return p
}

func (p *process) signal(signal syscall.Signal) {
	_ = syscall.Kill(-p.Process.Pid, signal) // It may have ended.
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *process) url() string { return "http://" + p.address }

func (p *process) adminPage(t testing.TB, path string) string {
	resp, err := http.Get("http://" + p.admin + path)
	rig.Must(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	rig.Must(t, err)
	return string(page)
}

func (p *process) metric(t testing.TB, series string) float64 {
	return numberAfter(t, "\n"+series+" ", p.adminPage(t, "/metrics"))
}

func numberAfter(t testing.TB, label, text string) float64 {
	t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(label) + `\s*(\S+)`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("no %q in:\n%s", label, text)
	}
	number, err := strconv.ParseFloat(found[1], 64)
	rig.Must(t, err)
	return number
}
