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
	// storeTimeout is longer than the library's, since each run must first connect, often from far away.
	storeTimeout = time.Second
	// closeGrace is how long the store may delay a run's end after a signal or the deadline.
	closeGrace = 100 * time.Millisecond
)

// sharing is a run's link to the store through which it shares guards with other runs. The zero value has no store.
type sharing struct {
	store    *ebbredis.Store
	guards   ebb.Store // the same store, or a nil interface if there is none
	password string    // kept only to be taken out of messages
}

func addSharedFlags(flags *pflag.FlagSet) {
	flags.String("shared", "",
		"share guards with other runs through the Redis or Valkey at this `URL` (default $EBB_SHARED)")
	flags.String("shared-name", "", "share with the runs that give this `NAME` (default $EBB_SHARED_NAME, "+
		"or else by the hosts in the command's URLs, or else by the whole command)")
}

// flagOrEnvironment returns a flag's value if it was given, and otherwise a variable's. The source names which, for an
// error.
func flagOrEnvironment(flags *pflag.FlagSet, flag, variable string) (source, text string) {
	if f := flags.Lookup(flag); f.Changed {
		return "--" + flag, f.Value.String()
	}
	return variable, os.Getenv(variable)
}

// prepare makes the store that the flags or the environment name, if they name one. It connects to nothing yet.
func (s *sharing) prepare(flags *pflag.FlagSet, command []string) error {
	source, address := flagOrEnvironment(flags, "shared", "EBB_SHARED")
	_, name := flagOrEnvironment(flags, "shared-name", "EBB_SHARED_NAME")
	address = strings.TrimSpace(address)
	if address == "" {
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
	s.store = &ebbredis.Store{Client: client, Name: name, Timeout: storeTimeout}
	s.guards = s.store
	return nil
}

// newClient makes a client for the store's URL. It passes on no parser's error, since those quote the password.
func (s *sharing) newClient(address string) (redis.UniversalClient, error) {
	u, err := url.Parse(address)
	if err != nil || passwordLeaksPastHost(u) {
		return nil, errors.New("the URL cannot be read; write redis://:PASSWORD@HOST:6379, " +
			"with any of / ? # % in the password percent-encoded")
	}
	s.password, _ = u.User.Password()
	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	if !slices.Contains([]string{"redis", "rediss", "unix"}, u.Scheme) || u.Opaque != "" {
		return nil, errors.New("the URL must start with redis://, valkey://, unix:// " +
			"or, for TLS, rediss:// or valkeys://")
	}
	errOptions := errors.New("the URL's path must be a database's number, as in redis://HOST:6379/2, " +
		"and its query may hold only go-redis's options")
	// The client must not repeat a request, which the store may have counted. It panics at a pool size below zero.
	const noRetries = -1
	if u.Query().Has("addr") {
		cluster, err := redis.ParseClusterURL(u.String())
		if err != nil || cluster.PoolSize < 0 {
			return nil, errOptions
		}
		cluster.MaxRetries = noRetries
		return redis.NewClusterClient(cluster), nil
	}
	single, err := redis.ParseURL(u.String())
	if err != nil || single.PoolSize < 0 {
		return nil, errOptions
	}
	single.MaxRetries = noRetries
	return redis.NewClient(single), nil
}

// passwordLeaksPastHost reports whether an @ follows the URL's host. That means that a / ? or # in the password was
// not encoded, and so a part of the password was taken for the host, which errors show. A socket's path may have an @.
func passwordLeaksPastHost(u *url.URL) bool {
	isSocket := u.Scheme == "unix" && u.Host == ""
	return !isSocket && strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}

// urlHost finds a URL in a command, and captures its host and port.
var urlHost = regexp.MustCompile(`[a-zA-Z]://(?:[^/?#\s]*@)?([\w.:\[\]-]+)`)

// ownHost matches the hosts that are a different service on each machine.
var ownHost = regexp.MustCompile(`^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:|$)`)

// dependencyOf guesses what a command calls, so that runs which call the same thing share their guards. That is the
// hosts of its URLs, or else the whole command. The program's name alone would join all that curl or sh is used for.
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

// describe words a store's error for the user. It hides the password, since a server may quote a command that it
// refuses.
func (s *sharing) describe(err error) string {
	text := err.Error()
	if s.password != "" {
		text = strings.ReplaceAll(text, s.password, "xxxxx")
	}
	if redis.HasErrorPrefix(err, "MOVED ") {
		text += " (for a cluster, add ?addr=HOST:PORT to the URL)"
	}
	return report.Printable(text)
}

// close tells the store how the last attempt went. Once the run's context has ended, it waits no longer than
// closeGrace.
func (s *sharing) close(run context.Context) {
	if s.store == nil {
		return
	}
	closing, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		s.store.Close()
	}()
	defer context.AfterFunc(run, func() { time.AfterFunc(closeGrace, done) })()
	<-closing.Done()
}

// silence keeps go-redis's own log out of the command's standard error.
type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}
