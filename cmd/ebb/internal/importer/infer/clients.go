package infer

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
)

// client is an entry point, or the work that no user waits for on one route.
type client struct {
	name         string
	requests     []*request
	isBackground bool
	rate         float64       // a second
	window       time.Duration // over which that was measured
	configured   *configured
}

func (c *client) node() *node { return c.requests[0].node }

// names are those by which the file of known facts may refer to it.
// What holds for all users does not for a health check.
func (c *client) names() []string {
	if c.isBackground {
		return []string{c.name}
	}
	return []string{known.Any, c.name}
}

// makeClients makes a client for each route at which traces begin, and one for each route's background work.
func (s *system) makeClients() {
	nodeOf := func(r *request) *node { return r.node }
	for _, requests := range groupBy(s.entries, nodeOf) {
		n := requests[0].node
		s.addClient(n.of.name+" "+n.route, requests)
	}
	for _, requests := range groupBy(s.background, nodeOf) {
		n := requests[0].node
		name := n.of.name
		if !n.isAlone() {
			name += " " + n.route
		}
		s.addClient(name+" background", requests).isBackground = true
	}
}

func (s *system) addClient(name string, requests []*request) *client {
	c := &client{name: s.unique(name), requests: requests, rate: s.rateOf(requests), window: s.window}
	// Chores go on before and after the traffic.
	if requests[0].isChore && len(requests) >= fewestTimed && s.window > 0 {
		c.window = max(s.window, gapsOf(requests).mean()*time.Duration(len(requests)))
		c.rate *= float64(s.window) / float64(c.window)
	}
	s.clients = append(s.clients, c)
	return c
}
