package ebbhttp

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"net/url"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/fleet/scoped"
)

const (
	defaultMaxHosts = 4096
	// maxHostName holds the longest name that DNS allows, with a port.
	maxHostName = 254 + len(":65535")
)

type host struct {
	retrier ebb.Retrier
	link    link
}

// A hostKey has only a hash of what Key returned, which may be long, or a secret.
type hostKey struct {
	host string
	key  uint64
}

var keySeed = maphash.MakeSeed()

func (t *Transport) host(u *url.URL) *host {
	// Most URLs spell their host as hostName does.
	if h := t.hosts.Find(u.Host); h != nil {
		return h
	}
	name := hostName(u)
	if h := t.hosts.Find(name); h != nil {
		return h
	}
	name = strings.Clone(name) // to let go of the rest of the URL
	return t.hosts.Add(name, t.maxHosts(), func(h *host) { t.setUp(&h.retrier, name, "") })
}

// retrier has the guards of req, whose host is h.
func (t *Transport) retrier(h *host, req *http.Request) *ebb.Retrier {
	if t.Key == nil {
		return &h.retrier
	}
	text := t.Key(req)
	if text == "" {
		return &h.retrier
	}
	key := hostKey{h.retrier.Name, maphash.String(keySeed, text)}
	if r := t.keyed.Find(key); r != nil {
		return r
	}
	return t.keyed.Add(key, t.maxHosts(), func(r *ebb.Retrier) { t.setUp(r, key.host, text) })
}

func (t *Transport) maxHosts() int { return cmp.Or(max(0, t.MaxHosts), defaultMaxHosts) }

func (t *Transport) setUp(r *ebb.Retrier, name, key string) {
	r.Shared = scoped.Store(t.Shared, name, key)
	r.Policy, r.Name, r.Observer = *cmp.Or(t.changed.Load(), &t.Policy), name, t.Observer
}

// SetPolicy puts another policy in force for every host, as [ebb.Retrier.SetPolicy] does.
func (t *Transport) SetPolicy(policy ebb.Policy) error {
	if err := policy.Validate(); err != nil {
		return err
	}
	t.changing.Lock()
	defer t.changing.Unlock()
	t.changed.Store(&policy)
	t.hosts.Each(func(h *host) { _ = h.retrier.SetPolicy(policy) })
	t.keyed.Each(func(r *ebb.Retrier) { _ = r.SetPolicy(policy) })
	return nil
}

// State returns a snapshot of the guards of u's host, which are those of requests with no Key.
func (t *Transport) State(u *url.URL) ebb.State { return t.host(u).retrier.State() }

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
