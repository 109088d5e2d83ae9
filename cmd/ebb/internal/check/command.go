// Package check is the command ebb check, which audits the retries in other tools' configuration.
//
// A run has four steps, each in a package below this one. Package scan takes the files to the readers in package
// format, which are written with package reader, and has package unread look for what they missed. Package judge
// simulates each policy for its safe load. Package accept sets aside the findings that the user lives with. This
// package then prints the result, whose types are in package audit, and decides the exit status.
//
// The comment of package format says how to add one.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/accept"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/judge"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

type options struct {
	failOn        SeverityFlag
	require       SafeLoadFlag
	baseline      string
	newBaseline   string
	scenario      string
	printScenario bool
	noSim         bool
	json          bool
	sarif         bool
}

// A checkReport is all that ebb check prints. Its JSON is the output of --json.
type checkReport struct {
	*audit.Result
	// SafeLoad is nil if nothing was simulated.
	SafeLoad *SafeLoadReport `json:"safe_load"`
	// StaleInBaseline counts the baseline's entries that match no finding.
	StaleInBaseline int `json:"stale_in_baseline"`
}

// Command returns ebb check.
func Command() *cobra.Command {
	var o options
	summary := "Audit the retries in " + format.Titles() + ". Any other retry setting is reported as unread."
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Audit the retries in the configuration of meshes, proxies, gRPC and Spring",
		Long: report.Terminal{Width: 84}.Wrap(summary) + `
PATH is a file, a folder, or - for standard input. For each policy it shows what
the tool really does, as policy text for ebb sim; its faults, with their fixes; and
its safe load: the highest share of capacity at which it recovers from a pause.

To accept a finding, put this comment on or above its line:

  # ebb:accept RULE: why this is safe`,
		Example: `  ebb check deploy/
  helm template . | ebb check -
  kubectl get virtualservices,destinationrules -A -o yaml | ebb check -
  ebb check . --no-sim --fail-on warning
  ebb check deploy/ --scenario mine.yaml --require 'safe_load>=0.7'
  ebb check . --write-baseline ebb-baseline.json
  ebb check . --baseline ebb-baseline.json --fail-on warning --sarif > ebb.sarif`,
		Args: cobra.ArbitraryArgs,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(&o.failOn, "fail-on", "exit with 1 if a finding is this severe or worse: info, warning or error")
	flags.Var(&o.require, "require", "exit with 1 unless every policy meets this, such as 'safe_load>=0.7'")
	flags.StringVar(&o.baseline, "baseline", "", "accept the findings listed in this `FILE`")
	flags.StringVar(&o.newBaseline, "write-baseline", "", "list today's findings in this `FILE`, and accept them")
	flags.StringVar(&o.scenario, "scenario", "", "find safe loads on this `SCENARIO`, a file or an example of ebb sim")
	flags.BoolVar(&o.printScenario, "print-scenario", false,
		"print the standard scenario, as a starting point for your own")
	flags.BoolVar(&o.noSim, "no-sim", false, "leave out safe loads")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.sarif, "sarif", false, "print SARIF, for code review tools")
	return cmd
}

func (o *options) validate(paths []string) error {
	switch {
	case len(paths) == 0:
		return errors.New("check needs a file, a folder, or - for standard input, as in: ebb check deploy/")
	case o.noSim && o.scenario != "":
		return errors.New("--no-sim leaves --scenario nothing to do; leave out one or the other")
	case o.noSim && len(o.require) > 0:
		return errors.New("--require needs the safe loads that --no-sim leaves out; leave out one or the other")
	case o.json && o.sarif:
		return errors.New("--json and --sarif both write to standard output; choose one")
	case o.baseline != "" && o.newBaseline != "":
		return errors.New("--write-baseline lists every finding anew; leave out --baseline")
	case o.scenario == "-" && slices.Contains(paths, "-"):
		return errors.New("standard input cannot be both the scenario and a file to check")
	}
	return nil
}

func (o *options) run(cmd *cobra.Command, paths []string) error {
	if o.printScenario {
		_, err := os.Stdout.Write(judge.StandardScenario)
		return err
	}
	if err := o.validate(paths); err != nil {
		return err
	}
	result, err := scan.Paths(paths, os.Stdin)
	if err != nil {
		return err
	}
	r := checkReport{Result: result}
	r.SafeLoad, err = o.safeLoads(cmd.Context(), result)
	if err != nil {
		return err
	}
	r.StaleInBaseline, err = o.acceptFindings(result)
	if err != nil {
		return err
	}
	if err := o.print(r, cmd.Root().Version); err != nil {
		return err
	}
	if unmet := o.unmet(result); len(unmet) > 0 {
		return &cmdline.ExitError{Status: cmdline.ExitUnmet, Err: errors.New(strings.Join(unmet, "\n"))}
	}
	return nil
}

// acceptFindings applies the comments and then any baseline, and counts the baseline's entries that match nothing.
func (o *options) acceptFindings(result *audit.Result) (stale int, err error) {
	accept.ByComments(result)
	if o.newBaseline != "" {
		if err := accept.WriteBaseline(result.Findings, o.newBaseline); err != nil {
			return 0, fmt.Errorf("--write-baseline: %w", err)
		}
	}
	path := cmp.Or(o.baseline, o.newBaseline)
	if path == "" {
		return 0, nil
	}
	stale, err = accept.ByBaseline(result, path)
	if err != nil {
		return 0, fmt.Errorf("--baseline: %w", err)
	}
	return stale, nil
}

func (o *options) print(r checkReport, version string) error {
	switch {
	case o.json:
		return report.WriteJSON(os.Stdout, r)
	case o.sarif:
		return report.WriteJSON(os.Stdout, sarifLog(r.Result, o.require.Shortfalls(r.Result), version))
	}
	_, err := fmt.Print(r.text(cmdline.Stdout()))
	return err
}
