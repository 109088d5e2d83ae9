package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/explain"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/preset"
)

func explainCommand() *cobra.Command {
	var list, asJSON bool
	cmd := &cobra.Command{
		Use:   "explain [POLICY]",
		Short: "Show a policy's waits, worst case and guards",
		Long: `Show a policy's waits, worst case and guards.

A policy is an optional preset name, then key=value words:

  curve     exponential, polynomial, linear, fibonacci, constant or none
  base      the ceiling of the first wait       factor    how fast it grows
  cap       the highest ceiling                 jitter    full, equal, none, a share, or decorrelated
  attempts  the first included, or unlimited    within    the latest that a retry may start
  timeout   for one attempt, or adaptive        budget    retries earned by each success, or off
  inflight, breaker, throttle, rate             more guards, off unless set`,
		Example: `  ebb explain
  ebb explain 'base=50ms cap=5s attempts=8 timeout=2s'
  ebb explain ethernet jitter=none
  ebb explain --list`,
		ValidArgs: preset.Names(),
		Args:      cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if list && len(args) > 0 {
				return errors.New("--list takes no policy; leave out one or the other")
			}
			if list {
				return listPresets(asJSON)
			}
			e, err := explain.Text(strings.Join(args, " "))
			if err != nil {
				return err
			}
			if asJSON {
				return report.WriteJSON(os.Stdout, e)
			}
			_, err = fmt.Print(explanationText(e, stdoutTerminal()))
			return err
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the presets")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func listPresets(asJSON bool) error {
	var rows [][]string
	var objects []map[string]string
	for _, p := range preset.All() {
		rows = append(rows, []string{p.Name, p.Summary})
		objects = append(objects, map[string]string{"name": p.Name, "policy": p.Text, "summary": p.Summary, "source": p.Source})
	}
	if asJSON {
		return report.WriteJSON(os.Stdout, map[string]any{"presets": objects})
	}
	_, err := fmt.Print(report.Table(rows))
	return err
}

func explanationText(e *explain.Explanation, t report.Terminal) string {
	blocks := []string{e.Resolved + "\n"}
	var sentences string
	for _, sentence := range e.Words {
		sentences += t.Wrap(sentence)
	}
	blocks = append(blocks, sentences)
	if len(e.Retries) > 0 {
		rows := [][]string{{"retry", "shortest wait", "mean", "longest"}}
		for _, r := range e.Retries {
			rows = append(rows, []string{strconv.Itoa(r.Number), r.Shortest.String(), r.Mean.String(), r.Longest.String()})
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

func totalsText(e *explain.Explanation) string {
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
		text += fmt.Sprintf(". With attempts that run to their timeout, the call takes at most %v", *e.WorstCall)
	}
	return text + "."
}
