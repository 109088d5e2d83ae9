package infer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// Past the mostPeers busiest, as with webhooks, peers count as one.
const mostPeers = 100

// target is what a client span says of where it went.
type target struct {
	caller, operation, peer traces.Name
	address                 uint32
}

func targetOf(client *traces.Span) target {
	return target{client.Service, client.Operation, client.Peer, client.Address}
}

// anyCaller is the zero target if the span names no peer.
func (t target) anyCaller() target { return target{peer: t.peer, address: t.address} }

// namePeers gives a service to each request that has only a client span. A refused
// connection to a traced service is one of those, and must not become a service of its own.
func (s *system) namePeers() {
	const ambiguous = ^traces.Name(0)
	answered, traced := map[target]traces.Name{}, map[string]traces.Name{}
	for _, r := range s.requests {
		if r.unseen {
			continue
		}
		traced[s.set.Text(r.service)] = r.service
		if t := targetOf(r.client); r.client != r.span {
			for _, key := range []target{t, t.anyCaller()} {
				if known := answered[key]; known == 0 {
					answered[key] = r.service
				} else if known != r.service {
					answered[key] = ambiguous
				}
			}
		}
	}
	delete(answered, target{})

	var peers []*request
	addresses := map[traces.Name][]uint32{}
	for _, r := range s.requests {
		if !r.unseen {
			continue
		}
		t := targetOf(r.client)
		r.service = cmp.Or(answered[t], answered[t.anyCaller()])
		if r.service == ambiguous {
			r.service = nextAnswered(r)
		}
		if r.service == 0 {
			r.service, peers = s.peerName(r.client, traced, addresses), append(peers, r)
		}
	}
	s.matchRPCNames(peers, traced)
	groups := groupBy(peers, func(r *request) traces.Name { return r.service })
	for _, group := range groups[min(mostPeers, len(groups)):] {
		for _, r := range group {
			r.service = s.set.Intern("other-peers")
		}
	}
}

// matchRPCNames takes shop.CartService for cartservice, if there is one.
func (s *system) matchRPCNames(peers []*request, traced map[string]traces.Name) {
	known := maps.Clone(traced)
	for _, r := range peers {
		known[s.set.Text(r.service)] = r.service
	}
	for _, r := range peers {
		name := s.set.Text(r.service)
		if last := name[strings.LastIndexByte(name, '.')+1:]; last != name && last != strings.ToLower(last) {
			r.service = cmp.Or(known[strings.ToLower(last)], r.service)
		}
	}
}

// nextAnswered is where the caller's next such call went, if this one failed.
func nextAnswered(r *request) traces.Name {
	if r.caller == nil || !r.failed {
		return 0
	}
	calls := r.caller.calls
	from, _ := slices.BinarySearchFunc(calls, r, func(a, b *request) int { return cmp.Compare(a.sent, b.received) })
	for _, next := range calls[from:min(from+nearestSpans, len(calls))] {
		if !next.unseen && targetOf(next.client) == targetOf(r.client) {
			return next.service
		}
	}
	return 0
}

// peerName names the service that a client span called. It numbers the databases of one kind, and the peers that have
// only an address, since addresses must stay out of the file.
func (s *system) peerName(
	client *traces.Span, traced map[string]traces.Name, addresses map[traces.Name][]uint32,
) traces.Name {
	numbered := func(name traces.Name) traces.Name {
		i := slices.Index(addresses[name], client.Address)
		if i < 0 && client.Address != 0 {
			i = len(addresses[name])
			if i <= mostPeers {
				addresses[name] = append(addresses[name], client.Address)
			}
		}
		if i > 0 {
			return s.set.Intern(fmt.Sprintf("%s-%d", s.set.Text(name), i+1))
		}
		return name
	}
	name := s.set.Text(client.Peer)
	label, _, _ := strings.Cut(name, ".")
	switch {
	case client.Peer == 0, client.Peer == client.Service:
		return numbered(s.set.Intern(s.set.Text(client.Service) + "-peer"))
	case client.Store:
		return numbered(client.Peer)
	case traced[name] == 0 && traced[label] != 0 && traced[label] != client.Service && strings.Contains(name, ".svc"):
		return traced[label]
	}
	return client.Peer
}
