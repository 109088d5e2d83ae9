package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

func simCommand() *cobra.Command {
	cmd, run := newScenarioSimulation(study.Sim)
	var list, show, schema bool
	cmd.Flags().BoolVar(&run.job.Live, "live", false, "also play it in real time, with HTTP servers on loopback, and compare")
	cmd.Flags().BoolVar(&list, "list", false, "list the built-in examples")
	cmd.Flags().BoolVar(&show, "print", false, "print the scenario's file, as a starting point for your own")
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of a scenario file, for editors")
	cmd.MarkFlagsMutuallyExclusive("live", "list", "print", "schema")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case list:
			err = listExamples()
		case schema:
			_, err = os.Stdout.Write(examples.Schema)
		case show && len(run.job.Files) == 0:
			err = errors.New("--print needs an example's name, as in: ebb sim pause --print")
		case show:
			err = cmdline.PrintFile(run.job.Files[0].Data)
		default:
			err = run.execute(cmd)
		}
		return err
	}
	return cmd
}

// newScenarioSimulation is a simulation whose arguments are scenarios.
func newScenarioSimulation(s study.Study) (*cobra.Command, *simulation) {
	cmd, run := newSimulation(s)
	cmd.ValidArgsFunction = cobra.FixedCompletions(examples.Names(), cobra.ShellCompDirectiveDefault)
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		for _, name := range args {
			data, err := cmdline.ReadScenario(name)
			if err != nil {
				return err
			}
			run.job.Files = append(run.job.Files, study.File{Name: name, Data: data})
		}
		return nil
	}
	return cmd, run
}

func listExamples() error {
	var rows [][]string
	for _, name := range examples.Names() {
		data, _ := examples.Read(name)
		s, err := service.Parse(data)
		if err != nil {
			return err
		}
		rows = append(rows, []string{name, s.Name})
	}
	_, err := fmt.Print(report.Table(rows))
	return err
}

func drillCommand() *cobra.Command {
	cmd, _ := newScenarioSimulation(study.Drill)
	return cmd
}

func tuneCommand() *cobra.Command {
	cmd, run := newScenarioSimulation(study.Tune)
	cmd.Flags().BoolVar(&run.printFile, "print", false, "print only the scenario, with the changes; the report goes to standard error")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	cmd.MarkFlagsMutuallyExclusive("print", "csv")
	return cmd
}
