package infer

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// A node may call another at mostRuns places in its list. Later calls count with the last.
	mostRuns = 3
	// mostCalls is a scenario's limit on the calls for one request.
	mostCalls = 1000
	// A fan-out is written as up to mostWaves steps.
	mostWaves = 20
	// Each slot is compared with the nearSlots before it.
	nearSlots = 20
)

// call is one entry in a list of calls.
type call struct {
	to       *node
	link     *link
	share    float64
	times    int
	atOnce   bool
	made, of int // requests that made it, and that could have
	calls    int
	// failed counts the calls that failed in the end, and survived those whose caller did not.
	failed, survived int
}

func (c call) optional() bool { return 2*c.survived > c.failed }

// slot is a run of calls to one node, with no other call between them, as all the requests made it.
type slot struct {
	call
	counts       []int // of calls, for each request that made any and succeeded
	cutShort     []int // likewise, for those that failed
	width, place moments
	group        int
	lostSpans    float64 // the share of calls that went unrecorded
}

type slotKey struct {
	to  *node
	run int
}

// use is one request's part in a slot.
type use struct {
	slot  *slot
	calls []*request
	interval
}

// planner gathers the slots of one node, and votes on how each pair lies.
type planner struct {
	*system
	slots            []*slot
	byKey            map[slotKey]*slot
	before, overlaps map[[2]*slot]int
}

// planCalls finds a node's list of calls: their order, which are made at once, and how often each is.
func (s *system) planCalls(n *node) {
	p := planner{system: s, byKey: map[slotKey]*slot{}, before: map[[2]*slot]int{}, overlaps: map[[2]*slot]int{}}
	reached := 0
	var failures [][]*slot
	for _, r := range filter(n.requests, (*request).isWhole) {
		if uses := p.observe(r); !r.failed {
			reached++
		} else if len(uses) > 0 {
			failures = append(failures, mapped(uses, func(u *use) *slot { return u.slot }))
		}
	}
	groups := p.groups()
	// A request that failed could have made a call only if it got that far.
	endedAt := make([]int, len(groups))
	for _, slots := range failures {
		endedAt[slices.MaxFunc(slots, func(a, b *slot) int { return a.group - b.group }).group]++
	}
	for i, group := range slices.Backward(groups) {
		reached += endedAt[i]
		for _, each := range group {
			each.of = reached
			if each.link.to.seen == 0 { // other calls leave an orphan
				each.lostSpans = s.lostSpans
			}
		}
	}
	for _, group := range groups {
		n.steps = append(n.steps, stepsOf(group, min(mostWaves, max(1, mostCalls/2/len(p.slots))))...)
	}
	s.trim(n)
}

// observe sorts one request's calls into slots, and counts which of those came before or overlapped which.
func (p *planner) observe(r *request) (uses []*use) {
	latest, runs := map[*node]*use{}, map[*node]int{}
	for _, c := range r.calls {
		if c.isRetry || c.node == nil || c.isAdopted() {
			continue
		}
		u, l, span := latest[c.node], p.linkOf(c), inFlight(c)
		// Another call has come between this and the last to the same node.
		interrupted := u != nil && u != uses[len(uses)-1] && uses[len(uses)-1].from >= u.to
		// Each entry of a list has a pool of its own, so calls that share one stay together.
		if u == nil || interrupted && runs[c.node] < mostRuns && l.pool.size == 0 {
			u = &use{slot: p.slot(slotKey{c.node, runs[c.node]}, l), interval: span}
			latest[c.node], uses = u, append(uses, u)
			runs[c.node]++
		}
		if u == uses[len(uses)-1] || span.from < u.to {
			u.to = max(u.to, span.to)
		}
		u.calls = append(u.calls, c)
	}
	for i, u := range uses {
		if len(u.calls) > 1 {
			u.slot.width.add(float64(peak(mapped(u.calls, inFlight))))
		}
		u.slot.place.add((float64(i) + 0.5) / float64(len(uses)))
		for _, earlier := range uses[max(0, i-nearSlots):i] {
			// A scenario has no partial overlap, so it takes the nearer of all and none.
			if surelyBegun(u.calls[0]) < earlier.to-min(u.to-u.from, earlier.to-earlier.from)/2 {
				p.overlaps[[2]*slot{earlier.slot, u.slot}]++
			} else {
				p.before[[2]*slot{earlier.slot, u.slot}]++
			}
		}
	}
	for _, c := range r.calls {
		if c.isRetry || c.node == nil || !c.isAdopted() {
			continue
		}
		if latest[c.node] == nil {
			latest[c.node] = &use{slot: p.slot(slotKey{c.node, 0}, p.linkOf(c))}
			uses = append(uses, latest[c.node])
		}
		latest[c.node].calls = append(latest[c.node].calls, c)
	}
	for _, u := range uses {
		u.slot.record(r, u.calls)
	}
	return uses
}

// surelyBegun allows for a tracer that rounds the start of a span down.
func surelyBegun(call *request) time.Duration {
	if call.sent%clockGrain == 0 {
		return inFlight(call).from
	}
	return call.sent
}

func (p *planner) slot(key slotKey, l *link) *slot {
	if p.byKey[key] == nil {
		p.byKey[key] = &slot{call: call{to: key.to, link: l}}
		p.slots = append(p.slots, p.byKey[key])
	}
	return p.byKey[key]
}

// record counts one request's calls in the slot, and their failures.
func (s *slot) record(r *request, calls []*request) {
	s.made++
	s.calls += len(calls)
	if r.failed {
		s.cutShort = append(s.cutShort, len(calls))
	} else {
		s.counts = append(s.counts, len(calls))
	}
	for _, c := range calls {
		if last := c.last(); last.failed && !last.cancelled {
			s.failed++
			if !r.failed {
				s.survived++
			}
		}
	}
}

// groups puts the slots in order, and joins neighbours that usually overlap.
func (p *planner) groups() (groups [][]*slot) {
	slices.SortStableFunc(p.slots, func(a, b *slot) int { return cmp.Compare(a.place.mean, b.place.mean) })
	var ordered []*slot
	for _, s := range p.slots {
		at := slices.IndexFunc(ordered, func(other *slot) bool {
			return p.before[[2]*slot{s, other}] > p.before[[2]*slot{other, s}]+p.overlapping(s, other)
		})
		if at < 0 {
			at = len(ordered)
		}
		ordered = slices.Insert(ordered, at, s)
	}
	for _, s := range ordered {
		if len(groups) == 0 || !p.joins(s, groups[len(groups)-1]) {
			groups = append(groups, nil)
		}
		s.group = len(groups) - 1
		groups[s.group] = append(groups[s.group], s)
	}
	return groups
}

// joins reports whether the slot belongs in the group, for which it must overlap one of them as a rule. A rare call
// must not join two common ones that do not overlap.
func (p *planner) joins(s *slot, group []*slot) bool {
	together, apart := 0, 0
	for _, other := range group {
		inTurn := p.before[[2]*slot{s, other}] + p.before[[2]*slot{other, s}]
		apart = max(apart, inTurn)
		if p.overlapping(s, other) > inTurn {
			together = max(together, p.overlapping(s, other))
		}
	}
	return 2*together > apart
}

func (p *planner) overlapping(a, b *slot) int {
	return p.overlaps[[2]*slot{a, b}] + p.overlaps[[2]*slot{b, a}]
}

// entries are one or two calls that are made as often, on average, as the slot's were.
func (s *slot) entries() []call {
	counts := s.counts
	if len(counts) == 0 {
		counts = s.cutShort
	}
	least := slices.Min(counts)
	var all, extra moments
	for _, n := range counts {
		all.add(float64(n))
		if n > least {
			extra.add(float64(n - least))
		}
	}
	c, share := s.call, float64(s.made)/float64(s.of)
	if share > 1-3*s.lostSpans {
		share = 1
	}
	times := math.Round(all.mean)
	nearlyWhole := math.Abs(all.mean-times) < times*(0.02+2*s.lostSpans)
	if nearlyWhole && math.Sqrt(all.variance()) < times/4 {
		c.times, c.share = int(times), share
		return []call{c}
	}
	if s.link.pool.size > 0 {
		c.times = int(math.Ceil(all.mean))
		c.share = share * all.mean / float64(c.times)
		return []call{c}
	}
	more := c
	c.times, c.share = least, share
	more.times, more.made = int(math.Ceil(extra.mean)), int(extra.n)
	more.share = share * (all.mean - float64(least)) / float64(more.times)
	return []call{c, more}
}

// fansOut allows that a busy pool may let the calls through one by one.
func (s *slot) fansOut() bool { return s.width.mean >= 1.5 || s.link.pool.size > 0 && s.link.fansOut }

// waves is in how many turns a request makes so many of the slot's calls.
func (s *slot) waves(times int) int {
	switch {
	case s.link.pool.size > 0:
		return 1
	case !s.fansOut():
		return times
	}
	return max(1, int(math.Round(float64(times)/s.width.mean)))
}

// stepsOf makes several steps of a group whose calls are not all made at once.
func stepsOf(group []*slot, mostWaves int) (steps [][]call) {
	if s := group[0]; len(group) == 1 && !s.fansOut() {
		for _, c := range s.entries() {
			steps = append(steps, []call{c})
		}
		return steps
	}
	for _, s := range group {
		for _, c := range s.entries() {
			waves := min(s.waves(c.times), mostWaves)
			for wave := range waves {
				if wave == len(steps) {
					steps = append(steps, nil)
				}
				part := c
				part.times, part.atOnce = (c.times+waves-1-wave)/waves, true
				steps[wave] = append(steps[wave], part)
			}
		}
	}
	return steps
}

// trim keeps a node within a scenario's limit on calls, at the cost of those that repeat most.
func (s *system) trim(n *node) {
	var calls []*call
	total := 0
	for _, step := range n.steps {
		for i := range step {
			calls, total = append(calls, &step[i]), total+step[i].times
		}
	}
	if total <= mostCalls || len(calls) >= mostCalls {
		return
	}
	for _, c := range calls {
		c.times = 1 + (c.times-1)*(mostCalls-len(calls))/(total-len(calls))
	}
	s.note("%s makes up to %d calls for one request. A scenario allows %d, so it has fewer there.",
		n, total, mostCalls)
}
