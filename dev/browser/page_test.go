package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"
)

// patience is long, for a loaded machine. Nothing that works waits for it.
const patience = 3 * time.Minute

// page is one tab of the browser. Any error or warning on its console fails the test.
type page struct {
	testing.TB
	ctx context.Context
	dir string // for downloads, and where commands run
	// home gives the URL of the lab that it visits.
	home func() (string, error)
	// offline lets requests fail.
	offline atomic.Bool
}

func newPage(t testing.TB) *page {
	ctx, closeTab := chromedp.NewContext(needChromium(t))
	p := &page{TB: t, ctx: ctx, dir: t.TempDir(), home: labURL}
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type != "debug" && (!p.offline.Load() || !strings.Contains(fmt.Sprint(m), "net::ERR_")) {
				t.Errorf("console: %v", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-read
	})
	p.resize(1360)
	p.check(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled,
		emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	p.check(chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: p.dir,
	}))
	p.check(chromedp.CallBrowser(ctx, browser.SetPermission, browser.SetPermissionParams{
		Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: "granted",
	}))
	return p
}

// openLab opens a link, given from its # on.
func openLab(t testing.TB, link string) *page {
	t.Helper()
	p := newPage(t)
	p.visit(link)
	return p
}

// visit opens a link as someone who has never been to the lab.
func (p *page) visit(link string) {
	p.Helper()
	url, err := p.home()
	p.check(nil, err)
	p.do(chromedp.Navigate("about:blank"))
	origin := strings.Join(strings.Split(url, "/")[:3], "/")
	p.check(chromedp.Call(p.ctx, storage.ClearDataForOrigin, storage.ClearDataForOriginParams{
		Origin: origin, StorageTypes: "local_storage",
	}))
	p.follow(link)
}

// follow opens a link from another page.
func (p *page) follow(link string) {
	p.Helper()
	url, err := p.home()
	p.check(nil, err)
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url+link))
	p.settle()
}

func (p *page) reload() {
	p.Helper()
	p.do(chromedp.Reload())
	p.settle()
}

// travel goes Back or Forward, and waits for that entry to be drawn.
func (p *page) travel(entries int) {
	p.Helper()
	eval[any](p, `new Promise((resolve) => (addEventListener("popstate", () => resolve(null), {once: true}), `+
		`history.go(%s)))`, entries)
	p.settle()
}

func (p *page) value(name string) string {
	p.Helper()
	return eval[string](p, `$(%s).value`, "[name="+name+"]:not([type=range])")
}

// inSight checks that the first of these elements is wholly in the window.
func (p *page) inSight(selector string) {
	p.Helper()
	if !eval[bool](p, `((box) => box.height > 0 && box.top >= 0 && box.bottom <= `+
		`innerHeight)($(%s).getBoundingClientRect())`, selector) {
		p.Errorf("%s is out of sight", selector)
	}
}

func (p *page) check(_ any, err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	p.check(nil, chromedp.Do(ctx, steps...))
}

// eval puts the arguments into the script as JSON. The script may use $ and $$ to find elements.
func eval[T any](p *page, script string, args ...any) T {
	p.Helper()
	for i, arg := range args {
		text, err := json.Marshal(arg)
		p.check(nil, err)
		args[i] = text
	}
	const helpers = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
	script = fmt.Sprintf("(async () => { "+helpers+" return "+script+" })()", args...)
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatalf("%s: %v", script, err)
	}
	return value
}

func (p *page) await(what string, holds func() bool) {
	p.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			p.Fatalf("still waiting for %s", what)
		}
	}
}

func (p *page) until(condition string) {
	p.Helper()
	script := "Boolean(" + strings.ReplaceAll(condition, "%", "%%") + ")" // eval takes it as a format
	p.await(condition, func() bool { return eval[bool](p, script) })
}

// settle waits until every answer is drawn, and the address is written.
func (p *page) settle() {
	p.Helper()
	p.until(`$("main h1") && !$("[data-state=running]") && $$("ebb-plot").every((plot) => plot.querySelector("canvas")) &&
		($("header .fault") || !$("nav") || $("nav [aria-current]").hash === location.hash)`)
}

func (p *page) resize(width int64) { p.do(chromedp.EmulateViewport(width, 900)) }

func (p *page) theme(name string) {
	p.check(chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	}))
}

// tap clicks the middle of the visible control that has this text or label, and does not wait.
func (p *page) tap(text string) {
	p.Helper()
	at := p.find(text)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (p *page) doubleClick(text string) {
	p.Helper()
	at := p.find(text)
	p.do(chromedp.MouseClickXY(at[0], at[1]), chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	p.settle()
}

func (p *page) find(text string) [2]float64 {
	p.Helper()
	return eval[[2]float64](p, `((text) => {
		const control = $$("button, label, a, summary").find((e) => e.checkVisibility() && (e.ariaLabel ?? e.innerText).trim() === text);
		control.scrollIntoView({block: "center"});
		const box = control.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`, text)
}

func (p *page) click(text string) {
	p.Helper()
	p.tap(text)
	p.settle()
}

// enter types over what a field holds, and does not wait.
func (p *page) enter(name, text string) {
	p.Helper()
	eval[any](p, `((field) => (field.focus(), field.select()))($(%s))`,
		fmt.Sprintf("[name=%s]:not([type=range], [hidden])", name))
	p.check(chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text}))
}

// set takes names and values in turn.
func (p *page) set(pairs ...string) {
	p.Helper()
	for i := 0; i < len(pairs); i += 2 {
		p.enter(pairs[i], pairs[i+1])
	}
	p.settle()
}

func (p *page) press(selector, keys string) {
	p.Helper()
	eval[any](p, "$(%s).focus()", selector)
	p.do(chromedp.KeyEvent(keys))
	p.settle()
}

func (p *page) slide(name, keys string) {
	p.Helper()
	p.press("[type=range][name="+name+"]", keys)
}

func (p *page) choose(name, value string) {
	p.Helper()
	eval[any](p, `((list) => ((list.value = %s), list.dispatchEvent(new Event("change"))))($(%s))`, value,
		"select[name="+name+"]")
	p.settle()
}

func (p *page) texts(selector string) []string {
	p.Helper()
	return eval[[]string](p, "$$(%s).filter((e) => e.checkVisibility()).map((e) => e.textContent.trim())", selector)
}

func (p *page) text(selector string) string {
	p.Helper()
	return strings.Join(p.texts(selector), " | ")
}

func (p *page) shows(selector, want string) {
	p.Helper()
	if got := p.text(selector); !strings.Contains(got, want) {
		p.Errorf("%s shows %q, want %q in it", selector, got, want)
	}
}

func (p *page) has(want int, selector string) {
	p.Helper()
	if got := len(p.texts(selector)); got != want {
		p.Errorf("the page shows %d of %s, want %d", got, selector, want)
	}
}

func (p *page) address() string { return eval[string](p, "location.hash") }

func (p *page) copied(button string) string {
	p.Helper()
	p.until(`!$$("button").some((b) => b.textContent === "Copied")`)
	// The word shows for a moment only, which polling could miss.
	eval[any](p, `(window.copied = false, new MutationObserver(() => (window.copied ||= $$("button").some((b) => b.textContent === "Copied")))
		.observe(document.body, {childList: true, subtree: true}))`)
	p.tap(button)
	p.until("window.copied")
	return eval[string](p, "navigator.clipboard.readText()")
}

func (p *page) downloaded(button, name string) string {
	p.Helper()
	p.tap(button)
	var data []byte
	p.await(name, func() bool {
		data, _ = os.ReadFile(filepath.Join(p.dir, name))
		return len(data) > 0
	})
	return string(data)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
