package proxy

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/cmd/ebb/internal/store"
	"github.com/ebbretry/ebb/internal/fleet/scoped"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

const help = `Give the gate and a retry policy to a program in any language.

Before a server, the gate keeps its throughput under overload, with no settings.
Beside a client, use --gate off and a --policy. With no policy, a request gets one attempt.

It carries HTTP/1.1, HTTP/2, gRPC, WebSocket and server-sent events, and listens in clear.
SIGHUP reloads --config. SIGTERM stops it once the requests in flight have finished.`

// options holds the flags.
type options struct {
	config
	to, listen, admin, file, host string
	trust                         []string
	maxBody, maxBodies            cmdline.ByteSize
}

// defaults returns the options that no flag has changed.
func defaults() options {
	return options{
		listen: "127.0.0.1:8080", trust: []string{"private"}, maxBody: 1 << 20, maxBodies: 64 << 20,
		config: config{
			linger:        30 * time.Second, // when gunicorn gives up on a worker
			idle:          75 * time.Second, // longer than a load balancer's usual minute, so that it closes first
			drain:         25 * time.Second, // within the 30 s that Kubernetes allows
			headerTimeout: 10 * time.Second,
		},
	}
}

// Command returns ebb proxy.
func Command() *cobra.Command {
	o := defaults()
	cmd := &cobra.Command{
		Use:   "proxy --to URL [flags]",
		Short: "Put the gate before a server, or a policy beside a client",
		Long:  help,
		Example: `  ebb proxy --to http://127.0.0.1:8000
  ebb proxy --to http://127.0.0.1:8000 --listen :8080 --admin :9090 --gate mode=observe
  ebb proxy --to https://api.example.com --gate off --policy default`,
		DisableFlagsInUseLine: true,
		Args:                  noArguments,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Flags()) },
	}
	o.addFlags(cmd.Flags())
	return cmd
}

// noArguments does not quote the argument, which may be a URL with a password.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("proxy takes only flags: the upstream goes after --to, and several settings go in quotes")
	}
	return nil
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&o.to, "to", "", "the upstream's `URL`: http, https, or h2c for a server that has only HTTP/2")
	flags.StringVar(&o.listen, "listen", o.listen, "the `ADDRESS` to serve; :8080 is every interface")
	flags.String("gate", "", "on, off, or the gate's settings as `TEXT`, such as 'max=50' (default on)")
	flags.String("policy", "", "the policy, as `TEXT` that ebb explain reads (default none)")
	flags.StringVar(&o.file, "config", "", "a YAML `FILE` with the keys gate and policy, which SIGHUP reloads")
	flags.StringVar(&o.admin, "admin", "", "serve /metrics, /healthz and /state at this `ADDRESS`")
	flags.String("shared", "",
		"share the policy's guards through the Redis or Valkey at this `URL` (default $EBB_SHARED)")
	flags.String("shared-name", "", "share with the proxies that give this `NAME` and the same upstream "+
		"(default $EBB_SHARED_NAME)")
	flags.StringVar(&o.host, "host", "", "`WHOSE` Host header to send: caller or upstream "+
		"(default caller, but upstream with --gate off or to another machine's https)")
	flags.StringSliceVar(&o.trust, "trust", o.trust,
		"pass on X-Forwarded-Proto and its like from these `NETWORKS`, or from private, all or none")
	flags.Var(&o.maxBody, "max-body", "the largest request body to keep for a retry; a larger one is sent once")
	flags.Var(&o.maxBodies, "max-bodies", "the most memory for all the bodies that are kept")
	addTime(flags, &o.linger, "linger", "the longest `TIME` that a request keeps its place after its caller has left")
	addTime(flags, &o.idle, "idle", "close a caller's connection that has been idle for this `TIME`")
	addTime(flags, &o.drain, "drain", "the longest `TIME` to wait for requests in flight after SIGTERM")
}

func addTime(flags *pflag.FlagSet, value *time.Duration, name, usage string) {
	flags.Func(name, usage+" (default "+units.FormatDuration(*value)+")", func(text string) (err error) {
		*value, err = units.Duration(text)
		return err
	})
}

func (o *options) settingsSource(flags *pflag.FlagSet) settingsSource {
	from := settingsSource{flags: map[string]string{}, file: o.file}
	for _, name := range settingNames {
		if f := flags.Lookup(name); f.Changed {
			from.flags[name] = f.Value.String()
		}
	}
	return from
}

// resolve checks the flags, and fills in the config from them.
func (o *options) resolve(flags *pflag.FlagSet, s settings) (err error) {
	if o.to == "" {
		return errors.New("no upstream; name one, as in: ebb proxy --to http://127.0.0.1:8000")
	}
	c := &o.config
	c.mayHavePolicy = flags.Changed("policy") || o.file != ""
	c.to, err = parseTarget(o.to)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	c.trusted, err = parsePeers(o.trust)
	if err != nil {
		return fmt.Errorf("--trust: %w", err)
	}
	switch o.host {
	case "":
		// A server must see the name that its callers used. A client's upstream must see its own, and not the proxy's.
		besideClient := s.gateSetting.off || c.to.scheme == "https" && !c.to.isLocal()
		c.keepHost = !besideClient
	case "caller", "upstream":
		c.keepHost = o.host == "caller"
	default:
		return errors.New("--host: write caller or upstream")
	}
	c.maxBody, c.maxBodies = int64(o.maxBody), int64(o.maxBodies)
	switch {
	case c.maxBody > c.maxBodies:
		return fmt.Errorf("--max-body %v is above --max-bodies %v; raise that too", o.maxBody, o.maxBodies)
	case c.idle == 0:
		return errors.New("--idle must be above zero")
	}
	return nil
}

// openStore returns the store that the flags or the environment name, or nil.
func (o *options) openStore(flags *pflag.FlagSet) (*store.Store, error) {
	source, address := cmdline.FlagOrEnvironment(flags, "shared", "EBB_SHARED")
	_, name := cmdline.FlagOrEnvironment(flags, "shared-name", "EBB_SHARED_NAME")
	address = strings.TrimSpace(address)
	switch {
	case address == "" && flags.Changed("shared-name") && !flags.Changed("shared"):
		return nil, errors.New("--shared-name needs a store; add --shared URL, or set EBB_SHARED")
	case address != "" && !o.mayHavePolicy && flags.Changed("shared"):
		return nil, errors.New("--shared shares a policy's guards, and not the gate; add --policy")
	case address == "" || !o.mayHavePolicy:
		return nil, nil
	}
	shared, err := store.Open(address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	shared.Name = name
	if name == "" && o.config.to.isLocal() { // Such an upstream is a different service on each machine.
		machine, _ := os.Hostname()
		shared.Name = "proxy-" + scoped.Digest(machine)
	}
	return shared, nil
}

// listenAt listens at the address of a flag. A port alone is on loopback.
func (o *options) listenAt(flag, address string) (net.Listener, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(address, "@/") {
		return nil, fmt.Errorf("%s: write HOST:PORT, :PORT for every interface, or PORT for loopback", flag)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if o.config.to.isAt(listener.Addr().(*net.TCPAddr)) {
		listener.Close()
		return nil, fmt.Errorf("%s %s is where --to points; give each its own port", flag, suggest.Quote(address))
	}
	return listener, nil
}

// run checks the command line, and then serves until a signal.
func (o *options) run(flags *pflag.FlagSet) error {
	from := o.settingsSource(flags)
	s, err := from.load()
	if err != nil {
		return err
	}
	if err := o.resolve(flags, s); err != nil {
		return err
	}
	shared, err := o.openStore(flags)
	if err != nil {
		return err
	}
	if shared != nil {
		defer shared.Close()
		o.shared = &shared.Store
	}

	logger := newLogger(os.Stderr, shared)
	log.SetFlags(0)
	log.SetOutput(httpLog{logger}) // net/http's client writes there.
	p := newProxy(o.config, s, logger)
	stop, abort := heedSignals(func() { p.reload(from) })

	listener, err := o.listenAt("--listen", o.listen)
	if err != nil {
		return err
	}
	started := []any{"listen", listener.Addr().String()}
	if o.admin != "" {
		adminListener, err := o.listenAt("--admin", o.admin)
		if err != nil {
			return err
		}
		admin := p.newServer(p.adminHandler())
		defer admin.Close()
		go admin.Serve(adminListener) //nolint:errcheck // it ends only when it is closed
		started = append(started, "admin", adminListener.Addr().String())
	}
	started = append(started, "to", p.to.origin().String(), "gate", s.gateSetting.String(), "policy", s.policy.String())
	logger.Info("listening", started...)
	return p.serve(stop, abort, listener)
}

// heedSignals calls reload for each SIGHUP. The first SIGTERM or SIGINT ends stop, and the second ends abort.
func heedSignals(reload func()) (stop, abort context.Context) {
	// If the reader of the log goes away, the requests are still to be served.
	signal.Ignore(syscall.SIGPIPE)
	hangups, endings := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(hangups, syscall.SIGHUP)
	signal.Notify(endings, syscall.SIGTERM, os.Interrupt)
	go func() {
		for range hangups {
			reload()
		}
	}()
	stop, endStop := context.WithCancel(context.Background())
	abort, endAbort := context.WithCancel(context.Background())
	go func() {
		<-endings
		endStop()
		<-endings
		endAbort()
	}()
	return stop, abort
}
