package study

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// Contest compares results on a figure of which less is better, and has the words for the outcome.
type Contest struct {
	Key    string
	Won    string // what the winner did, as in "made the fewest calls"
	About  string // what a tie is on, as in "calls"
	Format func(mean float64) string
}

// Winners ranks two results or more in each of the contests. Its text ends a sentence.
func Winners(results []report.Result, contests ...Contest) string {
	var texts []string
	for _, c := range contests {
		if math.IsNaN(results[0].Figure(c.Key).CI95) {
			return "none can be called best, because one run cannot tell a lead from chance."
		}
		texts = append(texts, c.outcome(results))
	}
	return strings.Join(texts, "; ") + "."
}

// outcome names a winner only if it leads every other result by more than chance.
func (c Contest) outcome(results []report.Result) string {
	leaders := c.leaders(results)
	least := leaders[0].Figure(c.Key).Mean
	if len(leaders) == 1 {
		return fmt.Sprintf("%q %s (%s)", leaders[0].Name, c.Won, c.Format(least))
	}
	who := "all"
	if len(leaders) < len(results) {
		var names []string
		for _, r := range leaders {
			names = append(names, fmt.Sprintf("%q", r.Name))
		}
		who = report.Enumerate(names, "and")
	}
	if least == leaders[len(leaders)-1].Figure(c.Key).Mean {
		return fmt.Sprintf("%s tied on %s (%s)", who, c.About, c.Format(least))
	}
	return fmt.Sprintf("%s were within chance of each other on %s (at best %s)", who, c.About, c.Format(least))
}

// leaders returns the result with the least of the figure, and then those within chance of it.
func (c Contest) leaders(results []report.Result) []report.Result {
	sorted := slices.SortedStableFunc(slices.Values(results), func(a, b report.Result) int {
		return cmp.Compare(a.Figure(c.Key).Mean, b.Figure(c.Key).Mean)
	})
	least := sorted[0].Figure(c.Key)
	return slices.DeleteFunc(sorted, func(r report.Result) bool {
		figure := r.Figure(c.Key)
		chance := math.Hypot(figure.CI95, least.CI95) // the 95% interval of their difference
		return figure.Mean-least.Mean > chance
	})
}
