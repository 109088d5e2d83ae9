package service

import (
	"cmp"
	"time"

	"github.com/ebbretry/ebb/sim/internal/wire"
)

// balancer spreads requests over replicas.
type balancer struct{ turn int }

// pick chooses among the replicas. Turns rotate, so least-busy breaks its ties fairly.
func (m *model) pick(b *balancer, balance Balance, among []int32, load func(replica int32) int) int32 {
	switch {
	case len(among) == 0:
		return noReplica
	case len(among) == 1:
		return among[0]
	case balance == Random:
		return among[int(m.serverRandom.Float64()*float64(len(among)))]
	}
	b.turn = (b.turn + 1) % len(among)
	best := among[b.turn]
	for i := 1; balance == LeastBusy && i < len(among) && load(best) > 0; i++ {
		m.effort.scanned += 3
		if other := among[(b.turn+i)%len(among)]; load(other) < load(best) {
			best = other
		}
	}
	return best
}

// replicasInService lists those that are running and ready.
func (m *model) replicasInService(sv *server) []int32 {
	if sv.inServiceStale {
		m.listInService(sv)
	}
	return sv.inService
}

func (m *model) listInService(sv *server) {
	sv.inService, sv.inServiceStale = sv.inService[:0], false
	m.effort.scanned += int64(len(sv.replicas))
	for i := range sv.replicas {
		if r := &sv.replicas[i]; r.running && !r.probe.unready {
			sv.inService = append(sv.inService, int32(i))
		}
	}
}

// pickForService uses the balancer that all callers share, which sees each replica's whole load.
func (m *model) pickForService(sv *server) int32 {
	return m.pick(&sv.balancer, sv.spec.Balance, m.replicasInService(sv), func(i int32) int { return sv.replicas[i].load() + sv.replicas[i].atGate() })
}

func (c Call) picksReplica() bool { return c.Balance != "" || c.Eject != nil }

// callerBalancer is one instance's own balancer, which knows only what that instance has seen.
type callerBalancer struct {
	balancer
	replicas   []replicaRecord
	lastReturn time.Duration // of an ejected replica
}

type replicaRecord struct {
	ejectedUntil time.Duration
	inFlight     int32
	failures     int32 // in a row
	ejections    int32
}

func (m *model) pickForCaller(r *route, instance int32) int32 {
	b, among := &r.balancers[instance], m.replicasInService(r.to)
	if b.replicas == nil {
		b.replicas = make([]replicaRecord, len(r.to.replicas))
		b.turn = m.choiceRandom.IntN(len(b.replicas)) // or every instance would begin with the same replica
	}
	if m.now < b.lastReturn {
		if left := m.notEjected(b, among); r.Eject.NoPanic || 2*len(left) >= len(among) {
			among = left
		}
	}
	chosen := m.pick(&b.balancer, cmp.Or(r.Balance, r.to.spec.Balance), among, func(i int32) int { return int(b.replicas[i].inFlight) })
	if chosen != noReplica {
		b.replicas[chosen].inFlight++
	}
	return chosen
}

// notEjected returns a list that is good until it is next called.
func (m *model) notEjected(b *callerBalancer, among []int32) []int32 {
	m.effort.scanned += int64(len(among))
	m.usable = m.usable[:0]
	for _, i := range among {
		if m.now >= b.replicas[i].ejectedUntil {
			m.usable = append(m.usable, i)
		}
	}
	return m.usable
}

// tellBalancer records how an attempt went at the replica that the caller picked.
func (m *model) tellBalancer(r *route, c *call) {
	b := &r.balancers[c.instance]
	record := &b.replicas[c.replica]
	record.inFlight--
	if r.Eject == nil || c.reply.Status == wire.Canceled || m.now < record.ejectedUntil {
		return
	}
	if status := c.reply.Status; status == wire.OK || status == wire.Limited {
		record.failures = 0
	} else if record.failures++; int(record.failures) >= r.Eject.After {
		record.failures = 0
		m.eject(r, b, record)
	}
}

// These are Envoy's max_ejection_time and interval.
const (
	longestEjection = 300 * time.Second
	// A replica is forgiven one ejection for each such time back in use.
	ejectionMemory = 10 * time.Second
)

func (m *model) eject(r *route, b *callerBalancer, record *replicaRecord) {
	all := m.replicasInService(r.to)
	if ejected := len(all) - len(m.notEjected(b, all)); ejected > 0 && float64(ejected+1)/float64(len(all)) > r.Eject.Max {
		return
	}
	longest := max(longestEjection, r.Eject.For)
	record.ejections = max(0, record.ejections-int32((m.now-record.ejectedUntil)/ejectionMemory))
	if time.Duration(record.ejections)*r.Eject.For < longest {
		record.ejections++
	}
	record.ejectedUntil = m.now + min(time.Duration(record.ejections)*r.Eject.For, longest)
	b.lastReturn = max(b.lastReturn, record.ejectedUntil)
}
