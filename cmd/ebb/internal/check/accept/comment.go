// Package accept sets aside the findings that a user has chosen to live with.
//
// There are two ways to accept a finding. A comment on or above its line names its rule and gives a reason. A baseline
// is a file that lists findings by file, rule and subject, with no line numbers, so that it outlasts other edits. Each
// comment or entry accepts one finding, which moves from the result's Findings to its Accepted.
package accept

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
)

const (
	commentMark  = "ebb:accept"
	commentStart = `(?:#|//|;|!|/\*|<!--)`
)

var (
	// acceptComment captures the rule and the reason.
	acceptComment = lazy.Regexp(
		`(?:^|\s)` + commentStart + `\s*` + commentMark + `\b\s*([\w-]*)[\s:]*(.*?)\s*(?:\*/|-->)?\s*$`)
	commentLine = lazy.Regexp(`^\s*` + commentStart)
)

// FindComments returns the ebb:accept comments in a file's text, whatever its syntax.
func FindComments(file string, text []byte) []audit.AcceptComment {
	if !bytes.Contains(text, []byte(commentMark)) {
		return nil
	}
	var comments []audit.AcceptComment
	number := 0
	targeted := 0 // the number of comments that have found their target
	for line := range bytes.Lines(text) {
		number++
		if match := acceptComment().FindSubmatch(line); match != nil {
			comments = append(comments, audit.AcceptComment{
				Place:  audit.Place{File: file, Line: number},
				Rule:   string(match[1]),
				Reason: string(match[2]),
			})
		}
		if commentLine().Match(line) {
			continue
		}
		for ; targeted < len(comments); targeted++ {
			comments[targeted].Target = number
		}
	}
	return comments
}

// ByComments accepts the findings that the result's comments name, and reports each comment that accepts none.
// Call it after any simulation, which can change the findings.
func ByComments(r *audit.Result) {
	type target struct {
		place audit.Place
		rule  string
	}
	unaccepted := map[target][]int{} // positions in r.Findings
	for i, f := range r.Findings {
		at := target{f.Place, f.Rule}
		unaccepted[at] = append(unaccepted[at], i)
	}
	for _, c := range r.Comments {
		at := target{audit.Place{File: c.File, Line: c.Target}, c.Rule}
		if fault, faulty := commentFault(c, len(unaccepted[at]) > 0); faulty {
			r.Findings = append(r.Findings, fault)
			continue
		}
		r.Findings[unaccepted[at][0]].Acceptance = strings.TrimLeft(c.Reason, "- ")
		unaccepted[at] = unaccepted[at][1:]
	}
	r.Comments = nil
	moveAccepted(r)
}

// commentFault returns a finding about a comment that cannot accept anything.
func commentFault(c audit.AcceptComment, hasTarget bool) (fault audit.Finding, faulty bool) {
	fault = audit.Finding{
		Place:    c.Place,
		Rule:     audit.RuleIgnored,
		Severity: audit.Warning,
		About:    commentMark,
		Fix:      "Write it as: # " + commentMark + " RULE: why this is safe",
	}
	rules := audit.Rules()
	switch {
	case rules[c.Rule] == "":
		unknown := suggest.Unknown("rule", c.Rule, slices.Sorted(maps.Keys(rules)))
		fault.Reason = fmt.Sprintf("This comment accepts nothing: %v", unknown)
	case strings.Trim(c.Reason, "-. ") == "":
		fault.Reason = "This comment accepts nothing, because it gives no reason."
	case !hasTarget:
		fault.Severity = audit.Info
		fault.Reason = fmt.Sprintf("This comment accepts nothing: line %d has no %s finding.", c.Target, c.Rule)
		fault.Fix = "Remove it, or put it on or just above the line that the finding names."
	default:
		return audit.Finding{}, false
	}
	return fault, true
}

// moveAccepted moves each finding that has an Acceptance to the result's Accepted.
func moveAccepted(r *audit.Result) {
	r.Sort()
	remaining := []audit.Finding{}
	for _, f := range r.Findings {
		if f.Acceptance == "" {
			remaining = append(remaining, f)
		} else {
			r.Accepted = append(r.Accepted, f)
		}
	}
	r.Findings = remaining
}
