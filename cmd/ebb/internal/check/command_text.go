//go:build !js

package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// text gives each file's policies and then its findings, and ends with the totals.
func (r checkReport) text(t report.Terminal) string {
	blocks := map[string][]string{}
	var files []string
	add := func(file, block string) {
		if blocks[file] == nil {
			files = append(files, file)
		}
		blocks[file] = append(blocks[file], block)
	}
	for _, p := range r.Policies {
		add(p.File, r.policyText(p, t))
	}
	for _, l := range r.Limits {
		add(l.File, heading(l.Place, l.Name)+labelled(t, "limit", l.Summary))
	}
	for _, f := range groupFindings(r.Findings) {
		add(f.File, f.text(t))
	}
	slices.Sort(files)
	var all []string
	for _, file := range files {
		all = append(all, blocks[file]...)
	}
	return strings.Join(append(all, r.closing(t)...), "\n")
}

func heading(place Place, title string) string {
	return report.Printable(place.String()+": "+title) + "\n"
}

const labelWidth = len("  retries on  ")

// labelled wraps text in a column beside its label.
func labelled(t report.Terminal, label, text string) string {
	t.Width = max(t.Width-labelWidth, 40)
	var block strings.Builder
	for line := range strings.Lines(t.Wrap(text)) {
		fmt.Fprintf(&block, "%-*s%s", labelWidth, "  "+label, line)
		label = ""
	}
	return block.String()
}

func (r checkReport) policyText(p *Policy, t report.Terminal) string {
	// The policy stays on one line, to be copied.
	text := heading(p.Place, p.Name) + fmt.Sprintf("%-*s%s\n", labelWidth, "  policy", p.Policy)
	unstated := map[Origin][]string{}
	for _, s := range p.Settings {
		switch {
		case s.Name == "retry_on":
			mark := map[Origin]string{Default: " (default)"}[s.Origin]
			text += labelled(t, "retries on", strings.ReplaceAll(s.Value, ",", ", ")+mark)
		case s.Name == "attempts" || p.Policy.Attempts != 1:
			unstated[s.Origin] = append(unstated[s.Origin], s.Name+"="+s.Value)
		}
	}
	text += labelled(t, "defaults", strings.Join(unstated[Default], " "))
	text += labelled(t, "assumed", strings.Join(unstated[Assumed], " "))
	if r.SafeLoad != nil && p.SafeLoad != nil {
		bound := map[Fit]string{Gentler: " or less", Harsher: " or more", Rough: ", roughly"}[p.Fit]
		text += labelled(t, "safe load", fmt.Sprintf("%s%s (no retries %s, ebb's default %s)",
			LoadText(p.SafeLoad), bound, LoadText(r.SafeLoad.None), LoadText(r.SafeLoad.Default)))
	} else if r.SafeLoad != nil {
		text += labelled(t, "safe load", "not simulated")
	}
	for _, note := range p.Notes {
		text += labelled(t, "note", note)
	}
	return text
}

func LoadText(share *float64) string {
	switch {
	case share == nil:
		return "not simulated"
	case *share == 0:
		return fmt.Sprintf("under %d%%", 100/LoadSteps)
	}
	return fmt.Sprintf("%.0f%%", 100**share)
}

// A findingGroup is one finding, with the other lines of its file that have the same.
type findingGroup struct {
	Finding
	also []string
}

func groupFindings(findings []Finding) (groups []*findingGroup) {
	first := map[Finding]*findingGroup{}
	for _, f := range findings {
		anyLine := f
		anyLine.Line, anyLine.About = 0, ""
		if group := first[anyLine]; group != nil {
			if line := strconv.Itoa(f.Line); f.Line != group.Line && (len(group.also) == 0 || group.also[len(group.also)-1] != line) {
				group.also = append(group.also, line)
			}
			continue
		}
		first[anyLine] = &findingGroup{Finding: f}
		groups = append(groups, first[anyLine])
	}
	return groups
}

func (g *findingGroup) text(t report.Terminal) string {
	text := heading(g.Place, g.Severity.String()+": "+g.Rule) + labelled(t, "also lines", strings.Join(g.also, ", ")) +
		labelled(t, "why", g.Reason) + labelled(t, "fix", g.Fix)
	if g.Paste == "" {
		return text
	}
	text += labelled(t, "paste", pasteCaption(g.Finding))
	for line := range strings.Lines(g.Paste) {
		text += strings.Repeat(" ", labelWidth) + report.Printable(strings.TrimSuffix(line, "\n")) + "\n"
	}
	return text
}

func pasteCaption(f Finding) string {
	return "In simulation, this raises the safe load to " + LoadText(&f.SafeLoad) + ":"
}

func (r checkReport) closing(t report.Terminal) (blocks []string) {
	if r.SafeLoad != nil {
		about := fmt.Sprintf("Safe load is the highest share of capacity, in steps of %d%%, at which all of %d simulated runs recover. %s",
			100/LoadSteps, LoadRuns, r.SafeLoad.Assumptions)
		if slices.ContainsFunc(r.Policies, func(p *Policy) bool { return p.Fit == Harsher }) {
			about += ` "Or more" marks a policy that does not in fact retry timeouts, or has a guard that is not fully modelled.`
		}
		blocks = append(blocks, t.Wrap(about))
	}
	errors, warnings := r.Count(Error), r.Count(Warning)
	totals := fmt.Sprintf("%s in %s: %s, %s, %d info.", report.Counted(len(r.Policies), "policy", "policies"), report.Counted(len(r.Files), "file", "files"),
		report.Counted(errors, "error", "errors"), report.Counted(warnings-errors, "warning", "warnings"), len(r.Findings)-warnings)
	if len(r.Accepted) > 0 {
		totals += " " + report.Counted(len(r.Accepted), "other finding is", "other findings are") + " accepted."
	}
	if r.StaleBaseline > 0 {
		totals += " " + report.Counted(r.StaleBaseline, "entry of the baseline is", "entries of the baseline are") + " no longer needed."
	}
	if r.SetElsewhere > 0 {
		totals += " " + report.Counted(r.SetElsewhere, "other route", "other routes") + " may get retries from elsewhere."
	}
	if r.Unlisted > 0 {
		totals += " " + report.Counted(r.Unlisted, "other route sets", "other routes set") + " no retries."
	}
	if r.PassedOver > 0 {
		totals += " Passed over " + report.Counted(r.PassedOver, "other file.", "other files.")
	}
	return append(blocks, t.Wrap(totals))
}
