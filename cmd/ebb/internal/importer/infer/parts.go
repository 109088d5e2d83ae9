package infer

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	mostParts = 8 // of one service
	// An operation needs fewestApart requests to show that it differs, unless it does so vastly.
	fewestApart = 10
)

// profile is what tells one operation from another.
type profile struct {
	calls    map[*node]float64 // for each request
	latency  time.Duration
	failing  float64
	isEntry  bool
	isCommon bool
	node     *node
}

func profileOf(requests []*request, all int) profile {
	p := profile{
		calls:    map[*node]float64{},
		latency:  sampleOf(requests, func(r *request) time.Duration { return r.end - r.start }).median(),
		failing:  float64(count(requests, func(r *request) bool { return r.failed })) / float64(len(requests)),
		isEntry:  2*count(requests, func(r *request) bool { return r.caller == nil }) > len(requests),
		isCommon: len(requests) >= max(fewestApart, all/200),
	}
	for _, r := range requests {
		for _, call := range r.calls {
			if !call.isRetry {
				p.calls[call.node] += 1 / float64(len(requests))
			}
		}
	}
	return p
}

// isLike reports whether an operation can share a node with a busier one, by their latency, failures and calls.
func (p profile) isLike(busier profile) bool {
	less, more := min(p.latency, busier.latency), max(p.latency, busier.latency)
	switch {
	case more > 20*less+100*time.Millisecond: // such as a stream among lookups
		return false
	case !p.isCommon:
		return true
	case math.Abs(p.failing-busier.failing) > 0.5,
		more > 5*less+5*clockGrain,
		(p.isEntry || busier.isEntry) && more > less*3/2+clockGrain:
		return false
	}
	for _, calls := range []map[*node]float64{p.calls, busier.calls} {
		for to := range calls {
			less, more := min(p.calls[to], busier.calls[to]), max(p.calls[to], busier.calls[to])
			if more > 0.5 && more > 2*less {
				return false
			}
		}
	}
	return true
}

// split gives each request its node. A service stays whole if its operations are seen to share a limit.
func (s *system) split(t *tracedService) {
	if t.requests[0].node != nil {
		return
	}
	whole := &node{name: t.name, of: t}
	s.nodes = append(s.nodes, whole)
	for _, r := range t.requests {
		r.node = whole
	}
	if t.workers.size > 0 || t.pooled {
		return
	}
	// Operations differ if they call different parts of another service, so those come first.
	for _, r := range t.requests {
		for _, call := range r.calls {
			if call.node == nil {
				s.split(s.byName[call.service])
			}
		}
	}
	var parts []profile
	for _, requests := range groupBy(t.seenRequests(), func(r *request) traces.Name { return r.operation }) {
		p := profileOf(requests, t.seen)
		switch like := slices.IndexFunc(parts, p.isLike); {
		case len(parts) == 0:
			p.node = whole
			parts = append(parts, p)
		case like >= 0 || len(parts) == mostParts:
			p.node = parts[max(like, 0)].node
		default:
			operation := strings.TrimPrefix(s.set.Text(requests[0].operation), "/")
			p.node = &node{name: s.unique(t.name + "/" + operation), of: t, isPart: true}
			parts, s.nodes = append(parts, p), append(s.nodes, p.node)
		}
		for _, r := range requests {
			r.node = p.node
		}
	}
	// An attempt that was refused belongs with the one that got through.
	for _, r := range slices.Backward(t.requests) {
		if r.unseen && r.retry != nil {
			r.node = r.retry.node
		}
	}
}
