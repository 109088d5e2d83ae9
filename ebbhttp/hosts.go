package ebbhttp

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/retriers"
)

const (
	defaultMaxHosts = 4096
	// maxHostName is room for the longest name that DNS allows, with a port.
	maxHostName = 254 + len(":65535")
)

// guards are the Retrier of one host, or of one key within a host. A host's also say what is known of its connections.
type guards = retriers.Entry[string, connections]

func (t *Transport) config() retriers.Config {
	limit := t.MaxHosts
	if limit <= 0 {
		limit = defaultMaxHosts
	}
	return retriers.Config{
		Policy:          &t.Policy,
		Observer:        t.Observer,
		Shared:          t.Shared,
		MaxDependencies: limit,
		MaxKeys:         limit,
	}
}

// hostGuards returns the guards of u's host.
func (t *Transport) hostGuards(u *url.URL) *guards {
	// Most URLs spell their host just as hostName does.
	if host := t.hosts.Find(u.Host); host != nil {
		return host
	}
	name := hostName(u)
	if host := t.hosts.Find(name); host != nil {
		return host
	}
	name = strings.Clone(name) // Otherwise it would keep the rest of the URL in memory.
	return t.hosts.Add(t.config(), name, name)
}

// requestGuards returns the guards of req, which are its host's unless it has a Key.
func (t *Transport) requestGuards(host *guards, req *http.Request) *guards {
	if t.Key == nil {
		return host
	}
	return t.hosts.Keyed(t.config(), host, t.Key(req))
}

// SetPolicy puts another policy in force for every host, as [ebb.Retrier.SetPolicy] does.
func (t *Transport) SetPolicy(policy ebb.Policy) error { return t.hosts.SetPolicy(policy) }

// State returns a snapshot of the guards of u's host, which are those of requests with no Key.
func (t *Transport) State(u *url.URL) ebb.State { return t.hostGuards(u).State() }

// Limits returns a snapshot of every host, key and route that a guard is limiting now. It is empty when all is well.
func (t *Transport) Limits() []ebb.Limit { return t.hosts.Limits() }

// hostName is u's host in lower case, without a port that is the usual one for HTTP or HTTPS.
func hostName(u *url.URL) string {
	name := strings.ToLower(u.Host[:min(len(u.Host), maxHostName)])
	switch u.Scheme {
	case "http":
		return strings.TrimSuffix(name, ":80")
	case "https":
		return strings.TrimSuffix(name, ":443")
	}
	return name
}
