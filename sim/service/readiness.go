package service

import "time"

// probeCall stands in for the call in the attemptID of a queued probe, whose generation is then the probe's number.
const probeCall = -1

// probe is the state of a replica's readiness check. A probe waits in the queue for a
// worker, as any request does, but takes no work and makes no calls.
type probe struct {
	number   uint32 // of the latest probe
	pending  bool   // that probe has no result yet
	unready  bool   // the replica is out of service
	contrary int    // results in a row that disagree with unready
}

// startProbes schedules each replica's first probe, at a random time so that they are not in step.
func (m *model) startProbes(sv *server) {
	check := sv.spec.Readiness
	if check == nil {
		return
	}
	for i := range sv.replicas {
		m.schedule(time.Duration(m.choiceRandom.Float64()*float64(check.Every)), probeDue, sv.id, int32(i))
	}
}

// sendProbe begins a probe. It passes or fails at once if it can, and otherwise joins the queue.
func (m *model) sendProbe(sv *server, replica int32) {
	m.effort.requests++
	m.schedule(m.now+sv.spec.Readiness.Timeout, probeExpires, sv.id, replica)
	r := &sv.replicas[replica]
	r.probe.number++
	r.probe.pending = r.running
	switch {
	case !r.running:
	case r.refusing:
		sv.recordProbe(r, false)
	case m.happens(r.lossShare): // it fails when it expires
	case r.hasFreeWorker(sv.spec):
		sv.recordProbe(r, true)
	case r.queueIsFull(sv.spec):
		sv.recordProbe(r, false)
	default:
		m.enqueue(sv, replica, request{attemptID: attemptID{probeCall, r.probe.number}})
	}
}

// answerProbe gives the result of a probe that has left the queue, unless a later probe has replaced it.
func (sv *server) answerProbe(r *replica, number uint32, passed bool) {
	if r.probe.number == number {
		sv.recordProbe(r, passed)
	}
}

// expireProbe fails a probe that still has no result, and schedules the next.
func (m *model) expireProbe(sv *server, replica int32) {
	sv.recordProbe(&sv.replicas[replica], false)
	m.schedule(m.now+sv.spec.Readiness.Every-sv.spec.Readiness.Timeout, probeDue, sv.id, replica)
}

// recordProbe counts the first result of each probe. Enough in a row take the replica out of service, or bring it back.
func (sv *server) recordProbe(r *replica, passed bool) {
	p := &r.probe
	if !p.pending {
		return
	}
	p.pending = false
	if passed != p.unready {
		p.contrary = 0
		return
	}
	needed := sv.spec.Readiness.Failures
	if passed {
		needed = sv.spec.Readiness.Successes
	}
	p.contrary++
	if p.contrary >= needed {
		p.unready, p.contrary = !passed, 0
		sv.inServiceStale = true
	}
}
