package study

import (
	"fmt"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/storm"
)

var (
	fewestRequests = contest{"requests", "sent the fewest requests", "requests", report.Tenths.Number}
	soonestServed  = contest{"ticks", "finished first", "time", func(ticks float64) string { return report.Tenths.Number(ticks) + " ticks" }}
	fewestLost     = contest{"gave_up", "lost the fewest", "clients lost", clientsLost}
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
	switch {
	case len(complete) > 1:
		sentences = append(sentences, fmt.Sprintf("Of the %d policies that served everyone, %s", len(complete), outcomes(complete, fewestRequests, soonestServed)))
	case len(complete) == 1:
		sentences = append(sentences, fmt.Sprintf("%q served everyone, with %s requests in %s ticks.",
			complete[0].Name, mean(complete[0], "requests"), mean(complete[0], "ticks")))
	case len(lossy) > 1:
		sentences = append(sentences, "None served everyone; "+outcomes(lossy, fewestLost))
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

func gaveUp(r report.Result) string { return clientsLost(r.Figure("gave_up").Mean) }

// clientsLost never rounds a loss to nothing.
func clientsLost(clients float64) string {
	if clients < 1 {
		return fmt.Sprintf("%.2g", clients)
	}
	return report.Tenths.Number(clients)
}

func mean(r report.Result, key string) string { return report.Tenths.Number(r.Figure(key).Mean) }
