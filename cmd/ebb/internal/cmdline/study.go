package cmdline

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/examples"
)

// StudyCommand runs a study from a shell. Its flags are the study's options, and those that choose the report's form.
type StudyCommand struct {
	*cobra.Command
	Job *study.Job
	// Output, if set, takes the place of printing the report on standard output.
	Output func(*report.Report) error

	json, csv bool
	html      HTMLFile
}

// NewStudyCommand returns the command for a study. Any scenarios are read into its Job before RunE is called.
func NewStudyCommand(s study.Study) *StudyCommand {
	c := &StudyCommand{Job: s.NewJob()}
	c.Command = &cobra.Command{
		Use:     strings.TrimSpace(s.Name + " " + s.Args),
		Short:   s.Summary,
		Long:    s.Summary + ".\n\n" + s.Help,
		Example: s.Examples,
		Args:    AtMostArgs(s.MaxFiles),
		PreRunE: func(_ *cobra.Command, args []string) error { return c.readScenarios(args) },
		RunE:    func(*cobra.Command, []string) error { return c.Simulate() },
	}
	if s.MaxFiles > 0 {
		c.ValidArgsFunction = cobra.FixedCompletions(examples.Names(), cobra.ShellCompDirectiveDefault)
	}
	flags := c.Flags()
	flags.SortFlags = false
	for _, option := range c.Job.Options {
		flag := flags.VarPF(option, option.Name, "", option.Usage)
		if option.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		if option.VaryingDefault {
			flag.DefValue = ""
		}
	}
	flags.BoolVar(&c.json, "json", false, "print JSON")
	flags.BoolVar(&c.csv, "csv", false, "print CSV")
	flags.Var(&c.html, "html", "also write a report with charts, as one self-contained page")
	return c
}

func (c *StudyCommand) readScenarios(names []string) error {
	for _, name := range names {
		data, err := ReadScenario(name)
		if err != nil {
			return err
		}
		c.Job.Files = append(c.Job.Files, study.File{Name: name, Data: data})
	}
	return nil
}

// Simulate runs the job, and writes its report. It ends with ExitUnmet if a requirement is not met.
func (c *StudyCommand) Simulate() error {
	if c.json && c.csv {
		return errors.New("--json and --csv both write to standard output; choose one")
	}
	bar := NewProgress()
	c.Job.Progress = bar.Update
	r, err := c.Job.Run(c.Context())
	bar.Clear()
	if err != nil {
		return err
	}
	unmet, err := c.Job.Unmet(r)
	if err != nil {
		return fmt.Errorf("--require: %w", err)
	}
	if err := errors.Join(c.printReport(r), c.writeHTML(r, unmet)); err != nil {
		return err
	}
	for _, warning := range r.Warnings {
		fmt.Fprintln(os.Stderr, "ebb: warning:", report.Printable(warning))
	}
	if len(unmet) > 0 {
		return &ExitError{Status: ExitUnmet, Err: errors.New(strings.Join(unmet, "\n"))}
	}
	return nil
}

func (c *StudyCommand) printReport(r *report.Report) error {
	switch {
	case c.Output != nil:
		return c.Output(r)
	case c.json:
		return r.WriteJSON(os.Stdout)
	case c.csv:
		return r.WriteCSV(os.Stdout)
	}
	return r.WriteText(os.Stdout, Stdout())
}

func (c *StudyCommand) writeHTML(r *report.Report, unmet []string) error {
	check := page.Check{Unmet: unmet}
	for _, q := range c.Job.Required {
		check.Required = append(check.Required, q.String())
	}
	var inputs []page.Input
	for _, file := range c.Job.Inputs() {
		inputs = append(inputs, page.Input{Name: file.Name, Text: string(file.Data)})
	}
	return c.html.Write(r, inputs, check, c.Root().Version)
}
