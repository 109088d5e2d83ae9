package service

import (
	"cmp"
	"time"
)

// balancer spreads requests over replicas. Its only state is the round-robin position.
type balancer struct{ turn int }

// pick chooses one of the replicas, or noReplica if the list is empty.
// Least-busy starts its search at the round-robin position, so that it breaks ties fairly.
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
	if balance == RoundRobin {
		return best
	}
	for i := 1; i < len(among) && load(best) > 0; i++ {
		m.effort.replicasScanned += 3 // for the three loads that are read
		if other := among[(b.turn+i)%len(among)]; load(other) < load(best) {
			best = other
		}
	}
	return best
}

// replicasInService lists the replicas that are running and ready.
func (m *model) replicasInService(sv *server) []int32 {
	if sv.inServiceStale {
		m.listInService(sv)
	}
	return sv.inService
}

func (m *model) listInService(sv *server) {
	sv.inService, sv.inServiceStale = sv.inService[:0], false
	m.effort.replicasScanned += int64(len(sv.replicas))
	for i := range sv.replicas {
		if r := &sv.replicas[i]; r.running && !r.probe.unready {
			sv.inService = append(sv.inService, int32(i))
		}
	}
}

// pickForService uses the balancer that all callers share, which sees each replica's whole load.
func (m *model) pickForService(sv *server) int32 {
	load := func(i int32) int { return sv.replicas[i].load() + sv.replicas[i].waitingAtGate() }
	return m.pick(&sv.balancer, sv.spec.Balance, m.replicasInService(sv), load)
}

// picksReplica reports whether each instance of the caller has a balancer of its own.
func (c Call) picksReplica() bool { return c.Balance != "" || c.Eject != nil }

// callerBalancer is one instance's own balancer, which knows only what that instance has seen.
type callerBalancer struct {
	balancer
	replicas     []replicaRecord // made at its first pick
	ejectionsEnd time.Duration   // from then on, no replica is ejected
}

// replicaRecord is what one instance knows of one replica.
type replicaRecord struct {
	ejectedUntil time.Duration
	inFlight     int32
	failures     int32 // in a row
	ejections    int32 // the multiplier of its ejection time
}

// pickForCaller uses the instance's own balancer, and counts the attempt as in flight at the replica that it picks.
func (m *model) pickForCaller(e *edge, instance int32) int32 {
	b := &e.balancers[instance]
	among := m.replicasInService(e.to)
	if b.replicas == nil {
		b.replicas = make([]replicaRecord, len(e.to.replicas))
		b.turn = m.choiceRandom.IntN(len(b.replicas)) // or every instance would begin with the same replica
	}
	if m.now < b.ejectionsEnd {
		// With under half of the replicas left, Envoy's panic mode uses them all.
		left := m.notEjected(b, among)
		if e.Eject.NoPanic || 2*len(left) >= len(among) {
			among = left
		}
	}
	load := func(i int32) int { return int(b.replicas[i].inFlight) }
	chosen := m.pick(&b.balancer, cmp.Or(e.Balance, e.to.spec.Balance), among, load)
	if chosen != noReplica {
		b.replicas[chosen].inFlight++
	}
	return chosen
}

// tellBalancer records how an attempt went at the replica that the caller picked.
func (m *model) tellBalancer(e *edge, c *call) {
	b := &e.balancers[c.instance]
	record := &b.replicas[c.replica]
	record.inFlight--
	if e.Eject != nil {
		m.detectOutlier(e, b, record, c.reply.Status)
	}
}
