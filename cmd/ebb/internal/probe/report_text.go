package probe

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
)

type probeLine struct {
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

func (r probeReport) writeText(w io.Writer, t report.Terminal) error {
	var text strings.Builder
	if err := (&report.Report{Title: r.title(), Charts: r.charts()}).WriteText(&text, t); err != nil {
		return err
	}
	text.WriteString("\n")
	const width = len("not measured  ")
	t.Width = max(t.Width-width, 40)
	write := func(line probeLine) {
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
		write(probeLine{label: "  why", text: f.Reason})
		write(probeLine{label: "  fix", text: f.Fix})
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// lines say what was seen, and then what was not.
func (r probeReport) lines() (lines []probeLine) {
	s := r.seen
	add := func(label, text string) { lines = append(lines, probeLine{label: label, text: text}) }
	switch {
	case len(r.audit.Policies) > 0:
		lines = append(lines, probeLine{map[bool]string{true: "rough policy", false: "policy"}[r.audit.Policies[0].Fit == check.Rough], r.audit.Policies[0].Policy.String(), true})
	case len(s.Layers) > 1:
		var counts []string
		for _, layer := range s.Layers {
			counts = append(counts, strconv.Itoa(layer.Attempts))
		}
		add("nested", fmt.Sprintf("%s attempts, %d in all, which no one policy describes", strings.Join(counts, " × "), s.MostAttempts))
		for i, layer := range s.Layers {
			lines = append(lines, probeLine{map[bool]string{true: "outer loop", false: "inside it"}[i == 0], LayerPolicy(layer).String(), true})
		}
	default:
		add("policy", "not measured")
	}
	if len(r.audit.Policies) == 0 && s.Timeout != nil {
		add("timeout", units.FormatDuration(*s.Timeout))
	}
	add("retries on", r.faultsText())
	if s.HeedsRetryAfter != nil {
		add("Retry-After", map[bool]string{true: "heeded", false: "ignored"}[*s.HeedsRetryAfter])
	}
	if s.Hedge != nil {
		add("hedge", fmt.Sprintf("a second attempt races the first after %s. The policy leaves it out", units.FormatDuration(*s.Hedge)))
	}
	if s.Post != nil {
		add("POST", postText(s.Post))
	}
	if g := s.Guard; g != nil && g.Kind == NoGuard {
		add("guard", fmt.Sprintf("none acted: %d failing calls made %d requests", g.Calls, g.Requests))
	} else if g != nil {
		add("guard", fmt.Sprintf("a %s acts: %d failing calls made %d requests, not %d. The policy leaves it out", g.Kind, g.Calls, g.Requests, g.RequestsWithout))
	}
	if r.safeLoad != nil {
		p := r.audit.Policies[0]
		bound := map[check.Fit]string{check.Harsher: " or more", check.Rough: ", roughly"}[p.Fit]
		add("safe load", fmt.Sprintf("%s%s (no retries %s, ebb's default %s)", check.LoadText(p.SafeLoad), bound, check.LoadText(r.safeLoad.None), check.LoadText(r.safeLoad.Default)))
	}
	label, names := "not measured", map[string]string{"retry_after": "Retry-After", "post": "POST", "budget": "budget or breaker", "within": "limit on the whole call"}
	for _, name := range slices.Sorted(maps.Keys(s.NotMeasured)) {
		if shown, ok := names[name]; ok {
			add(label, shown+": "+s.NotMeasured[name])
		} else {
			add(label, name+": "+s.NotMeasured[name])
		}
	}
	for _, note := range r.notes() {
		add("note", note)
	}
	return lines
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
	return fmt.Sprintf("repeated on %s, %s", strings.Trim(fmt.Sprint(post.RepeatedOn), "[]"), key)
}

func (r probeReport) notes() []string {
	notes := slices.Sorted(slices.Values(r.seen.Notes))
	for _, p := range r.audit.Policies {
		notes = append(notes, p.Notes...)
	}
	return notes
}
