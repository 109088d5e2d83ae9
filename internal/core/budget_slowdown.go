package core

import (
	"math"
	"time"
)

// Times are compared by their logarithms, to base 2, so that a long tail weighs little.
const (
	// A retry is evidence of a queue if it took over twice the usual time. One
	// counts for little, however slow: it takes seven or eight in a row, or more among others.
	slowdownDrift    = 1
	slowdownMostStep = 2.15
	slowdownProof    = 8
	// nearTimeout is the share of its timeout past which a retry is slow, whatever is usual.
	nearTimeout = 0.6
	// timingNoise is added to every time, so that a very quick service does not look slow after a hiccup.
	timingNoise = time.Millisecond

	// The usual time is the mean of the first retries. It then follows later ones, but takes
	// at least usualDoubling to double, so that it does not keep up with a growing queue.
	usualFirst    = 64
	usualDoubling = 20 * time.Second
	// alarmRaises lifts the usual time by a fifth, so that one set too low does not go on raising alarms.
	alarmRaises = 0.25
	// evidenceFading is the time in which the evidence falls by 1.
	evidenceFading = 20 * time.Second
)

// Retries of which half fail slowly still pay for themselves, but layers of them keep a
// replica that is behind from catching up. These weights tell a half from 35%, which is
// harmless, in about 170 retries, and err about once in 50,000.
const (
	slowFailureWeight = 4
	goodRetryWeight   = 3
	slowFailureProof  = 90
)

func (r *Rules) nearlyTimedOut(took time.Duration) bool {
	return r.Timeout > 0 && float64(took) > nearTimeout*float64(r.Timeout)
}

// slowdown looks for a queue, by two sequential tests (Page's CUSUM): whether the retries
// that succeed have grown much slower, and whether half of the retries fail slowly.
type slowdown struct {
	usual    float32
	evidence float32
	samples  uint8
	failures uint8 // the second test's evidence
}

func (s *slowdown) failedSlowly() { s.failures = min(s.failures, slowFailureProof) + slowFailureWeight }

func (s *slowdown) forget() { s.evidence, s.failures = 0, 0 }

// found takes a retry that succeeded, some time after the budget last looked.
func (s *slowdown) found(r *Rules, took, elapsed time.Duration) bool {
	s.failures = max(s.failures, goodRetryWeight) - goodRetryWeight
	if s.failures >= slowFailureProof {
		s.forget()
		return true
	}
	excess := roughLog2(float32(max(0, took)+timingNoise)) - s.usual
	if s.samples < usualFirst {
		s.samples++
		s.usual += excess / float32(s.samples)
	} else {
		most := float32(max(0, elapsed)) * (1 / float32(usualDoubling))
		s.usual += clamp(excess/usualFirst, most)
	}
	switch {
	case r.nearlyTimedOut(took):
		excess = slowdownMostStep
	case s.samples == 1:
		excess = 0
	}
	s.evidence = max(0, s.evidence+clamp(excess, slowdownMostStep)-slowdownDrift)
	if s.evidence <= slowdownProof {
		return false
	}
	s.evidence, s.usual = 0, s.usual+alarmRaises
	return true
}

func (s *slowdown) age(span time.Duration) {
	if s.evidence > 0 && span > 0 {
		s.evidence = max(0, s.evidence-float32(span)*(1/float32(evidenceFading)))
	}
}

func clamp(x, most float32) float32 { return min(max(x, -most), most) }

// roughLog2 reads the exponent and the fraction of x as one number, which is within 0.09 of its logarithm.
func roughLog2(x float32) float32 { return float32(math.Float32bits(x))*0x1p-23 - 127 }
