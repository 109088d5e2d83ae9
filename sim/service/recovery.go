package service

import (
	"math"
	"time"
)

// docs/scenarios.md gives the rules of the verdict.
const (
	// A client is back to normal at this share of its success and its goodput before the faults.
	recoveryLevel  = 0.9
	recoveryWindow = 10 * time.Second
	// A backlog is normal up to backlogFactor times what it was, plus the calls of backlogTime.
	backlogFactor = 2
	backlogTime   = time.Second

	// maxSlots bounds the histories of all clients together. Past it, a slot is longer than a second.
	maxSlots = 1 << 20
)

// How much evidence a shortfall needs, as a G statistic.
const (
	anyEvidence = 0
	likely      = 3.84 // chance gives this once in 40 times
	certain     = 13.8 // and this once in 10,000
)

// outage is the part of a run that recovery is judged around.
type outage struct {
	normalFrom time.Duration // from here until the outage is what counts as normal
	from, to   time.Duration
}

// outage spans the faults that begin and end within the run. The others are background.
func (s *Scenario) outage() (o outage, exists bool) {
	isBackground := func(f Fault) bool { return f.At == 0 || f.At+f.For >= s.Duration }
	for _, f := range s.Faults {
		if isBackground(f) {
			continue
		}
		if !exists || f.At < o.from {
			o.from = f.At
		}
		o.to, exists = max(o.to, f.At+f.For), true
	}
	for _, f := range s.Faults {
		for _, change := range []time.Duration{f.At, f.At + f.For} {
			if change <= o.from-recoveryWindow {
				o.normalFrom = max(o.normalFrom, change)
			}
		}
	}
	return o, exists
}

// history is one client's calls over a run.
type history struct {
	outage
	client   *Client
	usual    float64 // the seconds that a call takes if nothing queues
	duration time.Duration
	shift    uint // a slot is 1<<shift seconds
	slots    []slot
	before   stretch // the calls begun in normal times
}

type slot struct {
	begun, succeeded int32 // of the calls that began in it
	ended, completed int32 // of those that ended in it: all, and the successes
	// offsets is how far into the slot calls ended, less how far into it they began, in nanoseconds.
	offsets float64
}

// stretch is the sum of some slots.
type stretch struct {
	seconds, begun, succeeded, completed float64
	openTime                             float64 // the seconds that calls were open in it
	slots, squares                       float64 // their number, and the sum of the squares of their completed
}

func newHistory(f *flow, c *Client, o outage) *history {
	h := &history{outage: o, client: c, usual: f.ofCalls(c.Calls).seconds, duration: f.Duration}
	for h.slotAfter(f.Duration)*len(f.Clients) > maxSlots {
		h.shift++
	}
	h.slots = make([]slot, h.slotAfter(f.Duration))
	return h
}

func (h *history) slotAt(t time.Duration) int {
	return int(uint64(t) / uint64(time.Second) >> (h.shift & 63))
}
func (h *history) slotAfter(t time.Duration) int { return h.slotAt(t + h.startOf(1) - 1) }
func (h *history) startOf(slot int) time.Duration {
	return time.Duration(slot<<(h.shift&63)) * time.Second
}

func (h *history) begin(now time.Duration) {
	i := h.slotAt(now)
	h.slots[i].begun++
	h.slots[i].offsets -= float64(now - h.startOf(i))
	if now < h.from && now >= h.normalFrom {
		h.before.begun++
	}
}

func (h *history) end(began, now time.Duration, succeeded bool) {
	if now < h.duration {
		i := h.slotAt(now)
		s := &h.slots[i]
		s.ended++
		s.completed += int32(bit(succeeded))
		s.offsets += float64(now - h.startOf(i))
	}
	if succeeded {
		h.slots[h.slotAt(began)].succeeded++
		if began < h.from && began >= h.normalFrom {
			h.before.succeeded++
		}
	}
}

// totals holds, for each slot, the sum of those before it.
type totals []stretch

func (h *history) totals() totals {
	sums, open := make(totals, 1, len(h.slots)+1), 0.0
	for i, s := range h.slots {
		sum, seconds := sums[i], (min(h.startOf(i+1), h.duration) - h.startOf(i)).Seconds()
		open += float64(s.begun - s.ended)
		sums = append(sums, stretch{
			sum.seconds + seconds, sum.begun + float64(s.begun), sum.succeeded + float64(s.succeeded),
			sum.completed + float64(s.completed), sum.openTime + open*seconds + s.offsets/1e9,
			sum.slots + 1, sum.squares + float64(s.completed)*float64(s.completed),
		})
	}
	return sums
}

func (t totals) between(from, to int) stretch {
	a, b := t[from], t[to]
	return stretch{
		b.seconds - a.seconds, b.begun - a.begun, b.succeeded - a.succeeded,
		b.completed - a.completed, b.openTime - a.openTime, b.slots - a.slots, b.squares - a.squares,
	}
}

// burstiness is the variance of the successes in a slot over their mean, and no less than a Poisson stream's.
func (s stretch) burstiness() float64 {
	if s.completed == 0 {
		return 1
	}
	return max(1, s.squares/s.completed-s.completed/s.slots)
}

func (s stretch) health() Health {
	return Health{Success: s.succeeded / s.begun, Goodput: s.completed / s.seconds, Backlog: s.openTime / s.seconds}
}

// standard is what a client is held to.
type standard struct {
	Health
	calls        float64 // that Success was measured on
	seconds      float64 // that Goodput was
	burstiness   float64
	backlogLimit float64
}

func (h *history) standard(t totals) standard {
	c, to := h.client, h.slotAt(h.from)
	before := t.between(min(h.slotAfter(h.normalFrom), to), to)
	n := standard{Health: Health{Success: 1}, calls: max(1, h.before.begun), seconds: before.seconds, burstiness: before.burstiness()}
	// A client that never worked cannot pass by staying so.
	if h.before.succeeded > 0 {
		n.Success = h.before.succeeded / h.before.begun
	}
	rate, latency := c.Rate, h.usual
	if before.completed > 0 {
		rate, latency = max(rate, before.begun/before.seconds), max(latency, before.openTime/max(1, before.begun))
		n.Goodput, n.Backlog = before.completed/before.seconds, before.openTime/before.seconds
	}
	if c.Users > 0 {
		// Users all start within one think time, so a run opens with more calls than it can keep up.
		steady := float64(c.Users) / (c.Think.Mean.Seconds() + latency)
		n.Goodput = min(n.Goodput, n.Success*steady)
		if before.completed == 0 {
			rate = min(steady, maxRate)
		}
	}
	limit := backlogFactor*max(n.Backlog, rate*h.usual) + rate*backlogTime.Seconds()
	n.backlogLimit = limit + math.Sqrt(certain*limit)
	return n
}

// symptom says how the stretch falls short of the standard, given so much evidence that it is not by chance.
func (h *history) symptom(n standard, s stretch, evidence float64) Symptom {
	expected := n.Goodput * s.seconds
	switch {
	case s.succeeded < recoveryLevel*n.Success*s.begun && sharesDiffer(n.Success*n.calls, n.calls, s.succeeded, s.begun) >= evidence:
		return Failing
	case s.openTime > n.backlogLimit*s.seconds:
		return Backlogged
	// An open client's goodput is its arrivals, which are chance, less what the two cases above see.
	case h.client.Users > 0 && s.completed < recoveryLevel*expected &&
		deviance(s.completed, expected) >= evidence*max(n.burstiness, s.burstiness())*(1+s.seconds/n.seconds):
		return Stalled
	}
	return ""
}

// deviance is a count's part in a G statistic.
func deviance(count, expected float64) float64 {
	if count <= 0 {
		return 2 * expected
	}
	return max(0, 2*(count*math.Log(count/expected)-count+expected))
}

// sharesDiffer is the G statistic for k1 of n1 against k2 of n2.
func sharesDiffer(k1, n1, k2, n2 float64) float64 {
	p := (k1 + k2) / (n1 + n2)
	return deviance(k1, p*n1) + deviance(n1-k1, (1-p)*n1) + deviance(k2, p*n2) + deviance(n2-k2, (1-p)*n2)
}

// judge gives the client's verdict. Unfinished is the number of its calls that never ended.
func (h *history) judge(unfinished int) Verdict {
	v := noVerdict()
	t, after, end := h.totals(), h.slotAfter(h.to), len(h.slots)
	if after >= end {
		return v
	}
	n := h.standard(t)
	// The end is the last tenth, or as much more as holds a call.
	last := max(after, h.slotAt(h.duration*9/10))
	v.Before, v.AtEnd = n.Health, t.between(last, end).health()
	for last > after && t.between(last, end).begun == 0 {
		last--
	}
	v.AtEnd.Success = t.between(last, end).health().Success
	if h.client.Batch > 0 { // it has no normal to return to
		if unfinished > 0 {
			v.Recovered, v.Symptom = 0, Backlogged
		}
		return v
	}

	first, found := h.firstNormal(t, n, after)
	closing := h.symptom(n, t.between(last, end), anyEvidence)
	if closing != "" || !found {
		for _, s := range []stretch{t.between(last, end), t.between(first, end)} {
			if v.Symptom = h.symptom(n, s, certain); v.Symptom != "" {
				v.Recovered = 0
				return v
			}
		}
	}
	if !found {
		if t.between(after, end).begun > 0 {
			v.Symptom = h.symptom(n, t.between(after, end), anyEvidence)
		}
		return v
	}
	if first > after && h.symptom(n, t.between(after, first), likely) == "" {
		first = after // only chance held it up
	}
	v.Recovered, v.Recovery = 1, (h.startOf(first) - h.to).Seconds()
	return v
}

// firstNormal finds the first window, from the given slot on, that meets the standard. If none does, it returns that slot.
func (h *history) firstNormal(t totals, n standard, after int) (first int, found bool) {
	to := after
	for from := after; from < len(h.slots); from++ {
		to = max(to, min(from+h.slotAfter(recoveryWindow), len(h.slots)))
		for to < len(h.slots) && t.between(from, to).begun == 0 {
			to++
		}
		if window := t.between(from, to); window.begun > 0 && h.symptom(n, window, anyEvidence) == "" {
			return from, true
		}
	}
	return after, false
}

func noVerdict() Verdict { return Verdict{Recovered: math.NaN(), Recovery: math.NaN()} }

// systemVerdict is that of the slowest client. One that made no call to judge has no say.
func systemVerdict(clients []ClientResult) (recovered, seconds float64) {
	judged, inDoubt := false, false
	for _, c := range clients {
		switch c.Recovered {
		case 0:
			return 0, math.NaN()
		case 1:
			judged, seconds = true, max(seconds, c.Recovery)
		default:
			inDoubt = inDoubt || c.Symptom != ""
		}
	}
	if inDoubt || !judged {
		return math.NaN(), math.NaN()
	}
	return 1, seconds
}
