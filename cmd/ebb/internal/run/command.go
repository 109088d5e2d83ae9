package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

const runHelp = `Run a command, and retry it until it succeeds.

Every attempt gets the same input. A pipe or file gets only the last attempt's output.
EBB_ATTEMPT holds the attempt's number.

The policy is --policy, or else $EBB_POLICY, or else: %v
The flags --attempts, --base, --cap, --timeout and --within change it.

With --shared or $EBB_SHARED, runs on any machine share a rate, and stop retrying together.

The exit status is the command's last, or 124 after a timeout or the deadline, 125 for ebb's
own errors, 126 if the command cannot be run, and 127 if it is not found.`

type runOptions struct {
	conditions                          runConditions
	shared                              runShared
	deadline, grace                     time.Duration
	maxHeld                             byteSize
	stream, showDropped, noInput, quiet bool
}

// defaultMaxHeld has room for a disk image or a database's dump, and stops a command that never ends.
const defaultMaxHeld = 8 << 30

// Command returns ebb run.
func Command() *cobra.Command {
	options := runOptions{grace: 5 * time.Second, maxHeld: defaultMaxHeld}
	var relay bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Retry a command until it succeeds",
		Long:  fmt.Sprintf(runHelp, defaultRunPolicy),
		Example: `  ebb run -- curl -fsS https://example.com
  ebb run --policy 'base=1s attempts=8 timeout=30s' -- make deploy
  ebb run --within 2m --quiet -- pg_isready
  ebb run --retry-on 6,7,28 --stop-on-output 'certificate' -- curl -fsS https://example.com
  ebb run -- sh -c 'echo "attempt $EBB_ATTEMPT"; test "$EBB_ATTEMPT" = 2'`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if relay {
				return process.Relay(args)
			}
			policy, err := runPolicy(cmd.Flags())
			if err = cmp.Or(err, options.conditions.validate(), checkCommandLine(args), options.shared.prepare(cmd.Flags(), args)); err != nil {
				return &cmdline.ExitError{Status: process.StatusOwnError, Err: err}
			}
			return retryCommand(args, policy, options)
		},
	}
	// Status 2 belongs to the command.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return &cmdline.ExitError{Status: process.StatusOwnError, Err: cmdline.ExplainFlagError(cmd, err)}
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	addRunPolicyFlags(flags)
	flags.Func("deadline", "end the whole run after this `TIME`, even in the middle of an attempt", func(text string) (err error) {
		if options.deadline, err = units.Duration(text); err == nil && options.deadline == 0 {
			err = errors.New("it must be above zero")
		}
		return err
	})
	options.conditions.addFlags(flags)
	addSharedFlags(flags)
	flags.Func("grace", "`TIME` between TERM and KILL (default "+units.FormatDuration(options.grace)+")", func(text string) (err error) {
		options.grace, err = units.Duration(text)
		return err
	})
	flags.BoolVar(&options.stream, "stream", false, "pass on every attempt's output as it comes, even into a pipe or file")
	flags.BoolVar(&options.showDropped, "show-dropped", false, "write the output of an attempt that is retried to standard error")
	flags.Var(&options.maxHeld, "max-held", "the most output to hold back, or input to record")
	flags.BoolVarP(&options.noInput, "no-input", "n", false, "give the command no input, and leave standard input alone")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "say nothing about retries")
	flags.BoolVar(&relay, process.RelayFlag, false, "")
	flags.Lookup(process.RelayFlag).Hidden = true
	return cmd
}

func checkCommandLine(args []string) error {
	if len(args) == 0 {
		return errors.New("no command to run; put one after --, as in: ebb run -- make deploy")
	}
	if !strings.Contains(args[0], "=") {
		return nil
	}
	if _, err := ebb.ParsePolicy(args[0]); err == nil {
		return fmt.Errorf("%s is a setting, not a command; a policy goes in quotes, as in --policy 'base=1s attempts=5'", suggest.Quote(args[0]))
	}
	return nil
}

// retryCommand returns the command's ending as an exitError, unless a signal ends this process.
func retryCommand(args []string, policy ebb.Policy, options runOptions) error {
	log := newRunLog(args[0], policy, options)
	command := process.Command{
		Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Stream: options.stream, MaxHeld: int64(options.maxHeld),
		Grace: options.grace, Patterns: options.conditions.patterns(), Describe: log.describe,
	}
	if options.noInput {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return &cmdline.ExitError{Status: process.StatusOwnError, Err: err}
		}
		defer null.Close()
		command.Stdin = null
	}
	runner := process.NewRunner(command)
	log.runner = runner
	status, err := attemptAll(runner, policy, options, log)
	// A command's own failure says more than that nobody read its output.
	if outputErr := runner.Finish(); status == 0 || !errors.Is(outputErr, process.ErrReaderGone) {
		err = cmp.Or(err, outputErr)
	}
	if err != nil { // to print it may block; otherwise this process is about to end, and Close is slow
		runner.Close()
	}

	var notStarted *process.StartError
	switch sig := runner.Interrupted(); {
	case sig != 0:
		process.Die(sig)
		return &cmdline.ExitError{Status: process.SignalStatus(sig)}
	case errors.Is(err, process.ErrReaderGone):
		return &cmdline.ExitError{Status: process.SignalStatus(syscall.SIGPIPE)}
	case errors.As(err, &notStarted):
		return &cmdline.ExitError{Status: notStarted.Status, Err: err}
	case errors.Is(err, process.ErrTooLarge):
		return &cmdline.ExitError{Status: process.StatusOwnError, Err: fmt.Errorf("the command was stopped, since its output passed %v, the most that is held back; "+
			"use --stream to pass output on as it comes, or raise --max-held", options.maxHeld)}
	case err != nil:
		return &cmdline.ExitError{Status: process.StatusOwnError, Err: err}
	case status != 0:
		return &cmdline.ExitError{Status: status}
	}
	return nil
}
