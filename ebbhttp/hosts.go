package ebbhttp

import (
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ebbretry/ebb"
)

const (
	defaultMaxHosts = 4096
	// maxHostName holds the longest name that DNS allows, with a port.
	maxHostName = 254 + len(":65535")
)

// hosts is a bounded table. It evicts by second chance, which, unlike an LRU
// list, lets a request that finds its host do so under the read lock alone.
type hosts struct {
	mu     sync.RWMutex
	byName map[string]*host
	ring   []*host
	hand   int
}

type host struct {
	retrier ebb.Retrier
	link    link
	used    atomic.Bool // since the hand last passed
}

func (t *Transport) host(u *url.URL) *host {
	// Most URLs spell their host as hostName does.
	h := t.hosts.find(u.Host)
	if h == nil {
		name := hostName(u)
		if h = t.hosts.find(name); h == nil {
			limit := t.MaxHosts
			if limit <= 0 {
				limit = defaultMaxHosts
			}
			// The clone lets go of the rest of the URL, which name is a slice of.
			h = t.hosts.add(&host{retrier: ebb.Retrier{Policy: t.Policy, Name: strings.Clone(name), Observer: t.Observer}}, limit)
		}
	}
	return h
}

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

func (s *hosts) find(name string) *host {
	s.mu.RLock()
	h := s.byName[name]
	s.mu.RUnlock()
	if h != nil && !h.used.Load() {
		h.used.Store(true)
	}
	return h
}

// add returns h, or the host of that name that another request added first.
func (s *hosts) add(h *host, limit int) *host {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.byName[h.retrier.Name]; earlier != nil {
		return earlier
	}
	if s.byName == nil {
		s.byName = make(map[string]*host)
	}
	s.byName[h.retrier.Name] = h
	if len(s.ring) < limit {
		s.ring = append(s.ring, h)
		return h
	}
	for range s.ring {
		if !s.ring[s.hand].used.Swap(false) {
			break
		}
		s.hand = (s.hand + 1) % len(s.ring)
	}
	delete(s.byName, s.ring[s.hand].retrier.Name)
	s.ring[s.hand] = h
	s.hand = (s.hand + 1) % len(s.ring)
	return h
}
