package infer

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	// A rate needs fewestTimed requests.
	fewestTimed = 5
	// Past the mostEntries busiest, or under a share of rareEntry, the entry points of a node count as one.
	mostEntries, rareEntry = 20, 0.01
	// Traces show who waited for whom only if they hold at least wholeEnough of the requests.
	wholeEnough = 0.75
)

// load turns counts of traced requests into rates.
type load struct {
	perSecond float64       // that each traced request stands for
	window    time.Duration // 0 if it is not known
	recorded  float64       // the share of all requests that the traces hold
	isPaced   bool
}

// complete reports whether the traces hold enough of the requests to show queues.
func (s *system) complete() bool { return s.recorded >= wholeEnough }

// measureLoad finds the rate of requests from the gaps between the traces' starts, and from the options.
func (s *system) measureLoad() {
	first := s.entries
	if len(first) == 0 {
		first = s.background
	}
	starts := sampleOf(slices.Concat(first, s.rootless), func(r *request) time.Duration { return r.start })
	gaps := make([]time.Duration, len(starts)-1)
	for i := range gaps {
		gaps[i] = starts[i+1] - starts[i]
	}
	// Traces from two days, or from one broken clock, must not make a quiet hour of a busy minute.
	idle := max(time.Minute, 50*sorted(gaps).at(0.9))
	gaps = filter(gaps, func(gap time.Duration) bool { return gap < idle })
	s.recorded = cmp.Or(s.Sampled, 1) * s.set.Kept
	s.perSecond = 1 / float64(len(first))
	if gap := sample(gaps).mean(); s.traceCount >= fewestTimed && gap > 0 {
		s.window = gap * time.Duration(len(starts))
		s.perSecond = 1 / gap.Seconds() / float64(len(first)) / s.recorded
		s.isPaced = len(gaps) >= wellSeen && sample(gaps).at(0.1) > gap*2/3
	}
	if s.Rate > 0 {
		s.perSecond = s.Rate / float64(len(first))
		if s.window > 0 {
			s.recorded = min(s.set.Kept, float64(len(starts))/s.window.Seconds()/s.Rate)
		}
	}
	if s.window == 0 {
		s.recorded = 0
	}
}

// client is an entry point, or the work that nobody waits for at one node.
type client struct {
	name         string
	requests     []*request
	isBackground bool
	configured   *configured
}

func (c *client) node() *node { return c.requests[0].node }

// makeClients makes a client for each busy entry point, and for each node one for its rare ones and one for its
// background work.
func (s *system) makeClients() {
	type entry struct {
		node      *node
		operation traces.Name
	}
	add := func(requests []*request, what string) {
		name := s.unique(requests[0].node.of.name + " " + what)
		s.clients = append(s.clients, &client{name: name, requests: requests})
	}
	nodeOf := func(r *request) *node { return r.node }
	var rare []*request
	for i, requests := range groupBy(s.entries, func(r *request) entry { return entry{r.node, r.operation} }) {
		if i < mostEntries && float64(len(requests)) >= rareEntry*float64(len(s.entries)) {
			add(requests, cmp.Or(s.set.Text(requests[0].operation), "requests"))
		} else {
			rare = append(rare, requests...)
		}
	}
	for _, requests := range groupBy(rare, nodeOf) {
		what, operation := "other", requests[0].operation
		if count(requests, func(r *request) bool { return r.operation == operation }) == len(requests) {
			what = cmp.Or(s.set.Text(operation), what)
		}
		add(requests, what)
	}
	for _, requests := range groupBy(s.background, nodeOf) {
		name := s.unique(requests[0].node.name + " background")
		s.clients = append(s.clients, &client{name: name, requests: requests, isBackground: true})
	}
}
