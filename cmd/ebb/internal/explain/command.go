//go:build !js

package explain

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/explain/export"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/preset"
)

// Command returns ebb explain.
func Command() *cobra.Command {
	var list, asJSON bool
	var tool string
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
  inflight, breaker, throttle, rate             more guards, off unless set
  hedge     when a slow attempt gets a second beside it: a time, or p95

With --as, it prints the policy as another tool's configuration, and on standard
error what that tool cannot express.`,
		Example: `  ebb explain
  ebb explain 'base=50ms cap=5s attempts=8 timeout=2s'
  ebb explain ethernet jitter=none
  ebb explain 'base=50ms attempts=3 timeout=1s inflight=2' --as istio > retries.yaml
  ebb explain --list`,
		ValidArgs: preset.Names(),
		Args:      cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if list && len(args) > 0 {
				return errors.New("--list takes no policy; leave out one or the other")
			}
			if cmd.Flags().Changed("as") {
				if list || asJSON {
					return errors.New("--as prints the tool's own format; leave out --list and --json")
				}
				return explainAs(tool, strings.Join(args, " "))
			}
			if list {
				return listPresets(asJSON)
			}
			e, err := Text(strings.Join(args, " "))
			if err != nil {
				return err
			}
			if asJSON {
				return report.WriteJSON(os.Stdout, e)
			}
			_, err = fmt.Print(explanationText(e, cmdline.Stdout()))
			return err
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the presets")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&tool, "as", "", "print the configuration for this `TOOL`: "+strings.Join(export.Tools(), ", "))
	return cmd
}

func explainAs(tool, text string) error {
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		return err
	}
	config, err := export.Write(tool, policy)
	if err != nil {
		return err
	}
	if _, err := fmt.Print(config.Text); err != nil {
		return err
	}
	// Changes that have one reason share a line.
	var reasons []string
	from, to := map[string][]string{}, map[string][]string{}
	for _, c := range config.Changes {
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
		change := strings.Join(from[why], " ") + " becomes " + strings.Join(to[why], " ")
		if to[why] == nil {
			change = strings.Join(from[why], " ") + " is left out"
		} else if from[why] == nil {
			change = strings.Join(to[why], " ") + " is added"
		}
		fmt.Fprintf(os.Stderr, "ebb: %s: %s.\n", change, why)
	}
	for _, note := range config.Notes {
		fmt.Fprintln(os.Stderr, "ebb: note:", note)
	}
	return nil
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
		text += fmt.Sprintf(". With attempts that run to their timeout, the call takes at most %v", *e.WorstCall)
	}
	return text + "."
}
