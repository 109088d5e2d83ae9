package study

import (
	"fmt"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// GaveUpKey is the figure that counts the clients who gave up, in the studies where each client needs one success.
const GaveUpKey = "gave_up"

// ServedEveryone reports whether no client gave up, in any run.
func ServedEveryone(r report.Result) bool { return r.Figure(GaveUpKey).Mean == 0 }

// GaveUp writes how many clients gave up in a run, on average.
func GaveUp(r report.Result) string { return FormatClients(r.Figure(GaveUpKey).Mean) }

// FormatClients writes a mean number of clients. It never rounds a loss to nothing.
func FormatClients(clients float64) string {
	if clients < 1 {
		return fmt.Sprintf("%.2g", clients)
	}
	return report.Tenths.Number(clients)
}
