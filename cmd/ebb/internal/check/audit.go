// Package check reads other tools' retry configuration, says what each policy
// really does as an ebb policy, and finds its faults.
//
// These files hold secrets. Only names and the values of retry settings may
// reach a result or an error.
package check

import (
	"fmt"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/suggest"
)

// Result is all that was found, in order of file and line.
type Result struct {
	Policies []*Policy `json:"policies"`
	Limits   []*Limit  `json:"limits"`
	Findings []Finding `json:"findings"`
	// Accepted are the findings that a comment or the baseline has taken out of Findings.
	Accepted []Finding `json:"accepted"`
	// Files are those that hold something known. Those passed over have nothing to report.
	Files           []string `json:"files"`
	PassedOver      int      `json:"passed_over"`
	PassedOverFiles []string `json:"passed_over_files"`
	// Of the routes that have no retries of their own, Unlisted counts those that
	// get none, and SetElsewhere those that do or may.
	Unlisted     int `json:"routes_without_retries"`
	SetElsewhere int `json:"routes_set_elsewhere"`

	comments []acceptComment
}

// Place is a line of a file.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Policy is the retry behaviour of one route, method group or instance.
type Policy struct {
	Place
	Name   string `json:"name"`
	Format string `json:"format"`
	// Attempts includes the first. It is nil if unlimited or not known.
	Attempts *int       `json:"attempts"`
	Policy   ebb.Policy `json:"policy"`
	// Settings are in the tool's own terms: a base of 100ms ±20% is 100ms here, and 120ms in Policy.
	Settings []Setting `json:"settings"`
	// Notes name what affects load and is not in Policy.
	Notes []string `json:"notes"`
	Fit   Fit      `json:"fit"`
	// SafeLoad is a share of capacity, or nil if it was not simulated.
	SafeLoad *float64 `json:"safe_load"`
	// Destinations are the hosts, clusters or gRPC methods that it is for, where the file says.
	Destinations []string `json:"-"`

	limit   limiting
	noLimit Finding // to report if the limit does not hold
}

// Setting is one value of a policy, and where it came from.
type Setting struct {
	Name   string `json:"name"` // a key of ebb's policy text, or retry_on
	Value  string `json:"value"`
	Origin Origin `json:"origin"`
}

// Origin says who chose a setting.
type Origin string

// The origins.
const (
	Stated  Origin = "stated"  // the file
	Default Origin = "default" // the tool
	Assumed Origin = "assumed" // ebb, because neither says
)

// Fit says how far an ebb policy can stand for the real one.
type Fit string

// The fits.
const (
	Close    Fit = "close"
	Gentler  Fit = "gentler"  // it retries less than the real one may
	Harsher  Fit = "harsher"  // it retries more
	Rough    Fit = "rough"    // it differs both ways
	Unfitted Fit = "unfitted" // too different to simulate
)

// Limit is a bound on retries that is declared apart from the routes it governs:
// on an Envoy cluster, a DestinationRule or an XBackendTrafficPolicy.
type Limit struct {
	Place
	Name    string `json:"name"`
	Format  string `json:"format"`
	Summary string `json:"summary"`
}

// Finding is one fault.
type Finding struct {
	Place
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Reason   string   `json:"reason"`
	Fix      string   `json:"fix"`
	// About tells this finding from others of its rule and file, whatever line it moves to.
	About string `json:"about"`
	// Paste has lines that give the policy a safe load of SafeLoad, if a simulation found any.
	Paste    string  `json:"paste,omitempty"`
	SafeLoad float64 `json:"safe_load,omitempty"`
	// Acceptance is the reason in the comment that accepts it, or AcceptedByBaseline.
	Acceptance string `json:"accepted,omitempty"`
}

// The rules. docs/check.md describes each.
const (
	ruleRejected      = "rejected"
	ruleIgnored       = "ignored"
	ruleClamped       = "clamped"
	ruleNoJitter      = "no-jitter"
	ruleNoLimit       = "no-limit"
	ruleCannotFit     = "cannot-fit"
	ruleNonIdempotent = "non-idempotent"
	ruleDuplicateKey  = "duplicate-key"
	ruleUnread        = "unread"
)

// Rules says what each rule means.
var Rules = map[string]string{
	ruleRejected:      "The tool refuses the configuration.",
	ruleIgnored:       "A setting has no effect.",
	ruleClamped:       "The tool silently changes a value.",
	ruleNoJitter:      "Calls that fail together retry together.",
	ruleNoLimit:       "Nothing bounds retries across calls.",
	ruleCannotFit:     "Some attempts cannot start before the total timeout.",
	ruleNonIdempotent: "A request that the server may have acted on is sent again.",
	ruleDuplicateKey:  "A key is set twice.",
	ruleUnread:        "Retries are set in a way that ebb does not read.",
}

// Severity orders findings. The zero value is none.
type Severity int

// The severities.
const (
	Info Severity = iota + 1
	Warning
	Error
)

var severityNames = []string{"", "info", "warning", "error"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText returns the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames, fold(string(text)))
	if i < 1 {
		return suggest.Unknown("severity", string(text), severityNames[1:])
	}
	*s = Severity(i)
	return nil
}

// Count is the number of findings that are at least as severe as least.
func (r *Result) Count(least Severity) int {
	count := 0
	for _, f := range r.Findings {
		if f.Severity >= least {
			count++
		}
	}
	return count
}

// Gaps counts the findings which mean that the policies shown may not be those that run.
func (r *Result) Gaps() int {
	count := 0
	for _, f := range r.Findings {
		if f.Rule == ruleUnread && f.Severity >= Warning || f.Severity == Error {
			count++
		}
	}
	return count
}

// and is the fit of a policy that differs from the real one in both ways.
func (f Fit) and(other Fit) Fit {
	switch {
	case f == "" || f == Close || other == Unfitted:
		return other
	case f != other && f != Unfitted:
		return Rough
	}
	return f
}
