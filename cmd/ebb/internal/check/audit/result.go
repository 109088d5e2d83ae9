// Package audit holds the results of ebb check, and nothing that reads a file or runs a simulation.
//
// A Result has three lists. A Policy is what one route does when a call fails, put in ebb's terms, with a Fit that says
// how near that comes to the real thing. A DeclaredLimit is a bound on retries that is set apart from the routes that
// it governs. A Finding is one fault, under one of a few rules. The readers fill a Result in, package judge adds the
// safe loads, and package accept sets aside the findings that the user has chosen to live with.
//
// Configuration files hold secrets. Only names and the values of retry settings may reach a Result or an error.
//
// # The keys of ebb check --json
//
//   - policies: file, line, name, format, attempts (null if unlimited or unknown), policy, settings, notes, safe_load
//     (0 to 1) and its fit, which is close, harsher ("or more"), gentler, rough or unfitted.
//   - findings and accepted: file, line, rule, severity, reason, fix, about, and any paste with its safe_load.
//   - limits: file, line, name, format and summary.
//   - safe_load: none, default and the assumptions.
//   - files and passed_over_files: those with something known in them, and the rest.
//   - passed_over, routes_without_retries, routes_set_elsewhere and stale_in_baseline: counts.
package audit

import (
	"cmp"
	"fmt"
	"slices"
)

// Result is all that was found, in order of file and line.
type Result struct {
	Policies []*Policy        `json:"policies"`
	Limits   []*DeclaredLimit `json:"limits"`
	Findings []Finding        `json:"findings"`
	// Accepted has the findings that a comment or the baseline has taken out of Findings.
	Accepted []Finding `json:"accepted"`

	// Files has the files in which a format was recognised.
	Files []string `json:"files"`
	// PassedOver counts PassedOverFiles, which are in no format and have no finding.
	PassedOver      int      `json:"passed_over"`
	PassedOverFiles []string `json:"passed_over_files"`

	// A route that sets no retries of its own is only counted: in RoutesSetElsewhere if something else may give it
	// retries, and otherwise in RoutesWithoutRetries.
	RoutesWithoutRetries int `json:"routes_without_retries"`
	RoutesSetElsewhere   int `json:"routes_set_elsewhere"`

	// Comments has the files' ebb:accept comments. They are applied last, since a simulation can change the findings.
	Comments []AcceptComment `json:"-"`
}

// NewResult returns an empty result, whose lists are [] in JSON and not null.
func NewResult() *Result {
	return &Result{
		Policies:        []*Policy{},
		Limits:          []*DeclaredLimit{},
		Findings:        []Finding{},
		Accepted:        []Finding{},
		Files:           []string{},
		PassedOverFiles: []string{},
	}
}

// Sort puts every list in order of file and line. Items on one line keep the order in which they were found.
func (r *Result) Sort() {
	slices.Sort(r.Files)
	slices.Sort(r.PassedOverFiles)
	slices.SortStableFunc(r.Policies, func(a, b *Policy) int { return a.compare(b.Place) })
	slices.SortStableFunc(r.Limits, func(a, b *DeclaredLimit) int { return a.compare(b.Place) })
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.compare(b.Place) })
}

// Count returns the number of findings that are at least as severe as least.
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
		if f.Severity == Error || f.Severity == Warning && f.Rule == RuleUnread {
			count++
		}
	}
	return count
}

// StdinName stands for standard input wherever a file's name is due.
const StdinName = "(standard input)"

// Place is a line of a file.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line))
}

// An AcceptComment is a comment in which the user accepts one finding.
type AcceptComment struct {
	Place
	// Target is the line of the finding: the comment's own or, if it stands alone, the next that is not a comment.
	Target int
	Rule   string
	Reason string
}
