package probe

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
)

// A reportLine is one labelled statement of the text report.
type reportLine struct {
	label, text string
	whole       bool // it stays on one line, to be copied
}

func (r probeReport) title() string {
	which := "its " + r.seen.Method + " call"
	if r.seen.Calls > 1 {
		which = fmt.Sprintf("the first of its %d calls, a %s", r.seen.Calls, r.seen.Method)
	}
	return fmt.Sprintf("%s: %s, in %s", r.name, which, report.Counted(r.seen.Runs, "run", "runs"))
}

// writeText writes the chart, and then the statements and findings beside a column of labels.
func (r probeReport) writeText(w io.Writer, t report.Terminal) error {
	var text strings.Builder
	if err := (&report.Report{Title: r.title(), Charts: r.charts()}).WriteText(&text, t); err != nil {
		return err
	}
	text.WriteString("\n")
	const width = len("not measured  ")
	t.Width = max(t.Width-width, 40)
	write := func(line reportLine) {
		wrapped := t.Wrap(line.text)
		if line.whole {
			wrapped = line.text + "\n"
		}
		for part := range strings.Lines(wrapped) {
			fmt.Fprintf(&text, "%-*s%s", width, line.label, part)
			line.label = ""
		}
	}
	for _, line := range r.lines() {
		write(line)
	}
	for _, f := range r.audit.Findings {
		fmt.Fprintf(&text, "\n%s: %s\n", f.Severity, f.Rule)
		write(reportLine{label: "  why", text: f.Reason})
		write(reportLine{label: "  fix", text: f.Fix})
	}
	if lines := r.knownLines(); lines != "" {
		text.WriteString("\nFor the file of ebb import --known, with your own names:\n" + lines)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// lines say what was seen, and then what was not.
func (r probeReport) lines() []reportLine {
	s := r.seen
	lines := r.policyLines()
	add := func(label, text string) { lines = append(lines, reportLine{label: label, text: text}) }
	if len(r.audit.Policies) == 0 && s.Timeout != nil {
		add("timeout", units.FormatDuration(*s.Timeout))
	}
	add("retries on", r.faultsText())
	if heeds := s.HeedsRetryAfter; heeds != nil && *heeds {
		add("Retry-After", "heeded")
	} else if heeds != nil {
		add("Retry-After", "ignored")
	}
	if s.Hedge != nil {
		add("hedge", fmt.Sprintf("a second attempt races the first after %s. The policy leaves it out",
			units.FormatDuration(*s.Hedge)))
	}
	if s.Post != nil {
		add("POST", postText(s.Post))
	}
	if s.Guard != nil {
		add("guard", guardText(s.Guard))
	}
	if r.safeLoad != nil {
		add("safe load", r.safeLoadText())
	}
	for _, name := range slices.Sorted(maps.Keys(s.NotMeasured)) {
		add("not measured", cmp.Or(longNames[name], name)+": "+s.NotMeasured[name])
	}
	for _, note := range r.notes() {
		add("note", note)
	}
	return lines
}

// longNames has the words for those keys of NotMeasured that do not explain themselves.
var longNames = map[string]string{
	"retry_after": "Retry-After",
	"post":        "POST",
	"budget":      "budget or breaker",
	"within":      "limit on the whole call",
}

// policyLines give the client's policy, or one for each of its nested loops.
func (r probeReport) policyLines() []reportLine {
	if len(r.audit.Policies) > 0 {
		p, label := r.audit.Policies[0], "policy"
		if p.Fit == audit.Rough {
			label = "rough policy"
		}
		return []reportLine{{label: label, text: p.Policy.String(), whole: true}}
	}
	if len(r.seen.Layers) < 2 {
		return []reportLine{{label: "policy", text: "not measured"}}
	}
	var counts []string
	var loops []reportLine
	label := "outer loop"
	for _, layer := range r.seen.Layers {
		counts = append(counts, strconv.Itoa(layer.Attempts))
		loops = append(loops, reportLine{label: label, text: LayerPolicy(layer).String(), whole: true})
		label = "inside it"
	}
	summary := fmt.Sprintf("%s attempts, %d in all, which no one policy describes",
		strings.Join(counts, " × "), r.seen.MostAttempts)
	return append([]reportLine{{label: "nested", text: summary}}, loops...)
}

func guardText(g *Guard) string {
	if g.Kind == NoGuard {
		return fmt.Sprintf("none acted: %d failing calls made %d requests", g.Calls, g.Requests)
	}
	return fmt.Sprintf("a %s acts: %d failing calls made %d requests, not %d. The policy leaves it out",
		g.Kind, g.Calls, g.Requests, g.RequestsWithout)
}

func (r probeReport) safeLoadText() string {
	p := r.audit.Policies[0]
	load := check.LoadText(p.SafeLoad)
	switch p.Fit {
	case audit.Harsher:
		load += " or more"
	case audit.Rough:
		load += ", roughly"
	}
	return fmt.Sprintf("%s (no retries %s, ebb's default %s)",
		load, check.LoadText(r.safeLoad.None), check.LoadText(r.safeLoad.Default))
}

func (r probeReport) faultsText() string {
	var yes, no []string
	for _, fault := range r.seen.Faults {
		if retried := r.seen.RetriesOn[fault]; retried != nil && *retried {
			yes = append(yes, string(fault))
		} else if retried != nil {
			no = append(no, string(fault))
		}
	}
	switch {
	case len(yes)+len(no) == 0:
		return "not measured"
	case len(no) == 0:
		return strings.Join(yes, " ")
	case len(yes) == 0:
		return "none of " + strings.Join(no, " ")
	}
	return strings.Join(yes, " ") + "; not " + strings.Join(no, " ")
}

func postText(post *Post) string {
	if len(post.RepeatedOn) == 0 {
		return "not repeated once the server may have acted"
	}
	key := "with no idempotency key"
	if post.Keyed {
		key = "with the same idempotency key"
	} else if post.NewKey {
		key = "with a new idempotency key, by which no server can know it"
	}
	var faults []string
	for _, fault := range post.RepeatedOn {
		faults = append(faults, string(fault))
	}
	return fmt.Sprintf("repeated on %s, %s", strings.Join(faults, " "), key)
}

// notes returns the probe's notes, and then those of ebb check. The first are sorted, since steps add them in any
// order.
func (r probeReport) notes() []string {
	notes := slices.Sorted(slices.Values(r.seen.Notes))
	for _, p := range r.audit.Policies {
		notes = append(notes, p.Notes...)
	}
	return notes
}

// probeReport is all that ebb probe prints.
type probeReport struct {
	name     string
	seen     *Result
	audit    *audit.Result
	safeLoad *check.SafeLoadReport
}
