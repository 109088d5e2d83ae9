package service

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/gate"
)

// A slice is a smaller system that is as busy as the whole. Its clients send a fraction of the traffic, and each
// service has the same fraction of its capacity. Instances and replicas go first, since those that are left then have
// the load that they had. Past that, each is made thinner: its workers, queue, pools and limits shrink with its load.

const (
	// A client keeps leastCallRate a second, and leastUsers in its crowd or batch,
	// or all that it has, so that it can still be judged.
	leastCallRate = 5
	leastUsers    = 50
	// A service keeps leastReplicas, or all that it has. With fewer, balancing and ejection work differently.
	leastReplicas = 10
	// A thinned count is rounded down, by at most mostRounding.
	mostRounding = 0.1
	// A pool of connections, or workers that slow each other down, are not thinned to under leastPool.
	leastPool = 10
)

// Slice returns the smallest slice of a valid scenario that behaves as the whole does, and the whole number by which it
// divides the traffic, which is no more than most. Its calls are estimated to take at most slower times as long.
// If there is no such slice, it returns the scenario itself, and 1.
// The slice is good only for the scenario's present faults and policies.
func (s *Scenario) Slice(most, slower float64) (slice *Scenario, factor int) {
	if !(most >= 2) {
		return s, 1
	}
	whole := s.withDefaults().calmState()
	for _, factor := range roundFactors(most) {
		slice, fits := whole.divide(factor)
		// Thinning can take a setting out of its range.
		if fits && isLike(slice.calmState(), whole, slower) && slice.validate() == nil {
			return slice, slice.largestDivisor()
		}
	}
	return s, 1
}

// largestDivisor is the most by which any client of a slice was divided.
func (s *Scenario) largestDivisor() (largest int) {
	for _, c := range s.Clients {
		largest = max(largest, c.dividedBy)
	}
	return largest
}

// roundFactors lists numbers that divide many round counts, from most down to 2.
func roundFactors(most float64) []int {
	factors := []int{2, 3, 4, 5, 6, 8}
	for scale := 1; scale < maxFactor; scale *= 10 {
		for _, factor := range []int{10, 12, 16, 20, 25, 30, 40, 50, 60, 80} {
			factors = append(factors, factor*scale)
		}
	}
	factors = slices.DeleteFunc(factors, func(factor int) bool { return float64(factor) > most })
	slices.Reverse(factors)
	return factors
}

// divide makes the slice for one factor. It does not fit if some count cannot be divided.
func (whole *calmState) divide(factor int) (slice *Scenario, fits bool) {
	slice = whole.clone()
	for i := range slice.Clients {
		if !slice.Clients[i].divide(factor, whole.callRates[slice.Clients[i].Name]) {
			return nil, false
		}
	}
	// A service shrinks as its traffic does, so one that serves only quiet clients keeps its size.
	left := whole.demandsAt(func(c Client) float64 {
		return whole.callRates[c.Name] / float64(c.divisor(factor, whole.callRates[c.Name]))
	})
	for i := range slice.Services {
		each, by := &slice.Services[i], float64(factor)
		if left[i].requests > 0 {
			by = whole.demands[i].requests / left[i].requests
		}
		// A fault on one replica must take the same share of the service, and an autoscaler counts in replicas.
		strikesOne := func(f Fault) bool { return f.Service == each.Name && f.Replica > 0 }
		if !each.divide(by, each.Autoscale != nil || slices.ContainsFunc(slice.Faults, strikesOne)) {
			return nil, false
		}
	}
	return slice, true
}

// divisor is the factor, or less for a client that would be left too quiet.
func (c *Client) divisor(factor int, callRate float64) int {
	most := float64(factor)
	if c.Batch == 0 {
		most = min(most, callRate/leastCallRate)
	}
	if c.Rate == 0 {
		most = min(most, float64((c.Users+c.Batch)/leastUsers))
	}
	return max(1, int(most))
}

func (c *Client) divide(factor int, callRate float64) (fits bool) {
	c.dividedBy = c.divisor(factor, callRate)
	t := newThinning(float64(c.dividedBy), c.Instances, 1)
	c.Instances = t.left
	c.Rate /= t.overall
	c.Users = int(math.Round(float64(c.Users) / t.overall))
	c.Batch = int(math.Round(float64(c.Batch) / t.overall))
	t.thinCalls(c.Calls)
	return !t.isCoarse
}

func (s *Service) divide(by float64, keepsReplicas bool) (fits bool) {
	s.dividedBy = by
	least := leastReplicas
	if keepsReplicas {
		least = s.Replicas
	}
	t := newThinning(by, s.Replicas, least)
	s.Replicas = t.left
	s.Limit /= by

	makesCalls := false
	for _, route := range s.AllRoutes() {
		t.thinCalls(route.Calls)
		makesCalls = makesCalls || len(route.Calls) > 0
	}
	switch {
	case s.Slowdown.Each > 0:
		s.Workers = t.pool(s.Workers)
		s.Slowdown = Slowdown{Each: s.Slowdown.Each * t.each, Above: int(float64(s.Slowdown.Above) / t.each)}
	case makesCalls:
		s.Workers = t.count(s.Workers, t.each)
	default:
		// Its workers do nothing but its own work, so longer work makes up exactly for rounding them up.
		exact := float64(s.Workers) / t.each
		s.Workers = int(math.Ceil(exact * (1 - roundingError)))
		s.stretchedBy = float64(s.Workers) / exact
		s.RejectCost = time.Duration(float64(s.RejectCost) * s.stretchedBy)
	}
	if s.Queue != nil {
		places := t.count(*s.Queue, t.each)
		s.Queue = &places
	}
	if s.Gate != nil {
		g := *s.Gate
		g.Min, g.Max = int(float64(g.Min)/t.each), t.count(g.Max, t.each)
		g.Queue = t.count(cmp.Or(g.Queue, gate.DefaultQueue), t.each)
		s.Gate = &g
	}
	return !t.isCoarse
}

// roundingError is allowed for in a ratio of floats, so that one which should be whole is taken as whole.
const roundingError = 1e-9

// thinning divides one client or service.
type thinning struct {
	overall  float64 // divides its traffic
	left     int     // of its instances or replicas
	each     float64 // divides the traffic of each of those
	isCoarse bool    // some count was too small to divide
}

// newThinning takes away instances first, down to the least that must be left.
func newThinning(by float64, instances, least int) *thinning {
	left := max(min(instances, least), int(math.Ceil(float64(instances)/by*(1-roundingError))))
	return &thinning{overall: by, left: left, each: by * float64(left) / float64(instances)}
}

// count divides a count, and rounds it down. One that is not positive means something else, and stays.
func (t *thinning) count(n int, by float64) int {
	if n <= 0 {
		return n
	}
	exact := float64(n) / by
	rounded := math.Floor(exact * (1 + roundingError))
	t.isCoarse = t.isCoarse || rounded < (1-mostRounding)*exact
	return int(rounded)
}

// pool divides a count that must not become small.
func (t *thinning) pool(n int) int {
	thinned := t.count(n, t.each)
	t.isCoarse = t.isCoarse || thinned < min(n, leastPool)
	return thinned
}

// thinCalls divides whatever each instance counts for its calls.
func (t *thinning) thinCalls(calls []Call) {
	for i := range calls {
		c := &calls[i]
		c.Pool = t.pool(c.Pool)
		p := &c.Policy
		p.Inflight = t.count(p.Inflight, t.each)
		if p.BudgetKind == ebb.PlainBudget || p.BudgetReserve > 0 {
			p.BudgetReserve = t.count(settingsOf(*p).BudgetReserve, t.each)
		}
		if p.Breaker > 0 {
			p.BreakerVolume = max(1, int(float64(settingsOf(*p).BreakerVolume)/t.each))
		}
		if p.Rate > 0 {
			by := t.each
			if c.Shared {
				by = t.overall
			}
			p.Rate, p.RateBurst = p.Rate/by, int(math.Ceil(float64(p.RateBurst)/by))
		}
	}
}

// settingsOf fills in the defaults of a valid policy.
func settingsOf(p ebb.Policy) *core.Rules {
	rules, _ := core.Compile(p)
	return rules
}
