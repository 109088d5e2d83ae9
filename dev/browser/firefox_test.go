package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/need"
)

// firefox speaks Marionette, which needs no driver: each message is its length, a colon, and JSON.
type firefox struct {
	*page // for its checks and commands; it has no Chromium
	conn  net.Conn
	in    *bufio.Reader
}

func startFirefox(t *testing.T) *firefox {
	need.Program(t, "firefox-esr")
	f, profile := &firefox{page: &page{TB: t, dir: t.TempDir()}}, t.TempDir()
	// It picks a free port, and looks up no host.
	const preferences = `user_pref("marionette.port", 0); user_pref("network.dns.disabled", true); ` +
		`user_pref("network.proxy.type", 0);`
	f.check(nil, os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600))
	cmd := exec.Command("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile)
	cmd.Env = append(os.Environ(), "HOME="+profile)
	f.check(nil, cmd.Start())
	t.Cleanup(func() {
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		if f.conn != nil {
			f.write("Marionette:Quit", struct{}{})
		}
		_ = cmd.Wait()
	})
	var port []byte
	f.await("Firefox to start", func() bool {
		port, _ = os.ReadFile(filepath.Join(profile, "MarionetteActivePort"))
		return len(port) > 0
	})
	conn, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	f.check(nil, err)
	f.conn, f.in = conn, bufio.NewReader(conn)
	f.read() // its greeting
	f.ask("WebDriver:NewSession", struct{}{})
	return f
}

func (f *firefox) write(command string, parameters any) {
	text, _ := json.Marshal([]any{0, 1, command, parameters})
	_, _ = fmt.Fprintf(f.conn, "%d:%s", len(text), text) // read reports a broken connection
}

func (f *firefox) read() []byte {
	f.Helper()
	var length int
	f.check(nil, f.conn.SetReadDeadline(time.Now().Add(patience)))
	f.check(fmt.Fscanf(f.in, "%d:", &length))
	text := make([]byte, length)
	f.check(io.ReadFull(f.in, text))
	return text
}

func (f *firefox) ask(command string, parameters any) json.RawMessage {
	f.Helper()
	f.write(command, parameters)
	var reply [4]json.RawMessage // its kind, its number, an error and a result
	f.check(nil, json.Unmarshal(f.read(), &reply))
	if string(reply[2]) != "null" {
		f.Fatalf("%s: %s", command, reply[2])
	}
	return reply[3]
}

func (f *firefox) eval(script string) string {
	f.Helper()
	var result struct{ Value string }
	f.check(nil, json.Unmarshal(f.ask("WebDriver:ExecuteScript", map[string]any{
		"script": "const $ = (s) => document.querySelector(s); return String(" + script + ")",
	}), &result))
	return result.Value
}

func (f *firefox) settle() {
	f.Helper()
	f.await("the page to be drawn", func() bool {
		return f.eval(`Boolean($("main > .fault") || $("main h1") && !$("[data-state=running]") && `+
			`($("[data-state=stale]") || $("ebb-plot canvas")))`) == "true"
	})
	equal(f, "faults", f.eval(`[...document.querySelectorAll(".fault:not([hidden])")].map((e) => e.textContent)`), "")
}

func TestFirefox(t *testing.T) {
	f := startFirefox(t)
	served, err := labURL()
	f.check(nil, err)
	for _, home := range []string{served, needSite(t).url} {
		for _, kept := range keptLinks {
			f.ask("WebDriver:Navigate", map[string]string{"url": "about:blank"})
			f.ask("WebDriver:Navigate", map[string]string{"url": home + kept.link})
			f.settle()
			var cells []shownFigure
			f.check(nil, json.Unmarshal([]byte(f.eval(`JSON.stringify([...document.querySelectorAll("[data-figure]:not(.sweep *)")].map(`+readFigure+`))`)), &cells))
			f.cellsAgree(cells, kept.command)
		}
		f.eval(`["7", "78"].map((seed) => (($("[name=seed]").value = seed), $("[name=seed]").dispatchEvent(new ` +
			`Event("input"))))`)
		f.ask("WebDriver:Refresh", struct{}{})
		f.settle()
		equal(t, "the seed, after a reload", f.eval(`$("[name=seed]").value`), "78")
	}
}
