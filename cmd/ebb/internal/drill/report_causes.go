package drill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

const (
	// mostGroups is the most paragraphs about retries that keep the system down.
	mostGroups = 3
	// A paragraph names up to mostListed calls, and the faults of as many services. JSON and CSV have them all.
	mostListed = 6
)

const (
	byRetries     = "kept down by the retries of "
	withNoRetries = "down even with no retries at all"
	notTraced     = "not traced to a cause, as only the worst of so many failures are"
)

// cause says why a cell failed, to follow "it is".
func (c Cell) cause() string {
	switch {
	case !c.traced:
		return notTraced
	case len(c.blamed) == 0:
		return withNoRetries
	}
	return byRetries + strings.Join(c.blamedNames(), ", ")
}

// sustainedBy is the cause as JSON and CSV give it.
func (c Cell) sustainedBy(separator string) string {
	if !c.Passed() && !c.traced {
		return "?"
	}
	return strings.Join(c.blamedNames(), separator)
}

func (c Cell) blamedNames() []string {
	var names []string
	for _, call := range c.blamed {
		names = append(names, call.Name)
	}
	return names
}

// causes has a paragraph for each group of failures with a like cause. Those
// that retries keep down come first, then those that need none, and then the untraced.
func (d drilled) causes() []string {
	var retried, overloaded, untraced []Cell
	for _, c := range d.failedCells() {
		switch {
		case !c.traced:
			untraced = append(untraced, c)
		case len(c.blamed) == 0:
			overloaded = append(overloaded, c)
		default:
			retried = append(retried, c)
		}
	}
	var paragraphs []string
	add := func(cells []Cell, cause string, withSymptoms bool) {
		if len(cells) == 0 {
			return
		}
		text := fmt.Sprintf("%s, after %s.", cause, faultList(cells))
		if withSymptoms {
			if len(cells) > 1 {
				text += fmt.Sprintf(" The worst is %v.", cells[0].Case)
			}
			text += " " + d.symptoms(cells[0])
		}
		paragraphs = append(paragraphs, text)
	}
	for i, group := range groupByBlame(retried) {
		add(group, byRetries+callList(group), i == 0)
	}
	add(overloaded, withNoRetries, true)
	add(untraced, notTraced, false)
	return paragraphs
}

// groupByBlame puts two failures in one group if they blame the same call, directly or through other failures.
// The groups, and the cells in each, keep the given order. Any groups past mostGroups join the last.
func groupByBlame(cells []Cell) [][]Cell {
	var groups [][]Cell
	for len(cells) > 0 && len(groups) < mostGroups-1 {
		calls := linkedCalls(cells)
		var group, rest []Cell
		for _, c := range cells {
			if calls[c.blamed[0].Name] {
				group = append(group, c)
			} else {
				rest = append(rest, c)
			}
		}
		groups, cells = append(groups, group), rest
	}
	if len(cells) > 0 {
		groups = append(groups, cells)
	}
	return groups
}

// linkedCalls returns the calls that the first cell blames, those that any cell blames along with them, and so on.
func linkedCalls(cells []Cell) map[string]bool {
	calls := map[string]bool{cells[0].blamed[0].Name: true}
	for known := 0; known < len(calls); {
		known = len(calls)
		for _, c := range cells {
			names := c.blamedNames()
			if !slices.ContainsFunc(names, func(name string) bool { return calls[name] }) {
				continue
			}
			for _, name := range names {
				calls[name] = true
			}
		}
	}
	return calls
}

// callList names the calls that some cells blame, the most blamed first.
// Unless every cell blames them all, each has the number of cells that do.
func callList(cells []Cell) string {
	var names []string
	count := map[string]int{}
	for _, c := range cells {
		for _, name := range c.blamedNames() {
			if count[name] == 0 {
				names = append(names, name)
			}
			count[name]++
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(count[b], count[a]) })
	if leastBlamed := names[len(names)-1]; count[leastBlamed] < len(cells) {
		for i, name := range names {
			names[i] = fmt.Sprintf("%s (%s)", name, report.Plural(count[name], "fault"))
		}
	}
	if len(names) > mostListed {
		names = append(names[:mostListed], report.Plural(len(names)-mostListed, "other call"))
	}
	return report.Enumerate(names, "and")
}

// faultList names the cells' faults by their targets, as in "3 faults: db pause, hung; api slow".
func faultList(cells []Cell) string {
	if len(cells) == 1 {
		return cells[0].String()
	}
	var targets []string
	faultsOf := map[string][]string{}
	for _, c := range cells {
		if faultsOf[c.Target] == nil {
			targets = append(targets, c.Target)
		}
		faultsOf[c.Target] = append(faultsOf[c.Target], c.Name)
	}
	var parts []string
	unlisted := len(cells)
	for _, target := range targets[:min(len(targets), mostListed)] {
		// The faults are named in the order of the grid's columns.
		faults := slices.DeleteFunc(slices.Clone(faultNames), func(name string) bool {
			return !slices.Contains(faultsOf[target], name)
		})
		parts = append(parts, target+" "+strings.Join(faults, ", "))
		unlisted -= len(faults)
	}
	if unlisted > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", unlisted))
	}
	return fmt.Sprintf("%d faults: %s", len(cells), strings.Join(parts, "; "))
}
