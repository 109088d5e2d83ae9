package check

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
)

const acceptMark = "ebb:accept"

var (
	acceptText  = lazy.Regexp(`(?:^|\s)(?:#|//|;|!|/\*|<!--)\s*` + acceptMark + `\b\s*([\w-]*)[\s:]*(.*?)\s*(?:\*/|-->)?\s*$`)
	onlyComment = lazy.Regexp(`^\s*(#|//|;|!|/\*|<!--)`)
)

// An acceptComment accepts one finding on its own line or, if it stands alone, on the next that is not a comment.
type acceptComment struct {
	Place
	target       int
	rule, reason string
}

func (s source) collectComments(text []byte) {
	if !bytes.Contains(text, []byte(acceptMark)) {
		return
	}
	comments := &s.result.comments
	number, waiting := 0, len(*comments)
	for line := range bytes.Lines(text) {
		number++
		if match := acceptText().FindSubmatch(line); match != nil {
			*comments = append(*comments, acceptComment{Place: s.at(number), rule: string(match[1]), reason: string(match[2])})
		}
		for ; !onlyComment().Match(line) && waiting < len(*comments); waiting++ {
			(*comments)[waiting].target = number
		}
	}
}

// Accept moves to Accepted the findings that comments accept, and reports the comments
// that accept none. A simulation can change the findings, so it comes after any.
func (r *Result) Accept() {
	type target struct {
		Place
		rule string
	}
	open := map[target][]int{}
	for i, f := range r.Findings {
		open[target{f.Place, f.Rule}] = append(open[target{f.Place, f.Rule}], i)
	}
	for _, c := range r.comments {
		fault := Finding{Place: c.Place, Rule: ruleIgnored, Severity: Warning, About: acceptMark, Fix: "Write it as: # " + acceptMark + " RULE: why this is safe"}
		switch at := (target{Place{c.File, c.target}, c.rule}); {
		case Rules[c.rule] == "":
			fault.Reason = fmt.Sprintf("This comment accepts nothing: %v", suggest.Unknown("rule", c.rule, slices.Sorted(maps.Keys(Rules))))
		case strings.Trim(c.reason, "-. ") == "":
			fault.Reason = "This comment accepts nothing, because it gives no reason."
		case len(open[at]) == 0:
			fault.Severity, fault.Reason = Info, fmt.Sprintf("This comment accepts nothing: line %d has no %s finding.", c.target, c.rule)
			fault.Fix = "Remove it, or put it on or just above the line that the finding names."
		default:
			r.Findings[open[at][0]].Acceptance, open[at] = strings.TrimLeft(c.reason, "- "), open[at][1:]
			continue
		}
		r.Findings = append(r.Findings, fault)
	}
	r.comments = nil
	r.moveAccepted()
}

func (r *Result) moveAccepted() {
	r.sortFindings()
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool {
		if f.Acceptance != "" {
			r.Accepted = append(r.Accepted, f)
		}
		return f.Acceptance != ""
	})
}
