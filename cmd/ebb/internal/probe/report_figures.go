package probe

import (
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
)

// probeJSON is what --json prints. A value that was not measured is nil.
type probeJSON struct {
	Policy          *string               `json:"policy"`
	Attempts        *int                  `json:"attempts"`
	Curve           *string               `json:"curve"`
	Base            *float64              `json:"base_ms"`
	Factor          *float64              `json:"factor"`
	Cap             *float64              `json:"cap_ms"`
	Jitter          *float64              `json:"jitter"`
	Timeout         *float64              `json:"timeout_ms"`
	Within          *float64              `json:"within_ms"`
	Hedge           *float64              `json:"hedge_ms"`
	RetriesOn       map[Fault]*bool       `json:"retries_on"`
	HeedsRetryAfter *bool                 `json:"heeds_retry_after"`
	RepeatsPost     *bool                 `json:"repeats_post"`
	PostHasKey      *bool                 `json:"post_has_key"`
	Guard           *Guard                `json:"guard"`
	Nested          []string              `json:"nested"`
	Endless         bool                  `json:"still_retrying"`
	Disturbed       bool                  `json:"machine_was_busy"`
	Fit             *check.Fit            `json:"fit"`
	SafeLoad        *float64              `json:"safe_load"`
	Baselines       *check.SafeLoadReport `json:"safe_load_of_others"`
	Findings        []probeFinding        `json:"findings"`
	NotMeasured     map[string]string     `json:"not_measured"`
	Notes           []string              `json:"notes"`
	Runs            int                   `json:"runs"`
	Waits           [][]float64           `json:"waits_ms"`
}

type probeFinding struct {
	Rule     string         `json:"rule"`
	Severity check.Severity `json:"severity"`
	Reason   string         `json:"reason"`
	Fix      string         `json:"fix"`
}

func pointer[T any](value T) *T { return &value }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// measuredMilliseconds takes 0 for a time that was not measured.
func measuredMilliseconds(d *time.Duration) *float64 {
	if d == nil || *d == 0 {
		return nil
	}
	return pointer(milliseconds(*d))
}

func (r probeReport) json() probeJSON {
	s := r.seen
	j := probeJSON{
		Attempts: s.Attempts, Timeout: measuredMilliseconds(s.Timeout), Within: measuredMilliseconds(s.Within), Hedge: measuredMilliseconds(s.Hedge),
		RetriesOn: s.RetriesOn, HeedsRetryAfter: s.HeedsRetryAfter, Guard: s.Guard, Endless: s.Endless, Disturbed: s.Disturbed, Baselines: r.safeLoad,
		Findings: []probeFinding{}, NotMeasured: s.NotMeasured, Notes: append([]string{}, r.notes()...), Runs: s.Runs, Waits: [][]float64{},
	}
	for _, p := range r.audit.Policies {
		j.Policy, j.Fit, j.SafeLoad = pointer(p.Policy.String()), &p.Fit, p.SafeLoad
	}
	if len(s.Layers) == 1 && !s.RoughWaits() {
		if j.setCurve(s.Layers[0].Policy); s.NotMeasured["curve"] != "" {
			j.Curve = nil
		}
	} else if len(s.Layers) > 1 {
		for _, layer := range s.Layers {
			j.Nested = append(j.Nested, LayerPolicy(layer).String())
		}
	}
	if s.Post != nil {
		if j.RepeatsPost = pointer(len(s.Post.RepeatedOn) > 0); *j.RepeatsPost {
			j.PostHasKey = &s.Post.Keyed
		}
	}
	for _, f := range r.audit.Findings {
		j.Findings = append(j.Findings, probeFinding{f.Rule, f.Severity, f.Reason, f.Fix})
	}
	for _, gaps := range s.Gaps {
		var waits []float64
		for _, gap := range gaps {
			waits = append(waits, milliseconds(gap))
		}
		j.Waits = append(j.Waits, waits)
	}
	return j
}

func (j *probeJSON) setCurve(p ebb.Policy) {
	j.Curve, j.Base, j.Cap = pointer(p.Curve.String()), pointer(milliseconds(p.Base)), measuredMilliseconds(&p.Cap)
	if p.Factor != 0 {
		j.Factor = &p.Factor
	}
	switch p.Jitter {
	case ebb.Decorrelated:
		j.Curve = pointer("decorrelated")
	case ebb.NoJitter:
		j.Jitter = pointer(0.0)
	default:
		j.Jitter = &p.Jitter
	}
}

func orNaN[T int | float64](value *T) float64 {
	if value == nil {
		return math.NaN()
	}
	return float64(*value)
}

func oneOrZero(value *bool) float64 {
	switch {
	case value == nil:
		return math.NaN()
	case *value:
		return 1
	}
	return 0
}

// probeMeasures are the figures for --require and the page. A yes is 1, and a no is 0.
func probeMeasures() []report.Measure[probeJSON] {
	var all []report.Measure[probeJSON]
	add := func(key, label string, format report.Format, detail bool, of func(probeJSON) float64) {
		all = append(all, report.Measure[probeJSON]{Column: report.Column{Key: key, Label: label, Format: format, Detail: detail}, Of: of})
	}
	add("attempts", "attempts", report.Whole, false, func(j probeJSON) float64 { return orNaN(j.Attempts) })
	add("base_ms", "base (ms)", report.Tenths, false, func(j probeJSON) float64 { return orNaN(j.Base) })
	add("factor", "factor", report.Ratio, false, func(j probeJSON) float64 { return orNaN(j.Factor) })
	add("cap_ms", "cap (ms)", report.Tenths, false, func(j probeJSON) float64 { return orNaN(j.Cap) })
	add("jitter", "jitter", report.Ratio, false, func(j probeJSON) float64 { return orNaN(j.Jitter) })
	add("timeout_ms", "timeout (ms)", report.Tenths, false, func(j probeJSON) float64 { return orNaN(j.Timeout) })
	add("within_ms", "within (ms)", report.Tenths, false, func(j probeJSON) float64 { return orNaN(j.Within) })
	add("hedge_ms", "hedge (ms)", report.Tenths, true, func(j probeJSON) float64 { return orNaN(j.Hedge) })
	add("safe_load", "safe load", report.Ratio, false, func(j probeJSON) float64 { return orNaN(j.SafeLoad) })
	add("heeds_retry_after", "heeds Retry-After", report.Whole, true, func(j probeJSON) float64 { return oneOrZero(j.HeedsRetryAfter) })
	add("repeats_post", "repeats a POST", report.Whole, true, func(j probeJSON) float64 { return oneOrZero(j.RepeatsPost) })
	for _, fault := range Faults(true) {
		add("retries_on."+string(fault), "retries on "+string(fault), report.Whole, true, func(j probeJSON) float64 { return oneOrZero(j.RetriesOn[fault]) })
	}
	return all
}

func probeColumns() []report.Column { return report.Columns(probeMeasures()) }

// page is the report for --html and --require.
func (r probeReport) page() *report.Report {
	j := r.json()
	row := report.Result{Name: r.name, Figures: map[string]sim.Estimate{}}
	for _, m := range probeMeasures() {
		row.Figures[m.Key] = sim.Estimate{Mean: m.Of(j), CI95: math.NaN()}
	}
	if j.Policy != nil {
		row.Policy = *j.Policy
	}
	page := &report.Report{Title: r.title(), Command: "ebb probe -- " + r.name + " …", Columns: probeColumns(), Results: []report.Result{row}, Charts: r.charts()}
	for _, line := range r.lines() {
		page.Notes = append(page.Notes, line.label+": "+line.text)
	}
	for _, f := range r.audit.Findings {
		page.Notes = append(page.Notes, f.Severity.String()+": "+f.Rule+". "+f.Reason+" "+f.Fix)
	}
	if r.safeLoad != nil {
		page.Notes = append(page.Notes, "For the safe load: "+r.safeLoad.Assumptions)
	}
	return page
}

// charts draws the waits seen against the range that the fit gives them.
func (r probeReport) charts() []report.Chart {
	const mostShown = 40
	s := r.seen
	if s.MostAttempts < 3 || len(s.Gaps) == 0 {
		return nil
	}
	chart := report.Chart{Title: "The wait before each retry, in ms", XLabel: "retry", YLabel: "wait (ms)"}
	var shortest, median, longest, low, high []float64
	for i := range min(s.MostAttempts-1, mostShown) {
		var seen []float64
		for _, gaps := range s.Gaps {
			if i < len(gaps) {
				seen = append(seen, milliseconds(gaps[i]))
			}
		}
		slices.Sort(seen)
		from, to := s.Layers[0].Range(i + 1)
		chart.X, low, high = append(chart.X, float64(i+1)), append(low, milliseconds(from)), append(high, milliseconds(to))
		shortest, median, longest = append(shortest, seen[0]), append(median, seen[len(seen)/2]), append(longest, seen[len(seen)-1])
	}
	add := func(name string, y []float64, style report.Style) {
		chart.Series = append(chart.Series, report.Series{Name: name, Y: y, Style: style})
	}
	switch {
	case len(s.Layers) > 1:
		add("median seen", median, report.Points)
	case s.Layers[0].Jittered():
		add("longest seen", longest, report.Points)
		add("shortest seen", shortest, report.Points)
		add("top of the fit", high, report.Reference)
		add("bottom of the fit", low, report.Reference)
	default:
		add("median seen", median, report.Points)
		add("the fit", high, report.Reference)
	}
	return []report.Chart{chart}
}
