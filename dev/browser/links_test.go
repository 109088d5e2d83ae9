package browser

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// People have kept links like these. Add to them, and never change one.
var keptLinks = []struct{ link, command string }{
	{
		"#v1/channel?protocol=wifi&policy=wifi+attempts=3&bitrate=6&payload=200&stations=5&load=0.75&slots=3000&runs=2&seed=9&speed=64&slot=300" +
			"&sweep=protocol=backoff;policy=ethernet+jitter=none;stations=8;seed=2;slots=500;runs=2",
		"ebb channel --protocol wifi --policy 'wifi attempts=3' --bitrate 6 --payload 200 --stations 5 --load 0.75 " +
			"--slots 3000 --runs 2 --seed 9",
	},
	{
		"#v1/channel?protocol=pure&policy=&bitrate=&payload=&stations=20&load=0.5&slots=1000&runs=2&seed=1&speed=8&slot=0&sweep=",
		"ebb channel --protocol pure --load 0.5 --slots 1000 --runs 2",
	},
	{
		"#v1/storm?clients=90&capacity=7&down=3&tick=20ms&compare=false&selected=2&policy=none&policy=R%26D:+base=50ms+jitter=25%25&runs=4&seed=18446744073709551615",
		"ebb storm --clients 90 --capacity 7 --down 3 --tick 20ms --policy 'R&D: base=50ms jitter=25%' --runs 4 " +
			"--seed 18446744073709551615",
	},
	{
		"#v1/services?selected=1&policy=textbook&runs=2&seed=3&scenario=duration:+5s%0Aclients:%0A++web:+%7Brate:+10/s,+calls:+%5B%7Bservice:+db%7D%5D%7D%0A" +
			"services:%0A++db:+%7Bworkers:+1,+work:+constant+5ms%7D%0A",
		`echo '{duration: 5s, clients: {web: {rate: 10/s, calls: [{service: db}]}}, services: {db: {workers: 1, ` +
			`work: constant 5ms}}}' | ebb sim - --policy textbook --runs 2 --seed 3`,
	},
	{
		"#v1/services?selected=1&policy=as+written&runs=1&seed=1&at=2&drill=true&cell=db+slow&cell-at=20&scenario=duration:+5s%0Aclients:%0A" +
			"++web:+%7Brate:+10/s,+calls:+%5B%7Bservice:+db%7D%5D%7D%0Aservices:%0A++db:+%7Bworkers:+1,+work:+constant+5ms%7D%0A",
		`echo '{duration: 5s, clients: {web: {rate: 10/s, calls: [{service: db}]}}, services: {db: {workers: 1, ` +
			`work: constant 5ms}}}' | ebb sim - --policy 'as written' --runs 1`,
	},
	{
		"#v1/contention?sweep=false&clients=12&selected=1&policy=mine:+base=5ms+attempts=unlimited&runs=3&seed=2",
		"ebb contend --clients 12 --policy 'mine: base=5ms attempts=unlimited' --runs 3 --seed 2",
	},
	{
		"#v1/stability?stations=4&load=0.25&rule=polynomial:3&rule=fixed:0.2&slots=1500&runs=2&seed=6",
		"ebb stability --stations 4 --load 0.25 --rule polynomial:3 --rule fixed:0.2 --slots 1500 --runs 2 --seed 6",
	},
}

func TestKeptLinksStillOpen(t *testing.T) { newPage(t).opensKeptLinks() }

func (p *page) opensKeptLinks() {
	for _, kept := range keptLinks {
		p.visit(kept.link)
		p.agrees(kept.command)
		equal(p, "the address, written again", p.address(), kept.link)
	}
}

// The first release saved work under these keys, and took any label.
func TestSavedWorkStillOpens(t *testing.T) {
	p := openLab(t, "#v1/stability?slots=100")
	second := smallScenario + "name: second\n"
	eval[any](p, `(localStorage.setItem("ebb-lab/scenarios", JSON.stringify(%s)), `+
		`localStorage.setItem("ebb-lab/last/services", %s))`,
		[]string{smallScenario + "name: first\n", second},
		"#v1/services?selected=2&policy=n=2:+attempts=2&policy=api.db:+none&runs=1&seed=1&scenario="+
			url.QueryEscape(second))
	p.reload()
	p.click("Services")
	equal(t, "the drafts", eval[string](p, `$$("[label='Your own'] option").map((e) => e.text).join()`), "first,second")
	equal(t, "the selected policy", p.value("policy"), "api.db: none")
	equal(t, "the scenario", p.downloaded("Download scenario.yaml", "scenario.yaml"), second)
	p.agreesWithItsCommand("--policy 'n 2: attempts=2' --policy 'api.db: none'")
	p.shows(".notice", "“n 2”")
	p.has(0, ".visit")
}

func TestAddressHasEverySetting(t *testing.T) {
	p := openLab(t, "#v1/stability?slots=1000")
	p.set("seed", "8")
	const want = "#v1/stability?stations=2&load=0.75&rule=exponential&rule=polynomial:2&slots=1000&runs=4&seed=8"
	equal(t, "address", p.address(), want)
	link := p.copied("Copy link")
	if !strings.HasPrefix(link, "http://127.0.0.1:") || !strings.HasSuffix(link, "/"+want) {
		t.Errorf("the copied link is %s", link)
	}

	p.tap("Retry storm")
	p.until(`$("h1").textContent === "Retry storm"`)
	p.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	p.until(`$("h1").textContent === "Stability"`)
	p.tap("Retry storm")
	p.until(`$("h1").textContent === "Retry storm"`)
	p.tap("Stability")
	p.until(`$("h1").textContent === "Stability"`)
	p.settle()
	p.agreesWithItsCommand("--seed 8")
}

func TestLinksThatAreNotUnderstood(t *testing.T) {
	p := newPage(t)
	for link, want := range map[string]string{
		"#v2/storm?clients=3":         "newer ebb",
		"#v1/stormy":                  "no tab called “stormy”",
		"#v1/storm?runs=1&weather=up": "“weather”",
		"#elsewhere":                  "not a link",
	} {
		p.visit(link)
		p.shows("header .fault", want)
		equal(t, "the address", p.address(), link)
	}
}
