package browser

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// untilEveryChartHas waits for a pixel that meets a condition on its red, green, blue and alpha.
func (p *page) untilEveryChartHas(condition string) {
	p.Helper()
	p.until(`$("ebb-plot") && $$("ebb-plot").every((plot) => {
		const canvas = plot.querySelector("canvas");
		if (!canvas) return false;
		const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
		copy.drawImage(canvas, 0, 0);
		const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
		const meets = (red, green, blue, alpha) => ` + condition + `;
		return pixels.some((red, i) => (i & 3) === 0 && meets(red, pixels[i + 1], pixels[i + 2], pixels[i + 3]));
	})`)
}

// looksRight checks that the charts have ink, follow the theme, and fit a phone.
func (p *page) looksRight() {
	p.Helper()
	for _, theme := range []struct{ name, page, grid string }{
		{"light", "rgb(245, 246, 248)", "red === 0xec && green === 0xee && blue === 0xf2"},
		{"dark", "rgb(15, 18, 23)", "red === 0x23 && green === 0x28 && blue === 0x32"},
	} {
		p.theme(theme.name)
		p.until(`getComputedStyle(document.body).backgroundColor === "` + theme.page + `"`)
		// A canvas follows a frame later than the page does.
		p.untilEveryChartHas("alpha === 255 && " + theme.grid)
		p.untilEveryChartHas("alpha > 200 && Math.abs(red - blue) > 50")
	}

	p.resize(375)
	p.until(`$$("ebb-plot canvas").every((canvas) => canvas.clientWidth > 250 && canvas.clientWidth < 375)`)
	equal(p, "pixels beyond a phone's edge",
		eval[int](p, "document.documentElement.scrollWidth - document.documentElement.clientWidth"), 0)
	p.resize(1360)
}

func TestEveryTabOnArrival(t *testing.T) {
	// Under the race detector on a busy machine, the usual four runs could pass the lab's time limit.
	p := openLab(t, "#v1/services?runs=1")
	for i, tab := range []string{"Services", "Contention", "Stability", "Shared channel", "Retry storm"} {
		if i > 0 {
			p.tap(tab)
		}
		p.until(`$("h1").textContent === "` + tab + `"`)
		p.settle()
		p.has(0, ".fault")
		p.looksRight()
		equal(t, tab+": controls with no name",
			eval[int](p, `$$("input, select, textarea").filter((e) => !e.ariaLabel && e.labels.length === 0).length`), 0)
	}
}

func TestOnAPhoneAFaultIsByItsCause(t *testing.T) {
	p := newPage(t)
	p.do(chromedp.EmulateViewport(375, 667))
	inSightOf := func(field, selector string) {
		t.Helper()
		eval[any](p, `$(%s).scrollIntoView({block: "center"})`, "[name="+field+"]:not([type=range])")
		p.inSight(selector)
	}
	p.visit("#v1/channel?slots=500&runs=1")
	p.set("load", "0,5")
	p.shows(".command code", "--load 0.5")
	inSightOf("policy", ".nearby")
	p.set("seed", "x")
	inSightOf("seed", ".cause:not([hidden])")
	p.set("seed", "1", "policy", "ethernet jitter:none")
	p.shows("#policy-fault", "Did you mean jitter=none?")

	p.visit(servicesLink + "&policy=none")
	p.set("policy", "api.bd: none")
	inSightOf("policy", ".cause:not([hidden])")
	p.shows(".cause", `did you mean "api.db"`)
	p.check(nil, os.WriteFile(filepath.Join(p.dir, "notes.txt"), []byte("hello"), 0o600))
	p.upload("notes.txt")
	p.inSight(".imported .cause:not([hidden])")
}

func TestTabKeyReachesEveryControl(t *testing.T) {
	p := newPage(t)
	for _, link := range []string{
		"#v1/channel?slots=100", "#v1/storm?runs=1", servicesLink, "#v1/contention?sweep=false&runs=1",
		"#v1/stability?slots=100",
	} {
		p.visit(link)
		controls := eval[int](p,
			`(window.unvisited = new Set($$("a, button, input, select, textarea, summary, ebb-plot")
			.filter((e) => e.checkVisibility() && !e.disabled && (e.type !== "radio" || e.checked))),
			addEventListener("focusin", (event) => unvisited.delete(event.target)), unvisited.size)`)
		p.do(chromedp.KeyEvent(strings.Repeat(kb.Tab, controls+5)))
		equal(t, link+": controls that Tab passed by", eval[string](p, `[...unvisited].map((e) => e.outerHTML).join()`),
			"")
	}
}

// A label holds no equals sign.
const markup = `+1+1</script><img><script>alert(1)</script>"'&amp;<!--`

func TestNamesStayText(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1&compare=true&policy=none&policy="+url.QueryEscape(markup+": default"))
	p.shows("figcaption", markup)
	p.shows("tbody th", markup)
	p.shows(".choices", markup)
	p.agreesWithItsCommand("alert(1)")
	p.has(0, "main img")
	if csv := p.downloaded("Download CSV", "ebb-storm.csv"); !strings.Contains(csv, `"'+1+1`) {
		t.Errorf("a spreadsheet would run a cell of:\n%s", csv)
	}

	p.visit("#v1/services?runs=1&scenario=" +
		url.QueryEscape(strings.ReplaceAll(smallScenario, "web", `"<i>web"`)+`name: "<img src=x>"`))
	p.shows(".graph", "<i>web")
	p.shows(".first", "<img src=x>")
	p.has(0, "main img")
}

func (p *page) openReport(command string) {
	p.Helper()
	p.shell(command + " --html report.html")
	p.do(chromedp.Navigate("file://" + filepath.Join(p.dir, "report.html")))
	p.settle()
}

func TestHTMLReports(t *testing.T) {
	p := newPage(t)
	p.check(nil, os.WriteFile(filepath.Join(p.dir, "mine.yaml"), []byte(smallScenario+"name: '</title><img src=x>'\n"),
		0o600))
	for _, command := range []string{
		"ebb storm --runs 3",
		"ebb channel --slots 1000 --runs 2",
		"ebb channel --protocol wifi --saturated --sweep --slots 2000 --runs 2",
		"ebb channel --burst --sweep --runs 1 --policy ethernet --policy 'ethernet attempts=3'",
		"ebb contend --clients 10 --runs 2",
		"ebb stability --slots 1000 --stations 10 --load 0.3 --rule fixed:0.2",
		"ebb tune mine.yaml --runs 2",
		"ebb drill mine.yaml --runs 2 --policy none --policy default",
		"ebb sim mine.yaml --runs 2 --policy none --policy default",
	} {
		p.openReport(command)
		p.agrees(command)
		p.agreesWithItsCommand("ebb ")
		p.shows(".settings", "seed1")
		p.looksRight()
		equal(t, "files that the report loads", eval[int](p, `performance.getEntriesByType("resource").length`), 0)
	}
	p.shows("h1", "</title><img src=x>")
	p.click("mine.yaml")
	p.shows("details pre", "rate: 20/s")

	command := "ebb storm --runs 1 --policy none --policy '" + strings.ReplaceAll(markup, "'", `'\''`) + ": default'"
	p.openReport(command)
	p.shows("tbody th", markup)
	p.has(0, "#report img")
	equal(t, "CSV", p.downloaded("Download CSV", "ebb-storm.csv"), p.shell(command+" --csv"))
}

func TestHeatMap(t *testing.T) {
	p := newPage(t)
	const scenario = `{duration: 1s, clients: {web: {rate: 10/s, calls: [{service: "<img src=x>", timeout: 1s, policy: textbook}]}},
  services: {"<img src=x>": {workers: 1, work: 60ms}}}`
	p.check(nil, os.WriteFile(filepath.Join(p.dir, "mine.yaml"), []byte(scenario), 0o600))
	p.openReport("ebb drill mine.yaml --runs 1")
	equal(t, "the first card", p.texts("#report h2")[0], "Verdict")
	p.shows(".headline.failed", "textbook: did not recover from")
	p.has(6, ".heat button")
	p.shows(".heat button.failed", "DOWN")
	p.shows(".story", "pause: did not recover, kept down by the retries of web.<img src=x>")
	eval[bool](p, `($$(".heat button")[2].click(), true)`)
	p.shows(".story", "errors: ")
	p.has(1, `.heat [aria-pressed="true"]`)
	p.has(0, "#report img")
}
