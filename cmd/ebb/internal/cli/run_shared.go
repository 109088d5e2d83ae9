package cli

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

// runStoreTimeout is longer than the library's, since each run must first connect, often from far away.
const runStoreTimeout = time.Second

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
	s.store = &ebbredis.Store{Client: client, Name: name, Timeout: runStoreTimeout}
	if s.guards = s.store; name == "" {
		s.store.Name = "run"
		s.guards = scoped.Store(s.store, dependencyOf(command)...)
	}
	return nil
}

// newClient passes on no parser's error, since those quote the URL.
func (s *runShared) newClient(address string) (redis.UniversalClient, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "unix" && strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URL cannot be read; write redis://:PASSWORD@HOST:6379, with any of / ? # % in the password percent-encoded")
	}
	s.password, _ = u.User.Password()
	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	if !slices.Contains([]string{"redis", "rediss", "unix"}, u.Scheme) || u.Opaque != "" {
		return nil, errors.New("the URL must start with redis://, valkey://, unix:// or, for TLS, rediss:// or valkeys://")
	}
	// The client must not repeat an entry, which may have been counted.
	if u.Query().Has("addr") {
		if options, err := redis.ParseClusterURL(u.String()); err == nil {
			options.MaxRetries = -1
			return redis.NewClusterClient(options), nil
		}
	} else if options, err := redis.ParseURL(u.String()); err == nil {
		options.MaxRetries = -1
		return redis.NewClient(options), nil
	}
	return nil, errors.New("the URL's path must be a database's number, as in redis://HOST:6379/2, and its query may hold only go-redis's options")
}

var urlHost = regexp.MustCompile(`[a-zA-Z]://(?:[^/?#\s]*@)?([\w.:\[\]-]+)`)

// dependencyOf guesses what a command calls. The program's name would join all that curl or sh is used for.
func dependencyOf(command []string) []string {
	var hosts []string
	for _, match := range urlHost.FindAllStringSubmatch(strings.Join(command, " "), -1) {
		hosts = append(hosts, strings.ToLower(match[1]))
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
func (s *runShared) close() {
	if s.store != nil {
		s.store.Close()
	}
}

// silence keeps go-redis's own log out of the command's standard error.
type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}
