package cmdline

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/suggest"
)

// AtMostArgs refuses more than n arguments.
func AtMostArgs(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) <= n {
			return nil
		}
		if strings.Contains(args[n], "=") {
			return fmt.Errorf("unexpected argument %s; a policy goes in quotes, "+
				"as in --policy 'base=50ms attempts=5'", suggest.Quote(args[n]))
		}
		return fmt.Errorf("unexpected argument %s; see %s --help", suggest.Quote(args[n]), cmd.CommandPath())
	}
}

// ExplainFlagError adds the nearest flag to an unknown one, and shortens the complaint about a value.
func ExplainFlagError(cmd *cobra.Command, err error) error {
	var invalid *pflag.InvalidValueError
	if errors.As(err, &invalid) {
		problem := policytext.Problem(invalid.Unwrap())
		return fmt.Errorf("--%s %s: %w", invalid.GetFlag().Name, suggest.Quote(invalid.GetValue()), problem)
	}
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	// What follows an equals sign may be a secret, so the error leaves it out.
	if short, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "="); short != "" {
		return suggest.Unknown("flag", "-"+short, names)
	}
	return suggest.Unknown("flag", "--"+unknown.GetSpecifiedName(), names)
}
