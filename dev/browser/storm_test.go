package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const fullJitter = "'full jitter: base=200ms jitter=full attempts=10 cap=6.4s'"

func TestStormControls(t *testing.T) {
	p := openLab(t, "#v1/storm")
	p.agrees("ebb storm --runs 50 --policy " + fullJitter)
	p.shows(".legend", "servedrejectedcapacity, 20")

	p.set("runs", "5", "seed", "7", "tick", "50ms")
	p.slide("clients", kb.End)
	p.slide("capacity", kb.ArrowRight+kb.ArrowRight)
	p.slide("down", kb.Home)
	p.agrees("ebb storm --clients 500 --capacity 22 --down 1 --tick 50ms --runs 5 --seed 7 --policy " + fullJitter)

	p.set("clients", "900", "capacity", "70", "down", "25")
	for name, note := range map[string]string{
		"next tick": "on every tick", "no jitter": "one wave", "full jitter": "between zero",
		"equal jitter": "half of the ceiling", "decorrelated": "three times",
	} {
		p.click(name)
		p.shows(".rest .prose", note)
		p.agreesWithItsCommand("--clients 900 --capacity 70 --down 25 --tick 50ms --policy '" + name)
	}

	p.click("Compare all policies")
	const all = "ebb storm --clients 900 --capacity 70 --down 25 --tick 50ms --runs 5 --seed 7"
	p.agrees(all)
	p.has(5, "ebb-plot")
	equal(t, "CSV", p.downloaded("Download CSV", "ebb-storm.csv"), p.shell(all+" --csv"))
	equal(t, "the copied command's CSV", p.shell(p.copied("Copy command")+" --csv"), p.shell(all+" --csv"))

	// The same place in each chart is the same tick.
	ticks := map[string]bool{}
	for i := range 5 {
		ticks[eval[string](p, `((plot) => (plot.focus(), plot.dispatchEvent(new KeyboardEvent("keydown", {key: "Home"})),
			plot.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"})), plot.querySelector(".u-cursor-x").style.transform))($$("ebb-plot")[%s])`, i)] = true
	}
	equal(t, "places of tick 1", len(ticks), 1)
}

func TestChartReadsItsValuesByKeyboard(t *testing.T) {
	p := openLab(t, "#v1/storm?selected=1&runs=1")
	p.press("ebb-plot", strings.Repeat(kb.ArrowRight, 8))
	equal(t, "tick 7", p.text(".tip p, .tip b"), "tick: 7 | 20 | 160 | 20")
	equal(t, "the readout is clear of the plot",
		eval[bool](p, `$(".tip").getBoundingClientRect().top >= $(".u-over").getBoundingClientRect().bottom`), true)
}

func TestPolicyEditor(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=3")
	p.has(9, ".waits i")

	p.set("policy", "base=50ms jitter=equal attempts=4")
	equal(t, "waits", p.text(".waits li span:last-child"), "25ms – 50ms | 50ms – 100ms | 100ms – 200ms")
	equal(t, "the last bar",
		eval[string](p, `["from", "mean", "to"].map((part) => Number($(".waits li:last-child `+
			`i").style.getPropertyValue("--" + part)).toFixed(2)).join()`), "0.50,0.75,1.00")
	p.shows(".choices", "full jitter×equal jitter×decorrelated×mine×")
	p.agrees("ebb storm --runs 3 --policy 'mine: base=50ms jitter=equal attempts=4'")
	equal(t, "text", p.copied("Text"), "base=50ms jitter=equal attempts=4")
	equal(t, "Go", p.copied("Go"), "ebb.Policy{Base: 50 * time.Millisecond, Jitter: ebb.EqualJitter, Attempts: 4}")
	p.agrees(p.copied("Command"))
	p.click("In words")
	p.shows(".editor .prose", "up to 4 attempts")
	p.click("What to type")
	p.shows(".keys", "decorrelated")

	p.press("textarea", " cpa=1s")
	p.shows("#policy-fault", `did you mean "cap"`)
	p.has(1, ".first [data-state=stale]")
	p.press("textarea", strings.Repeat(kb.Backspace, 6)+"cap=60ms")
	p.set("label", "ours")
	p.agrees("ebb storm --runs 3 --policy 'ours: base=50ms jitter=equal attempts=4 cap=60ms'")

	p.choose("add", "textbook")
	p.click("Add")
	p.agrees("ebb storm --runs 3 --policy textbook")
	p.click("Remove textbook")
	p.agreesWithItsCommand("ours:")
	p.click("Add")
	p.agrees("ebb storm --runs 3 --policy 'mine: default'")
}

func TestBadValuesAreExplained(t *testing.T) {
	p := openLab(t, "#v1/storm?runs=1")
	p.set("clients", "5000000")
	p.shows(".status .fault", "from 1 to 100000 in the lab")
	p.set("clients", "30", "tick", "soon")
	p.shows(".status .fault", `tick "soon"`)
	p.set("tick", "1s", "seed", "x")
	p.shows(".status .fault", `seed "x": it must be a whole number`)
	p.set("seed", "1")
	p.agreesWithItsCommand("--clients 30")
}

func TestLongRunShowsProgressAndIsCancelled(t *testing.T) {
	p := openLab(t, "#v1/storm?compare=true&runs=1&clients=20&capacity=5000")
	const working = `$(".working").checkVisibility() && $(".working").textContent.includes("% done")`
	p.enter("clients", "20000")
	p.enter("runs", "1000")
	p.until(working)
	p.click("Stop")
	p.shows(".status .fault", "Stopped")
	p.tap("Run again")
	p.until(working)

	// More than the server runs at once: each must end when the next begins.
	for _, seed := range []string{"2", "3", "4", "5", "6"} {
		before := eval[int](p, `performance.getEntriesByType("resource").length`)
		p.enter("seed", seed)
		p.await("the run to be dropped", func() bool {
			return eval[int](p, `performance.getEntriesByType("resource").length`) > before
		})
	}
	p.set("runs", "2", "clients", "40")
	p.has(0, ".working")
	p.agrees("ebb storm --clients 40 --capacity 5000 --runs 2 --seed 6")
}
