package probe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check"
	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/units"
)

// options holds the flags.
type options struct {
	addr, limit string
	json, noSim bool
	html        cmdline.HTMLFile
	failOn      check.SeverityFlag
	require     []string
}

// Command returns ebb probe.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "probe [flags] -- COMMAND [ARG...]",
		Short: "Learn any client's real retry policy by watching it",
		Long: `Learn any client's real retry policy by watching it.

The command RUNS MANY TIMES, often a hundred, and several at once. Give one that
only calls the URL, and has no other effect that you would mind repeating.

Each run has its own server on loopback, which fails by script and times what
arrives. Its URL takes the place of {url}, and is in EBB_URL; any path may follow
it. For gRPC, {addr} and EBB_ADDR have the host and port alone. To probe a proxy,
point it at --addr, and give a command that calls the proxy once.

It prints the policy, as text for ebb sim, with the findings and safe load of ebb
check. What it could not see is "not measured".`,
		Example: `  ebb probe -- curl -fsS --retry 3 {url}
  ebb probe -- python3 fetch.py {url}
  ebb probe --addr 8081 -- curl -s http://127.0.0.1:8080/
  ebb probe --fail-on warning --require 'attempts<=3' --require 'repeats_post=0' -- node client.js`,
		Args: cobra.ArbitraryArgs,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVar(&o.addr, "addr", "",
		"listen on this `PORT` or loopback address, for a proxy; the runs then take turns")
	flags.StringVar(&o.limit, "limit", "1m", "stop probing after this `TIME`; a hang is watched for a quarter of it")
	flags.Var(&o.failOn, "fail-on", "exit with 1 if a finding is this severe or worse: info, warning or error")
	flags.StringArrayVar(&o.require, "require", nil,
		"exit with 1 unless this `CONDITION` holds, such as 'attempts<=3' or 'safe_load>=0.7'")
	flags.BoolVar(&o.noSim, "no-sim", false, "leave out the safe load")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.Var(&o.html, "html", "also write a report with charts, as one self-contained page")
	return cmd
}

// config checks the command line, and returns what to probe.
func (o *options) config(args []string) (Config, error) {
	if len(args) == 0 {
		return Config{}, errors.New("probe needs a command, as in: ebb probe -- curl -fsS --retry 3 {url}")
	}
	limit, err := units.Duration(o.limit)
	if err != nil {
		return Config{}, fmt.Errorf("--limit: %w", err)
	}
	if limit < time.Second || limit > 24*time.Hour {
		return Config{}, errors.New("--limit: give a time from 1s to 24h")
	}
	c := Config{Args: args, Limit: limit}
	if o.addr != "" {
		c.Addr, err = ParseAddr(o.addr)
		if err != nil {
			return Config{}, fmt.Errorf("--addr: %w", err)
		}
	}
	return c, nil
}

// run probes the command, prints the report, and judges it by --fail-on and --require.
func (o *options) run(cmd *cobra.Command, args []string) error {
	config, err := o.config(args)
	if err != nil {
		return err
	}
	safeLoad, others, err := o.requirements()
	if err != nil {
		return err
	}
	bar := cmdline.NewProgress()
	config.Progress = bar.Update
	ctx, caught := process.UntilSignal(cmd.Context())
	seen, err := Run(ctx, config)
	bar.Clear()
	if sig := caught(); sig != 0 {
		process.Die(sig)
		return &cmdline.ExitError{Status: process.SignalStatus(sig)}
	}
	if err != nil {
		return err
	}
	// The arguments may hold secrets, so only the program is named.
	r := probeReport{seen: seen, name: filepath.Base(args[0])}
	r.audit = seen.Audit(r.name)
	if !o.noSim && len(r.audit.Policies) > 0 {
		r.safeLoad, err = check.SafeLoads(cmd.Context(), r.audit, safeLoad)
		if err != nil {
			return err
		}
	}
	if o.json {
		err = report.WriteJSON(os.Stdout, r.json())
	} else {
		err = r.writeText(os.Stdout, cmdline.Stdout())
	}
	unmet := o.unmet(r, safeLoad, others)
	htmlErr := o.html.Write(r.page(), nil, page.Check{Required: o.require, Unmet: unmet}, cmd.Root().Version)
	if err := errors.Join(err, htmlErr); err != nil {
		return err
	}
	if len(unmet) > 0 {
		return &cmdline.ExitError{Status: cmdline.ExitUnmet, Err: errors.New(strings.Join(unmet, "\n"))}
	}
	return nil
}
