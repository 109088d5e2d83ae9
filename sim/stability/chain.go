package stability

import (
	"context"
	"fmt"
	"math"

	"github.com/ebbretry/ebb/sim"
)

// MaxChainStations limits Solve, whose work grows with the square of the stations.
const MaxChainStations = 2000

// Chain is the exact behaviour of stations under a Fixed rule, in the long run.
// Its slices are indexed by the backlog, from 0 to the number of stations.
type Chain struct {
	Stationary []float64 // the share of slots with that backlog
	Drift      []float64 // the expected change in the backlog over one slot
	Equilibria []Equilibrium

	Backlog    float64 // its mean
	Throughput float64
	// ReturnTime is the expected slots from one empty slot to the next, and
	// DrainTime those from a full backlog to none. Past 1e308 they are +Inf.
	ReturnTime, DrainTime float64
}

// Equilibrium is a backlog at which the drift changes sign, found by interpolation.
type Equilibrium struct {
	Backlog float64
	Stable  bool // the drift on both sides leads back to it
}

// chain holds its probabilities as logarithms: in a jammed channel they are far too small for a float.
type chain struct {
	n                      int
	logArrive, logNoArrive float64 // at one station, in one slot
	logSend, logNoSend     float64
	logFactorial           []float64
	rises                  []float64
}

// Solve computes the Markov chain of c, whose rule must be Fixed. It does not read Slots.
//
// The backlog falls by at most one in a slot, so the flow across each cut gives
// one state from those before it. That needs no matrix, and no subtraction.
func Solve(ctx context.Context, c Config) (Chain, error) {
	if err := c.validateModel(); err != nil {
		return Chain{}, err
	}
	if c.Rule.Kind != Fixed {
		return Chain{}, fmt.Errorf("only a fixed rule has an exact chain; got %v", c.Rule)
	}
	if c.Stations > MaxChainStations {
		return Chain{}, fmt.Errorf("%w: %d stations, and the most for the exact chain is %d",
			sim.ErrLimit, c.Stations, MaxChainStations)
	}
	arrive := c.Load / float64(c.Stations)
	m := chain{
		n: c.Stations, rises: make([]float64, c.Stations+2),
		logArrive: math.Log(arrive), logNoArrive: math.Log1p(-arrive),
		logSend: math.Log(c.Rule.Value), logNoSend: math.Log1p(-c.Rule.Value),
	}
	for k := range m.n + 1 {
		logFactorial, _ := math.Lgamma(float64(k + 1))
		m.logFactorial = append(m.logFactorial, logFactorial)
	}
	weights, total := m.weights(ctx)
	result := Chain{ReturnTime: math.Exp(total), DrainTime: m.drainTime(ctx)}
	for i, weight := range weights {
		share := math.Exp(weight - total)
		success := math.Exp(m.fall(i)) + math.Exp(m.newFrames(i, 1)+m.silence(i))
		result.Stationary = append(result.Stationary, share)
		result.Drift = append(result.Drift, float64(m.n-i)*arrive-success)
		result.Backlog += share * float64(i)
		result.Throughput += share * success
	}
	result.Equilibria = equilibria(result.Drift)
	if m.n == 1 {
		result.Drift[0], result.Equilibria = 0, []Equilibrium{{Stable: true}} // it never collides
	}
	return result, ctx.Err()
}

// newFrames is the probability that k of the empty stations gain a frame, at backlog i.
func (m *chain) newFrames(i, k int) float64 {
	empty := m.n - i
	if k > empty {
		return math.Inf(-1)
	}
	return m.logFactorial[empty] - m.logFactorial[k] - m.logFactorial[empty-k] +
		float64(k)*m.logArrive + float64(empty-k)*m.logNoArrive
}

// silence is the probability that none of i backlogged stations sends.
func (m *chain) silence(i int) float64 { return float64(i) * m.logNoSend }

// fall is the probability of going from i to i−1: no new frame, and one retry.
func (m *chain) fall(i int) float64 {
	return m.newFrames(i, 0) + math.Log(float64(i)) + m.logSend + m.silence(i-1)
}

// risesFrom lists, by k, the probability of going from i to i+k or above. The next call overwrites it.
func (m *chain) risesFrom(i int) []float64 {
	rises := m.rises[:m.n-i+2]
	rises[m.n-i+1] = math.Inf(-1)
	for k := m.n - i; k >= 1; k-- {
		exactly := m.newFrames(i, k)
		if k == 1 {
			exactly += math.Log(-math.Expm1(m.silence(i))) // a lone new frame stays only if it meets a retry
		}
		rises[k] = logSum(rises[k+1], exactly)
	}
	return rises
}

// weights are the stationary shares, scaled so that the empty state's is 1, and their sum.
func (m *chain) weights(ctx context.Context) (weights []float64, total float64) {
	weights = make([]float64, m.n+1)
	// Until its turn, each entry gathers the flow from below into that state or above.
	for i := 1; i <= m.n; i++ {
		weights[i] = math.Inf(-1)
	}
	for i := 0; i <= m.n && ctx.Err() == nil; i++ {
		if i > 0 {
			weights[i] -= m.fall(i)
			total = logSum(total, weights[i])
		}
		rises := m.risesFrom(i)
		for k := 1; i+k <= m.n; k++ {
			weights[i+k] = logSum(weights[i+k], weights[i]+rises[k])
		}
	}
	return weights, total
}

// drainTime adds up the expected time of each step down, from the top.
func (m *chain) drainTime(ctx context.Context) float64 {
	down, total := make([]float64, m.n+1), math.Inf(-1)
	for i := m.n; i >= 1 && ctx.Err() == nil; i-- {
		rises := m.risesFrom(i)
		for k := 1; i+k <= m.n; k++ {
			down[i] = logSum(down[i], rises[k]+down[i+k])
		}
		down[i] -= m.fall(i)
		total = logSum(total, down[i])
	}
	return math.Exp(total)
}

func equilibria(drift []float64) []Equilibrium {
	var found []Equilibrium
	for i := 1; i < len(drift); i++ {
		// The drift is never negative at empty, and never positive at full.
		if before, after := drift[i-1], drift[i]; (before > 0 || i == 1) != (after > 0) {
			found = append(found, Equilibrium{float64(i-1) + max(0, before/(before-after)), after <= 0})
		}
	}
	return found
}

// logSum is log(e^a + e^b).
func logSum(a, b float64) float64 {
	high, low := max(a, b), min(a, b)
	if math.IsInf(low, -1) || high-low > 40 {
		return high
	}
	return high + math.Log1p(math.Exp(low-high))
}
