//go:build !js

package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/explain/export"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// explanationText lays out an explanation for a terminal: the policy, its sentences, its table of waits, and its
// source.
func explanationText(e *Explanation, t report.Terminal) string {
	blocks := []string{e.Resolved + "\n"}
	var sentences string
	for _, sentence := range e.Words {
		sentences += t.Wrap(sentence)
	}
	blocks = append(blocks, sentences)
	if len(e.Retries) > 0 {
		rows := [][]string{{"retry", "shortest wait", "mean", "longest"}}
		for _, r := range e.Retries {
			rows = append(rows,
				[]string{strconv.Itoa(r.Number), r.Shortest.String(), r.Mean.String(), r.Longest.String()})
		}
		if e.More {
			rows = append(rows, []string{"…", "", "", ""})
		}
		blocks = append(blocks, report.Table(rows), t.Wrap(totalsText(e)))
	}
	if e.Source != "" {
		notes := t.Wrap("Source: " + e.Source)
		for _, note := range e.Notes {
			notes += t.Wrap("Note: " + note)
		}
		blocks = append(blocks, notes)
	}
	return strings.Join(blocks, "\n")
}

// totalsText says how long a call takes whose attempts all fail.
func totalsText(e *Explanation) string {
	switch {
	case e.WorstWait == nil && e.Attempts == nil:
		return "If every attempt fails, the call goes on until its caller stops it."
	case e.WorstWait == nil:
		return "There are too many different waits to add up."
	}
	text := fmt.Sprintf("If every attempt fails, the total wait is %v in the worst case", *e.WorstWait)
	if e.ExpectedWait != nil {
		text += fmt.Sprintf(", and %v is expected", *e.ExpectedWait)
	}
	if e.WorstCall != nil {
		text += fmt.Sprintf(". With attempts that run to their timeout, and any wait for a guard, the call takes "+
			"at most %v, unless a server asks for a longer wait", *e.WorstCall)
	}
	return text + "."
}

// changeLines describes the changes that a tool forces on a policy. Those that have one reason share a line.
func changeLines(changes []export.Change) (lines []string) {
	var reasons []string
	from, to := map[string][]string{}, map[string][]string{}
	for _, c := range changes {
		if !slices.Contains(reasons, c.Why) {
			reasons = append(reasons, c.Why)
		}
		if c.From != "" {
			from[c.Why] = append(from[c.Why], c.Key+"="+c.From)
		}
		if c.To != "" {
			to[c.Why] = append(to[c.Why], c.Key+"="+c.To)
		}
	}
	for _, why := range reasons {
		before, after := strings.Join(from[why], " "), strings.Join(to[why], " ")
		change := before + " becomes " + after
		if after == "" {
			change = before + " is left out"
		} else if before == "" {
			change = after + " is added"
		}
		lines = append(lines, change+": "+why+".")
	}
	return lines
}
