package browser

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func scenarioLink(settings, scenario string) string {
	return "#v1/services?runs=1&" + settings + "&scenario=" + url.QueryEscape(scenario)
}

// In the fault, every attempt at db fails: two in three are retries. Afterwards the pause builds a queue.
const fanOut = `duration: 60s
clients:
  web: {rate: 200/s, calls: [{service: page, timeout: 30s, policy: none}]}
services:
  page:
    workers: 5000
    work: constant 1ms
    calls:
      - parallel:
          - {service: db, timeout: 20s, policy: curve=none attempts=3 budget=off, pool: 100}
          - {service: ads, timeout: 100ms, policy: none, optional: true, cache: {hit: 50%, ttl: 1m}}
  ads: {workers: 10, work: constant 1ms, calls: [{service: db, timeout: 70ms, policy: none, share: 1%}]}
  db: {workers: 10, work: constant 1ms}
faults:
  - {service: db, kind: errors, share: 100%, at: 10s, for: 10s}
  - {service: db, kind: pause, at: 30s, for: 2s}
`

func TestTheGraphShowsTheModelOverTime(t *testing.T) {
	p := openLab(t, scenarioLink("policy=&at=15", fanOut))
	equal(t, "parallel calls", p.text(".system .parallel .callee"), "→ db | → ads")
	equal(t, "tags", p.text(".system .parallel .tags span"),
		"timeout 20s | pool 100 | timeout 100ms | cache 50% | optional")
	p.has(1, ".system path.attempts.optional")
	equal(t, "retries", p.text(".system .live b:not(:empty)"), "67% retries")
	equal(t, "the fault in force", p.text(".system .faults .active"), "errors at 10s for 10s")

	p.visit(scenarioLink("policy=", fanOut))
	p.slide("at", kb.Home+strings.Repeat(kb.ArrowRight, 159))
	equal(t, "the time", p.text(".system .clock"), "31.8 s")
	p.shows(".system .call", "waiting for the pool")
	p.shows(".system .node:has(.active) .queue", "10") // the pool's 100, and the few from ads
	p.tap("Play")
	p.until(`$(".system .queue") && !$(".system .faults .active")`)
}

func TestTheGraphShowsAGateAtWork(t *testing.T) {
	p := openLab(t, scenarioLink("policy=&at=0", strings.Replace(routed, "queue_timeout: 2s", "gate: on", 1)))
	p.shows(".node.gated .tags", "gate")
	equal(t, "each route's gate, when calm", p.text(".route-gate"), strings.Repeat(" | its gate sheds nothing", 3)[3:])
	// When a gate begins to shed is its own affair.
	eval[any](p, `((time) => {
		while (!$(".route-gate b") && time.value !== time.max) (time.stepUp(), time.dispatchEvent(new Event("input")));
	})($("[name=at]"))`)
	p.shows(".node.gated .live", "the gate sheds")
	p.shows(".route-gate b", "its gate sheds")
}

// Arrows start at their own rows, and pass behind no box.
func TestNothingOnTheGraphCoversAnother(t *testing.T) {
	p := openLab(t, scenarioLink("policy=none", fanOut))
	for _, example := range []string{"0", "quick-shop", "shop"} {
		p.choose("example", example)
		p.until(`$(".system .attempts").getAttribute("d")`)
		equal(t, example, eval[string](p, `((origin, boxes) => $$(".system .attempts").flatMap((path) => {
			const at = (length) => ((point) => [point.x + origin.x, point.y + origin.y])(path.getPointAtLength(length));
			const inside = ([x, y], box) => x > box.left && x < box.right && y > box.top && y < box.bottom;
			const [x, y] = at(0), faults = [];
			if (!$$(".system .call").some((row) => inside([x - 5, y], row.getBoundingClientRect()))) faults.push("no row");
			for (let length = 3; length < path.getTotalLength(); length += 3) if (boxes.some((box) => inside(at(length), box))) faults.push("behind a box");
			return faults;
		}).join())($(".system .graph").getBoundingClientRect(), $$(".system .node").map((e) => e.getBoundingClientRect()))`), "")
	}
}

// A hundred services in rows of ten, of which the last but one is paused.
func largeScenario() string {
	text := "duration: 10s\nfaults: [{service: s98, kind: pause, at: 2s, for: 5s}]\nclients: {web: {rate: 20/s, " +
		"calls: [{parallel: [s0, s1, s2, s3, s4, s5, s6, s7, s8, s9]}]}}\nservices:\n"
	for i := range 100 {
		text += fmt.Sprintf("  s%d:\n    workers: 500\n    work: 1ms\n", i)
		if i < 90 {
			text += fmt.Sprintf("    calls: [{service: s%d, timeout: 1s}]\n", i+10)
		}
	}
	return text
}

func TestALargeScenarioStaysWithinReach(t *testing.T) {
	text := largeScenario()
	p := openLab(t, scenarioLink("policy=none", text))
	p.has(0, ".fault")
	eval[any](p, `$(".system").scrollIntoView()`)
	p.inSight(".system .player")
	const inFrame = `((frame, box) => box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom)(
		$(".system .scroll").getBoundingClientRect(), $(".system .node:has(.faults) .queue").getBoundingClientRect())`
	equal(t, "the longest queue is in the frame", eval[bool](p, inFrame), true)
	eval[any](p, `$(".system .scroll").scrollTo(0, 0)`)
	equal(t, "after scrolling away", eval[bool](p, inFrame), false)
	p.click("Longest queue")
	equal(t, "after the button", eval[bool](p, inFrame), true)

	eval[any](p, `$(".source").scrollIntoView({block: "center"})`)
	p.inSight(".source")
	eval[any](p, `$("[name=scenario]").setSelectionRange(14, 14)`)
	p.press("[name=scenario]", "#"+kb.Enter+kb.Enter+kb.Backspace)
	text = strings.Replace(text, "\n", "\n#\n", 1)
	equal(t, "the numbered lines",
		eval[string](p, `$$(".lines div").map((e) => e.textContent.slice(0, -1)).join("\n")`), text)

	p.enter("scenario", strings.Repeat("x", 300_000))
	p.shows(".notice", "the lab takes up to 256 KiB")
	equal(t, "after a paste that is too long", p.value("scenario"), text)
}

func TestEditingAScenarioShowsHowItWent(t *testing.T) {
	long := smallScenario + strings.Repeat("# a long file\n", 60)
	p := openLab(t, scenarioLink("policy=none", long))
	release := p.holdRuns()
	p.enter("scenario", strings.Replace(long, "attempts=2", "attempts=5", 1))
	eval[any](p, `$(".source").scrollIntoView()`)
	p.until(`$(".footer .working").checkVisibility()`)
	p.inSight(".footer .working")
	release()
	p.inSight(".footer .verdicts")

	p.click("Also run it as written")
	p.downloaded("Download scenario.yaml", "scenario.yaml")
	p.agreesWithItsCommand("--policy none --policy 'as written'")
	equal(t, "its policy", p.results(p.text(".command code"))["as written"]["policy"], any("attempts=5; default"))

	p.set("scenario", long+"nonsense: 1\n")
	eval[any](p, `$(".source").scrollIntoView()`)
	p.inSight(".footer .fault")
	p.shows(".footer .fault", "line 78")
}

func TestOnePolicyAtTheLimitLeavesTheOthers(t *testing.T) {
	p := openLab(t, scenarioLink("policy=none&policy=wild:+curve=none+attempts=200+budget=off",
		`{duration: 2m, clients: {web: {rate: 500/s, calls: [{service: db, timeout: 50ms}]}}, services: {db: {workers: 10, work: 1ms}},
faults: [{service: db, kind: pause, at: 10s, for: 5s}]}`))
	p.has(0, ".fault")
	p.shows(".footer .verdicts", "nonerecovered after")
	p.shows(".footer .verdicts", "wilddid not recover; 1 of 1 run outgrew a limit")
}

func TestACellOfTheDrillOpensItsRun(t *testing.T) {
	const scenario = `{duration: 1s, clients: {web: {rate: 10/s, calls: [{service: db, timeout: 1s}]}}, services: ` +
		`{db: {workers: 1, work: 60ms}}}`
	p := openLab(t, scenarioLink("policy=none&policy=textbook&selected=2", scenario))
	p.click("Run the drill")
	p.downloaded("Download scenario.yaml", "scenario.yaml")
	results := p.results(p.text(".drill .command code"))
	p.shows(".story", results["textbook db pause"]["verdict"].(string))
	p.shows(".drill h3", "db pause, under textbook")
	p.shows(".drill .live", "% retries")

	p.press(`.heat [value="db errors"]`, kb.Enter)
	for range 2 {
		p.shows(".story", results["textbook db errors"]["verdict"].(string))
		p.shows(".drill .faults", "errors at 10s for 30s")
		p.has(2, ".drill ebb-plot")
		equal(t, "goodput's colours",
			eval[string](p, `[...new Set($$(".legend li").filter((e) => e.textContent === "goodput").map((e) => `+
				`e.firstChild.style.color))].join()`), "var(--good)")
		p.visit(p.address())
	}

	p.click("none")
	p.has(0, ".heat")
	p.click("textbook")
	p.has(1, ".heat")
	p.set("seed", "2")
	p.has(0, ".heat, .drill .graph")
}

const zipkinTrace = `[
{"traceId":"ab","id":"1","name":"GET /cart","kind":"SERVER","timestamp":1700000000000000,"duration":40000,"localEndpoint":{"serviceName":"front"}},
{"traceId":"ab","id":"2","name":"GET","kind":"CLIENT","timestamp":1700000000002000,"duration":30000,"localEndpoint":{"serviceName":"front"},"parentId":"1"},
{"traceId":"ab","id":"3","name":"Get","kind":"SERVER","timestamp":1700000000003000,"duration":28000,"localEndpoint":{"serviceName":"cart"},"parentId":"2"}]`

// pick chooses a file in a field, and does not wait.
func (p *page) pick(field, name string) {
	p.Helper()
	p.do(chromedp.SetUploadFiles(chromedp.CSS("[name="+field+"]"), []string{filepath.Join(p.dir, name)}))
}

func (p *page) upload(name string) {
	p.Helper()
	p.pick("traces", name)
	p.until(`$(".imported h2").textContent.endsWith("` + name + `")`)
	p.settle()
}

func (p *page) importsTraces() {
	p.visit(scenarioLink("policy=none&policy=attempts=2", smallScenario))
	p.check(nil, os.WriteFile(filepath.Join(p.dir, "traces.json"), []byte(zipkinTrace), 0o600))
	p.shell("gzip -k traces.json; echo hello > notes.txt")
	p.upload("notes.txt")
	p.shows(".imported .fault", "notes.txt: this is no trace")
	equal(p, "the scenario, after a wrong file", p.value("scenario"), smallScenario)

	p.upload("traces.json.gz")
	equal(p, "the scenario", p.value("scenario"), p.shell("ebb import traces.json | tee scenario.yaml"))
	p.shows(".imported", "The rate is assumed")
	p.shows(".imported table", "simulated")
	p.shows(".first .caveat", "rests on an assumed capacity")
	p.agreesWithItsCommand("--policy 'as written' --policy none --policy attempts=2 --runs")

	p.press("[name=scenario]", "#")
	edited := p.value("scenario")
	p.enter("sampled", "50%")
	p.press("[name=sampled]", kb.Enter)
	p.shows(".notice", "The one that you had edited is kept")
	p.enter("known", "services: {cart: {workers: 77}}")
	p.click("Drill this system")
	p.shows(".drill .node", "77 workers") // facts that were only typed count too
	p.choose("example", "1")
	equal(p, "the edited import", p.value("scenario"), edited)
	p.choose("example", "0")
	equal(p, "the scenario that it replaced", p.value("scenario"), smallScenario)
	p.has(0, ".imported")
}

func TestImportingTraces(t *testing.T) { newPage(t).importsTraces() }

// Orders is called back by inventory, on another route. In the pause, POST /orders holds every worker.
const routed = `duration: 40s
clients:
  buyers: {rate: 10/s, calls: [{service: orders, route: POST /orders, timeout: 1s, policy: none}]}
  trackers: {rate: 20/s, calls: [{service: orders, route: "GET /orders/:id", timeout: 1s, policy: none}]}
services:
  orders:
    workers: 4
    queue_timeout: 2s
    routes:
      GET /orders/:id: {work: 20ms}
      GET /prices/<id>: {work: 2ms, bypass_workers: true}
      POST /orders:
        work: 30ms
        calls: [{service: inventory, route: reserve, policy: attempts=2, retry_on: [refused, timeout]}]
  inventory:
    workers: 4
    routes:
      reserve: {work: 10ms, write: true, calls: [{service: orders, route: GET /prices/<id>}]}
faults:
  - {service: inventory, route: reserve, kind: pause, at: 10s, for: 10s}
`

func TestTheGraphShowsAStarvedRoute(t *testing.T) {
	p := openLab(t, scenarioLink("policy=&at=15", routed))
	equal(t, "routes", p.text(".system .route-name"), "GET /orders/:id | GET /prices/<id> | POST /orders | reserve")
	equal(t, "calls", p.text(".system .route .callee"), "→ inventory | ← back to orders")
	equal(t, "tags", p.text(".system .route .tags span"), "bypass_workers | write | retry_on refused, timeout | write")
	p.shows(".system .about .tags", "queue_timeout 2s")
	equal(t, "the fault in force", p.text(".system .faults .active"), "reserve: pause at 10s for 10s")
	equal(t, "the starved route", p.texts(".system .route-about .live")[0], "20ms0/s succeed")
	p.has(3, ".system .column")
	p.has(3, ".system path.attempts")
	p.looksRight()

	p.click("Run the drill")
	p.shows(".drill .headline", "recovered from all")
	p.shows(".drill .prose", "the success of orders[GET /orders/:id] falls")
}

func TestAScenarioWithRoutesIsKeptWhole(t *testing.T) {
	p := openLab(t, scenarioLink("policy=none", smallScenario))
	p.set("scenario", routed)
	const policy = "trackers.orders[GET /orders/:id]: attempts=5"
	p.set("policy", policy)
	for _, reopen := range []func(){p.reload, func() { p.visit(p.address()) }} {
		reopen()
		equal(t, "the scenario", p.value("scenario"), routed)
		equal(t, "the policy", p.value("policy"), policy)
		p.has(0, ".fault")
	}
	equal(t, "the file", p.downloaded("Download scenario.yaml", "scenario.yaml"), routed)
	p.agreesWithItsCommand("--policy '" + policy + "'")
}

func TestADrillOfAnUnhealthySystemStopsAtItsVerdict(t *testing.T) {
	const scenario = `{duration: 1s, clients: {web: {rate: 10/s, calls: [db]}}, services: {db: {workers: 1, work: ` +
		`200ms}}}`
	p := openLab(t, scenarioLink("policy=none&drill=true", scenario))
	p.shows(".drill .headline.failed", "even with no fault, it is not healthy")
	p.has(0, ".drill .heat")
	p.has(1, ".drill ebb-plot")
}
