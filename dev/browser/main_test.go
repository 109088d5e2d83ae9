// Package browser works the lab and the HTML report in Chromium, and checks what
// they show against the command.
package browser

import (
	"bufio"
	"context"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/need"
)

var cleanups []func()

func TestMain(m *testing.M) {
	defer built.OnPath()()
	m.Run()
	for _, cleanup := range cleanups {
		cleanup()
	}
}

func ebb(args ...string) *exec.Cmd { return exec.Command("ebb", args...) }

// startLab returns the lab's URL, and what stops it.
func startLab(addr string) (url string, stop func(), err error) {
	cmd := ebb("lab", "--no-open", "--addr", addr)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	cleanups = append(cleanups, stop)
	url, err = bufio.NewReader(out).ReadString('\n')
	return strings.TrimSpace(url), stop, err
}

var labURL = sync.OnceValues(func() (string, error) {
	url, _, err := startLab("127.0.0.1:0")
	return url, err
})

var chromium = sync.OnceValues(func() (context.Context, error) {
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.WSURLReadTimeout(patience))...)
	ctx, _ := chromedp.NewContext(allocator)
	cleanups = append(cleanups, func() {
		_ = chromedp.Cancel(ctx)
		stop()
	})
	return ctx, chromedp.Do(ctx)
})

func needChromium(t testing.TB) context.Context {
	t.Helper()
	need.Program(t, "chromium")
	ctx, err := chromium()
	if err != nil {
		t.Fatalf("starting chromium: %v", err)
	}
	return ctx
}
