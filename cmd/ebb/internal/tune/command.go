package tune

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// Command returns ebb tune. Its flags are the options of [Study], and --print.
func Command() *cobra.Command {
	c := cmdline.NewStudyCommand(Study)
	var printScenario bool
	c.Flags().BoolVar(&printScenario, "print", false,
		"print only the scenario, with the changes; the report goes to standard error")
	c.MarkFlagsMutuallyExclusive("print", "json")
	c.MarkFlagsMutuallyExclusive("print", "csv")
	c.RunE = func(*cobra.Command, []string) error {
		if printScenario {
			if len(c.Job.Files) != 1 {
				return errors.New("--print needs one scenario, as in: ebb tune shop --print; " +
					"--json has the files of several")
			}
			c.Output = func(r *report.Report) error { return printTuned(*r, c.Job.Files[0].Data) }
		}
		return c.Simulate()
	}
	return c.Command
}

// printTuned writes the scenario to standard output, with any changes, and the rest of the report to standard error.
func printTuned(r report.Report, file []byte) error {
	if len(r.Files) > 0 {
		file = []byte(r.Files[0].Text)
		r.Files = nil
	}
	_, err := os.Stdout.Write(file)
	return errors.Join(err, r.WriteText(os.Stderr, report.Terminal{Width: cmdline.TextWidth}))
}
