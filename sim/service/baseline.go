package service

import "math"

// A G-test says whether a shortfall is more than chance. These are the values of G that it may be asked to reach.
const (
	anyEvidence = 0
	likely      = 3.84 // chance gives this once in 40 times
	certain     = 13.8 // and this once in 10,000
)

// baseline is how a client did before the outage, which is what it must get back to.
type baseline struct {
	Health
	calls        float64 // on which Success was measured
	seconds      float64 // over which Goodput was measured
	burstiness   float64 // of the successes
	backlogLimit float64 // the most open calls, on average, that count as normal
}

// baseline measures the client's normal times. Where they show nothing, it goes by what the scenario plans.
func (h *history) baseline(t totals) baseline {
	c, outageSlot := h.client, h.slotAt(h.from)
	before := t.between(min(h.slotAfter(h.normalFrom), outageSlot), outageSlot)
	b := baseline{calls: max(1, h.before.begun), seconds: before.seconds, burstiness: before.burstiness()}

	// A client that never worked is held to full success, or it could pass by staying broken.
	b.Success = 1
	if h.before.succeeded > 0 {
		b.Success = h.before.succeeded / h.before.begun
	}

	rate, latency := c.Rate, h.usualSeconds
	if before.completed > 0 {
		rate = max(rate, before.begun/before.seconds)
		latency = max(latency, before.openTime/max(1, before.begun))
		b.Goodput = before.completed / before.seconds
		b.Backlog = before.openTime / before.seconds
	}
	if c.Users > 0 {
		// Users all start within one think time, so a run opens with more calls than they can keep up.
		steadyRate := float64(c.Users) / (c.Think.Mean.Seconds() + latency)
		b.Goodput = min(b.Goodput, b.Success*steadyRate)
		if before.completed == 0 {
			rate = min(steadyRate, maxRate)
		}
	}

	limit := backlogFactor*max(b.Backlog, rate*h.usualSeconds) + rate*backlogTime.Seconds()
	b.backlogLimit = limit + math.Sqrt(certain*limit)
	return b
}

// halved is the baseline of a client that does only half as well.
func (b baseline) halved() baseline {
	b.Success /= 2
	b.Goodput /= 2
	b.backlogLimit *= 2
	return b
}

// symptom says how the period falls short of the baseline, with at least so much evidence, or is empty if it does not.
func (h *history) symptom(b baseline, p period, evidence float64) Symptom {
	switch {
	case b.failsTooOften(p, evidence):
		return Failing
	case p.openTime > b.backlogLimit*p.seconds:
		return Backlogged
	// Only users can stall. Calls at a rate arrive whatever happens, so the two cases above cover them.
	case h.client.Users > 0 && b.completesTooFew(p, evidence):
		return Stalled
	}
	return ""
}

func (b baseline) failsTooOften(p period, evidence float64) bool {
	return p.succeeded < recoveryLevel*b.Success*p.begun &&
		sharesDiffer(b.Success*b.calls, b.calls, p.succeeded, p.begun) >= evidence
}

// completesTooFew asks for more evidence if successes come in bursts, or if the baseline itself was a short sample.
func (b baseline) completesTooFew(p period, evidence float64) bool {
	expected := b.Goodput * p.seconds
	needed := evidence * max(b.burstiness, p.burstiness()) * (1 + p.seconds/b.seconds)
	return p.completed < recoveryLevel*expected && deviance(p.completed, expected) >= needed
}

// deviance is one count's part in a G statistic.
func deviance(count, expected float64) float64 {
	if count <= 0 {
		return 2 * expected
	}
	return max(0, 2*(count*math.Log(count/expected)-count+expected))
}

// sharesDiffer is the G statistic for k1 successes out of n1, against k2 out of n2.
func sharesDiffer(k1, n1, k2, n2 float64) float64 {
	p := (k1 + k2) / (n1 + n2)
	return deviance(k1, p*n1) + deviance(n1-k1, (1-p)*n1) + deviance(k2, p*n2) + deviance(n2-k2, (1-p)*n2)
}
