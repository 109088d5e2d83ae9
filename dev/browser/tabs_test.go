package browser

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const smallScenario = `duration: 40s
clients:
  web:
    rate: 20/s
    calls:
      - {service: api, timeout: 1s, policy: attempts=2}
services:
  api:
    workers: 50
    work: constant 1ms
    calls:
      - {service: db}
  db:
    workers: 1
    work: exponential 20ms
faults:
  - {service: db, kind: pause, at: 10s, for: 3s}
`

var servicesLink = "#v1/services?runs=2&scenario=" + url.QueryEscape(smallScenario)

func TestServices(t *testing.T) {
	const policies = " --policy none --policy textbook --policy default"
	p := openLab(t, servicesLink)
	equal(t, "graph", eval[string](p, `$(".graph").ariaLabel`), "Call graph: web calls api; api calls db")
	p.shows(".node:has(.faults)", "db20ms, 1 workerpause at 10s for 3s")
	p.has(4, "ebb-plot")

	p.set("scenario", strings.Replace(smallScenario, "workers: 1\n", "workres: 1\n", 1))
	equal(t, "the marked line", p.text(".lines .faulty"), "workres: 1")
	p.shows(".footer .fault", "line 14")
	p.shows(".status .fault", "The scenario cannot be run")

	edited := strings.Replace(smallScenario, "20/s", "30/s", 1)
	p.set("scenario", edited, "seed", "2", "runs", "3")
	equal(t, "the download", p.downloaded("Download scenario.yaml", "scenario.yaml"), edited)
	const command = "ebb sim scenario.yaml --runs 3 --seed 2"
	p.agrees(command + policies)
	results := p.results(command + policies)
	equal(t, "verdicts", p.text(".verdict"),
		fmt.Sprint(results["none"]["verdict"], " | ", results["textbook"]["verdict"], " | ",
			results["default"]["verdict"]))

	p.set("policy", "default attempts=5")
	p.agrees(command + policies + " --policy 'mine: default attempts=5'")
	for _, name := range []string{"mine", "none", "default", "textbook"} {
		p.click("Remove " + name)
	}
	p.visit(p.address())
	p.agrees(command)

	p.choose("example", "rate-limited")
	p.agreesWithItsCommand("ebb sim rate-limited")
	p.choose("example", "0")
	equal(t, "one's own text, after a look at an example", eval[string](p, `$("[name=scenario]").value`), edited)
}

func TestContention(t *testing.T) {
	p := openLab(t, "#v1/contention?runs=2&policy=a:+base=10ms+attempts=9&policy=b:+base=50ms+attempts=5")
	const policies = " --policy 'a: base=10ms attempts=9' --policy 'b: base=50ms attempts=5'"
	p.agrees("ebb contend --sweep --runs 2" + policies)
	p.has(2, "ebb-plot")

	p.click("Sweep from 10 to 190 clients")
	p.set("clients", "30", "seed", "4", "runs", "3")
	p.slide("clients", kb.ArrowLeft)
	p.agrees("ebb contend --clients 29 --runs 3 --seed 4" + policies)
	p.click("a")
	p.set("policy", "curve=none")
	p.agreesWithItsCommand("--policy 'a: curve=none' --policy 'b:")
}

func TestStability(t *testing.T) {
	p := openLab(t, "#v1/stability?slots=2000")
	p.agrees("ebb stability --load 0.75 --slots 2000 --runs 4")
	p.inSight(".verdicts")
	p.shows(".verdicts", "Theory: unstable.")
	p.has(1, "ebb-plot")
	p.slide("stations", kb.ArrowRight)
	p.slide("load", kb.ArrowLeft)
	p.agreesWithItsCommand("--stations 3 --load 0.74")

	p.set("stations", "10", "load", "0.2", "slots", "3000", "runs", "2", "seed", "5", "parameter", "1.5")
	p.click("Add a rule")
	const command = "ebb stability --stations 10 --load 0.2 --slots 3000 --runs 2 --seed 5"
	p.agrees(command + " --rule exponential --rule polynomial:1.5 --rule fixed:0.15")
	p.shows(".verdicts", "fixed:0.15turned away")
	p.click("Remove rule 1")
	p.choose("rule", "exponential")
	p.agrees(command + " --rule exponential --rule fixed:0.15")
}
