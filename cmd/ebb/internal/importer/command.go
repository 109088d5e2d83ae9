// Package importer is ebb import, which makes a scenario from traces.
//
// Package traces reads the spans from files, package otlp adds protobuf and a receiver, and package infer finds the
// services in the spans and writes the scenario.
// The command prints that, plays it once, and shows how near the simulation comes to the traces.
//
// The first and last seconds of a recording hold only parts of traces, so up to 10 seconds at each end may be left out.
// The fit earns a warning if success is off by over a point, or latency by over 15%, beyond chance.
package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/infer"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/otlp"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
)

// options holds the flags.
type options struct {
	infer.Options
	config []string
	listen listening
	known  string
}

// Command returns ebb import.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "import {PATH... | --listen ADDR}",
		Short: "Make a scenario from traces",
		Long: `Make a scenario from traces in OTLP, Tempo, Jaeger or Zipkin v2 JSON, or OTLP
protobuf. With --listen, ebb receives them from an OpenTelemetry SDK or collector.

PATH is a file, a folder, or - for standard input, and may be gzipped. The scenario
goes to standard output, with a comment on each value: measured, or assumed. It is
then played, and traced and simulated latency go side by side to standard error.`,
		Example: `  ebb import traces.json > shop.yaml
  ebb drill shop.yaml
  ebb import --listen 127.0.0.1:4318 --for 2m > shop.yaml
  ebb import traces/ --sampled 1% --config deploy/ --known known.yaml > shop.yaml
  curl -s 'localhost:16686/api/traces?service=frontend&limit=2000' | ebb import -`,
		Args: cobra.ArbitraryArgs,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	o.listen.addFlags(flags)
	flags.Func("sampled", "the `SHARE` of traces that were recorded, such as 1%", o.setSampled)
	flags.Func("rate", "the real `RATE` of requests over all entry points, such as 200/s", o.setRate)
	flags.StringArrayVar(&o.config, "config", nil,
		"take each call's policy from this `PATH`, as ebb check reads it; repeatable")
	flags.StringVar(&o.known, "known", "", "take the facts in this `FILE` over the traces and --config")
	return cmd
}

func (o *options) setSampled(text string) (err error) {
	o.Sampled, err = units.Share(text)
	if err == nil && (o.Sampled < 1e-9 || o.Sampled > 1) {
		return errors.New("it must be above 0% and at most 100%")
	}
	return err
}

func (o *options) setRate(text string) (err error) {
	o.Rate, err = units.Rate(text)
	if err == nil && o.Rate == 0 {
		return errors.New("it must be above zero")
	}
	return err
}

// run prints the scenario, and then on standard error the notes and the fit.
func (o *options) run(cmd *cobra.Command, paths []string) error {
	switch {
	case o.listen.address != "" && len(paths) > 0:
		return errors.New("--listen takes the place of files; choose one")
	case o.listen.address == "" && o.listen.length > 0:
		return errors.New("--for needs --listen, as in: ebb import --listen 4318 --for 2m > shop.yaml")
	case o.listen.address == "" && len(paths) == 0:
		return errors.New("import needs a file, a folder, - for standard input, or --listen, " +
			"as in: ebb import traces.json > shop.yaml")
	case o.Sampled > 0 && o.Rate > 0:
		return errors.New("--sampled and --rate both set the rate; choose one")
	case slices.Contains(paths, "-") && slices.Contains(o.config, "-"):
		return errors.New("standard input cannot be both the traces and the configuration")
	}
	if err := o.readKnown(); err != nil {
		return err
	}
	configNotes, err := o.readConfig()
	if err != nil {
		return err
	}
	result, err := o.infer(cmd.Context(), paths)
	if err != nil {
		return err
	}
	if err := cmdline.PrintFile(result.File); err != nil {
		return err
	}
	printNotes(append(result.Notes, configNotes...))
	simulated, err := result.Simulate(cmd.Context())
	if err != nil {
		return fmt.Errorf("the scenario was written, but could not be played: %w", err)
	}
	fmt.Fprint(os.Stderr, "\n", report.Table(result.FitTable(simulated)))
	printNotes(result.Misfits(simulated))
	return nil
}

func printNotes(notes []string) {
	for _, note := range notes {
		fmt.Fprint(os.Stderr, report.Terminal{Width: cmdline.TextWidth}.Wrap(report.Printable(note)))
	}
}

// readKnown reads the facts of --known.
func (o *options) readKnown() error {
	if o.known == "" {
		return nil
	}
	file, err := os.Open(o.known)
	if err != nil {
		return fmt.Errorf("--known: %w", err)
	}
	defer file.Close()
	o.Known, err = known.Read(o.known, file)
	return err
}

// readConfig reads the policies of --config, and returns notes on what it could not.
func (o *options) readConfig() (notes []string, err error) {
	if len(o.config) == 0 {
		return nil, nil
	}
	checked, err := scan.Paths(o.config, os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	return o.UseConfig(checked), nil
}

// infer reads the traces, with a progress bar, and makes the scenario.
func (o *options) infer(ctx context.Context, paths []string) (*infer.Result, error) {
	// Nearly all that is allocated stays in use, so the usual headroom would be wasted.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	if o.listen.address != "" {
		set, err := o.listen.receive(ctx)
		if err != nil {
			return nil, err
		}
		return infer.Scenario(set, o.Options)
	}
	bar := cmdline.NewProgress()
	defer bar.Clear()
	set, err := traces.NewRecorder().ReadFiles(otlp.ReadFile, paths, os.Stdin, func(done, total int64) {
		// In megabytes. The last tenth stands for the work after reading.
		bar.Update(int(done>>20), int((total+total/10)>>20)+1)
	})
	if err != nil {
		return nil, err
	}
	return infer.Scenario(set, o.Options)
}
