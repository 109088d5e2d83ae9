package probe

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
)

// jsonReport is what --json prints. A value that was not measured is nil.
type jsonReport struct {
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
	Fit             *audit.Fit            `json:"fit"`
	SafeLoad        *float64              `json:"safe_load"`
	Baselines       *check.SafeLoadReport `json:"safe_load_of_others"`
	Findings        []jsonFinding         `json:"findings"`
	NotMeasured     map[string]string     `json:"not_measured"`
	Notes           []string              `json:"notes"`
	Runs            int                   `json:"runs"`
	Waits           [][]float64           `json:"waits_ms"`
}

type jsonFinding struct {
	Rule     string         `json:"rule"`
	Severity audit.Severity `json:"severity"`
	Reason   string         `json:"reason"`
	Fix      string         `json:"fix"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// measuredMilliseconds returns nil for a time that is nil or 0, either of which was not measured.
func measuredMilliseconds(d *time.Duration) *float64 {
	if d == nil || *d == 0 {
		return nil
	}
	return known(milliseconds(*d))
}

// json gathers the figures. The curve's numbers are left out unless one loop fits the waits well.
func (r probeReport) json() jsonReport {
	s := r.seen
	j := jsonReport{
		Attempts:        s.Attempts,
		Timeout:         measuredMilliseconds(s.Timeout),
		Within:          measuredMilliseconds(s.Within),
		Hedge:           measuredMilliseconds(s.Hedge),
		RetriesOn:       s.RetriesOn,
		HeedsRetryAfter: s.HeedsRetryAfter,
		Guard:           s.Guard,
		Endless:         s.Endless,
		Disturbed:       s.Disturbed,
		Baselines:       r.safeLoad,
		NotMeasured:     s.NotMeasured,
		Runs:            s.Runs,
		// These are lists in the JSON even when they are empty.
		Findings: []jsonFinding{},
		Notes:    append([]string{}, r.notes()...),
		Waits:    [][]float64{},
	}
	for _, p := range r.audit.Policies {
		j.Policy, j.Fit, j.SafeLoad = known(p.Policy.String()), &p.Fit, p.SafeLoad
	}
	if len(s.Layers) == 1 && !s.RoughWaits() {
		j.setCurve(s.Layers[0].Policy)
		if s.NotMeasured["curve"] != "" {
			j.Curve = nil
		}
	} else if len(s.Layers) > 1 {
		for _, layer := range s.Layers {
			j.Nested = append(j.Nested, LayerPolicy(layer).String())
		}
	}
	if s.Post != nil {
		j.RepeatsPost = known(len(s.Post.RepeatedOn) > 0)
		if *j.RepeatsPost {
			j.PostHasKey = &s.Post.Keyed
		}
	}
	for _, f := range r.audit.Findings {
		j.Findings = append(j.Findings, jsonFinding{f.Rule, f.Severity, f.Reason, f.Fix})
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

func (j *jsonReport) setCurve(p ebb.Policy) {
	j.Curve = known(p.Curve.String())
	j.Base = known(milliseconds(p.Base))
	j.Cap = measuredMilliseconds(&p.Cap)
	if p.Factor != 0 {
		j.Factor = &p.Factor
	}
	switch p.Jitter {
	case ebb.Decorrelated:
		j.Curve = known("decorrelated")
	case ebb.NoJitter:
		j.Jitter = known(0.0)
	default:
		j.Jitter = &p.Jitter
	}
}
