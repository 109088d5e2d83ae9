package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

// checkReport is all that ebb check prints.
type checkReport struct {
	*audit.Result
	SafeLoad *safeLoadReport `json:"safe_load"`
}

type safeLoadReport struct {
	audit.Baselines
	Assumptions string `json:"assumptions"`
}

type checkOptions struct {
	json, noSim, printScenario bool
	scenario                   string
	failOn                     severityFlag
}

type severityFlag struct{ audit.Severity }

func (f *severityFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }
func (f *severityFlag) Type() string          { return "SEVERITY" }

func checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Audit the retries in gRPC, Envoy, Istio, Gateway API and resilience4j files",
		Long: `Audit the retries in gRPC service configs, Envoy routes and clusters, Istio
VirtualServices and DestinationRules, Gateway API HTTPRoutes, and resilience4j's
Spring YAML.

PATH is a file, a folder, or - for standard input. For each policy it shows what
the tool really does, as policy text for ebb sim; its faults, with their fixes; and
its safe load: the highest share of capacity at which it recovers from a pause.`,
		Example: `  ebb check deploy/
  helm template . | ebb check -
  kubectl get virtualservices,destinationrules -A -o yaml | ebb check -
  ebb check . --no-sim --fail-on warning
  ebb check --print-scenario > mine.yaml
  ebb check envoy.yaml --scenario mine.yaml`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, paths []string) error { return o.run(cmd.Context(), paths) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(&o.failOn, "fail-on", "exit with 1 if a finding is this severe or worse: info, warning or error")
	flags.StringVar(&o.scenario, "scenario", "", "find safe loads on this `SCENARIO`, a file or an example of ebb sim")
	flags.BoolVar(&o.printScenario, "print-scenario", false, "print the standard scenario, as a starting point for your own")
	flags.BoolVar(&o.noSim, "no-sim", false, "leave out safe loads")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func (o *checkOptions) run(ctx context.Context, paths []string) error {
	switch {
	case o.printScenario:
		_, err := os.Stdout.Write(audit.StandardScenario)
		return err
	case len(paths) == 0:
		return errors.New("check needs a file, a folder, or - for standard input, as in: ebb check deploy/")
	case o.noSim && o.scenario != "":
		return errors.New("--no-sim leaves --scenario nothing to do; leave out one or the other")
	case o.scenario == "-" && slices.Contains(paths, "-"):
		return errors.New("standard input cannot be both the scenario and a file to check")
	}
	result, err := audit.Check(paths, os.Stdin)
	if err != nil {
		return err
	}
	r := checkReport{Result: result}
	if !o.noSim && len(result.Policies) > 0 {
		if r.SafeLoad, err = o.safeLoads(ctx, result.Policies); err != nil {
			return err
		}
	}
	if o.json {
		err = report.WriteJSON(os.Stdout, r)
	} else {
		_, err = fmt.Print(r.text(stdoutTerminal()))
	}
	if count := result.Count(o.failOn.Severity); err == nil && o.failOn.Severity != 0 && count > 0 {
		return &exitError{exitUnmet, fmt.Errorf("--fail-on %s: %s that severe or worse", o.failOn, report.Counted(count, "finding is", "findings are"))}
	}
	return err
}

func (o *checkOptions) safeLoads(ctx context.Context, policies []*audit.Policy) (r *safeLoadReport, err error) {
	data, assumptions := audit.StandardScenario, audit.StandardAssumptions
	if o.scenario != "" {
		defer func() {
			if err != nil {
				err = fmt.Errorf("--scenario %s: %w", o.scenario, err)
			}
		}()
		if data, err = readScenario(o.scenario); err != nil {
			return nil, err
		}
		assumptions = "The scenario is " + o.scenario + ", with its clients' traffic scaled together; capacity is that of its busiest service."
	}
	scenario, err := service.Parse(data)
	if err != nil {
		return nil, err
	}
	bar := newProgress()
	defer bar.clear()
	baselines, err := audit.SafeLoads(ctx, policies, scenario, bar.update)
	return &safeLoadReport{baselines, assumptions + " Every failure is taken to be one that the policy retries."}, err
}
