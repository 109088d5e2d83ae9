package browser

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// holdRuns keeps every later run from starting until release is called.
func (p *page) holdRuns() (release func()) {
	eval[any](p, `((real, held) => (window.fetch = async (url, options) => (url.endsWith("/run") && await held, real(url, options)), null))(
		fetch, new Promise((resolve) => (window.release = resolve)))`)
	return func() {
		eval[any](p, "(release(), null)")
		p.settle()
	}
}

func TestOwnScenariosAreKept(t *testing.T) {
	p := openLab(t, servicesLink+"&policy=none&runs=1")
	first, second := smallScenario+"name: first\n", smallScenario+"name: second\n"
	p.set("scenario", first)
	p.set("scenario", second)       // pasted over the first
	p.press("[name=scenario]", "#") // a mere edit
	second += "#"
	p.choose("example", "quick-flaky")
	for _, leave := range []func(){
		p.reload,
		func() { p.click("Stability"); p.travel(-1) },
		func() { p.follow("#v1/services?policy=none&runs=1") },
	} {
		leave()
		equal(t, "one's own", eval[string](p, `$$("[label='Your own'] option").map((e) => e.text).join()`),
			"untitled,first,second")
	}
	p.choose("example", "1")
	equal(t, "the first", p.value("scenario"), first)
	p.doubleClick("Delete")
	equal(t, "after Delete", p.value("scenario"), second)
	p.click("Undo")
	equal(t, "after Undo", p.value("scenario"), first)
}

func TestEveryTabsWorkSurvives(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1")
	p.set("clients", "77")
	p.click("Stability")
	p.set("slots", "500")
	p.reload()
	p.click("Retry storm")
	equal(t, "after a reload in another tab", p.value("clients"), "77")

	p.set("clients", "78")
	p.travel(-2)
	equal(t, "Back, past an edit", p.value("clients"), "78")
	p.travel(2)
	equal(t, "Forward again", p.value("clients"), "78")

	// The address bar has had no time to take these.
	p.enter("seed", "5")
	p.enter("seed", "56")
	p.reload()
	equal(t, "the last keys", p.value("seed"), "56")

	eval[any](p, `location.hash = "#v1/storm?clients=9&runs=1"`)
	p.until(`$("[name=clients]").value === "9"`)
	equal(t, "a link's own settings", p.value("seed"), "1")
	p.travel(-1)
	equal(t, "Back from a link", p.value("clients"), "78")

	other := newPage(t)
	other.follow("")
	other.click("Retry storm")
	equal(t, "in a new window", other.value("clients"), "78")
	other.doubleClick("Start over")
	equal(t, "after Start over", other.value("clients"), "200")
	other.click("Undo")
	equal(t, "after Undo", other.value("clients"), "78")
	other.click("Start over")
	other.set("clients", "79")
	other.has(0, ".notice button")
}

func TestALinkLeavesOnesOwnWorkAlone(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1")
	p.set("policy", "attempts=7")
	const link = "#v1/storm?runs=1&policy=none&policy=textbook"
	ownPolicy := func() string {
		p.follow("")
		p.click("Retry storm")
		return p.value("policy")
	}
	p.follow(link)
	p.click("none")
	p.set("policy", "attempts=8")
	equal(t, "after a link", ownPolicy(), "attempts=7")
	p.follow(link)
	p.click("Keep this instead")
	equal(t, "after keeping it", ownPolicy(), "textbook")
}

func TestAStoppedSweepHoldsUpNoOther(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=1000&runs=1&protocol=slotted&slot=900")
	release := p.holdRuns()
	p.tap("Sweep the load")
	p.until(`$(".inline .working").checkVisibility()`)
	p.tap("Stop")
	release()
	p.click("Sweep the load")
	p.click("Pure ALOHA")
	p.has(1, ".sweep")
	p.shows(".chart + .legend", "theory: slotted ALOHA, 20 stations")
	equal(t, "the paused animation", p.text("[data-running=slot]"), "900")
}

func TestWorkIsKeptWhereStorageIsBlocked(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1")
	eval[any](p, `(Storage.prototype.setItem = () => { throw new DOMException("full", "QuotaExceededError") }, null)`)
	p.set("clients", "77")
	p.shows(".notice", "copy its link")
	p.click("Stability")
	p.click("Retry storm")
	equal(t, "clients", p.value("clients"), "77")
	p.reload()
	equal(t, "clients, after a reload", p.value("clients"), "77")
}

func TestWhatIsTakenAwayIsWhatIsOnScreen(t *testing.T) {
	p := openLab(t, servicesLink+"&policy=none")
	release := p.holdRuns()
	edited := strings.Replace(smallScenario, "20/s", "21/s", 1)
	p.enter("policy", "attempts=7")
	p.enter("scenario", edited)
	const command = "ebb sim scenario.yaml --policy none --policy 'mine: attempts=7' --runs 2 --seed 1"
	equal(t, "the command, during the run", p.copied("Command"), command)
	equal(t, "the file, during the run", p.downloaded("Download scenario.yaml", "scenario.yaml"), edited)
	equal(t, "what cannot be had yet", p.text(".command button:disabled"), "Download CSV")
	release()
	p.agrees(command)
	p.has(0, ".command button:disabled")

	p.set("policy", "attempts=lots")
	equal(t, "the command, after a fault", p.copied("Copy command"), strings.Replace(command, "7", "lots", 1))
	equal(t, "what cannot be had", p.text("button:disabled"), "Go | Download CSV")
	equal(t, "stale verdicts",
		eval[int](p, `$$(".verdict, .verdicts").filter((e) => e.checkVisibility({visibilityProperty: true})).length`), 0)
}

func TestPoliciesAreNotLost(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1&policy=none&policy=default&policy=textbook&policy=a:+attempts=2&policy=b:+attempts=3&policy=c:+attempts=4&policy=d:+attempts=5&policy=e:+attempts=6")
	names := func() string { return p.text(".choices label") }
	const all = "none | default | textbook | a | b | c | d | e"
	p.doubleClick("Remove a")
	equal(t, "after a double click", names(), strings.Replace(all, " a |", "", 1))
	p.click("Undo")
	equal(t, "after Undo", names(), all)

	p.click("textbook")
	p.set("policy", "textbook attempts=9")
	equal(t, "after an edit of a full list", names(), strings.Replace(all, "textbook", "mine", 1))
	p.shows(".notice", "taken the place of “textbook”")
	for _, pasted := range []string{"ours: base=50ms", "--policy 'ours: base=50ms'"} {
		p.set("policy", "none", "policy", pasted)
		p.agreesWithItsCommand("--policy 'ours: base=50ms'")
	}
	p.set("label", "b")
	equal(t, "after taking another's name", names(), strings.Replace(all, "textbook", "b 2", 1))
	p.click("Compare all policies")
	p.has(8, "ebb-plot")
}

func TestAPolicyMeansWhatItDoesInTheCommand(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1")
	p.set("policy", "# agreed: in May\nbase=50ms # the first wait\nattempts=5\n")
	p.agreesWithItsCommand("--policy 'mine: base=50ms attempts=5'")

	// Two policies for one call have the same label, and neither may become one for all the calls.
	p.visit(servicesLink + "&policy=api.db:+none&policy=none&selected=2")
	p.set("policy", "api.db: attempts=5")
	p.shows(".command code", "--policy 'api.db: none' --policy none --policy 'api.db: attempts=5'")
	p.reload()
	equal(t, "the text", p.value("policy"), "api.db: attempts=5")
	p.has(0, ".fault")
	p.set("policy", "attempts=5")
	p.shows(".command code", "--policy none --policy 'mine: attempts=5'")
	p.set("label", "my.own")
	p.reload()
	equal(t, "a name with a dot", p.value("label")+"/"+p.value("policy"), "my.own/attempts=5")
	p.shows(".scope", "every call")

	p.set("scenario", strings.ReplaceAll(smallScenario, "db", "store"))
	p.shows(".set-aside", "api.db: none")
	p.has(0, ".fault")
	p.choose("example", "0")
	p.shows(".command code", "--policy 'api.db: none'")
}

func TestADrillDoesNotStopUnannounced(t *testing.T) {
	p := openLab(t, servicesLink+"&policy=none&policy=textbook&selected=2")
	release := p.holdRuns()
	p.tap("Run the drill")
	p.tap("none")
	release()
	p.shows(".notice", "The drill has stopped")
	p.click("Run the drill")
	equal(t, "the notice, over a finished drill", p.text(".notice"), "")
}

func TestASweepOutlastsAChangeOfProtocol(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=1000&runs=2")
	release := p.holdRuns()
	p.tap("Sweep the load")
	p.tap("Pure ALOHA")
	p.tap("Sweep the load")
	p.tap("Slotted ALOHA")
	p.shows(".duo", "Sweeps still to come: 2")
	release()
	equal(t, "sweeps", p.text(".sweep > summary"), "Binary exponential backoff, 20 stations | Pure ALOHA, 20 stations")

	p.set("seed", "x")
	p.click("Sweep the load")
	p.shows(".notice", `cannot be run: seed "x"`)
	p.doubleClick("Clear")
	p.click("Undo")
	p.has(2, ".sweep")
}

func TestALinkCopiedDuringPlayHasItsSlot(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=1000&slot=0&speed=64")
	eval[any](p, `addEventListener("click", () => (window.slot = $("[data-running=slot]").textContent), true)`)
	p.tap("Run")
	p.until(`Number($("[data-running=slot]").textContent) > 10`)
	_, query, _ := strings.Cut(p.copied("Copy link"), "?")
	settings, err := url.ParseQuery(query)
	p.check(nil, err)
	equal(t, "slot", settings.Get("slot"), eval[string](p, "window.slot"))
}

func TestFocusOutlastsARun(t *testing.T) {
	p := openLab(t, "#v1/contention?sweep=false&runs=1&clients=10")
	for _, selector := range []string{"figure:last-child ebb-plot", ".command button"} {
		release := p.holdRuns()
		p.enter("seed", p.value("seed")+"1")
		eval[any](p, "$(%s).focus()", selector)
		release()
		equal(t, selector+" has the focus", eval[bool](p, "document.activeElement === $(%s)", selector), true)
	}
	release := p.holdRuns()
	p.enter("seed", "2")
	p.until(`$(".working").checkVisibility()`)
	eval[any](p, `$(".working button").focus()`)
	release()
	p.do(chromedp.KeyEvent(kb.Tab))
	equal(t, "Tab, from where Stop was", eval[string](p, "document.activeElement.localName"), "ebb-plot")
}

func TestThePageCarriesOnAfterARestart(t *testing.T) {
	p := newPage(t)
	home, stop, err := startLab("127.0.0.1:0")
	p.check(nil, err)
	p.home = func() (string, error) { return home, nil }
	p.visit("#v1/storm?runs=1")
	p.offline.Store(true)
	stop()
	p.enter("policy", "attempts=4")
	p.until(`$(".status .fault").textContent.includes("does not answer")`)

	_, _, err = startLab(strings.Trim(strings.TrimPrefix(home, "http:"), "/"))
	p.check(nil, err)
	p.until(`!$("[data-state=stale]")`)
	p.settle()
	p.agreesWithItsCommand("mine: attempts=4")
	p.has(3, ".waits i")
}
