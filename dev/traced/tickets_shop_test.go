//go:build validate && linux

package traced_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

const ticketsFolder = "testdata/tickets"

// A shop is one copy of the ticket shop: HAProxy at the edge, before api in Express, which calls catalog and booking
// in Flask. Booking calls catalog too.
type shop map[string]*program

// A program is one of a shop's servers, with all its processes.
type program struct {
	address   string
	args, env []string
	faultFile string // which it reads for each request
	cmd       *exec.Cmd
}

// startShop runs a copy of the shop until the test ends. If collector is an address, the copy sends its spans there.
func startShop(t *testing.T, number int, collector string) shop {
	t.Helper()
	python := need.Python(t, "import gunicorn, flask, opentelemetry.sdk")
	need.Program(t, "haproxy")
	need.Program(t, "node")
	need.File(t, ticketsFolder+"/node_modules") // from npm ci
	s := shop{}
	env := []string{"PYTHONDONTWRITEBYTECODE=1"}
	names := []string{"catalog", "booking", "api", "edge"}
	for i, name := range names {
		// On an address of its own, no other connection takes a program's port while it is dead.
		s[name] = &program{address: rig.FreeAddress(t, fmt.Sprintf("127.31.%d.%d", number, i+1))}
		env = append(env, strings.ToUpper(name)+"="+s[name].address)
	}
	if collector != "" {
		env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+collector)
	}
	// With its own timeout, gunicorn would replace the workers that a fault has stopped.
	gunicorn := func(name string, flags ...string) []string {
		return append([]string{python, "-m", "gunicorn", "shop:" + name, "--bind", s[name].address,
			"--preload", "--timeout=0", "--no-control-socket"}, flags...)
	}
	s["catalog"].args = gunicorn("catalog", "--workers=2")
	s["booking"].args = gunicorn("booking", "--threads=4")
	s["api"].args = []string{"node", "api.js"}
	s["edge"].args = []string{"haproxy", "-db", "-f", "haproxy.cfg"}
	for _, name := range names {
		p := s[name]
		p.faultFile = filepath.Join(t.TempDir(), "fault")
		p.env = append([]string{"FAULT_FILE=" + p.faultFile, "OTEL_SERVICE_NAME=" + name}, env...)
		p.setFault(t, "")
		p.start(t)
		t.Cleanup(p.kill)
	}
	return s
}

func (s shop) url(path string) string { return "http://" + s["edge"].address + path }

// await returns once every program has served a request.
func (s shop) await(t *testing.T) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for get(s.url("/events/1")) == nil || get(s.url("/bookings/1")) == nil {
		if time.Now().After(deadline) {
			t.Error("the shop does not answer")
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func (p *program) start(t *testing.T) {
	t.Helper()
	p.cmd = exec.Command(p.args[0], p.args[1:]...)
	p.cmd.Dir, p.cmd.Env = ticketsFolder, p.env
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		t.Error(err)
	}
}

// signal reaches all the program's processes.
func (p *program) signal(signal syscall.Signal) {
	if p.cmd.Process != nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // it fails only if they are gone
	}
}

func (p *program) kill() {
	p.signal(syscall.SIGKILL)
	_ = p.cmd.Wait() // which reports the signal
}

func (p *program) setFault(t *testing.T, name string) {
	t.Helper()
	if err := os.WriteFile(p.faultFile, []byte(name), 0o600); err != nil {
		t.Error(err)
	}
}

// suffer plays one of the drill's faults on the program, and returns when that is over.
func (p *program) suffer(t *testing.T, fault string, length time.Duration) {
	t.Helper()
	switch fault {
	case "pause", "hung":
		p.signal(syscall.SIGSTOP)
		defer p.signal(syscall.SIGCONT)
	case "dead":
		p.kill()
		defer p.start(t)
	case "slow", "errors":
		p.setFault(t, fault)
		defer p.setFault(t, "")
	}
	time.Sleep(length)
}
