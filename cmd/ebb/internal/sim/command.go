//go:build !js

package sim

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

// Command returns ebb sim. Beside the options of [Study], it has flags that make no sense in the lab.
func Command() *cobra.Command {
	c := cmdline.NewStudyCommand(Study)
	settings := c.Job.Simulation.(*simulation)
	var list, printScenario, schema bool
	flags := c.Flags()
	flags.BoolVar(&settings.live, "live", false,
		"also play it in real time, with HTTP servers on loopback, and compare")
	flags.BoolVar(&list, "list", false, "list the built-in examples")
	flags.BoolVar(&printScenario, "print", false, "print the scenario's file, as a starting point for your own")
	flags.BoolVar(&schema, "schema", false, "print the JSON Schema of a scenario file, for editors")
	c.MarkFlagsMutuallyExclusive("live", "list", "print", "schema")
	c.RunE = func(*cobra.Command, []string) error {
		switch {
		case list:
			return listExamples()
		case schema:
			_, err := os.Stdout.Write(examples.Schema)
			return err
		case printScenario && len(c.Job.Files) == 0:
			return errors.New("--print needs an example's name, as in: ebb sim pause --print")
		case printScenario:
			return cmdline.PrintFile(c.Job.Files[0].Data)
		case settings.live:
			c.Job.ExtraFlags = []string{"--live"}
		}
		return c.Simulate()
	}
	return c.Command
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
