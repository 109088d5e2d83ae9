// Package cli is the ebb command, with a file for each subcommand.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb/cmd/ebb/internal/explain"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/suggest"
)

// version is set by the release build.
var version string

const (
	exitUnmet    = 1 // the command worked, and a condition that the user set does not hold
	exitBadInput = 2
)

// exitError ends the command with a status other than exitBadInput. With no err, it prints nothing.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

// Main runs the command line, and returns the exit status.
func Main() int {
	err := newRoot().Execute()
	if err == nil {
		return 0
	}
	exit := &exitError{exitBadInput, err}
	errors.As(err, &exit)
	if exit.err != nil {
		for line := range strings.Lines(exit.err.Error()) {
			fmt.Fprintln(os.Stderr, "ebb:", strings.TrimSpace(report.Printable(line)))
		}
	}
	return exit.code
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:  "ebb",
		Long: "ebb tests a retry policy in simulation, so that you can ship that same policy.",
		Example: `  ebb sim
  ebb drill
  ebb explain 'base=50ms attempts=5'
  ebb check deploy/
  ebb run -- curl -fsS https://example.com
  ebb lab`,
		Version:       cmp.Or(version, buildVersion()),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		RunE:          helpOrUnknown,
	}
	root.SetUsageTemplate(usageTemplate)
	root.SetFlagErrorFunc(explainFlagError)
	// Scripts call ebb run in loops, and need not wait for the other commands' flags.
	if len(os.Args) > 1 && os.Args[1] == "run" {
		root.CompletionOptions.DisableDefaultCmd = true
		root.AddCommand(runCommand())
		return root
	}
	addGroup(root, "Measure what you have", importCommand(), checkCommand(), probeCommand())
	addGroup(root, "Simulate your services", simCommand(), drillCommand(), tuneCommand())
	addGroup(root, "Ship a policy", explainCommand(), runCommand())
	addGroup(root, "Study contention", labCommand(), simulationCommand(study.Storm), simulationCommand(study.Channel),
		simulationCommand(study.Contend), simulationCommand(study.Stability))
	addGroup(root, "Set up your shell")
	root.SetCompletionCommandGroupID("Set up your shell")
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = `  source <(ebb completion bash)
  ebb completion fish > ~/.config/fish/completions/ebb.fish`
	}
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func helpOrUnknown(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return root.Help()
	}
	var names []string
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	return suggest.Unknown("command", args[0], names)
}

// explainFlagError adds the nearest flag to an unknown one, and shortens the complaint about a value.
func explainFlagError(cmd *cobra.Command, err error) error {
	var invalid *pflag.InvalidValueError
	if errors.As(err, &invalid) {
		return fmt.Errorf("--%s %s: %w", invalid.GetFlag().Name, suggest.Quote(invalid.GetValue()), explain.Problem(invalid.Unwrap()))
	}
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	if args := cmd.Flags().Args(); !cmd.HasParent() && len(args) > 0 {
		return helpOrUnknown(cmd, args)
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	// Its value may be a secret.
	if short, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "="); short != "" {
		return suggest.Unknown("flag", "-"+short, names)
	}
	return suggest.Unknown("flag", "--"+unknown.GetSpecifiedName(), names)
}

// usageTemplate puts the examples last, where they stay on the screen.
const usageTemplate = `Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if and .IsAvailableCommand (not .GroupID)}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{- range $group := .Groups}}
  {{.Title}}{{range $.Commands}}{{if eq .GroupID $group.ID}}
    {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{- end}}
{{- end}}
{{- if .HasAvailableLocalFlags}}

Flags:
{{.LocalFlags.FlagUsagesWrapped 100 | trimTrailingWhitespaces}}
{{- end}}
{{- if .HasExample}}

Examples:
{{.Example}}
{{- end}}
`
