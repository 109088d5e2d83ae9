package study

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/storm"
)

// stormStory says what happened, from the figures alone.
func stormStory(c storm.Config, results []report.Result) string {
	var complete, lossy []report.Result
	for _, r := range results {
		if servedEveryone(r) {
			complete = append(complete, r)
		} else {
			lossy = append(lossy, r)
		}
	}
	var sentences []string
	if len(lossy) > 0 {
		var losses []string
		for _, r := range lossy {
			losses = append(losses, fmt.Sprintf("%s under %q", gaveUp(r), r.Name))
		}
		sentences = append(sentences, fmt.Sprintf("Of %s, some gave up: %s.", plural(c.Clients, "client"), strings.Join(losses, ", ")))
	}
	if len(complete) > 0 {
		cheapest, fastest := least(complete, "requests"), least(complete, "ticks")
		switch {
		case len(complete) == 1:
			sentences = append(sentences, fmt.Sprintf("%q served everyone, with %s requests in %s ticks.",
				cheapest.Name, mean(cheapest, "requests"), mean(cheapest, "ticks")))
		case cheapest.Name == fastest.Name:
			sentences = append(sentences, fmt.Sprintf("Of the %d policies that served everyone, %q sent the fewest requests (%s) and finished first (%s ticks).",
				len(complete), cheapest.Name, mean(cheapest, "requests"), mean(fastest, "ticks")))
		default:
			sentences = append(sentences, fmt.Sprintf("Of the %d policies that served everyone, %q sent the fewest requests (%s), and %q finished first (%s ticks).",
				len(complete), cheapest.Name, mean(cheapest, "requests"), fastest.Name, mean(fastest, "ticks")))
		}
	}
	return strings.Join(sentences, " ")
}

func stormTheory(c storm.Config) string {
	text := fmt.Sprintf("Theory, for m clients and capacity c: no policy serves everyone in under m/c = %s after the server is back, or %d in all. "+
		"Retrying on every tick without limit costs %.0f requests from then on, about m²/(2c).",
		plural(c.FewestTicks(), "tick"), c.Down+c.FewestTicks(), c.HerdRequests())
	if c.Doublings() > 0 {
		text += fmt.Sprintf(" A window that doubles gets the load under capacity after about log₂(m/c) = %.1f failures.", c.Doublings())
	}
	return text
}

// servedEveryone reports whether no client gave up, in any run.
func servedEveryone(r report.Result) bool { return r.Figure("gave_up").Mean == 0 }

// gaveUp is the mean number of clients that gave up, never rounded to nothing.
func gaveUp(r report.Result) string {
	if rare := r.Figure("gave_up").Mean; rare < 1 {
		return fmt.Sprintf("%.2g", rare)
	}
	return mean(r, "gave_up")
}

func mean(r report.Result, key string) string { return report.Tenths.Number(r.Figure(key).Mean) }

// least is the result with the lowest mean of a figure.
func least(results []report.Result, key string) report.Result {
	return slices.MinFunc(results, func(a, b report.Result) int { return cmp.Compare(a.Figure(key).Mean, b.Figure(key).Mean) })
}
