//go:build !js

package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

// checkReport is all that ebb check prints.
type checkReport struct {
	*Result
	SafeLoad *SafeLoadReport `json:"safe_load"`
	// StaleBaseline counts the baseline's entries that match no finding.
	StaleBaseline int `json:"stale_in_baseline"`
}

type SafeLoadReport struct {
	Baselines
	Assumptions string `json:"assumptions"`
}

type checkOptions struct {
	json, sarif, noSim, printScenario bool
	scenario, baseline, newBaseline   string
	failOn                            SeverityFlag
	require                           SafeLoadFlag
}

type SeverityFlag struct{ Severity }

func (f *SeverityFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }
func (f *SeverityFlag) Type() string          { return "SEVERITY" }

// Command returns ebb check.
func Command() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Audit the retries in the configuration of meshes, proxies, gRPC and Spring",
		Long: report.Terminal{Width: 84}.Wrap("Audit the retries in "+Formats()+". Any other retry setting is reported as unread.") + `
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
	flags.BoolVar(&o.printScenario, "print-scenario", false, "print the standard scenario, as a starting point for your own")
	flags.BoolVar(&o.noSim, "no-sim", false, "leave out safe loads")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.sarif, "sarif", false, "print SARIF, for code review tools")
	return cmd
}

func (o *checkOptions) validate(paths []string) error {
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

func (o *checkOptions) run(cmd *cobra.Command, paths []string) error {
	if o.printScenario {
		_, err := os.Stdout.Write(StandardScenario)
		return err
	}
	if err := o.validate(paths); err != nil {
		return err
	}
	result, err := Check(paths, os.Stdin)
	if err != nil {
		return err
	}
	r := checkReport{Result: result}
	if !o.noSim && len(result.Policies) > 0 {
		if r.SafeLoad, err = o.safeLoads(cmd.Context(), result); err != nil {
			return err
		}
	}
	if err := o.accept(&r); err != nil {
		return err
	}
	switch {
	case o.json:
		err = report.WriteJSON(os.Stdout, r)
	case o.sarif:
		err = report.WriteJSON(os.Stdout, sarifOf(result, o.require.Shortfalls(result), cmd.Root().Version))
	default:
		_, err = fmt.Print(r.text(cmdline.Stdout()))
	}
	if unmet := o.unmet(result); err == nil && len(unmet) > 0 {
		return &cmdline.ExitError{Status: cmdline.ExitUnmet, Err: errors.New(strings.Join(unmet, "\n"))}
	}
	return err
}

func (o *checkOptions) accept(r *checkReport) (err error) {
	r.Accept()
	if o.newBaseline != "" {
		if err := r.WriteBaseline(o.newBaseline); err != nil {
			return fmt.Errorf("--write-baseline: %w", err)
		}
	}
	if path := cmp.Or(o.baseline, o.newBaseline); path != "" {
		if r.StaleBaseline, err = r.AcceptBaseline(path); err != nil {
			return fmt.Errorf("--baseline: %w", err)
		}
	}
	return nil
}

func (o *checkOptions) safeLoads(ctx context.Context, result *Result) (r *SafeLoadReport, err error) {
	data, assumptions := StandardScenario, StandardAssumptions
	if o.scenario != "" {
		defer func() {
			if err != nil {
				err = fmt.Errorf("--scenario %s: %w", o.scenario, err)
			}
		}()
		if data, err = cmdline.ReadScenario(o.scenario); err != nil {
			return nil, err
		}
		assumptions = "The scenario is " + o.scenario + ", with its clients' traffic scaled together; capacity is that of its busiest service."
	}
	scenario, err := service.Parse(data)
	if err != nil {
		return nil, err
	}
	bar := cmdline.NewProgress()
	defer bar.Clear()
	baselines, err := result.Simulate(ctx, scenario, o.require.least(), bar.Update)
	return &SafeLoadReport{baselines, assumptions + " Every failure is taken to be one that the policy retries."}, err
}

// SafeLoads simulates the policies of result on the standard scenario, and fills in their safe loads.
func SafeLoads(ctx context.Context, result *Result, required SafeLoadFlag) (*SafeLoadReport, error) {
	return (&checkOptions{require: required}).safeLoads(ctx, result)
}
