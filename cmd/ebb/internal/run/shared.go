package run

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/ebbredis"
	"github.com/ebbretry/ebb/internal/fleet/scoped"
)

const (
	// runStoreTimeout is longer than the library's, since each run must first connect, often from far away.
	runStoreTimeout = time.Second
	// lastWords is how long the store may delay a run's end after a signal or the deadline.
	lastWords = 100 * time.Millisecond
)

// runShared is a run's part in a fleet. The zero value has none.
type runShared struct {
	store    *ebbredis.Store
	guards   ebb.Store
	password string
}

func addSharedFlags(flags *pflag.FlagSet) {
	flags.String("shared", "", "share guards with other runs through the Redis or Valkey at this `URL` (default $EBB_SHARED)")
	flags.String("shared-name", "", "share with the runs that give this `NAME` (default $EBB_SHARED_NAME, or else by the hosts in the command's URLs, or else by the whole command)")
}

func flagOrEnvironment(flags *pflag.FlagSet, flag, variable string) (source, text string) {
	if f := flags.Lookup(flag); f.Changed {
		return "--" + flag, f.Value.String()
	}
	return variable, os.Getenv(variable)
}

// prepare connects to nothing yet.
func (s *runShared) prepare(flags *pflag.FlagSet, command []string) error {
	source, address := flagOrEnvironment(flags, "shared", "EBB_SHARED")
	_, name := flagOrEnvironment(flags, "shared-name", "EBB_SHARED_NAME")
	if address = strings.TrimSpace(address); address == "" {
		if flags.Changed("shared-name") && !flags.Changed("shared") {
			return errors.New("--shared-name needs a store; add --shared URL, or set EBB_SHARED")
		}
		return nil
	}
	client, err := s.newClient(address)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	redis.SetLogger(silence{})
	if name == "" {
		machine, _ := os.Hostname()
		name = "run-" + scoped.Digest(dependencyOf(command, machine)...)
	}
	s.store = &ebbredis.Store{Client: client, Name: name, Timeout: runStoreTimeout}
	s.guards = s.store
	return nil
}

// newClient passes on no parser's error, since those quote the URL.
func (s *runShared) newClient(address string) (redis.UniversalClient, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "unix" || u.Host != "") && strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URL cannot be read; write redis://:PASSWORD@HOST:6379, with any of / ? # % in the password percent-encoded")
	}
	s.password, _ = u.User.Password()
	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	if !slices.Contains([]string{"redis", "rediss", "unix"}, u.Scheme) || u.Opaque != "" {
		return nil, errors.New("the URL must start with redis://, valkey://, unix:// or, for TLS, rediss:// or valkeys://")
	}
	// The client must not repeat an entry, which may have been counted. It panics at a pool size below zero.
	if u.Query().Has("addr") {
		if options, err := redis.ParseClusterURL(u.String()); err == nil && options.PoolSize >= 0 {
			options.MaxRetries = -1
			return redis.NewClusterClient(options), nil
		}
	} else if options, err := redis.ParseURL(u.String()); err == nil && options.PoolSize >= 0 {
		options.MaxRetries = -1
		return redis.NewClient(options), nil
	}
	return nil, errors.New("the URL's path must be a database's number, as in redis://HOST:6379/2, and its query may hold only go-redis's options")
}

var urlHost = regexp.MustCompile(`[a-zA-Z]://(?:[^/?#\s]*@)?([\w.:\[\]-]+)`)

// ownHost matches the hosts that are a different service on each machine.
var ownHost = regexp.MustCompile(`^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:|$)`)

// dependencyOf guesses what a command calls. The program's name would join all that curl or sh is used for.
func dependencyOf(command []string, machine string) []string {
	var hosts []string
	for _, match := range urlHost.FindAllStringSubmatch(strings.Join(command, " "), -1) {
		host := strings.ToLower(match[1])
		if ownHost.MatchString(host) {
			host += "@" + machine
		}
		hosts = append(hosts, host)
	}
	if hosts == nil {
		return command
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// describe allows for a server that quotes the command which it refuses.
func (s *runShared) describe(err error) string {
	text := err.Error()
	if s.password != "" {
		text = strings.ReplaceAll(text, s.password, "xxxxx")
	}
	if redis.HasErrorPrefix(err, "MOVED ") {
		text += " (for a cluster, add ?addr=HOST:PORT to the URL)"
	}
	return report.Printable(text)
}

// close tells the fleet how the last attempt went.
func (s *runShared) close(run context.Context) {
	if s.store == nil {
		return
	}
	closing, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		s.store.Close()
	}()
	defer context.AfterFunc(run, func() { time.AfterFunc(lastWords, done) })()
	<-closing.Done()
}

// silence keeps go-redis's own log out of the command's standard error.
type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}
