package browser

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// replayAgrees checks the animation against a run that ends at the slot shown.
func (p *page) replayAgrees(command string) {
	p.Helper()
	command += " --runs 1 --slots " + p.text("[data-running=slot]")
	for _, result := range p.results(command) {
		keys := eval[[]string](p, `$$("[data-running]").slice(1).map((e) => e.dataset.running)`)
		if _, hasOverhead := result["overhead"]; len(keys) < 4 || slices.Contains(keys, "overhead") != hasOverhead {
			p.Errorf("%s: the animation shows %v", command, keys)
		}
		for _, key := range keys {
			figure, _ := result[key].(map[string]any)
			if shown := p.text("[data-running=" + key + "]"); !roundsTo(figure["mean"], shown) {
				p.Errorf("%s: the animation shows %s %s, and the command gives %v", command, key, shown, figure)
			}
		}
	}
}

func (p *page) strip() string {
	return eval[string](p, `$$(".lanes .strip i").map((i) => ({success: "#", collision: "x", idle: `+
		`"."})[i.className] ?? "").join("")`)
}

func TestChannelOnArrival(t *testing.T) {
	p := openLab(t, "")
	p.shows(".duo .legend", "theory: slotted ALOHAtheory: pure ALOHA")
	p.shows(".choices label:has(:checked)", "Binary exponential backoff")
	p.agrees("ebb channel --slots 100000 --runs 4")
	p.replayAgrees("ebb channel")
	p.has(20, ".windows li")
	equal(t, "slots in the strip", len(p.strip()), 64)
	printed := p.shell("ebb channel --runs 1 --slots " + p.text("[data-running=slot]"))
	if !strings.Contains(printed, p.strip()) {
		t.Errorf("the strip %s is not the command's:\n%s", p.strip(), printed)
	}
}

func TestChannelProtocols(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=3000&runs=2&slot=250")
	p.slide("stations", kb.ArrowLeft)
	p.slide("load", strings.Repeat(kb.ArrowRight, 3))
	p.agreesWithItsCommand("--stations 19 --load 0.33")
	p.set("stations", "60", "load", "0.9", "seed", "3", "slots", "4000", "runs", "3")
	p.has(50, ".windows li")
	const crowd = " --stations 60 --load 0.9 --seed 3"
	for _, protocol := range []struct{ title, flags, note string }{
		{"Pure ALOHA", "--protocol pure", "different questions"},
		{"Slotted ALOHA", "--protocol slotted", "start of a slot"},
		{"Backoff, no randomness", "--policy 'ethernet jitter=none'", "wait in step"},
		{"Backoff, no doubling", "--policy 'ethernet curve=constant'", "stays at two slots"},
		{"Binary exponential backoff", "", "different question"},
		{"Ethernet", "--protocol ethernet", "listen before"},
		{"Wi-Fi", "--protocol wifi --policy wifi", "A radio"},
	} {
		p.click(protocol.title)
		p.shows(".rest .prose", protocol.note)
		p.agrees("ebb channel --slots 4000 --runs 3 " + protocol.flags + crowd)
		p.replayAgrees("ebb channel " + protocol.flags + crowd)
	}
	p.looksRight() // with its sixth figure, the overhead
	p.set("bitrate", "6", "payload", "100", "policy", "wifi attempts=2")
	p.agrees("ebb channel --slots 4000 --runs 3 --protocol wifi --bitrate 6 --payload 100 --policy 'wifi attempts=2'" +
		crowd)
}

func TestLessonByKeyboard(t *testing.T) {
	p := openLab(t, "#v1/channel?load=0.5&slots=5000&runs=2")
	p.press(".rest summary", kb.Enter)
	for _, cause := range []string{"window stays at 2 slots", "retry in step"} {
		p.press("[name=protocol]:checked", kb.ArrowUp)
		p.shows(".rest .prose", cause)
		p.has(1, "[data-figure=fairness]") // "More figures" stays open
	}
}

func TestLanesShowWindowsDouble(t *testing.T) {
	// Two stations that always have a frame, and no jitter: they collide in slots 0, 2 and 6.
	const link = "#v1/channel?stations=2&load=2&policy=ethernet+jitter=none&slots=100&slot="
	p := newPage(t)
	for slot, want := range map[string]string{"1": "2 | 2", "4": "4 | 4", "10": "8 | 8"} {
		p.visit(link + slot)
		equal(t, "windows at slot "+slot, p.text(".windows span"), want)
	}
	p.visit(link + "10")
	equal(t, "strip", p.strip(), "x.x...x...")
	equal(t, "waits", eval[string](p, `$(".lanes path.waiting").getAttribute("d")`),
		"M55 0.5H56M57 0.5H60M61 0.5H64M55 1.5H56M57 1.5H60M61 1.5H64")
}

func TestRunPauseAndReset(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=1000&load=1")
	p.click("Reset")
	equal(t, "after Reset", p.text("[data-running]"), "0 | – | – | – | 0")
	equal(t, "strip", p.strip(), "")

	p.choose("speed", "512")
	p.tap("Run")
	p.until(`Number($("[data-running=slot]").textContent) > 700`) // past the first stretch that was fetched
	p.click("Pause")
	p.replayAgrees("ebb channel --load 1")
	figures, strip := p.text("[data-running]"), p.strip()

	p.visit(p.address())
	equal(t, "figures from the link", p.text("[data-running]"), figures)
	equal(t, "strip from the link", p.strip(), strip)

	p.visit("#v1/channel?slots=1000&slot=19990&speed=512")
	p.tap("Run")
	p.until(`$(".duo").textContent.includes("The replay ends here")`)
	p.shows("button.primary", "Run")
}

func TestEarlierSweepsStayForComparison(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=2000&runs=3")
	p.click("Sweep the load")
	p.click("Pure ALOHA")
	p.click("Sweep the load")
	const legend = "these settings | Binary exponential backoff, 20 stations | Pure ALOHA, 20 stations | theory: " +
		"slotted ALOHA | theory: pure ALOHA"
	for range 2 {
		equal(t, "legend", p.text(".chart + .legend li"), legend)
		p.figuresAgree(".sweep:first-child [data-figure]", "ebb channel --sweep --slots 2000 --runs 3")
		p.figuresAgree(".sweep:last-child [data-figure]", "ebb channel --sweep --slots 2000 --runs 3 --protocol pure")
		p.visit(p.address())
	}

	p.press("ebb-plot", kb.End)
	last := p.results("ebb channel --sweep --slots 2000 --runs 3 --protocol pure")["pure 2"]["throughput"].(map[string]any)
	mean, interval, _ := strings.Cut(p.texts(".tip b")[2], " ±")
	if !roundsTo(last["mean"], mean) || !roundsTo(last["ci95"], interval) {
		t.Errorf("the chart has %s ±%s at load 2, and the command %v", mean, interval, last)
	}

	p.click("Clear")
	p.has(3, ".chart + .legend li")
	p.has(0, ".sweep")
}

func TestStepAndSpeed(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=1000&slot=254&speed=2")
	for range 4 {
		p.click("Step")
	}
	equal(t, "slot", p.text("[data-running=slot]"), "258")
	p.replayAgrees("ebb channel")
	p.click("Ethernet")
	equal(t, "speed", p.value("speed"), "2")
}

func TestChannelSaysOnlyWhatHolds(t *testing.T) {
	p := openLab(t, "#v1/channel?slots=1000&stations=1")
	const dashes = `$$(".chart + .legend li").filter((e) => e.textContent.endsWith("ALOHA")).map((e) => ` +
		`e.textContent + e.querySelector("path").getAttribute("stroke-dasharray")).join()`
	before := eval[string](p, dashes)
	p.click("Slotted ALOHA")
	equal(t, "the lines of theory", eval[string](p, dashes), before)
	p.click("Sweep the load")
	equal(t, "the sweep's name", p.text(".sweep > summary"), "Slotted ALOHA, 1 station")

	p.click("Ethernet")
	p.set("policy", "ethernet jitter=none")
	p.shows(".rest .prose", "as your policy says")
	p.click("Wi-Fi")
	p.click("Undo")
	p.agreesWithItsCommand("--protocol ethernet --policy 'ethernet jitter=none'")
}
