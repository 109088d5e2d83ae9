package cli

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
	"github.com/ebbretry/ebb/cmd/ebb/internal/process"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

const runHelp = `Run a command, and retry it until it succeeds.

Every attempt gets the same standard input. A pipe or file gets only the successful
attempt's output; the rest goes to standard error. EBB_ATTEMPT holds the attempt's number.

The policy is --policy, or else $EBB_POLICY, or else: ` + defaultRunPolicy + `
The flags --attempts, --base, --cap, --timeout and --within change it.

The exit status is the command's last, or 124 after a timeout, 125 for ebb's own errors,
126 if the command cannot be run, and 127 if it is not found.`

type runOptions struct {
	conditions             runConditions
	grace                  time.Duration
	stream, noInput, quiet bool
}

func runCommand() *cobra.Command {
	options := runOptions{grace: 5 * time.Second}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Retry a command until it succeeds",
		Long:  runHelp,
		Example: `  ebb run -- curl -fsS https://example.com
  ebb run --policy 'base=1s attempts=8 timeout=30s' -- make deploy
  ebb run --within 2m --quiet -- pg_isready
  ebb run --retry-on 6,7,28 --stop-on-output 'certificate' -- curl -fsS https://example.com
  ebb run -- sh -c 'echo "attempt $EBB_ATTEMPT"; test "$EBB_ATTEMPT" = 2'`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, err := runPolicy(cmd.Flags())
			if err = cmp.Or(err, options.conditions.validate(), checkCommandLine(args)); err != nil {
				return &exitError{process.StatusOwnError, err}
			}
			return retryCommand(args, policy, options)
		},
	}
	// Status 2 belongs to the command.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return &exitError{process.StatusOwnError, explainFlagError(cmd, err)}
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	addRunPolicyFlags(flags)
	options.conditions.addFlags(flags)
	flags.Func("grace", "`TIME` between TERM and KILL (default "+units.FormatDuration(options.grace)+")", func(text string) (err error) {
		options.grace, err = units.Duration(text)
		return err
	})
	flags.BoolVar(&options.stream, "stream", false, "pass on every attempt's output as it comes, even into a pipe or file")
	flags.BoolVarP(&options.noInput, "no-input", "n", false, "give the command no input, and leave standard input alone")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "say nothing about retries")
	return cmd
}

func checkCommandLine(args []string) error {
	if len(args) == 0 {
		return errors.New("no command to run; put one after --, as in: ebb run -- make deploy")
	}
	if _, err := ebb.ParsePolicy(args[0]); err == nil && strings.Contains(args[0], "=") {
		return fmt.Errorf("%s is a setting, not a command; a policy goes in quotes, as in --policy 'base=1s attempts=5'", suggest.Quote(args[0]))
	}
	return nil
}

// retryCommand returns the command's ending as an exitError, unless a signal ends this process.
func retryCommand(args []string, policy ebb.Policy, options runOptions) error {
	command := process.Command{
		Args: args, Stdout: os.Stdout, Stderr: os.Stderr,
		Stream: options.stream, Grace: options.grace, Patterns: options.conditions.patterns(),
	}
	if !options.noInput {
		command.Stdin = os.Stdin
	}
	runner := process.NewRunner(command)
	status, err := attemptAll(runner, policy, options.conditions, newRunLog(runner, args[0], policy, options.quiet))
	runner.Close()

	var notStarted *process.StartError
	switch sig := runner.Interrupted(); {
	case sig != 0:
		process.Die(sig)
		return &exitError{code: process.SignalStatus(sig)}
	case errors.Is(err, process.ErrReaderGone):
		return &exitError{code: process.SignalStatus(syscall.SIGPIPE)}
	case errors.As(err, &notStarted):
		return &exitError{notStarted.Status, err}
	case err != nil:
		return &exitError{process.StatusOwnError, err}
	case status != 0:
		return &exitError{code: status}
	}
	return nil
}

var lateOutputFates = map[process.Late]string{process.LateToStderr: "goes to standard error", process.LateDropped: "is left out"}

// attemptAll drives a Retrier, and returns the last attempt's status.
func attemptAll(runner *process.Runner, policy ebb.Policy, conditions runConditions, log *runLog) (status int, err error) {
	retrier := &ebb.Retrier{Policy: policy, Observer: log.observe}
	call := retrier.Begin(runner.Context())
	defer call.Close()
	for call.Next() {
		log.endCountdown()
		attempt, err := runner.Attempt(call.Attempt(), call.Timeout())
		if err != nil {
			return 0, err
		}
		if runner.Interrupted() != 0 {
			attempt.Reject() // even with status 0, its output may be cut short
			return attempt.Status, nil
		}
		if conditions.succeeded(attempt) {
			call.Report(ebb.Result{})
			late, err := attempt.Accept()
			if fate, astray := lateOutputFates[late]; astray {
				log.say("a background process still holds the output, and what it writes from now on " + fate + "; to include it, use --stream, or have the command wait for it")
			}
			return 0, err
		}
		attempt.Reject()
		if attempt.ReaderGone && attempt.Signal == syscall.SIGPIPE {
			return 0, process.ErrReaderGone
		}
		status = attempt.Status
		if status == 0 {
			status = exitUnmet
		}
		call.Report(resultOf(attempt, call.Timeout(), conditions))
	}
	return status, nil
}

// attemptFailure is a failed attempt, in words.
type attemptFailure struct {
	what  string
	final string // why it is not to be retried, or ""
}

func (f *attemptFailure) Error() string { return f.what }

func resultOf(attempt *process.Attempt, timeout time.Duration, conditions runConditions) ebb.Result {
	failure := &attemptFailure{final: conditions.objection(attempt)}
	result := ebb.Result{Err: failure, Final: failure.final != ""}
	switch {
	case attempt.TimedOut:
		failure.what, result.Class = "timed out after "+units.FormatDuration(timeout), ebb.ClassTimeout
	case attempt.Signal != 0:
		failure.what = fmt.Sprintf("was killed by %s (status %d)", process.SignalName(attempt.Signal), attempt.Status)
	case attempt.Status == 0:
		failure.what = "exited with 0, but its output matched --retry-on-output"
	default:
		failure.what = fmt.Sprintf("exited with %d", attempt.Status)
	}
	return result
}
