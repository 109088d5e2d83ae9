package service

import (
	"math"
	"time"
)

// These are the defaults of Kubernetes' HorizontalPodAutoscaler.
const (
	scaleTolerance = 0.1
	// One step up may double the replicas, or add this many.
	leastScaleUp = 4
	// It scales down only to the most that it has wished for in this time.
	scaleDownWindow = 300 * time.Second
)

// scaler is a service's autoscaler.
type scaler struct {
	replicas int // running or starting; they are the first so many
	// wishes holds those of the window that no later one has matched, so the first is the highest.
	wishes deque[wish]

	busy      int // workers, over all replicas
	changedAt time.Duration
	busyTime  float64 // their sum over time, since the last decision
}

type wish struct {
	at       time.Duration
	replicas int
}

func (m *model) startScaler(sv *server) {
	if spec := sv.spec.Autoscale; spec != nil {
		sv.scaler = &scaler{replicas: sv.spec.Replicas}
		sv.scaler.wishes.push(wish{0, sv.spec.Replicas})
		m.schedule(spec.Every, scalerDue, sv.id, 0)
	}
}

func (s *scaler) changeBusy(now time.Duration, by int) {
	s.busyTime += float64(s.busy) * float64(now-s.changedAt)
	s.busy, s.changedAt = s.busy+by, now
}

// decide returns how many replicas there should now be.
func (s *scaler) decide(now time.Duration, service *Service) int {
	spec := service.Autoscale
	s.changeBusy(now, 0)
	needed := s.busyTime / float64(spec.Every) / float64(service.Workers) / spec.Target
	s.busyTime = 0
	wished := s.replicas
	if math.Abs(needed/float64(s.replicas)-1) > scaleTolerance {
		wished = max(spec.Min, int(min(math.Ceil(needed), float64(spec.Max))))
	}
	for s.wishes.size > 0 && s.wishes.at(s.wishes.size-1).replicas <= wished {
		s.wishes.popBack()
	}
	s.wishes.push(wish{now, wished})
	for now-s.wishes.at(0).at >= scaleDownWindow {
		s.wishes.popFront()
	}
	if wished > s.replicas {
		return min(wished, max(2*s.replicas, s.replicas+leastScaleUp))
	}
	return min(s.replicas, s.wishes.at(0).replicas)
}

// rescale lets a replica that it removes finish the requests that it has.
func (m *model) rescale(sv *server) {
	m.effort.requests++
	s, spec := sv.scaler, sv.spec.Autoscale
	target := s.decide(m.now, sv.spec)
	for ; s.replicas < target; s.replicas++ {
		m.effort.requests++
		sv.replicas[s.replicas].startsAt = m.now + spec.Startup
		m.schedule(m.now+spec.Startup, replicaStarts, sv.id, int32(s.replicas))
	}
	for ; s.replicas > target; s.replicas-- {
		r := &sv.replicas[s.replicas-1]
		r.running, r.startsAt, sv.inServiceStale = false, 0, true
	}
	m.schedule(m.now+spec.Every, scalerDue, sv.id, 0)
}

func (m *model) startReplica(sv *server, replica int32) {
	if r := &sv.replicas[replica]; r.startsAt == m.now {
		r.running, r.probe, sv.inServiceStale = true, probe{serial: r.probe.serial}, true
	}
}
