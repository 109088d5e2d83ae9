package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
)

// simulation is what every simulation command shares: a job, and where its report goes.
type simulation struct {
	job       *study.Job
	json, csv bool
	printFile bool // in place of the report
	html      cmdline.HTMLFile
}

func simulationCommand(s study.Study) *cobra.Command {
	cmd, _ := newSimulation(s)
	return cmd
}

func newSimulation(s study.Study) (*cobra.Command, *simulation) {
	run := &simulation{job: s.NewJob()}
	cmd := &cobra.Command{
		Use:     strings.TrimSpace(s.Name + " " + s.Args),
		Short:   s.Summary,
		Long:    s.Summary + ".\n\n" + s.Help,
		Example: s.Examples,
		Args:    cmdline.AtMostArgs(s.MaxFiles),
		RunE:    func(cmd *cobra.Command, _ []string) error { return run.execute(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, option := range run.job.Options {
		flag := flags.VarPF(option, option.Name, "", option.Usage)
		if option.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		if strings.Contains(option.Usage, "(default") {
			flag.DefValue = "" // it depends on other settings, as the usage says
		}
	}
	flags.BoolVar(&run.json, "json", false, "print JSON")
	flags.BoolVar(&run.csv, "csv", false, "print CSV")
	flags.Var(&run.html, "html", "also write a report with charts, as one self-contained page")
	return cmd, run
}

func (s *simulation) execute(cmd *cobra.Command) error {
	if s.json && s.csv {
		return errors.New("--json and --csv both write to standard output; choose one")
	}
	if s.printFile && len(s.job.Files) != 1 {
		return errors.New("--print needs one scenario, as in: ebb tune shop --print; --json has the files of several")
	}
	bar := cmdline.NewProgress()
	s.job.Progress = bar.Update
	r, err := s.job.Run(cmd.Context())
	bar.Clear()
	if err != nil {
		return err
	}
	unmet, err := s.job.Unmet(r)
	if err != nil {
		return fmt.Errorf("--require: %w", err)
	}
	check := page.Check{Unmet: unmet}
	for _, q := range s.job.Required {
		check.Required = append(check.Required, q.String())
	}
	var inputs []page.Input
	for _, file := range s.job.Inputs() {
		inputs = append(inputs, page.Input{Name: file.Name, Text: string(file.Data)})
	}
	if err := errors.Join(s.write(r), s.html.Write(r, inputs, check, cmd.Root().Version)); err != nil {
		return err
	}
	for _, warning := range r.Warnings {
		fmt.Fprintln(os.Stderr, "ebb: warning:", report.Printable(warning))
	}
	if len(unmet) > 0 {
		return &cmdline.ExitError{Status: cmdline.ExitUnmet, Err: errors.New(strings.Join(unmet, "\n"))}
	}
	return nil
}

func (s *simulation) write(r *report.Report) error {
	switch {
	case s.printFile:
		file, rest := s.job.Files[0].Data, *r
		if len(r.Files) > 0 {
			file, rest.Files = []byte(r.Files[0].Text), nil
		}
		_, err := os.Stdout.Write(file)
		return errors.Join(err, rest.WriteText(os.Stderr, report.Terminal{Width: cmdline.TextWidth}))
	case s.json:
		return r.WriteJSON(os.Stdout)
	case s.csv:
		return r.WriteCSV(os.Stdout)
	}
	return r.WriteText(os.Stdout, cmdline.Stdout())
}
