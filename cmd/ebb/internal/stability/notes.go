package stability

import (
	"fmt"
	"math"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/stability"
)

const finiteRunCaution = "A finite run proves nothing about stability: an unstable rule can stay quiet for longer " +
	"than any run, and a stable one can build a huge backlog, and take longer than any run to empty it."

// verdict says what the runs did, and claims nothing about longer ones.
func (o outcome) verdict() string {
	if o.Rule.Kind == model.Fixed {
		// A station that holds a frame turns the next away, and frames arrive at every station alike.
		backlog := sim.Summarize(o.runs, func(r model.Result) float64 { return r.Backlog }).Mean
		return fmt.Sprintf("turned away %.0f%% of the frames, because its stations hold only one. So its backlog "+
			"cannot grow, and does not compare with a queue's.", 100*(backlog/float64(o.Stations)))
	}
	var emptied int
	var halfway, final float64
	runs, secondHalf := float64(len(o.runs)), float64(o.Slots-o.Slots/2)
	for _, run := range o.runs {
		final += float64(run.Final) / runs
		halfway += max(0, float64(run.Final)-run.Growth*secondHalf) / runs
		if run.LastEmpty > int64(o.Slots/2) {
			emptied++
		}
	}
	finding, _ := theorem(o.Config)
	return fmt.Sprintf("the mean backlog was %.0f halfway and %.0f at the end, and %d of %s came back to empty in "+
		"between. Theory: %s.", halfway, final, emptied, report.Plural(len(o.runs), "run"), finding)
}

func theoremNote(c model.Config) string {
	finding, reason := theorem(c)
	return fmt.Sprintf("Theory for %v: %s. %s", c.Rule, finding, reason)
}

const (
	unsettled = "not settled by the theorems"
	proved    = "Håstad, Leighton and Rogoff proved "
)

// theorem says what Håstad, Leighton and Rogoff proved for these settings, and no more.
func theorem(c model.Config) (finding, reason string) {
	switch {
	case c.Stations == 1:
		return "stable", "One station never collides, so it needs no theorem."
	case c.Load > 1:
		return "unstable", "Every rule is: more than one frame arrives in a slot, and at most one leaves."
	case c.Rule.Kind == model.Exponential:
		return exponentialTheorem(c)
	case c.Rule.Value > 1 && c.Load < 1:
		return "stable", proved + "that for any power above 1, any load below 1 and any number of stations. " +
			"The expected backlog is finite, but may be huge."
	case c.Rule.Value > 1:
		return unsettled, proved + "powers above 1 stable only at loads below 1."
	}
	return unsettled, fmt.Sprintf(proved+"a power of 1 or less unstable at any load once there are enough stations; "+
		"that does not say whether %d are enough.", c.Stations)
}

func exponentialTheorem(c model.Config) (finding, reason string) {
	// The constant is published as about 0.567, so a load within its rounding could lie on either side of the bound.
	const constant, rounding = 0.567, 0.0005
	bound := constant + 1/float64(4*c.Stations-2)
	unstable := fmt.Sprintf(proved+"it unstable at loads of about 0.567 + 1/(4N − 2) and above, "+
		"which for N = %d is %.3f", c.Stations, bound)
	switch {
	case c.Load >= bound+rounding:
		return "unstable", unstable + "."
	case c.Load > bound-rounding:
		return "too close to call",
			unstable + ", and " + units.FormatNumber(c.Load) + " is within the rounding of that figure."
	}
	return unsettled, unstable + ". That is not a threshold below which it is stable: they also proved it unstable " +
		"at any load above 0.5 once N is large enough, and neither result shows it stable at any load."
}

// chainNote describes a fixed rule's exact chain, and says so if the simulated backlog is far from the chain's.
func (o outcome) chainNote(simulated sim.Estimate) string {
	var equilibria []string
	for _, e := range o.chain.Equilibria {
		kind := "unstable"
		if e.Stable {
			kind = "stable"
		}
		equilibria = append(equilibria, fmt.Sprintf("%.1f (%s)", e.Backlog, kind))
	}
	text := fmt.Sprintf("The exact chain for %v, where a station holds one frame: the drift is zero at a backlog "+
		"of %s. ", o.Rule, strings.Join(equilibria, ", "))
	if len(equilibria) > 1 {
		text += "The channel is bistable: chance can carry it past the unstable point, either way. "
	}
	text += fmt.Sprintf("A finite chain always returns to empty. On average that takes %s slots from an empty slot, "+
		"and %s from a full backlog.", formatSlots(o.chain.ReturnTime), formatSlots(o.chain.DrainTime))
	gap := math.Abs(simulated.Mean - o.chain.Backlog)
	withinChance := gap <= 3*simulated.CI95 // false for one run, which has no interval
	if !withinChance && gap > 0.05*o.chain.Backlog {
		text += fmt.Sprintf(" The runs differ from the exact figures, which are those of the long run: "+
			"%d slots from empty were too few to reach it.", o.Slots)
	}
	return text
}

func formatSlots(slots float64) string {
	if math.IsInf(slots, 1) {
		return "over 1e+308"
	}
	return report.Ratio.Number(slots)
}
