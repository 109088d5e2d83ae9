package browser

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
)

// shell runs a command line of ebb's as a user who pasted it would.
func (p *page) shell(line string) string {
	p.Helper()
	self := ebb()
	cmd := exec.Command("sh", "-c", `ebb() { "$0" "$@"; }; `+line, self.Path)
	var complaint strings.Builder
	cmd.Env, cmd.Dir, cmd.Stderr = self.Env, p.dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		p.Fatalf("%s: %v: %s", line, err, &complaint)
	}
	return string(out)
}

// results are a command's JSON results, by name and point.
func (p *page) results(command string) map[string]map[string]any {
	p.Helper()
	var report struct{ Results []map[string]any }
	p.check(nil, json.Unmarshal([]byte(p.shell(command+" --json")), &report))
	results := map[string]map[string]any{}
	for _, result := range report.Results {
		name := fmt.Sprint(result["name"])
		for _, point := range []string{"load", "clients", "stations", "target", "fault"} {
			if value, ok := result[point]; ok {
				name += fmt.Sprint(" ", value)
			}
		}
		results[name] = result
	}
	return results
}

// agrees checks every figure in the lab, apart from the channel's sweeps, against the command.
func (p *page) agrees(command string) {
	p.Helper()
	p.has(0, ".fault")
	p.figuresAgree("[data-figure]:not(.sweep *)", command)
}

// agreesWithItsCommand also checks the command that the page offers, which must hold these words.
func (p *page) agreesWithItsCommand(words string) {
	p.Helper()
	const offered = ".command:not(.sweep *, .drill *) code"
	p.shows(offered, words)
	p.agrees(p.text(offered))
}

type shownFigure struct{ Result, Figure, Mean, Interval string }

const readFigure = `(e) => ({Result: e.dataset.result, Figure: e.dataset.figure, Mean: e.children[0].textContent, ` +
	`Interval: e.children[1].textContent})`

func (p *page) figuresAgree(selector, command string) {
	p.Helper()
	p.cellsAgree(eval[[]shownFigure](p, `$$(%s).map(`+readFigure+`)`, selector), command)
}

func (p *page) cellsAgree(cells []shownFigure, command string) {
	p.Helper()
	results := p.results(command)
	shown := map[string]bool{}
	for _, cell := range cells {
		shown[cell.Result+"/"+cell.Figure] = true
		figure, exists := results[cell.Result][cell.Figure].(map[string]any)
		interval, hasInterval := strings.CutPrefix(cell.Interval, " ±")
		if exists != (cell.Mean != "–") || exists && !roundsTo(figure["mean"], cell.Mean) ||
			hasInterval && !roundsTo(figure["ci95"], interval) {
			p.Errorf("%s: the page shows %+v, and the command gives %v", command, cell, figure)
		}
	}
	for name, result := range results {
		for key, value := range result {
			if _, isFigure := value.(map[string]any); isFigure && !shown[name+"/"+key] {
				p.Errorf("%s: the page lacks %s of %s", command, key, name)
			}
		}
	}
}

// roundsTo reports whether the text is the value, to as many places as the text has.
func roundsTo(value any, text string) bool {
	number, isNumber := value.(float64)
	shown, err := strconv.ParseFloat(text, 64)
	_, places, _ := strings.Cut(text, ".")
	return isNumber && err == nil && math.Abs(number-shown) <= 0.500001*math.Pow10(-len(places))
}
