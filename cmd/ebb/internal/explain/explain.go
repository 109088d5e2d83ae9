// Package explain describes a policy: its waits, its totals and its guards.
package explain

import (
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/comments"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/preset"
	"github.com/ebbretry/ebb/sim"
)

const (
	maxRows = 20
	// Totals are left out for a policy whose waits still change after this many retries.
	maxSummed = 1_000_000
	// drawBudget is how many waits are drawn where no formula gives a mean.
	drawBudget = 400_000
)

// Explanation is what a policy does to a call whose attempts all fail.
type Explanation struct {
	Policy   string `json:"policy"`   // only what differs from the default
	Resolved string `json:"resolved"` // with every default filled in
	Go       string `json:"go"`
	Attempts *int   `json:"attempts"` // null if unlimited
	// Retries has the first waits, and More says whether others follow.
	Retries []Retry `json:"retries"`
	More    bool    `json:"more"`
	// The waits added up; null if they have no bound.
	ExpectedWait *Seconds `json:"expected_wait_s"`
	WorstWait    *Seconds `json:"worst_wait_s"`
	// WorstCall adds the attempts; null if nothing bounds them, or their turns at a send rate.
	WorstCall *Seconds `json:"worst_call_s"`
	Words     []string `json:"words"`
	Source    string   `json:"source,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// Retry is the wait before one retry.
type Retry struct {
	Number   int     `json:"retry"`
	Shortest Seconds `json:"min_s"`
	Mean     Seconds `json:"mean_s"`
	Longest  Seconds `json:"max_s"`
}

// Text explains a policy given as text.
func Text(text string) (*Explanation, error) {
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		return nil, err
	}
	rules, err := core.Compile(policy)
	if err != nil {
		return nil, err
	}
	e := &Explanation{
		Policy: policy.String(), Resolved: policytext.Resolved(rules), Go: goLiteral(policy),
		Words: words(rules), Retries: []Retry{},
	}
	if rules.Attempts != core.Unlimited {
		e.Attempts = &rules.Attempts
	}
	e.tabulate(rules)
	e.total(rules)
	name, _, _ := strings.Cut(strings.Join(strings.Fields(strings.NewReplacer(",", " ", "\ufeff", "").Replace(comments.Strip(text))), " "), " ")
	if p, ok := preset.Find(strings.ToLower(name)); ok {
		e.Source, e.Notes = p.Source, p.Notes
	}
	return e, nil
}

func (e *Explanation) tabulate(r *core.Rules) {
	var means []Seconds
	if r.Jitter == core.Decorrelated {
		means = drawMeans(r)
	}
	var earliest time.Duration
	for n := 1; n < r.Attempts; n++ {
		if earliest = core.Later(earliest, r.Shortest(n)); r.Within > 0 && earliest > r.Within {
			return
		}
		if n > maxRows {
			e.More = true
			return
		}
		row := Retry{Number: n, Shortest: seconds(r.Shortest(n)), Longest: seconds(r.Ceiling(n))}
		if row.Mean = (row.Shortest + row.Longest) / 2; means != nil {
			row.Mean = means[n-1]
		}
		e.Retries = append(e.Retries, row)
	}
}

func drawMeans(r *core.Rules) []Seconds {
	const calls = drawBudget / maxRows
	random := sim.Seed{}.Stream(0)
	means := make([]Seconds, maxRows)
	for range calls {
		var wait time.Duration
		for i := range means {
			wait = r.Wait(i+1, wait, random.Uint64())
			means[i] += seconds(wait) / calls
		}
	}
	return means
}

func (e *Explanation) total(r *core.Rules) {
	expected, worst, bounded := sumWaits(r)
	if r.Within > 0 && (!bounded || worst > seconds(r.Within)) {
		worst, bounded = seconds(r.Within), true
		e.ExpectedWait = drawTotal(r)
		if r.Jitter == core.NoJitter && e.ExpectedWait != nil {
			worst = *e.ExpectedWait
		}
	} else if e.ExpectedWait = &expected; r.Jitter == core.Decorrelated && worst > 0 {
		e.ExpectedWait = drawTotal(r)
	}
	if !bounded {
		e.ExpectedWait = nil
		return
	}
	e.WorstWait = &worst

	timeout := seconds(r.Timeout)
	if r.Timeout == core.AdaptiveTimeout {
		timeout = seconds(r.TimeoutMax)
	}
	if timeout > 0 && (r.Within > 0 || r.Attempts != core.Unlimited && r.Rate == 0) {
		call := worst + timeout*Seconds(r.Attempts)
		// Only within bounds the wait for a turn at the send rate.
		if limit := seconds(r.Within) + timeout; r.Within > 0 && (limit < call || r.Rate > 0) {
			call = limit
		}
		e.WorstCall = &call
	}
}

// sumWaits adds the middles and the tops of every retry's range.
func sumWaits(r *core.Rules) (middles, tops Seconds, bounded bool) {
	if r.Attempts == core.Unlimited {
		return 0, 0, r.Curve == core.NoWait
	}
	last := r.Ceiling(r.Attempts - 1)
	for n := 1; n < r.Attempts; n++ {
		if n > maxSummed {
			return 0, 0, false
		}
		top, count := r.Ceiling(n), 1
		if top == last {
			count = r.Attempts - n
		}
		tops += seconds(top) * Seconds(count)
		middles += (seconds(top) + seconds(r.Shortest(n))) / 2 * Seconds(count)
		n += count - 1
	}
	return middles, tops, true
}

// drawTotal is the mean time that the production decisions spend on a call that
// always fails at once, or nil if such a call is too long to play.
func drawTotal(r *core.Rules) *Seconds {
	schedule := (&core.Rules{Settings: core.Settings{Budget: core.NoBudget}}).WithSchedule(r)
	random := sim.Seed{}.Stream(0)
	var total, calls Seconds
	for draws := 0; draws < drawBudget; calls++ {
		guards, call, now := schedule.NewGuards(0), core.Call{}, time.Duration(0)
		for d := (core.Decision{}); d.Reason == 0; draws++ {
			if call.Attempts() > drawBudget || now == core.Never {
				return nil
			}
			attempt, _ := guards.Admit(schedule, &call, now, core.Never, random.Uint64())
			d = guards.Next(schedule, &call, attempt, core.Transient.Outcome(), now, core.Never, random.Uint64())
			now = core.Later(now, d.Wait)
		}
		total += (seconds(now) - total) / (calls + 1)
	}
	return &total
}
