package study

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// contest is a figure of which less is better, and the words for it.
type contest struct {
	key   string
	won   string // what the winner did
	about string // what a tie is on
	shown func(mean float64) string
}

// leaders are the results with the least of a figure, or within chance of the least. The least comes first.
func leaders(results []report.Result, key string) []report.Result {
	sorted := slices.SortedStableFunc(slices.Values(results), func(a, b report.Result) int { return cmp.Compare(a.Figure(key).Mean, b.Figure(key).Mean) })
	least := sorted[0].Figure(key)
	return slices.DeleteFunc(sorted, func(r report.Result) bool {
		e := r.Figure(key)
		return e.Mean-least.Mean > math.Hypot(e.CI95, least.CI95) // the 95% interval of their difference
	})
}

// outcome names a winner only if it leads every other by more than chance.
func (c contest) outcome(results []report.Result) string {
	best := leaders(results, c.key)
	least, most := best[0].Figure(c.key).Mean, best[len(best)-1].Figure(c.key).Mean
	if len(best) == 1 {
		return fmt.Sprintf("%q %s (%s)", best[0].Name, c.won, c.shown(least))
	}
	who := "all"
	if len(best) < len(results) {
		var names []string
		for _, r := range best {
			names = append(names, fmt.Sprintf("%q", r.Name))
		}
		who = strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
	}
	if least == most {
		return fmt.Sprintf("%s tied on %s (%s)", who, c.about, c.shown(least))
	}
	return fmt.Sprintf("%s were within chance of each other on %s (at best %s)", who, c.about, c.shown(least))
}

// outcomes ranks two results or more, to end a sentence.
func outcomes(results []report.Result, contests ...contest) string {
	var texts []string
	for _, c := range contests {
		if math.IsNaN(results[0].Figure(c.key).CI95) {
			return "none can be called best, because one run cannot tell a lead from chance."
		}
		texts = append(texts, c.outcome(results))
	}
	return strings.Join(texts, "; ") + "."
}
