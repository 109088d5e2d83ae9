// Package run is ebb run, which retries a command under a policy.
//
// The decisions are the library's. An [ebb.Retrier] says when to make each attempt and when to give up, and package
// process makes the attempts look like one to whatever is around the command. What is left for this package is to make
// a policy of the flags (policy.go), to judge each attempt by its exit status and its output (conditions.go), to tell
// the user of each retry (log.go), and to join other runs through a store (shared.go).
package run

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

const help = `Run a command, and retry it until it succeeds.

Every attempt gets the same input. A pipe or file gets only the last attempt's output.
EBB_ATTEMPT holds the attempt's number.

The policy is --policy, or else $EBB_POLICY, or else: %v
The flags --attempts, --base, --cap, --timeout and --within change it.

With --shared or $EBB_SHARED, runs on any machine share a rate, and stop retrying together.

The exit status is the command's last, or 124 after a timeout or the deadline, 125 for ebb's
own errors, 126 if the command cannot be run, and 127 if it is not found.`

// options holds the flags, other than those that make the policy.
type options struct {
	conditions  conditions
	shared      sharing
	deadline    time.Duration // 0 for none
	grace       time.Duration
	maxHeld     cmdline.ByteSize
	stream      bool
	showDropped bool
	noInput     bool
	quiet       bool
	relay       bool // this process is a relay that another ebb run left behind
}

// defaultMaxHeld has room for a disk image or a database's dump, and bounds the disk that an endless command takes.
const defaultMaxHeld = 8 << 30

// Command returns ebb run.
func Command() *cobra.Command {
	o := options{grace: 5 * time.Second, maxHeld: defaultMaxHeld}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Retry a command until it succeeds",
		Long:  fmt.Sprintf(help, defaultPolicy),
		Example: `  ebb run -- curl -fsS https://example.com
  ebb run --policy 'base=1s attempts=8 timeout=30s' -- make deploy
  ebb run --within 2m --quiet -- pg_isready
  ebb run --retry-on 6,7,28 --stop-on-output 'certificate' -- curl -fsS https://example.com
  ebb run -- sh -c 'echo "attempt $EBB_ATTEMPT"; test "$EBB_ATTEMPT" = 2'`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.ArbitraryArgs,
		RunE:                  o.run,
	}
	// The usual status for a bad flag is 2, which here could be taken for the command's.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return ownError(cmdline.ExplainFlagError(cmd, err))
	})
	o.addFlags(cmd.Flags())
	return cmd
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.SetInterspersed(false)
	addPolicyFlags(flags)
	flags.Func("deadline", "end the whole run after this `TIME`, even in the middle of an attempt", o.setDeadline)
	o.conditions.addFlags(flags)
	addSharedFlags(flags)
	flags.Func("grace", "`TIME` between TERM and KILL (default "+units.FormatDuration(o.grace)+")", o.setGrace)
	flags.BoolVar(&o.stream, "stream", false, "pass on every attempt's output as it comes, even into a pipe or file")
	flags.BoolVar(&o.showDropped, "show-dropped", false,
		"write the output of an attempt that is retried to standard error")
	flags.Var(&o.maxHeld, "max-held", "the most output to hold back, or input to record")
	flags.BoolVarP(&o.noInput, "no-input", "n", false, "give the command no input, and leave standard input alone")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "say nothing about retries")
	flags.BoolVar(&o.relay, process.RelayFlag, false, "")
	flags.Lookup(process.RelayFlag).Hidden = true
}

func (o *options) setDeadline(text string) (err error) {
	o.deadline, err = units.Duration(text)
	if err == nil && o.deadline == 0 {
		return errors.New("it must be above zero")
	}
	return err
}

func (o *options) setGrace(text string) (err error) {
	o.grace, err = units.Duration(text)
	return err
}

// run checks the command line, and then retries the command.
func (o *options) run(cmd *cobra.Command, args []string) error {
	if o.relay {
		return process.Relay(args)
	}
	policy, err := choosePolicy(cmd.Flags())
	err = cmp.Or(err, o.conditions.validate(), checkCommandLine(args), o.shared.prepare(cmd.Flags(), args))
	if err != nil {
		return ownError(err)
	}
	return retryCommand(args, policy, *o)
}

// ownError ends the run with the status that marks an error as ebb's, and not the command's.
func ownError(err error) error { return &cmdline.ExitError{Status: process.StatusOwnError, Err: err} }

// checkCommandLine catches a missing command, and the rest of a policy whose quotes were left out.
func checkCommandLine(args []string) error {
	if len(args) == 0 {
		return errors.New("no command to run; put one after --, as in: ebb run -- make deploy")
	}
	if !strings.Contains(args[0], "=") {
		return nil
	}
	if _, err := ebb.ParsePolicy(args[0]); err == nil {
		return fmt.Errorf("%s is a setting, not a command; "+
			"a policy goes in quotes, as in --policy 'base=1s attempts=5'", suggest.Quote(args[0]))
	}
	return nil
}
